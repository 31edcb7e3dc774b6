// Package shardedconfig describes a composite to the Python package
// shardedstore 0.3, as the JSON that its from_config loads.
package shardedconfig

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/store"
)

// A Store is how get_config() records a store.
type Store struct {
	Version string `json:"version,omitempty"`
	Name    string `json:"name"`
	Module  string `json:"module"`
	Config  struct {
		Args   []any          `json:"args"`
		Kwargs map[string]any `json:"kwargs"`
	} `json:"config"`
}

func newStore(module, name string, arg any, kwargs map[string]any) *Store {
	s := &Store{Name: name, Module: module}
	s.Config.Args, s.Config.Kwargs = []any{arg}, kwargs
	return s
}

// A Loader opens a part.
type Loader func(context.Context, location.Location) (*source.Source, error)

func unreadable(format string, args ...any) error {
	return fmt.Errorf("shardedstore could not read this composite: "+format, args...)
}

// Describe returns the configuration of src, or says why the package could not
// read it as zarrfs does.
func Describe(ctx context.Context, src *source.Source, load Loader) (*Store, error) {
	if src.Layout == nil {
		return nil, errors.New("the source is one store and no composite; zarr-python opens it without shardedstore")
	}
	for found, err := range catalog.Walk(ctx, src.Root) {
		if err != nil && !errors.Is(err, store.ErrUnlistable) {
			return nil, fmt.Errorf("%s: %w", found.Path, err)
		}
		if err == nil && (found.Array != nil || found.Group != nil) && found.Format() != 2 {
			return nil, unreadable("%q is Zarr v3, and it knows only v2; see `zarrfs convert --format 2`", "/"+found.Path)
		}
	}
	return load.composite(ctx, src.Layout, src.Root)
}

func (load Loader) composite(ctx context.Context, l *layout.Layout, root store.Dir) (*Store, error) {
	if l.Base == nil {
		return nil, unreadable("it needs a base store; add \"base:\"")
	}
	if l.Select != nil {
		return nil, unreadable("it has no \"select:\"; write the window out with `zarrfs copy --zip-parts`")
	}
	if len(l.Arrays) > 0 {
		return nil, unreadable("it has no generated arrays, such as %q; write them out with `zarrfs copy --zip-parts`", l.Arrays[0].Path)
	}
	if len(l.Attrs) > 0 {
		return nil, unreadable("it cannot change attributes; write the attrs out with `zarrfs copy --zip-parts`")
	}
	base, err := load.part(ctx, *l.Base, root)
	if err != nil {
		return nil, err
	}
	mounts, arrays, dims := map[string]*Store{}, map[string]map[string]*Store{}, map[string]int{}
	for _, mount := range l.Mounts {
		if err := checkPath(ctx, root, mount.Path); err != nil {
			return nil, err
		}
		if mounts[mount.Path], err = load.part(ctx, mount.Part, store.Sub(root, mount.Path)); err != nil {
			return nil, err
		}
	}
	for _, shards := range l.ArrayShards {
		stores, err := load.array(ctx, shards, root)
		if err != nil {
			return nil, err
		}
		if len(stores) > 0 {
			arrays[shards.Path], dims[shards.Path] = stores, shards.Dims
		}
	}
	if len(mounts)+len(arrays) == 0 {
		return nil, unreadable("it fails on a composite with nothing but a base; open the base with zarr-python")
	}
	s := newStore("shardedstore", "ShardedStore", base, map[string]any{
		"dimension_separator": nil, "shards": mounts, "array_shard_dims": dims, "array_shards": arrays,
	})
	s.Version = "0.3.1"
	return s, nil
}

// checkPath refuses a part whose name is a prefix of a sibling's, because shardedstore
// would send the sibling's keys to that part.
func checkPath(ctx context.Context, root store.Dir, key string) error {
	parent, name := path.Split(key)
	for entry, err := range store.Sub(root, strings.TrimSuffix(parent, "/")).List(ctx) {
		if err != nil && !errors.Is(err, store.ErrUnlistable) {
			return err
		}
		if name != "" && entry.Name != name && strings.HasPrefix(entry.Name, name) {
			return unreadable("it matches paths by their first characters, and would look for %q in the part %q", parent+entry.Name, key)
		}
	}
	return nil
}

// part returns the configuration of a part. shown is the part's directory in the
// composite.
func (load Loader) part(ctx context.Context, part layout.Part, shown store.Dir) (*Store, error) {
	if part.Inline != nil {
		return load.composite(ctx, part.Inline, shown)
	}
	at := part.Location
	src, err := load(ctx, at)
	if err != nil {
		return nil, err
	}
	const module = "zarr.storage"
	switch info, _ := os.Stat(string(at)); {
	case src.Layout != nil:
		return load.composite(ctx, src.Layout, src.Root)
	case at.IsURL() && at.IsArchive():
		return nil, unreadable("it opens only local archives, not %s", at)
	case at.IsURL() && at.String() != string(at):
		return nil, unreadable("it would not send the user or query of %s", at)
	case at.IsURL():
		return newStore(module, "FSStore", string(at), map[string]any{"mode": "r"}), nil
	case info != nil && info.IsDir():
		return newStore(module, "DirectoryStore", string(at), map[string]any{}), nil
	}
	return newStore(module, "ZipStore", string(at), map[string]any{"mode": "r"}), checkUnwrapped(ctx, at, src.Root)
}

// checkUnwrapped refuses an archive whose names are not the keys that zarrfs shows.
func checkUnwrapped(ctx context.Context, at location.Location, shown store.Dir) error {
	archive, err := zip.OpenReader(string(at))
	if err != nil {
		return err
	}
	defer archive.Close()
	for key, err := range store.Walk(ctx, shown) {
		if err == nil && !slices.ContainsFunc(archive.File, func(f *zip.File) bool { return f.Name == key }) {
			return unreadable("the store is not at the top of %s; repack it with `zarrfs copy`", at)
		}
		return err
	}
	return nil
}

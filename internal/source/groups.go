package source

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/composite"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// groups corrects a base's metadata for the parts that are mounted on it. In each
// directory above a mount, it supplies group metadata if the directory has none and
// lies in a group. It also hides consolidated metadata, which does not know of the
// mounts and which readers would trust over the tree.
type groups struct {
	cache  *cache.Cache
	layout *layout.Layout
	tree   composite.Tree
	// mountsBelow maps a directory to the relative paths of the mounts below it.
	mountsBelow map[string][]string
}

func newGroups(c *cache.Cache, l *layout.Layout, tree composite.Tree) *groups {
	g := &groups{c, l, tree, map[string][]string{}}
	for _, mount := range l.Mounts {
		for key := mount.Path; key != ""; {
			key = catalog.Parent(key)
			g.mountsBelow[key] = append(g.mountsBelow[key], strings.TrimPrefix(mount.Path[len(key):], "/"))
		}
	}
	return g
}

func (g *groups) above(key string, dir store.Dir) store.Dir {
	if g.mountsBelow[key] == nil {
		return dir
	}
	return &groupDir{vfs.Forward{Dir: dir}, g, key}
}

// nodeDocument returns the name of the document that makes dir a node, or "".
func nodeDocument(ctx context.Context, dir store.Dir) (string, error) {
	for _, name := range meta.NodeKeys() {
		if _, err := store.Stat(ctx, dir, name); !errors.Is(err, store.ErrNotFound) {
			return name, err
		}
	}
	return "", nil
}

// missingDocument returns the name of the group document to synthesise at key, or "".
// It follows the format of the nearest node above or, without a base, that of the
// first mount.
func (g *groups) missingDocument(ctx context.Context, key string) (string, error) {
	if g.layout.Base == nil {
		name, err := nodeDocument(ctx, g.tree.Mounts[g.layout.Mounts[0].Path])
		if name == meta.V2ArrayKey {
			name = meta.V2GroupKey
		}
		return name, err
	}
	for at := key; ; at = catalog.Parent(at) {
		switch name, err := nodeDocument(ctx, store.Sub(g.tree.Base, at)); {
		case err != nil || name == meta.V2ArrayKey || name != "" && at == key:
			return "", err
		case name != "" || at == "":
			return name, nil
		}
	}
}

// A groupDir is a directory of the base with a mount below it.
type groupDir struct {
	vfs.Forward
	groups *groups
	key    string
}

func isGroupDocument(name string) bool {
	return name == meta.V3Key || name == meta.V2GroupKey || name == meta.V2ConsolidatedKey
}

// document returns one of the group's documents as it is shown, and whether
// consolidated metadata was left out.
func (d *groupDir) document(ctx context.Context, name string) (shown store.File, dropped bool, err error) {
	stored, err := store.Stat(ctx, d.Dir, name)
	if errors.Is(err, store.ErrNotFound) && name != meta.V2ConsolidatedKey {
		shown, err = d.synthesise(ctx, name)
		return shown, false, err
	}
	if err != nil || name == meta.V2GroupKey {
		return stored, false, err
	}
	e, err := d.edited(ctx, name, stored)
	switch {
	case err != nil || !e.dropped:
		return stored, false, err
	case e.file == nil:
		return nil, true, store.NotFound(name)
	}
	return e.file, true, nil
}

func (d *groupDir) synthesise(ctx context.Context, name string) (store.File, error) {
	switch missing, err := d.groups.missingDocument(ctx, d.key); {
	case err != nil:
		return nil, err
	case missing != name:
		return nil, store.NotFound(name)
	case name == meta.V3Key:
		return store.Bytes([]byte(`{"zarr_format": 3, "node_type": "group", "attributes": {}}`+"\n"), d.Info().ModTime), nil
	}
	return store.Bytes([]byte(`{"zarr_format": 2}`+"\n"), d.Info().ModTime), nil
}

// An edit is the result of removing consolidated metadata from one version of a
// document. dropped says whether any was removed.
type edit struct {
	dropped bool
	file    store.File // what is left, if anything
}

type editKey struct {
	dir           *groupDir
	name, version string
}

func (d *groupDir) edited(ctx context.Context, name string, stored store.File) (edit, error) {
	info := stored.Info()
	if name == meta.V2ConsolidatedKey && !d.groups.layout.ShardedStore {
		return edit{dropped: true}, nil
	}
	if info.Size > meta.MaxDocumentSize {
		return edit{}, fmt.Errorf("%s is %w: it has %d bytes", name, store.ErrTooLarge, info.Size)
	}
	return cache.Load(ctx, d.groups.cache, cache.Index, editKey{d, name, info.Version}, func(ctx context.Context) (edit, int64, error) {
		text, err := store.ReadRange(ctx, stored, store.Range{Length: info.Size})
		if err != nil {
			return edit{}, 0, err
		}
		if name == meta.V2ConsolidatedKey {
			return edit{dropped: !d.coversMounts(text)}, 0, nil
		}
		text = withoutConsolidated(text)
		if text == nil {
			return edit{}, 0, nil
		}
		return edit{true, store.Bytes(text, info.ModTime)}, int64(len(text)), nil
	})
}

// coversMounts reports whether a .zmetadata was made through shardedstore's
// composite, and so describes the parts as well as any store's does.
func (d *groupDir) coversMounts(zmetadata []byte) bool {
	nodes, _ := meta.ParseV2Consolidated(zmetadata) // a damaged one covers nothing
	for _, mount := range d.groups.mountsBelow[d.key] {
		if _, listed := nodes[mount]; !listed {
			return false
		}
	}
	return true
}

// withoutConsolidated returns a zarr.json without its consolidated metadata, or nil if
// it has none.
func withoutConsolidated(text []byte) []byte {
	document, _ := meta.ParseObject(text) // a damaged one is reported by whoever reads it
	document, changed := meta.WithoutConsolidated(document)
	if !changed {
		return nil
	}
	return document.JSON()
}

func (d *groupDir) Lookup(ctx context.Context, name string) (store.Node, error) {
	if !isGroupDocument(name) {
		return d.Dir.Lookup(ctx, name)
	}
	file, _, err := d.document(ctx, name)
	return file, err
}

func (d *groupDir) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	if !isGroupDocument(key) {
		return store.Fetch(ctx, d.Dir, key, r)
	}
	file, _, err := d.document(ctx, key)
	if err != nil {
		return nil, nil, err
	}
	data, err := store.ReadRange(ctx, file, r)
	return file, data, err
}

func (d *groupDir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		// A document that fails is listed, and fails again for whoever reads it.
		for _, name := range []string{meta.V3Key, meta.V2GroupKey, meta.V2ConsolidatedKey} {
			if _, _, err := d.document(ctx, name); !errors.Is(err, store.ErrNotFound) && !yield(store.Entry{Name: name}, nil) {
				return
			}
		}
		for entry, err := range d.Dir.List(ctx) {
			if !isGroupDocument(entry.Name) && !yield(entry, err) {
				return
			}
		}
	}
}

func (d *groupDir) Describe(ctx context.Context) (store.Description, error) {
	description, err := store.Describe(ctx, d.Dir)
	for _, name := range []string{meta.V3Key, meta.V2ConsolidatedKey} {
		if _, dropped, _ := d.document(ctx, name); dropped {
			description.Notes = append(description.Notes, fmt.Sprintf(
				"The consolidated metadata in the base's %s is left out, because it does not describe the parts mounted below it.", name))
		}
	}
	return description, err
}

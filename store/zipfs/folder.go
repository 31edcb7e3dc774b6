package zipfs

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const storeSuffix = ".zarr"

// archiveSuffixes are in order of precedence.
func archiveSuffixes() [2]string { return [...]string{".zarr.zip", ".ozx"} }

// Expand returns dir with each file x.zarr.zip or x.ozx, at any depth, shown as
// the directory x.zarr. An archive is read on first use. Where that name is
// taken, the archive stays a file.
func (f *FS) Expand(dir store.Dir) store.Dir {
	top := &folder{fs: f}
	top.Dir, top.Router, top.top = dir, top, top
	return top
}

// A folder is a directory outside any archive.
type folder struct {
	vfs.Routed
	fs  *FS
	top *folder
	key string // from top
}

// A shownArchive is the archive that is shown under a name, if any.
type shownArchive struct {
	root store.Dir
	key  string // of its file, from the top folder
}

type shownArchiveKey struct {
	top *folder
	key string
}

// archiveAt looks for the archive to show at key, which ends in storeSuffix.
func (d *folder) archiveAt(ctx context.Context, key string) (shownArchive, error) {
	const cost = 512
	return cache.Fresh(ctx, d.fs.Cache, shownArchiveKey{d.top, store.Join(d.key, key)}, d.fs.TTL,
		func(ctx context.Context, _ shownArchive) (shownArchive, int64, error) {
			if taken, err := d.holds(ctx, key); taken || err != nil {
				return shownArchive{}, 0, err
			}
			for _, suffix := range archiveSuffixes() {
				name := strings.TrimSuffix(key, storeSuffix) + suffix
				locate := func(ctx context.Context) (store.File, error) { return store.Stat(ctx, d.Dir, name) }
				if file, err := locate(ctx); err == nil {
					full := store.Join(d.key, name)
					return shownArchive{d.fs.archive(full, file, locate).root(), full}, cost, nil
				} else if !errors.Is(err, store.ErrNotFound) {
					return shownArchive{}, 0, err
				}
			}
			return shownArchive{}, 0, nil
		})
}

// holds reports whether there really is something at key.
func (d *folder) holds(ctx context.Context, key string) (bool, error) {
	node, err := store.Resolve(ctx, d.Dir, key)
	if dir, ok := node.(store.Dir); ok && unlistable(ctx, dir) {
		// Such a source has a directory at any name, so ask for metadata.
		for _, marker := range meta.NodeKeys() {
			if _, err = store.Stat(ctx, dir, marker); !errors.Is(err, store.ErrNotFound) {
				break
			}
		}
	}
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

func unlistable(ctx context.Context, dir store.Dir) bool {
	for _, err := range dir.List(ctx) {
		return errors.Is(err, store.ErrUnlistable)
	}
	return false
}

// shownAs returns the key of the directory that replaces the file at key, or "".
func (d *folder) shownAs(ctx context.Context, key string) string {
	for _, suffix := range archiveSuffixes() {
		if stem, ok := strings.CutSuffix(key, suffix); ok {
			// If that fails the file stays, and so does not hide its neighbours.
			if found, err := d.archiveAt(ctx, stem+storeSuffix); err == nil && found.key == store.Join(d.key, key) {
				return stem + storeSuffix
			}
		}
	}
	return ""
}

// owner returns the archive that key lies in and the rest of key, or nil.
func (d *folder) owner(ctx context.Context, key string) (archive store.Dir, rest string, err error) {
	for end := 0; ; end++ {
		at := strings.Index(key[end:], storeSuffix+"/")
		if at < 0 {
			return nil, "", nil
		}
		end += at + len(storeSuffix)
		if found, err := d.archiveAt(ctx, key[:end]); found.root != nil || err != nil {
			return found.root, key[end+1:], err
		}
	}
}

func (d *folder) Lookup(ctx context.Context, name string) (store.Node, error) {
	if !store.ValidName(name) || d.shownAs(ctx, name) != "" {
		return nil, store.NotFound(name)
	}
	if strings.HasSuffix(name, storeSuffix) {
		if found, err := d.archiveAt(ctx, name); found.root != nil || err != nil {
			return found.root, err
		}
	}
	node, err := d.Dir.Lookup(ctx, name)
	if dir, ok := node.(store.Dir); ok {
		child := &folder{fs: d.fs, top: d.top, key: store.Join(d.key, name)}
		child.Dir, child.Router = dir, child
		return child, nil
	}
	return node, err
}

func (d *folder) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	switch archive, rest, err := d.owner(ctx, key); {
	case err != nil:
		return nil, nil, err
	case archive != nil:
		return store.Fetch(ctx, archive, rest, r)
	case d.shownAs(ctx, key) != "":
		return nil, nil, store.NotFound(key)
	}
	return store.Fetch(ctx, d.Dir, key, r)
}

func (d *folder) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for entry, err := range d.Dir.List(ctx) {
			if name := d.shownAs(ctx, entry.Name); name != "" {
				entry = store.Entry{Name: name, IsDir: true}
			}
			if !yield(entry, err) {
				return
			}
		}
	}
}

// Route refuses a key in an archive: the directory made for it would hide all
// the rest.
func (d *folder) Route(ctx context.Context, key string) (store.Dir, string, error) {
	archive, _, err := d.owner(ctx, key+"/")
	if archive != nil {
		return nil, "", fmt.Errorf("%s is in a zip archive: %w", key, store.ErrReadOnly)
	}
	return d.Dir, key, err
}

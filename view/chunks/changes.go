package chunks

import (
	"context"
	"strings"

	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/store"
)

// Nearest is for a writer of the source. It returns the array that key lies in
// or else the directory above key, which need not exist, with its path and, if
// it is a sharded array, the view's reader of its shards.
func (d *dir) Nearest(ctx context.Context, key string) (store.Dir, string, *shards.Reader, error) {
	for at := d; ; {
		s, err := at.shown(ctx)
		name, rest, deeper := strings.Cut(key, "/")
		switch {
		case err != nil:
			return nil, "", nil, err
		case s.sharded != nil:
			return at, at.path, s.sharded.shards, nil
		case s.node.Array != nil || !deeper:
			return at, at.path, nil, nil
		}
		path := store.Join(at.path, name)
		at, key = &dir{view: d.view, path: path, source: store.Sub(d.source, path)}, rest
	}
}

// Changed is for a writer of the source, who has changed the metadata at path.
func (d *dir) Changed(path string) { d.view.Cache.Forget(shownKey{d.view, path}) }

// Recheck is for a writer of the source. It brings what the view knows of the
// metadata at path up to date, whatever its age.
func (d *dir) Recheck(ctx context.Context, path string) error {
	at := &dir{view: d.view, path: path, source: store.Sub(d.source, path)}
	_, err := at.shownWithin(ctx, 0)
	return err
}

// ReadMetadataFrom is for a writer of the source, who may know newer metadata than
// the source has. It must be called before the view is used.
func (d *dir) ReadMetadataFrom(dirAt func(path string) store.Dir) { d.view.metadataAt = dirAt }

// A removedDocument is a zarr.json that a writer has deleted, and that still
// describes the shards. The view shows their chunks, but not the document.
type removedDocument interface{ Removed() }

package chunkview

// This file is what the view offers to a writer of its source.

import (
	"context"
	"strings"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Nearest is the array that contains a key or, if there is none, the directory just
// above the key. That directory need not exist.
type Nearest struct {
	// Dir is as the view shows it.
	Dir  store.Dir
	Path string
	// Node is its metadata, with the chunks and codecs that are shown.
	Node meta.Node
	// Document is its zarr.json as shown, valid or not, or nil.
	Document store.File
	// Shards is the view's reader of a sharded array, and otherwise nil.
	Shards *shards.Reader
	// MaybeNested is set for a v2 array whose chunks may be stored in folders. It is the
	// array's stored directory, in which their flat keys find them either way.
	MaybeNested store.Dir
}

// Nearest returns where key lies.
func (v *View) Nearest(ctx context.Context, key string) (Nearest, error) {
	for at := v.root; ; {
		s, err := at.shown(ctx)
		if err != nil {
			return Nearest{}, err
		}
		name, rest, deeper := strings.Cut(key, "/")
		if s.sharded != nil {
			return Nearest{Dir: at, Path: at.path, Node: s.node, Document: s.document, Shards: s.sharded.shards}, nil
		}
		if s.node.Array != nil || !deeper {
			return Nearest{Dir: at, Path: at.path, Node: s.node, Document: s.document, MaybeNested: s.maybeNested}, nil
		}
		at, key = v.dirAt(store.Join(at.path, name)), rest
	}
}

func (v *View) dirAt(path string) *dir {
	return &dir{view: v, path: path, source: store.Sub(v.root.source, path)}
}

// Changed makes the view forget the metadata at path, and what it knows of the shards there.
func (v *View) Changed(path string) { v.catalog.Forget(v, path) }

// Recheck brings what the view knows of the metadata at path up to date, whatever its age.
func (v *View) Recheck(ctx context.Context, path string) error {
	_, err := catalog.Derive(ctx, v.catalog.Current(), v, path, v.dirAt(path).show)
	return err
}

// ReadMetadataFrom makes the view read metadata from the directories that dirAt returns,
// because a writer may hold newer metadata than the source. It must be called before the
// view is used.
func (v *View) ReadMetadataFrom(dirAt func(path string) store.Dir) {
	v.catalog = v.catalog.ForWriter(dirAt)
}

// A RemovedDocument is a zarr.json that a writer has deleted, and that still describes the
// shards. Given one by [View.ReadMetadataFrom], the view shows the chunks but not the document.
type RemovedDocument struct{ store.File }

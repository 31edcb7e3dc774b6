// Package attrs shows a tree with other attributes than it stores, as the "attrs" of a
// layout file ask.
//
// Metadata documents are edited as they are read (documents.go), and the edits are taken
// out again of those that are written (write.go). Values never change. That needs care
// only for the _FillValue of a Zarr v2 array, which is also what its absent chunks hold
// (absent.go).
package attrs

import (
	"context"
	"errors"
	"iter"
	"path"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Options configure a [Tree].
type Options struct {
	Cache *cache.Cache
	TTL   time.Duration
	// ModTime is when the changes were written.
	ModTime time.Time
}

// A Tree is a stored tree with changes to its attributes.
type Tree struct {
	Options
	stored  store.Dir
	changes map[string]meta.Object
	// affected has the paths of the changed nodes and of the directories above them.
	affected map[string]bool
}

// New returns stored with changes, which are given by the path of a node. An attribute
// that is null there is removed. New does no I/O.
func New(stored store.Dir, changes map[string]meta.Object, options Options) *Tree {
	t := &Tree{Options: options, stored: stored, changes: changes, affected: map[string]bool{}}
	for at := range changes {
		t.affected[at] = true
		for group := range catalog.Above(at) {
			t.affected[group] = true
		}
	}
	return t
}

// Root returns the top of the tree.
func (t *Tree) Root() store.Dir { return &dir{vfs.Forward{Dir: t.stored}, t, ""} }

// Check fails unless a path names a node to which its changes can be applied.
func (t *Tree) Check(ctx context.Context, at string) error {
	node, err := catalog.Read(ctx, store.Sub(t.stored, at))
	switch {
	case err != nil:
		return err
	case node.Invalid != nil:
		return node.Invalid
	case node.Key == "":
		return errors.New("there is no group or array at this path; `zarrfs info` on the source lists them")
	}
	shown, _, err := t.apply(at, node.Node)
	if err == nil && hidesFill(node.Node, shown) {
		_, err = fillEncoder(node.Array)
	}
	return err
}

// A dir is the stored directory at key.
type dir struct {
	vfs.Forward
	tree *Tree
	key  string
}

func (d *dir) Lookup(ctx context.Context, name string) (store.Node, error) {
	key := store.Join(d.key, name)
	if !store.ValidName(name) {
		return nil, store.NotFound(key)
	}
	if d.tree.edits(key) {
		return d.tree.document(ctx, key)
	}
	array, within, err := d.tree.completeArrayAbove(ctx, key)
	if err != nil {
		return nil, err
	}
	if array != nil {
		return store.Resolve(ctx, array.dirAt(""), within)
	}
	node, err := d.Dir.Lookup(ctx, name)
	if below, isDir := node.(store.Dir); isDir && d.tree.affected[key] {
		return &dir{vfs.Forward{Dir: below}, d.tree, key}, nil
	}
	return node, err
}

func (d *dir) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	whole := store.Join(d.key, key)
	if d.tree.edits(whole) {
		file, err := d.tree.document(ctx, whole)
		if err != nil {
			return nil, nil, err
		}
		data, err := store.ReadRange(ctx, file, r)
		return file, data, err
	}
	array, within, err := d.tree.completeArrayAbove(ctx, whole)
	if err != nil {
		return nil, nil, err
	}
	if array != nil {
		return store.Fetch(ctx, array.dirAt(""), within, r)
	}
	return store.Fetch(ctx, d.Dir, key, r)
}

// List has the .zattrs of a changed node even if none is stored.
func (d *dir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	attributesKey := store.Join(d.key, meta.V2AttributesKey)
	if !d.tree.edits(attributesKey) {
		return d.Dir.List(ctx)
	}
	return func(yield func(store.Entry, error) bool) {
		array, err := d.tree.completeArrayAt(ctx, d.key)
		if err != nil {
			yield(store.Entry{}, err)
			return
		}
		listed := d.Dir
		if array != nil {
			listed = array.dirAt("")
		}
		// A document that fails is listed, and fails again for whoever reads it.
		_, err = d.tree.document(ctx, attributesKey)
		if !errors.Is(err, store.ErrNotFound) && !yield(store.Entry{Name: meta.V2AttributesKey}, nil) {
			return
		}
		for entry, err := range listed.List(ctx) {
			if entry.Name != meta.V2AttributesKey && !yield(entry, err) {
				return
			}
		}
	}
}

// edits reports whether key is that of a document which may be shown changed.
func (t *Tree) edits(key string) bool {
	switch at := catalog.Parent(key); path.Base(key) {
	case meta.V3Key, meta.V2ConsolidatedKey:
		return t.affected[at]
	case meta.V2AttributesKey:
		return t.changes[at].Len() > 0
	case meta.V2ArrayKey:
		return t.changesFillValue(at)
	}
	return false
}

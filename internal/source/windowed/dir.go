package windowed

import (
	"context"
	"iter"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/vfs/standin"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A dir is whatever the source has at a path: an array, a group or nothing.
type dir struct {
	tree *Tree
	vfs.Generated
}

func (d *dir) Info() store.Info {
	return store.Info{ModTime: d.tree.ModTime, Access: d.tree.source.Info().Access, MadeFrom: &d.tree.source}
}

// arrayDir returns the directory that has the files of n, which is an array.
func (d *dir) arrayDir(n *node) store.Dir {
	if n.array == nil {
		return n.Dir
	}
	return virtual.Opener(func(ctx context.Context) (*virtual.Array, error) {
		now, err := d.tree.node(ctx, d.Path)
		if err != nil {
			return n.array, err
		}
		return now.array, nil
	}).Dir(d.tree.ModTime)
}

func (d *dir) Lookup(ctx context.Context, name string) (store.Node, error) {
	key := store.Join(d.Path, name)
	n, err := d.tree.node(ctx, d.Path)
	switch {
	case err != nil && meta.IsDocument(name):
		return standin.Unreadable(ctx, 0, err)
	case err != nil:
		return nil, err
	case n.Array != nil:
		return d.arrayDir(n).Lookup(ctx, name)
	case n.documents[name] != nil:
		return n.documents[name], nil
	case meta.IsDocument(name):
		return nil, store.NotFound(key)
	}
	child, err := d.tree.catalog.Child(ctx, n.Entry, name)
	if err != nil {
		return nil, store.Required(err)
	}
	if !child.Exists() {
		return nil, store.NotFound(key)
	}
	return &dir{d.tree, vfs.Generated{Path: key}}, nil
}

func (d *dir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	n, err := d.tree.node(ctx, d.Path)
	if err != nil {
		return store.FailedList(err)
	}
	if n.Array != nil {
		return d.arrayDir(n).List(ctx)
	}
	return func(yield func(store.Entry, error) bool) {
		for _, name := range n.documents.Names() {
			if !yield(store.Entry{Name: name}, nil) {
				return
			}
		}
		children, err := d.tree.catalog.Children(ctx, n.Entry)
		for _, name := range children {
			if !yield(store.Entry{Name: name, IsDir: true}, nil) {
				return
			}
		}
		if err != nil {
			yield(store.Entry{}, err)
		}
	}
}

// Describe implements [store.Describer].
func (d *dir) Describe(ctx context.Context) (store.Description, error) {
	n, err := d.tree.node(ctx, d.Path)
	if err != nil || !n.Exists() {
		return store.Description{}, err
	}
	description, err := store.Describe(ctx, n.Dir)
	return store.Description{Notes: description.Notes}, err
}

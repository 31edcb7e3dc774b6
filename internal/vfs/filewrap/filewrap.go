// Package filewrap is the tree-walking part of a cache that wraps files.
package filewrap

import (
	"context"
	"io"

	"github.com/zarrfs/zarrfs/store"
)

// A Layer says what becomes of the files of a tree.
type Layer interface {
	// Found wraps a file that was looked up.
	Found(file store.File) store.File
	// Fetch does [store.Fetch] on dir, which lies at dirKey, and wraps the file.
	Fetch(ctx context.Context, dir store.Dir, dirKey, key string, r store.Range) (store.File, []byte, error)
}

// Wrap returns node, which is taken to lie at key, with layer over its files.
func Wrap(layer Layer, node store.Node, key string) store.Node {
	if inner, ok := node.(store.Dir); ok {
		return &dir{inner, layer, key}
	}
	return layer.Found(node.(store.File))
}

type dir struct {
	store.Dir
	layer Layer
	key   string
}

func (d *dir) Lookup(ctx context.Context, name string) (store.Node, error) {
	node, err := d.Dir.Lookup(ctx, name)
	if err != nil {
		return nil, err
	}
	return Wrap(d.layer, node, store.Join(d.key, name)), nil
}

func (d *dir) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	return d.layer.Fetch(ctx, d.Dir, d.key, key, r)
}

func (d *dir) Describe(ctx context.Context) (store.Description, error) {
	return store.Describe(ctx, d.Dir)
}

func (d *dir) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	return store.Put(ctx, d.Dir, key, c, write)
}

func (d *dir) Delete(ctx context.Context, key string, c store.Condition) error {
	return store.Delete(ctx, d.Dir, key, c)
}

func (d *dir) Route(_ context.Context, key string) (store.Dir, string, error) {
	return d.Dir, key, nil
}

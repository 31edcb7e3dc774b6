package vfs

import (
	"context"

	"github.com/zarrfs/zarrfs/store"
)

// A FileLayer wraps each file of a tree, as a cache does.
type FileLayer interface {
	// Found wraps a file that was looked up.
	Found(file store.File) store.File
	// Fetch does [store.Fetch] on dir, which lies at dirKey, and wraps the file.
	Fetch(ctx context.Context, dir store.Dir, dirKey, key string, r store.Range) (store.File, []byte, error)
}

// WrapFiles returns node, which is taken to lie at key, with layer over its files.
func WrapFiles(layer FileLayer, node store.Node, key string) store.Node {
	switch node := node.(type) {
	case store.Dir:
		return &layeredDir{Forward{node}, layer, key}
	case store.File:
		return layer.Found(node)
	}
	return node
}

type layeredDir struct {
	Forward
	layer FileLayer
	key   string
}

func (d *layeredDir) Lookup(ctx context.Context, name string) (store.Node, error) {
	node, err := d.Dir.Lookup(ctx, name)
	if err != nil {
		return nil, err
	}
	return WrapFiles(d.layer, node, store.Join(d.key, name)), nil
}

func (d *layeredDir) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	return d.layer.Fetch(ctx, d.Dir, d.key, key, r)
}

package catalog

import (
	"context"
	"errors"
	"iter"
	"strings"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Tree gives metadata by path, for conventions in which one node describes another.
type Tree interface {
	// Node returns the zero Node where there is no valid array or group.
	// The error is for a store that failed.
	Node(ctx context.Context, path string) (meta.Node, error)
	// Children is as the function [Children].
	Children(ctx context.Context, path string) ([]string, error)
}

// TreeOf returns a tree that reads root on every call.
func TreeOf(root store.Dir) Tree { return storedTree{root} }

type storedTree struct{ root store.Dir }

func (t storedTree) read(ctx context.Context, path string) (store.Dir, *Node, error) {
	if path != "" && !store.ValidKey(path) {
		return nil, &Node{}, nil
	}
	dir, err := store.ResolveDir(ctx, t.root, path)
	if errors.Is(err, store.ErrNotFound) {
		return nil, &Node{}, nil
	}
	if err != nil {
		return nil, nil, err
	}
	node, err := Read(ctx, dir)
	return dir, node, store.Required(err)
}

func (t storedTree) Node(ctx context.Context, path string) (meta.Node, error) {
	_, node, err := t.read(ctx, path)
	if err != nil {
		return meta.Node{}, err
	}
	return node.Node, nil
}

func (t storedTree) Children(ctx context.Context, path string) ([]string, error) {
	dir, node, err := t.read(ctx, path)
	if dir == nil || err != nil {
		return nil, err
	}
	return Children(ctx, dir, node)
}

// Tree returns the catalog as a [Tree].
func (c *Catalog) Tree() Tree { return cachedTree{c} }

type cachedTree struct{ catalog *Catalog }

func (t cachedTree) Node(ctx context.Context, path string) (meta.Node, error) {
	entry, err := t.catalog.Entry(ctx, path)
	return entry.Node.Node, err
}

func (t cachedTree) Children(ctx context.Context, path string) ([]string, error) {
	entry, err := t.catalog.Entry(ctx, path)
	if err != nil {
		return nil, err
	}
	return t.catalog.Children(ctx, entry)
}

// Above yields the path of each group above a node, the nearest first, with the
// node's key below that group.
func Above(path string) iter.Seq2[string, string] {
	return func(yield func(group, key string) bool) {
		for group := path; group != ""; {
			slash := strings.LastIndexByte(group, '/')
			group = group[:max(slash, 0)]
			if !yield(group, path[slash+1:]) {
				return
			}
		}
	}
}

// Parent returns the path of the group above a node, which is "" at the top.
func Parent(path string) string { return path[:max(strings.LastIndexByte(path, '/'), 0)] }

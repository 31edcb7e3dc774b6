package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Find returns the directory and the metadata of the array at path below root,
// for [NewWriter]. The path of an array at the root is "".
func Find(ctx context.Context, root store.Dir, path string) (store.Dir, *meta.Array, error) {
	dir, node, err := findNode(ctx, root, path)
	if err != nil {
		return nil, nil, err
	}
	return dir, node.Array, nil
}

// OpenPath is [OpenNode] for the array at path below root.
func OpenPath(ctx context.Context, root store.Dir, path string, options Options) (*Array, error) {
	dir, node, err := findNode(ctx, root, path)
	if err != nil {
		return nil, err
	}
	return OpenNode(dir, node, options)
}

func findNode(ctx context.Context, root store.Dir, path string) (store.Dir, *catalog.Node, error) {
	key := strings.Trim(path, "/")
	if key != "" && !store.ValidKey(key) {
		return nil, nil, fmt.Errorf(`array %q: a path has no empty, "." or ".." element`, path)
	}
	dir := store.Sub(root, key)
	node, err := catalog.Read(ctx, dir)
	if err == nil && node.Array == nil {
		err = cmp.Or(node.Invalid, errors.New("there is no such array"))
	}
	if err != nil {
		return nil, nil, fmt.Errorf("array %q: %w", path, store.Required(err))
	}
	return dir, node, nil
}

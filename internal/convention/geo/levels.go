package geo

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxLevels bounds the levels of a pyramid that are looked at. No map can be halved that often.
const maxLevels = 64

// counterparts returns the paths that the array at arrayPath has in the other levels of
// the nearest pyramid that holds it. Not every level need have it.
func counterparts(ctx context.Context, tree catalog.Tree, arrayPath string) ([]string, error) {
	for group, key := range catalog.Above(arrayPath) {
		node, err := tree.Node(ctx, group)
		if err != nil {
			return nil, err
		}
		if node.Group == nil {
			continue
		}
		levels, err := levelKeys(ctx, tree, group, node.Attributes())
		if err != nil {
			return nil, err
		}
		own, within, found := levelOf(levels, key)
		if !found {
			continue
		}
		var paths []string
		for _, level := range levels {
			if other := path.Join(group, level, within); level != own && store.ValidKey(other) && !slices.Contains(paths, other) {
				paths = append(paths, other)
			}
		}
		return paths, nil
	}
	return nil, nil
}

// levelOf finds the level that holds a key, and the rest of the key. The pyramid's own
// group, ".", holds what no other level does.
func levelOf(levels []string, key string) (level, within string, found bool) {
	for _, level := range levels {
		if rest, found := strings.CutPrefix(key+"/", level+"/"); found {
			return level, rest, true
		}
	}
	return ".", key, slices.Contains(levels, ".")
}

// levelKeys returns the groups or arrays that a group's "multiscales" names, in any of its forms:
//
//   - the "layout" of zarr-conventions, whose drafts said "group" for "asset";
//   - the "datasets" of GeoZarr 0.3 and ndpyramid;
//   - the tile matrix set of GeoZarr 0.4, which has a group for each matrix.
func levelKeys(ctx context.Context, tree catalog.Tree, group string, attributes meta.Object) (keys []string, err error) {
	pyramid, _ := attributes.Value("multiscales").(meta.Object)
	if pyramids := objects(attributes, "multiscales"); len(pyramids) > 0 {
		pyramid = pyramids[0]
	}
	matrixSet, _ := pyramid.Value("tile_matrix_set").(meta.Object)
	for _, level := range slices.Concat(objects(pyramid, "layout"), objects(pyramid, "datasets"), objects(matrixSet, "tileMatrices")) {
		keys = append(keys, path.Clean(text(level, "asset", "group", "path", "id")))
	}
	if keys == nil && pyramid.Has("tile_matrix_set") {
		keys, err = zoomLevels(ctx, tree, group, pyramid)
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return key != "." && !store.ValidKey(key) })
	return keys[:min(len(keys), maxLevels)], err
}

// zoomLevels returns the groups of a tile matrix set that is given only by its name.
func zoomLevels(ctx context.Context, tree catalog.Tree, group string, pyramid meta.Object) (keys []string, err error) {
	for _, spelling := range []string{"tile_matrix_limits", "tile_matrix_set_limits"} {
		limits, _ := pyramid.Value(spelling).(meta.Object)
		for key := range limits.All() {
			keys = append(keys, key)
		}
	}
	if keys != nil {
		return keys, nil
	}
	children, err := tree.Children(ctx, group)
	if errors.Is(err, store.ErrUnlistable) {
		err = nil
	}
	// The well-known sets number their matrices.
	return slices.DeleteFunc(slices.Clone(children), func(name string) bool { return strings.Trim(name, "0123456789") != "" }), err
}

// objects returns the objects in an attribute that is a list.
func objects(attributes meta.Object, key string) (found []meta.Object) {
	items, _ := attributes.Value(key).([]any)
	for _, item := range items {
		if object, ok := item.(meta.Object); ok {
			found = append(found, object)
		}
	}
	return found
}

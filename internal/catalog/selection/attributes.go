package selection

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/geo"
	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Attributes returns the attributes of the array or group at path as they must
// be once the slices are applied, so that every element stays in its place.
// GDAL's and GeoZarr's transforms and OME's translations move, OME's channels are
// cut, and CF's actual_range is dropped from an array that is cut. An OME image
// names only the levels that are chosen.
//
// Node is what the source has at path, and tree is the source, such as
// [catalog.TreeOf] gives. It is read only for the few nodes that have such
// attributes. The result must not be changed.
func (s *Selection) Attributes(ctx context.Context, tree catalog.Tree, path string, node meta.Node) (meta.Object, error) {
	if node.Array == nil && node.Group == nil {
		return meta.Object{}, nil
	}
	attributes, err := s.slicedAttributes(ctx, tree, path, node)
	if err != nil || node.Group == nil || len(s.request.patterns) == 0 || s.request.literal {
		return attributes, err
	}
	return s.withChosenLevels(ctx, tree, path, attributes)
}

func (s *Selection) withChosenLevels(ctx context.Context, tree catalog.Tree, path string, attributes meta.Object) (_ meta.Object, failure error) {
	attributes = ome.KeepLevels(attributes, func(level string) bool {
		level = store.Join(path, level)
		if s.Includes(level) || !s.Enters(level) {
			return s.Includes(level)
		}
		node, err := tree.Node(ctx, level) // a level may be a group of arrays
		failure = cmp.Or(failure, err)
		return node.Group != nil
	})
	return attributes, failure
}

func (s *Selection) slicedAttributes(ctx context.Context, tree catalog.Tree, path string, node meta.Node) (meta.Object, error) {
	if !s.Sliced() {
		return node.Attributes(), nil
	}
	attributes, err := geo.Slice(ctx, namedTree{tree, s}, path, node, s.box)
	switch {
	case err != nil:
		return meta.Object{}, err
	case node.Group != nil:
		return ome.Slice(ctx, tree, path, attributes, s.box)
	case !attributes.Has(actualRange):
		return attributes, nil
	}
	box, err := s.box(ctx, path, node.Array)
	if err == nil && !slices.Equal(box.Shape(), node.Array.Shape) {
		attributes = attributes.Clone()
		attributes.Delete(actualRange)
	}
	return attributes, err
}

// actualRange must be exact. GDAL takes a map's extent from that of its coordinates.
const actualRange = "actual_range"

// A namedTree lists the members that --array names in place of the children of a group
// that cannot be listed.
type namedTree struct {
	catalog.Tree
	selection *Selection
}

func (t namedTree) Children(ctx context.Context, path string) ([]string, error) {
	names, err := t.Tree.Children(ctx, path)
	return t.selection.OrNamed(path, names, err)
}

// OrNamed passes on the result of listing the group at path. If the group cannot
// be listed, it returns the members that the selection names, if there are any.
func (s *Selection) OrNamed(path string, listed []string, err error) ([]string, error) {
	if !errors.Is(err, store.ErrUnlistable) {
		return listed, err
	}
	if named := s.Named(path); len(named) > 0 {
		return named, nil
	}
	return listed, err
}

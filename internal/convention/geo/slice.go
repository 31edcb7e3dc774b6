package geo

import (
	"context"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A WindowFunc returns the part that remains of the array at path.
type WindowFunc func(ctx context.Context, path string, array *meta.Array) (grid.Box, error)

// Slice returns the attributes of the node at path as they must be once every array is
// cut to its window. The attributes of a group, a pyramid's level or a grid mapping can
// describe several arrays, and move with the window of the first.
func Slice(ctx context.Context, tree catalog.Tree, path string, node meta.Node, window WindowFunc) (meta.Object, error) {
	s, attributes := slicer{tree, window}, node.Attributes()
	if node.Array != nil && BandAxis(node.Array) >= 0 {
		box, err := window(ctx, path, node.Array)
		if err != nil {
			return meta.Object{}, err
		}
		attributes = sliceBands(attributes, node.Array, box)
	}
	levels := layout(attributes)
	if node.Group == nil || len(levels) == 0 {
		return s.follow(ctx, attributes, path, node)
	}
	moved := false
	for i, level := range slices.Backward(levels) {
		asset := store.Join(path, assetOf(level))
		node, err := tree.Node(ctx, asset)
		if err == nil {
			levels[i], err = s.follow(ctx, level, asset, node)
		}
		if err == nil && i == 0 { // the group's own grid is that of the full resolution
			attributes, err = s.follow(ctx, attributes, asset, node)
		}
		if err != nil {
			return meta.Object{}, err
		}
		moved = moved || !levels[i].Equal(level)
	}
	if moved {
		pyramid, _ := attributes.Value("multiscales").(meta.Object)
		pyramid.Set("layout", levels)
		attributes = attributes.Clone()
		attributes.Set("multiscales", pyramid)
	}
	return attributes, nil
}

type slicer struct {
	tree   catalog.Tree
	window WindowFunc
}

// follow returns the attributes, which describe the node at path, moved to the window of
// the array that they georeference.
func (s slicer) follow(ctx context.Context, attributes meta.Object, path string, node meta.Node) (meta.Object, error) {
	if !slices.ContainsFunc([]string{transformKey, shapeKey, "spatial:bbox", oldTransformKey, "proj:shape", "proj:bbox", gdalTransformKey}, attributes.Has) {
		return attributes, nil
	}
	l, err := s.mapOf(ctx, attributes, path, node)
	if err != nil || l == nil {
		return attributes, err
	}
	box, err := s.window(ctx, l.path, l.whole)
	if err != nil {
		return attributes, err
	}
	x, y := l.X, l.Y
	if x < 0 {
		x, y = len(l.names)-1, len(l.names)-2
	}
	window := grid.Box{Start: []int64{box.Start[y], box.Start[x]}, Stop: []int64{box.Stop[y], box.Stop[x]}}
	if slices.Equal(window.Shape(), []int64{l.whole.Shape[y], l.whole.Shape[x]}) {
		return attributes, nil
	}
	return move(attributes, window), nil
}

// mapOf returns the locator of the array that a node's attributes georeference, or nil.
func (s slicer) mapOf(ctx context.Context, attributes meta.Object, path string, node meta.Node) (*locator, error) {
	if node.Array == nil {
		shape := numbers(attributes, shapeKey)
		return s.search(ctx, path, func(l *locator) bool { return l.X >= 0 && l.hasShape(shape) })
	}
	if len(node.Array.Shape) >= 2 {
		return survey(ctx, s.tree, path, node.Array)
	}
	for group := range catalog.Above(path) {
		return s.search(ctx, group, func(l *locator) bool { return l.mappingPath == path })
	}
	return nil, nil
}

// search returns the first array in or below a group that suits, or else the
// first with an x and a y, or else the first of two or more dimensions.
func (s slicer) search(ctx context.Context, group string, suits func(*locator) bool) (best *locator, err error) {
	for groups := []string{group}; len(groups) > 0; groups = groups[1:] {
		names, err := s.tree.Children(ctx, groups[0])
		if err != nil {
			return nil, err
		}
		for _, name := range names {
			path := store.Join(groups[0], name)
			node, err := s.tree.Node(ctx, path)
			if err != nil {
				return nil, err
			}
			if node.Array == nil {
				if strings.Count(path, "/") < catalog.MaxDepth {
					groups = append(groups, path)
				}
				continue
			}
			switch l, err := survey(ctx, s.tree, path, node.Array); {
			case err != nil || suits(l):
				return l, err
			case best == nil && len(l.names) >= 2, best != nil && best.X < 0 && l.X >= 0:
				best = l
			}
		}
	}
	return best, nil
}

// move returns attributes as they must be for a window of rows and columns.
func move(attributes meta.Object, window grid.Box) meta.Object {
	attributes = attributes.Clone()
	row, column, shape := float64(window.Start[0]), float64(window.Start[1]), window.Shape()
	for _, prefix := range []string{"spatial:", "proj:"} {
		if attributes.Has(prefix + "shape") {
			attributes.Set(prefix+"shape", shape)
		}
		t, valid := spatialTransform(attributes, prefix+"transform")
		if !valid {
			attributes.Delete(prefix + "bbox") // it cannot be worked out, and would be wrong
			continue
		}
		t = t.From(column, row)
		coefficients := numbers(attributes, prefix+"transform")
		coefficients[2], coefficients[5] = t.C, t.F
		attributes.Set(prefix+"transform", coefficients)
		if attributes.Has(prefix + "bbox") {
			attributes.Set(prefix+"bbox", bounds(t, shape, text(attributes, registrationKey) == "node"))
		}
	}
	sensorIn(attributes).from(column, row).setIn(&attributes)
	if t, valid := gdalTransform(attributes); valid {
		t = t.From(column, row)
		if text(attributes, gdalTransformKey) != "" {
			attributes.Set(gdalTransformKey, t.GDAL())
		} else {
			attributes.Set(gdalTransformKey, t.inGDALOrder())
		}
	}
	return attributes
}

// bounds returns the least and the greatest x and y, of the pixels' corners or of their nodes.
func bounds(t Transform, shape []int64, nodes bool) []float64 {
	height, width := float64(shape[0]), float64(shape[1])
	if nodes {
		height, width = height-1, width-1
	}
	box := []float64{math.Inf(1), math.Inf(1), math.Inf(-1), math.Inf(-1)}
	for _, corner := range []Transform{t, t.From(width, 0), t.From(0, height), t.From(width, height)} {
		box = []float64{min(box[0], corner.C), min(box[1], corner.F), max(box[2], corner.C), max(box[3], corner.F)}
	}
	return box
}

func join(separator string, values ...float64) string {
	words := make([]string, len(values))
	for i, value := range values {
		words[i] = strconv.FormatFloat(value, 'f', -1, 64)
	}
	return strings.Join(words, separator)
}

package geo

import (
	"context"
	"errors"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Direction is 0 for y, along which the rows follow each other, and 1 for x.
type Direction int

// A Level is the grid of one level of a GeoZarr pyramid.
type Level struct {
	// Path is that of the level's group or array.
	Path string
	// Array is one that has the level's grid. Axes has its axis for each [Direction].
	Array     *meta.Array
	ArrayPath string
	Axes      [2]int

	// scale is the size of a pixel in those of the level from which it derives in the end,
	// which is at origin. It is 1 for a level that is its own origin.
	scale  [2]float64
	origin string
	// transform is set by [Level.Placed], if it is known.
	transform *Transform
}

// Levels returns the levels of the pyramid at group, from metadata alone. There are none if
// the group is no pyramid. Levels that are absent or cannot be listed are left out.
func Levels(ctx context.Context, tree catalog.Tree, group string) ([]Level, error) {
	node, err := tree.Node(ctx, group)
	if err != nil || node.Group == nil {
		return nil, err
	}
	if images := objects(node.Attributes(), "multiscales"); len(images) > 0 && images[0].Has("axes") {
		return nil, nil // it is an OME image
	}
	keys, err := levelKeys(ctx, tree, group, node.Attributes())
	if err != nil {
		return nil, err
	}
	described := layout(node.Attributes())
	var levels []Level
	for _, key := range keys {
		var entry meta.Object
		if at := slices.IndexFunc(described, func(other meta.Object) bool { return assetOf(other) == key }); at >= 0 {
			entry = described[at]
		}
		level := Level{Path: path.Join("/", group, key)[1:], scale: [2]float64{1, 1}, origin: key}
		node, err := tree.Node(ctx, level.Path)
		if err != nil {
			return nil, err
		}
		l, err := slicer{tree: tree}.mapOf(ctx, entry, level.Path, node)
		if err != nil && !errors.Is(err, store.ErrUnlistable) {
			return nil, err
		}
		// Without a layout, only an x and a y tell a map from an early OME image.
		if l == nil || len(l.names) < 2 || l.X < 0 && described == nil {
			continue
		}
		level.Array, level.ArrayPath, level.Axes = l.whole, l.path, [2]int{l.Y, l.X}
		if l.X < 0 {
			level.Axes = [2]int{len(l.names) - 2, len(l.names) - 1}
		}
		if entry.Has("derived_from") {
			level.scale, level.origin = scaleOf(entry, described)
		}
		levels = append(levels, level)
	}
	return levels, nil
}

// scaleOf multiplies the scales along a level's chain of derived_from.
func scaleOf(level meta.Object, all []meta.Object) (scale [2]float64, origin string) {
	scale = [2]float64{1, 1}
	for range all { // a longer chain is a loop
		from := slices.IndexFunc(all, func(other meta.Object) bool { return assetOf(other) == path.Clean(text(level, "derived_from")) })
		relative, _ := level.Value("transform").(meta.Object)
		factors := numbers(relative, "scale")
		if from < 0 || len(factors) < 2 || slices.Min(factors) <= 0 {
			break
		}
		scale[0] *= factors[len(factors)-2]
		scale[1] *= factors[len(factors)-1]
		level = all[from]
	}
	return scale, assetOf(level)
}

func (l Level) length(d Direction) int64 { return l.Array.Shape[l.Axes[d]] }

// Pixels returns the number of rows times that of columns.
func (l Level) Pixels() int64 { return grid.Product(l.length(0), l.length(1)) }

// LevelOf returns the level and the direction of an axis of the array at path. An array
// beside the levels, such as a coordinate, belongs to the one that has its dimension.
func LevelOf(levels []Level, path string, array *meta.Array, axis int) (_ Level, _ Direction, found bool) {
	names := cf.Dimensions(array)
	if axis >= len(names) {
		return Level{}, 0, false
	}
	holds := func(level Level) bool { return strings.HasPrefix(path+"/", level.Path+"/") }
	if holding := slices.DeleteFunc(slices.Clone(levels), func(level Level) bool { return !holds(level) }); len(holding) > 0 {
		levels = holding
	}
	for _, level := range levels {
		levelNames := cf.Dimensions(level.Array)
		for direction, levelAxis := range level.Axes {
			samePlace := holds(level) && len(names) >= 2 && len(names)-axis == len(levelNames)-levelAxis
			if names[axis] == levelNames[levelAxis] && (names[axis] != "" || samePlace) && array.Shape[axis] == level.Array.Shape[levelAxis] {
				return level, Direction(direction), true
			}
		}
	}
	return Level{}, 0, false
}

// Placed returns the level with what its coordinates and attributes say of its place, as
// [Locate] weighs them.
func (l Level) Placed(ctx context.Context, source Source) (Level, error) {
	found, err := survey(ctx, source, l.ArrayPath, l.Array)
	if err != nil || found.X < 0 {
		return l, err
	}
	found.findCRS()
	err = found.findTransform(ctx, source, grid.Whole(l.Array.Shape))
	l.transform = found.Transform
	return l, err
}

// Cover returns the pixels of the level that overlap those from start up to stop of another.
// Both levels should be [Level.Placed].
func (l Level) Cover(other Level, d Direction, start, stop int64) (coverStart, coverStop int64) {
	switch {
	case start == stop:
		return 0, 0
	case start == 0 && stop == other.length(d):
		return 0, l.length(d)
	}
	factor, shift := l.from(other, d)
	// The conversions forbid fused multiply-adds, so all machines agree to the bit.
	a, b := float64(factor*float64(start))+shift, float64(factor*float64(stop))+shift
	// An edge that was rounded must not bring in a further pixel.
	margin := 10 * slack * min(math.Abs(factor), 1)
	clip := func(edge float64) int64 { return int64(min(max(edge, 0), float64(l.length(d)))) }
	return clip(math.Floor(min(a, b) + margin)), clip(math.Ceil(max(a, b) - margin))
}

// from returns how a position among the pixels of another level becomes one among l's:
// position*factor + shift.
func (l Level) from(other Level, d Direction) (factor, shift float64) {
	own, theirs := l.spacing(d), other.spacing(d)
	length, otherLength := float64(l.length(d)), float64(other.length(d))
	// Levels of different lengths with one spacing have only inherited or copied it.
	if own.step != 0 && theirs.step != 0 && (own != theirs || length == otherLength) {
		return theirs.step / own.step, (theirs.edge - own.edge) / own.step
	}
	if l.origin == other.origin {
		return other.scale[d] / l.scale[d], 0
	}
	// A reduction by a whole number rounds the length up or down.
	if whole := math.Round(otherLength / length); whole >= 1 && math.Abs(otherLength/whole-length) < 1 {
		return 1 / whole, 0
	}
	return length / otherLength, 0
}

// spacing returns the zero value if the level's is not known.
func (l Level) spacing(d Direction) spacing {
	switch t := l.transform; {
	case t == nil || t.Rotated():
		return spacing{}
	case d == 0:
		return spacing{t.F, t.E}
	default:
		return spacing{t.C, t.A}
	}
}

// Centres returns the centre of the first pixel along an axis of the array at path, and the
// step to the next, as its attributes declare them. The step is 0 if they do not.
func Centres(ctx context.Context, tree catalog.Tree, path string, array *meta.Array, axis int) (first, step float64, _ error) {
	l, err := survey(ctx, tree, path, array)
	if err != nil || axis != l.X && axis != l.Y {
		return 0, 0, err
	}
	level := Level{transform: l.declaredTransform()}
	along := level.spacing(Direction(slices.Index([]int{l.Y, l.X}, axis)))
	if first = along.edge + along.step/2; !finite(first) {
		return 0, 0, nil
	}
	return first, along.step, nil
}

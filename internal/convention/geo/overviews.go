package geo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Overviews returns the coarser levels of the pyramid that an array is a level of, the
// largest first. The array may be a window, and its reference must have a Transform.
//
// Each overview has the array's type, meaning and axes, and runs in the same directions.
// It is cut to the pixels that the array's window touches. The notes say which levels
// could not be used, and the error is for a failed read.
func Overviews(ctx context.Context, source Source, path string, array *engine.Array, reference *Reference) (overviews []*engine.Array, notes []string, _ error) {
	paths, err := counterparts(ctx, source, path)
	if err != nil {
		return nil, nil, err
	}
	base := pyramidBase{source, array, reference}
	for _, path := range paths {
		overview, err := base.overview(ctx, path)
		switch {
		case errors.As(err, new(unusable)):
			notes = append(notes, fmt.Sprintf("%q is not among its overviews: %v", "/"+path, err))
		case err != nil:
			return nil, nil, err
		case overview != nil:
			overviews = append(overviews, overview)
		}
	}
	pixels := func(a *engine.Array) int64 { return grid.Product(a.Shape()[reference.X], a.Shape()[reference.Y]) }
	// In a small window, several levels come to the same size. The finest stays.
	slices.SortStableFunc(overviews, func(a, b *engine.Array) int {
		return cmp.Or(cmp.Compare(pixels(b), pixels(a)), cmp.Compare(pixels(b.Whole()), pixels(a.Whole())))
	})
	overviews = slices.DeleteFunc(overviews, func(a *engine.Array) bool { return pixels(a) >= pixels(array) })
	return slices.CompactFunc(overviews, func(a, b *engine.Array) bool { return pixels(a) == pixels(b) }), notes, nil
}

// A pyramidBase is the level whose overviews are wanted.
type pyramidBase struct {
	source Source
	array  *engine.Array
	*Reference
}

// overview returns the level at path as an overview, or nil if it is absent or no coarser.
func (b pyramidBase) overview(ctx context.Context, path string) (*engine.Array, error) {
	node, err := b.source.Node(ctx, path)
	if err != nil || node.Array == nil {
		return nil, err
	}
	full, shape := b.array.Metadata().Shape, node.Array.Shape
	if len(shape) == len(full) && shape[b.X] >= full[b.X] && shape[b.Y] >= full[b.Y] {
		return nil, nil
	}
	level, err := b.source.Open(ctx, path)
	if err != nil {
		return nil, err
	}
	if err := b.checkAlike(level); err != nil {
		return nil, err
	}
	level = level.Whole()
	toLevel, err := b.pixelsTo(ctx, path, level)
	if err != nil {
		return nil, err
	}
	box := grid.Whole(slices.Clone(b.array.Shape())).Shift(b.array.Origin())
	for axis, s := range map[int]spacing{b.X: toLevel[0], b.Y: toLevel[1]} {
		var covers bool
		box.Start[axis], box.Stop[axis], covers = s.touched(b.array.Shape()[axis], shape[axis])
		if !covers {
			return nil, unusable("it does not cover the same ground")
		}
	}
	level = level.Window(box)
	if toLevel[0].step < 0 {
		level = level.Flip(b.X)
	}
	if toLevel[1].step < 0 {
		level = level.Flip(b.Y)
	}
	return level, nil
}

// checkAlike refuses a level that differs from the base in more than its resolution.
func (b pyramidBase) checkAlike(level *engine.Array) error {
	if level == nil {
		return unusable("its values cannot be read")
	}
	own, wanted := level.Metadata(), b.array.Metadata()
	hasSameBands := len(own.Shape) == len(wanted.Shape) && !slices.Contains(own.Shape, 0)
	for axis := 0; hasSameBands && axis < len(own.Shape); axis++ {
		hasSameBands = axis == b.X || axis == b.Y || own.Shape[axis] == wanted.Shape[axis]
	}
	switch {
	case !level.Type().Equal(b.array.Type()):
		return unusable(fmt.Sprintf("its type is %s, not %s", level.Type(), b.array.Type()))
	case !hasSameBands:
		return unusable(fmt.Sprintf("its shape %v is no reduction of %v", own.Shape, wanted.Shape))
	}
	// Tools that reduce an array often drop its attributes, so one that the level lacks is the
	// base's. Floats without a scale are the exception: xarray unpacks what it reduces.
	if level.Type().Kind == meta.Float && cf.Interpret(wanted).Packed() && !cf.Interpret(own).Packed() {
		return unusable("it is not packed")
	}
	completed := *own
	completed.Attributes = wanted.Attributes.Clone()
	for name, value := range own.Attributes.All() {
		completed.Attributes.Set(name, value)
	}
	if !cf.SameMeaning(&completed, wanted) {
		return unusable("it has other units, packing or missing values")
	}
	return nil
}

// pixelsTo returns where the columns and the rows of the base's window lie among those of a
// whole level. A level without a transform is taken to cover what the whole base does.
func (b pyramidBase) pixelsTo(ctx context.Context, path string, level *engine.Array) (xy [2]spacing, _ error) {
	own, err := Locate(ctx, b.source, path, level)
	switch {
	case err != nil:
		return xy, err
	case own.X >= 0 && (own.X != b.X || own.Y != b.Y):
		return xy, unusable("its axes are in another order")
	case own.CRS.EPSG != 0 && b.CRS.EPSG != 0 && own.CRS.EPSG != b.CRS.EPSG:
		return xy, unusable("it has another CRS")
	case own.Transform == nil || b.Transform == nil:
		for i, axis := range []int{b.X, b.Y} {
			step := 1 / reduction(b.array.Metadata().Shape[axis], level.Shape()[axis])
			xy[i] = spacing{float64(b.array.Origin()[axis]) * step, step}
		}
		return xy, nil
	}
	t := b.Transform.within(*own.Transform)
	if math.Abs(t.B)*float64(b.array.Shape()[b.Y]) > 1 || math.Abs(t.D)*float64(b.array.Shape()[b.X]) > 1 {
		return xy, unusable("it is rotated by another angle")
	}
	return [2]spacing{{t.C, t.A}, {t.F, t.E}}, nil
}

// reduction returns by what factor a length was reduced. A whole factor is the likeliest,
// with the last pixel dropped or padded.
func reduction(full, reduced int64) float64 {
	factor := float64(full) / float64(reduced)
	if whole := math.Round(factor); math.Abs(float64(full)/whole-float64(reduced)) < 1 {
		return whole
	}
	return factor
}

// within returns the transform from the pixels of t to those of other.
func (t Transform) within(other Transform) Transform {
	determinant := other.A*other.E - other.B*other.D
	solve := func(x, y float64) (column, row float64) {
		return (other.E*x - other.B*y) / determinant, (other.A*y - other.D*x) / determinant
	}
	var result Transform
	result.A, result.D = solve(t.A, t.D)
	result.B, result.E = solve(t.B, t.E)
	result.C, result.F = solve(t.C-other.C, t.F-other.F)
	return result
}

// touched returns the pixels of an axis of that length which count pixels of s touch. It
// reports whether the axis covers them, but for less than one of its own pixels at each end.
func (s spacing) touched(count, length int64) (start, stop int64, covers bool) {
	const tolerance = 0.01 // of a pixel, for coordinates that were rounded
	end := s.edge + s.step*float64(count)
	low, high := min(s.edge, end)+tolerance, max(s.edge, end)-tolerance
	start = min(max(int64(math.Floor(low)), 0), length-1)
	stop = max(min(int64(math.Ceil(high)), length), start+1)
	return start, stop, low > -1+2*tolerance && high < float64(length)+1-2*tolerance
}

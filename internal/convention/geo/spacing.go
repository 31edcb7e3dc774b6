package geo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Limits on a coordinate that is read, which bound the time that Locate takes.
const (
	maxCoordinate       = 1 << 23
	maxCoordinateChunks = 1 << 12
)

// slack is how far, in pixels, a coordinate may stray from its grid beyond the
// rounding of its type. It admits values that were once printed as decimals.
const slack = 0.002

// An unusable error says why an axis's coordinate gives no regular spacing. Unlike a
// failed read, it is no reason to fail the call.
type unusable string

func (u unusable) Error() string { return string(u) }

// A spacing is a regular axis: pixel i reaches from edge + i*step to the next.
type spacing struct{ edge, step float64 }

// pixelNumbers is the spacing of the coordinate 0, 1, 2 and so on.
var pixelNumbers = spacing{-0.5, 1}

// samples are the coordinate values of consecutive pixels, starting at the index first.
type samples struct {
	values []float64
	first  int64
	// rounding is the distance between neighbouring values of the stored type.
	rounding float64
}

// samplesOf returns the whole coordinate of an axis, in the units of the CRS.
func (l *locator) samplesOf(ctx context.Context, source Source, axis int) (_ samples, err error) {
	name, length := l.nameOf(axis), l.whole.Shape[axis]
	var coordinate *engine.Array
	if path := l.coordinates[axis].path; path != "" {
		if coordinate, err = source.Open(ctx, path); err != nil {
			return samples{}, err
		}
	}
	switch {
	case coordinate == nil || length == 0 || !slices.Equal(coordinate.Metadata().Shape, []int64{length}) || !cf.Interpret(coordinate.Metadata()).IsReal():
		return samples{}, unusable(fmt.Sprintf("the dimension %q has no numeric coordinate", name))
	case length > maxCoordinate || grid.CeilDiv(length, coordinate.ChunkShape()[0]) > maxCoordinateChunks:
		return samples{}, unusable(fmt.Sprintf("the coordinate %q exceeds the limit of %d values in %d chunks; give a %s",
			name, maxCoordinate, maxCoordinateChunks, transformKey))
	}
	all, err := readSamples(ctx, coordinate.Whole(), l.unitFactor(axis))
	if err != nil {
		return samples{}, fmt.Errorf("coordinate %q: %w", name, err)
	}
	return all, nil
}

func (l *locator) nameOf(axis int) string { return cmp.Or(l.names[axis], strconv.Itoa(axis)) }

// spacingOf returns the spacing of a whole axis, in the units of the CRS.
func (l *locator) spacingOf(ctx context.Context, source Source, window grid.Box, axis int, declared *spacing) (spacing, error) {
	name := l.nameOf(axis)
	all, err := l.samplesOf(ctx, source, axis)
	if declared != nil && errors.As(err, new(unusable)) {
		return *declared, nil
	}
	if err != nil {
		return spacing{}, err
	}
	if declared != nil && all.confirm(*declared) {
		return *declared, nil
	}
	shown := samples{all.values[window.Start[axis]:window.Stop[axis]], window.Start[axis], all.rounding}
	for _, s := range []samples{all, shown} {
		if fitted, regular := s.fit(); regular {
			return fitted, nil
		}
	}
	if len(all.values) == 1 {
		return spacing{}, unusable(fmt.Sprintf("the one value of %q gives no pixel size", name))
	}
	return spacing{}, unusable(fmt.Sprintf("the coordinate %q is not evenly spaced", name))
}

// readSamples returns a coordinate's values, unpacked and multiplied by factor.
func readSamples(ctx context.Context, coordinate *engine.Array, factor float64) (samples, error) {
	t, meaning := coordinate.Type(), cf.Interpret(coordinate.Metadata())
	data := make([]byte, coordinate.Shape()[0]*int64(t.Size))
	if err := coordinate.Read(ctx, data, grid.Whole(coordinate.Shape())); err != nil {
		return samples{}, err
	}
	s := samples{values: make([]float64, 0, coordinate.Shape()[0])}
	largest, single := 0.0, true
	for element := range slices.Chunk(data, t.Size) {
		value := meaning.Unpack(element)
		// A float64 coordinate is often a float32 one that was widened.
		largest, single = max(largest, math.Abs(value)), single && float64(float32(value)) == value
		s.values = append(s.values, value*factor)
	}
	s.rounding = 4 * (math.Nextafter(largest, math.Inf(1)) - largest)
	if single && t.Kind == meta.Float {
		s.rounding = float64(math.Nextafter32(float32(largest), math.MaxFloat32) - float32(largest))
	}
	s.rounding *= factor
	return s, nil
}

// lieOn reports whether every value is within tolerance of its pixel's centre.
func (s samples) lieOn(g spacing, tolerance float64) bool {
	near := func(i int) bool {
		return math.Abs(g.edge+float64((float64(s.first)+float64(i)+0.5)*g.step)-s.values[i]) <= tolerance
	}
	if !near(len(s.values) - 1) { // a wrong step shows there first
		return false
	}
	for i := range s.values {
		if !near(i) {
			return false
		}
	}
	return true
}

func (s samples) tolerance(step float64) float64 {
	return min(max(2*s.rounding, slack*math.Abs(step)), math.Abs(step)/4)
}

// confirm reports whether the values are consistent with a declared spacing: they are
// its pixel centres, its pixel corners, or just the numbers 0, 1, 2 and so on.
func (s samples) confirm(declared spacing) bool {
	corners := spacing{declared.edge - declared.step/2, declared.step}
	tolerance := s.tolerance(declared.step)
	return s.lieOn(declared, tolerance) || s.lieOn(corners, tolerance) || s.lieOn(pixelNumbers, 0)
}

// fit returns the spacing of values that are regular.
func (s samples) fit() (spacing, bool) {
	last := len(s.values) - 1
	if last < 1 {
		return spacing{}, false
	}
	step := (s.values[last] - s.values[0]) / float64(last)
	line := spacing{s.edgeFor(step), step}
	if step == 0 || !finite(line.edge, step) || !s.lieOn(line, s.tolerance(step)) {
		return spacing{}, false
	}
	if s.lieOn(line, 0) && rounded(step, 9) == step {
		return line, true
	}
	return s.simplest(line), true
}

func (s samples) edgeFor(step float64) float64 {
	return s.values[0] - float64((float64(s.first)+0.5)*step)
}

// simplest undoes the rounding of stored coordinates. Among the spacings that fit the
// values within their precision, it returns one with few digits, such as a step of 0.1
// or 1/120 from -180. If there is none, it returns line.
func (s samples) simplest(line spacing) spacing {
	const mostDigits = 12
	tolerance := min(s.rounding, s.tolerance(line.step))
	for digits := 1; digits <= mostDigits; digits++ {
		for _, step := range []float64{rounded(line.step, digits), 1 / rounded(1/line.step, digits)} {
			edge := s.edgeFor(step)
			if !s.lieOn(spacing{edge, step}, 2*tolerance) {
				continue
			}
			for decimals := range mostDigits {
				unit := math.Pow10(decimals)
				for _, shift := range []float64{0, step / 2} { // a round corner, or a round centre
					if simple := (spacing{math.Round((edge+shift)*unit)/unit - shift, step}); s.lieOn(simple, tolerance) {
						return simple
					}
				}
			}
		}
	}
	return line
}

// rounded keeps that many significant digits.
func rounded(value float64, digits int) float64 {
	result, _ := strconv.ParseFloat(strconv.FormatFloat(value, 'e', digits-1, 64), 64)
	return result
}

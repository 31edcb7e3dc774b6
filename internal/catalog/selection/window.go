package selection

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/geo"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Window is the part of an array that --slice and --select leave.
type Window struct {
	grid.Box
	// Anchors has an entry for each axis that is cut by its values.
	Anchors []Anchor
}

// An Anchor is the part of a coordinate to which a window was cut.
type Anchor struct {
	// Path is empty, and there are no Values, if a map's transform gives the coordinate.
	Path        string
	Start, Stop int64
	Values      engine.Values
	version     string
}

// Version differs whenever the box does, or a coordinate by which it was cut.
func (w Window) Version() string {
	version := fmt.Sprint(w.Start, w.Stop)
	for _, a := range w.Anchors {
		version += a.version
	}
	return version
}

// Continues reports whether the coordinate values to which an earlier window of the array
// was cut are still at the same indices. If not, reading on in that window would give the
// data of other coordinates.
func (w Window) Continues(earlier Window) bool {
	return earlier.Len() == 0 || slices.EqualFunc(w.Anchors, earlier.Anchors, func(now, then Anchor) bool {
		labels := now.Values.Elements[:min(len(now.Values.Elements), len(then.Values.Elements))]
		return now.Start == then.Start && bytes.HasPrefix(now.Values.Bytes, then.Values.Bytes) && slices.EqualFunc(labels, then.Values.Elements, bytes.Equal)
	})
}

// A MismatchError says that --select cannot be applied to an array, although the store
// could be read.
type MismatchError struct{ error }

func (e MismatchError) Unwrap() error { return e.error }

// Sliced reports whether any dimension is cut.
func (s *Selection) Sliced() bool { return len(s.request.cuts)+len(s.request.ranges) > 0 }

// Window returns the part that remains of the array at path, by coordinates that are no
// older than the source's TTL. It applies to arrays that are not chosen too, so that
// coordinates stay with their data.
func (s *Selection) Window(ctx context.Context, path string, array *meta.Array) (Window, error) {
	window := Window{Box: grid.Whole(array.Shape)}
	if !s.Sliced() {
		return window, nil
	}
	for axis := range array.Shape {
		part, err := s.cutAxis(ctx, arrayAxis{path, array, axis})
		if err != nil {
			return Window{}, err
		}
		window.Start[axis], window.Stop[axis] = part.start, part.stop
		if part.anchor != nil {
			window.Anchors = append(window.Anchors, *part.anchor)
		}
	}
	return window, nil
}

// An arrayAxis is one axis of the array at a path.
type arrayAxis struct {
	path  string
	array *meta.Array
	axis  int
}

func (a arrayAxis) name() string { return dimension(a.array, a.axis) }

func (a arrayAxis) length() int64 { return a.array.Shape[a.axis] }

// An axisPart is what remains of an axis. Its anchor is nil unless it was cut by values.
type axisPart struct {
	span
	anchor *Anchor
}

func (s *Selection) cutAxis(ctx context.Context, a arrayAxis) (axisPart, error) {
	if part, found, err := s.cutLevel(ctx, a); found || err != nil {
		return part, err
	}
	if part, found, err := s.cutImageLevel(ctx, a); found || err != nil {
		return part, err
	}
	return s.cutAlone(ctx, a)
}

// cutAlone cuts an axis without regard to a pyramid.
func (s *Selection) cutAlone(ctx context.Context, a arrayAxis) (axisPart, error) {
	if r, found := s.request.rangeOf(a.name()); found {
		return s.cutByValues(ctx, a, r)
	}
	part := axisPart{span: span{stop: a.length()}}
	if c, found := s.cutOf(a.array, a.axis); found {
		part.start, part.stop = c.within(a.length())
	}
	return part, nil
}

func (s *Selection) cutOf(array *meta.Array, axis int) (cut, bool) {
	if name := dimension(array, axis); name != "" {
		c, found := s.byName[name]
		return c, found
	}
	names := s.imageAxes[len(array.Shape)]
	for _, c := range s.request.cuts {
		if number, ok := c.axis(); ok && number == axis || names != nil && names[axis] == c.dimension {
			return c, true
		}
	}
	return cut{}, false
}

func (s *Selection) cutByValues(ctx context.Context, a arrayAxis, r valueRange) (axisPart, error) {
	c, path, err := s.coordinateOf(ctx, a)
	if err != nil {
		return axisPart{}, err
	}
	explain := func(cause error) error {
		if cause == nil {
			return nil
		}
		if group := catalog.Parent(path); group != "" {
			cause = option.Errorf("in the group %q, %w; other groups can be chosen with --array", group, cause)
		}
		if c.problem != nil {
			cause = option.Errorf("%w; --slice cuts by index", cause)
		}
		return MismatchError{option.Errorf("--select %s: %w", r.text, cause)}
	}
	found, err := c.find(r.values)
	if err != nil {
		return axisPart{}, explain(err)
	}
	anchor := &Anchor{Start: found.start, Stop: found.stop}
	if c.version != "" {
		anchor.Path, anchor.Values, anchor.version = path, c.part(found), c.version
	}
	return axisPart{span{min(found.start, a.length()), min(found.stop, a.length()), explain(found.whyEmpty)}, anchor}, nil
}

// coordinateOf returns the coordinate of an axis with its path. That is the nearest array of
// the dimension's name, in the array's group or above it. A map that has none gets the
// centres of its pixels. The error is for a store that failed.
func (s *Selection) coordinateOf(ctx context.Context, a arrayAxis) (*coordinate, string, error) {
	tree := s.catalog.Tree()
	path, array, err := cf.Find(ctx, tree, a.path, a.name())
	if err != nil {
		return nil, "", err
	}
	if array == nil || len(array.Shape) != 1 || cmp.Or(dimension(array, 0), a.name()) != a.name() {
		first, step, err := geo.Centres(ctx, tree, a.path, a.array, a.axis)
		if step == 0 {
			return &coordinate{problem: fmt.Errorf("the array %q has no coordinate %q", cmp.Or(a.path, RootName), a.name())}, a.path, err
		}
		return &coordinate{line: regularLine(first, step, a.length())}, a.path, err
	}
	c, err := s.coordinate(ctx, path)
	if err != nil {
		return nil, "", err
	}
	// A writer appends to the arrays of a group one after the other, and that moves no element.
	appending := s.source.Growing && !c.computed && catalog.Parent(path) == catalog.Parent(a.path)
	if array.Shape[0] != a.length() && !appending {
		return &coordinate{problem: fmt.Errorf("the coordinate %q has %d values, but the array %q has %d", path, array.Shape[0], a.path, a.length())}, a.path, nil
	}
	return c, path, nil
}

func regularLine(first, step float64, length int64) numberLine {
	return numberLine{length: int(length), descending: step < 0, at: func(i int) (*big.Rat, float64) {
		const slack = 1e-6 // of a pixel, since a step such as 0.1 is not exact
		value := new(big.Rat).Mul(big.NewRat(int64(i), 1), new(big.Rat).SetFloat64(step))
		return value.Add(value, new(big.Rat).SetFloat64(first)), slack * math.Abs(step)
	}}
}

// box is [Selection.Window] for attributes, which may describe any array. One that is not
// chosen and cannot be cut counts as whole.
func (s *Selection) box(ctx context.Context, path string, array *meta.Array) (grid.Box, error) {
	window, err := s.Window(ctx, path, array)
	if errors.As(err, new(MismatchError)) && !s.Includes(path) {
		return grid.Whole(array.Shape), nil
	}
	return window.Box, err
}

func dimension(array *meta.Array, axis int) string {
	if axis >= len(array.DimensionNames) {
		return ""
	}
	return array.DimensionNames[axis]
}

package joined

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/concat"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxLabels is the most labels that a coordinate of text may have in one store.
const maxLabels = 1 << 16

// An extent is where the values of a coordinate lie.
type extent struct {
	// low and high are the least and the greatest, as they are stored. They are nil for text.
	low, high *big.Rat
	// direction is the sign of the last value minus the first.
	direction int
	// labels has all values of text.
	labels []string
}

func readExtent(ctx context.Context, v *variable) (e extent, _ error) {
	values, err := v.Open(ctx)
	if err != nil {
		return e, err
	}
	meaning := cf.Interpret(v.form.Widened())
	isNumber := meaning.IsReal() || meaning.Type.Kind == meta.Datetime || meaning.Type.Kind == meta.Timedelta
	if !isNumber && v.length > maxLabels {
		return e, fmt.Errorf("it has more than %d labels", maxLabels)
	}
	whole := grid.Whole(values.Shape())
	if len(whole.Stop) > 0 {
		whole.Stop[0] = v.length
	}
	numbers := extremes{Meaning: meaning}
	slab := virtual.Slabs(whole.Shape(), values.Type(), 1<<20)
	for index := range whole.Chunks(slab).Points() {
		block, err := virtual.Read(ctx, values, grid.Cell(index, slab).Intersect(whole))
		if err != nil {
			return e, err
		}
		for element := range block.Widened(values.Type()) {
			if isNumber {
				numbers.add(element)
			} else {
				e.labels = append(e.labels, concat.Spell(meaning.Type, element))
			}
		}
	}
	if !isNumber || v.length == 0 {
		return e, nil
	}
	if numbers.first == nil {
		return e, errors.New("all its values are missing, so there is no telling where the source belongs")
	}
	e.low, e.high = meaning.Exact(numbers.low), meaning.Exact(numbers.high)
	if e.low.Cmp(e.high) > 0 { // by a negative scale_factor
		e.low, e.high = e.high, e.low
	}
	e.direction = meaning.Exact(numbers.last).Cmp(meaning.Exact(numbers.first))
	return e, nil
}

// extremes are among the elements that are not missing.
type extremes struct {
	cf.Meaning
	first, last, low, high []byte
}

func (e *extremes) add(element []byte) {
	if !e.HasExact(element) {
		return
	}
	if e.first == nil {
		e.first, e.low, e.high = element, element, element
	}
	if e.compare(element, e.low) < 0 {
		e.low = element
	}
	if e.compare(element, e.high) > 0 {
		e.high = element
	}
	e.last = element
}

func (e *extremes) compare(a, b []byte) int {
	x, y := cf.Float64(e.Type, a), cf.Float64(e.Type, b)
	if x == y && math.Abs(x) >= 1<<53 && !bytes.Equal(a, b) { // a float64 cannot tell them apart
		return e.Exact(a).Cmp(e.Exact(b))
	}
	return cmp.Compare(x, y)
}

// inOrder returns the members in the order of their coordinates, and refuses any that overlap.
// Members without elements are left out. Where groups have coordinates of their own, the topmost
// one that has values in all members decides.
func inOrder(listed []*member) ([]*member, error) {
	if slices.ContainsFunc(listed, func(m *member) bool { return m.coordinate == nil }) {
		return inOrderOfParts(listed) // joining refuses coordinates that only some have
	}
	members := slices.DeleteFunc(slices.Clone(listed), (*member).isEmpty)
	if len(members) == 0 {
		return listed[:1], nil
	}
	paths := slices.Sorted(maps.Keys(members[0].extents))
	slices.SortStableFunc(paths, func(a, b string) int { return cmp.Compare(len(a), len(b)) })
	var ordered []*member
	for _, path := range paths {
		some := slices.DeleteFunc(slices.Clone(members), func(m *member) bool { return m.variables[path].length == 0 })
		if err := sortBy(path, some); err != nil {
			return nil, err
		}
		if ordered == nil && len(some) == len(members) {
			ordered = some
		}
	}
	if ordered == nil {
		lacking := members[slices.IndexFunc(members, func(m *member) bool { return m.variables[paths[0]].length == 0 })]
		return nil, lacking.store.errorf("its %q is empty, and no other coordinate has values in all sources, so there is no telling where it belongs; "+
			"join each group on its own", paths[0])
	}
	return ordered, nil
}

func (m *member) isEmpty() bool {
	for path := range m.extents {
		if m.variables[path].length > 0 {
			return false
		}
	}
	return true
}

// sortBy sorts members by their coordinate at path.
func sortBy(path string, members []*member) error {
	switch {
	case !slices.ContainsFunc(members, func(m *member) bool { return m.extents[path].labels == nil }):
		return sortByLabels(path, members)
	case !slices.ContainsFunc(members, func(m *member) bool { return m.extents[path].low == nil }):
		return sortByNumbers(path, members)
	}
	return nil // joining refuses coordinates that are of two kinds
}

func sortByLabels(path string, members []*member) error {
	slices.SortStableFunc(members, func(a, b *member) int {
		return location.CompareNames(a.extents[path].labels[0], b.extents[path].labels[0])
	})
	owners := map[string]*member{}
	for _, m := range members {
		for _, label := range m.extents[path].labels {
			if other := owners[label]; other != nil && other != m {
				return errOverlap(path, m, other, "both have the label "+label)
			}
			owners[label] = m
		}
	}
	return nil
}

// A span is the extent of a member in numbers that compare with those of the others.
type span struct {
	*member
	extent    extent
	low, high *big.Rat
	// scale is nil unless they are seconds.
	scale *cf.Timescale
}

func (s span) String() string {
	spell := func(number *big.Rat) string {
		if s.scale != nil {
			return s.scale.Format(number)
		}
		value, _ := number.Float64()
		return fmt.Sprint(value)
	}
	return spell(s.extent.low) + " to " + spell(s.extent.high)
}

func sortByNumbers(path string, members []*member) error {
	spans, descending := make([]span, len(members)), false
	for i, m := range slices.Backward(members) {
		form, e := m.variables[path].form, m.extents[path]
		scale, _ := cf.TimescaleOf(form.Type, form.Attributes) // then all must have the same units
		spans[i] = span{m, e, e.low, e.high, scale}
		if scale != nil {
			spans[i].low, spans[i].high = scale.Seconds(e.low), scale.Seconds(e.high)
		}
		if e.direction != 0 {
			descending = e.direction < 0
		}
	}
	slices.SortStableFunc(spans, func(a, b span) int { return a.low.Cmp(b.low) })
	for i, s := range spans {
		members[i] = s.member
		if i > 0 && s.low.Cmp(spans[i-1].high) <= 0 {
			return errOverlap(path, s.member, spans[i-1].member, fmt.Sprintf("it runs from %s, and that one from %s", s, spans[i-1]))
		}
	}
	if descending {
		slices.Reverse(members)
	}
	return nil
}

func errOverlap(path string, m, other *member, how string) error {
	return m.store.errorf("its %q overlaps that of %s: %s; leave one of them out, or cut it with \"select\" in a layout file",
		path, other.store.Location, how)
}

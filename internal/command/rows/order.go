package rows

import (
	"iter"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// An axis is divided into rows, and those into groups: the rows that start in
// one stored object.
type axis struct {
	length, chunk int64
	// object is the length of a stored object, and at least chunk. The first object starts
	// lead elements before the axis does, as it may after slicing.
	object, lead int64
}

func newAxis(length, chunk, origin, object int64) axis {
	if object <= chunk {
		return axis{length, chunk, chunk, 0}
	}
	return axis{length, chunk, object, origin % object}
}

func (a axis) rows() int64 { return grid.CeilDiv(a.length, a.chunk) }

func (a axis) groups() int64 {
	if a.length == 0 {
		return 0
	}
	return (a.lead+(a.rows()-1)*a.chunk)/a.object + 1
}

// rowsBefore returns the first row of a group, which may be one past the last.
func (a axis) rowsBefore(group int64) int64 {
	if group == a.groups() {
		return a.rows()
	}
	return grid.CeilDiv(max(group*a.object-a.lead, 0), a.chunk)
}

func (a axis) elementsBefore(row int64) int64 { return min(grid.Product(row, a.chunk), a.length) }

// An order puts the rows of a grid in a sequence: group after group, and in C
// order both among groups and within one. Any place in it is found by arithmetic.
type order []axis

func (o order) each(measure func(axis) int64) []int64 {
	values := make([]int64, len(o))
	for i, a := range o {
		values[i] = measure(a)
	}
	return values
}

func (o order) rows() int64   { return grid.Product(o.each(axis.rows)...) }
func (o order) groups() int64 { return grid.Product(o.each(axis.groups)...) }

// group returns the indices of the rows in the nth group.
func (o order) group(n int64) grid.Box {
	box := grid.Box{Start: grid.Unravel(n, o.each(axis.groups)), Stop: make([]int64, len(o))}
	for i, group := range box.Start {
		box.Start[i], box.Stop[i] = o[i].rowsBefore(group), o[i].rowsBefore(group+1)
	}
	return box
}

// before counts what comes before box when within is cut into a grid of such boxes and
// traversed in C order. Both are in rows. measure converts a number of rows along an
// axis into the unit to count.
func before(box, within grid.Box, measure func(axis int, rows int64) int64) int64 {
	count, thickness := int64(0), int64(1)
	for i := range box.Start {
		first := measure(i, within.Start[i])
		count = count*(measure(i, within.Stop[i])-first) + thickness*(measure(i, box.Start[i])-first)
		thickness *= measure(i, box.Stop[i]) - measure(i, box.Start[i])
	}
	return count
}

// rowsBefore counts the rows in the first n groups.
func (o order) rowsBefore(n int64) int64 {
	if n == o.groups() {
		return o.rows()
	}
	return before(o.group(n), grid.Whole(o.each(axis.rows)), func(_ int, rows int64) int64 { return rows })
}

// groupOf returns the number of the group that holds a row.
func (o order) groupOf(row int64) int64 {
	return search(o.groups(), func(n int64) bool { return o.rowsBefore(n+1) > row })
}

// elementsBefore counts the elements in the rows before the given one.
func (o order) elementsBefore(row int64) int64 {
	if row == o.rows() {
		return grid.Product(o.each(func(a axis) int64 { return a.length })...)
	}
	n := o.groupOf(row)
	group := o.group(n)
	ones := o.each(func(axis) int64 { return 1 })
	cell := grid.Cell(grid.Unravel(row-o.rowsBefore(n), group.Shape()), ones).Shift(group.Start)
	elements := func(i int, rows int64) int64 { return o[i].elementsBefore(rows) }
	return before(group, grid.Whole(o.each(axis.rows)), elements) + before(cell, group, elements)
}

// indices yields the grid index of each row from start to stop. The yielded slice is
// reused.
func (o order) indices(start, stop int64) iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		if start >= stop {
			return
		}
		n := o.groupOf(start)
		for first := o.rowsBefore(n); first < stop; n++ {
			group := o.group(n)
			for box := range group.Span(max(start-first, 0), min(stop-first, group.Len())) {
				for index := range box.Points() {
					if !yield(index) {
						return
					}
				}
			}
			first += group.Len()
		}
	}
}

// search is [sort.Search] for numbers that an int may not hold.
func search(n int64, reached func(int64) bool) int64 {
	low := int64(0)
	for low < n {
		if middle := low + (n-low)/2; reached(middle) {
			n = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

package grid

import (
	"iter"
	"slices"
)

// A Box is the half-open region Start <= index < Stop. A box of rank 0 holds
// one element.
type Box struct{ Start, Stop []int64 }

// newBox returns an empty box at the origin, in one allocation.
func newBox(rank int) Box {
	corners := make([]int64, 2*rank)
	return Box{Start: corners[:rank:rank], Stop: corners[rank:]}
}

// Single returns the box that holds only index.
func Single(index []int64) Box {
	box := newBox(len(index))
	for axis, i := range index {
		box.Start[axis], box.Stop[axis] = i, i+1
	}
	return box
}

// Whole returns the box that covers shape.
func Whole(shape []int64) Box {
	return Box{Start: make([]int64, len(shape)), Stop: slices.Clone(shape)}
}

// Cell returns the tile at index when space is tiled with one shape. For the
// chunks of an array, ask its [Grid].
func Cell(index, chunkShape []int64) Box {
	box := newBox(len(chunkShape))
	for axis, size := range chunkShape {
		box.Start[axis] = index[axis] * size
		box.Stop[axis] = box.Start[axis] + size
	}
	return box
}

// Shape returns the length of each axis.
func (b Box) Shape() []int64 {
	shape := make([]int64, len(b.Start))
	for axis := range shape {
		shape[axis] = max(b.Stop[axis]-b.Start[axis], 0)
	}
	return shape
}

// Len returns the number of elements, or math.MaxInt64 if that overflows.
func (b Box) Len() int64 { return Product(b.Shape()...) }

// Empty reports whether the box holds no element.
func (b Box) Empty() bool {
	for axis, start := range b.Start {
		if b.Stop[axis] <= start {
			return true
		}
	}
	return false
}

// Intersect returns the elements that lie in both boxes.
func (b Box) Intersect(other Box) Box {
	both := newBox(len(b.Start))
	for axis := range b.Start {
		both.Start[axis] = max(b.Start[axis], other.Start[axis])
		both.Stop[axis] = max(min(b.Stop[axis], other.Stop[axis]), both.Start[axis])
	}
	return both
}

// Contains reports whether other lies between the corners of b.
func (b Box) Contains(other Box) bool {
	for axis, start := range b.Start {
		if other.Start[axis] < start || other.Stop[axis] > b.Stop[axis] {
			return false
		}
	}
	return true
}

// Chunks returns the indices of the tiles that the box touches when space is
// tiled with one shape. For the chunks of an array, ask its [Grid].
func (b Box) Chunks(chunkShape []int64) Box {
	chunks := newBox(len(chunkShape))
	if b.Empty() {
		return chunks
	}
	for axis, size := range chunkShape {
		chunks.Start[axis] = b.Start[axis] / size
		chunks.Stop[axis] = CeilDiv(b.Stop[axis], size)
	}
	return chunks
}

// Points yields each index in the box in C order. The slice is reused.
func (b Box) Points() iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		if b.Empty() {
			return
		}
		index := slices.Clone(b.Start)
		for yield(index) && b.advance(index) { //nolint:revive // the condition does the work
		}
	}
}

// Cloned is [Box.Points] with a new slice each time, for callers that keep it.
func (b Box) Cloned() iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		for index := range b.Points() {
			if !yield(slices.Clone(index)) {
				return
			}
		}
	}
}

func (b Box) advance(index []int64) bool {
	for axis := len(index) - 1; axis >= 0; axis-- {
		index[axis]++
		if index[axis] < b.Stop[axis] {
			return true
		}
		index[axis] = b.Start[axis]
	}
	return false
}

// Shift returns the box moved by offset.
func (b Box) Shift(offset []int64) Box {
	moved := Box{slices.Clone(b.Start), slices.Clone(b.Stop)}
	for axis, by := range offset {
		moved.Start[axis] += by
		moved.Stop[axis] += by
	}
	return moved
}

// RelativeTo returns the box counted from origin. It undoes [Box.Shift].
func (b Box) RelativeTo(origin []int64) Box {
	moved := newBox(len(b.Start))
	for axis, by := range origin {
		moved.Start[axis] = b.Start[axis] - by
		moved.Stop[axis] = b.Stop[axis] - by
	}
	return moved
}

// Position returns how many elements of the box come before index in C order.
func (b Box) Position(index []int64) int64 {
	var position int64
	for axis, i := range index {
		position = position*(b.Stop[axis]-b.Start[axis]) + i - b.Start[axis]
	}
	return position
}

// Last returns the index of the last element of a box that is not empty.
func (b Box) Last() []int64 {
	last := slices.Clone(b.Stop)
	for axis := range last {
		last[axis]--
	}
	return last
}

// Span yields the few boxes that hold, one after the other, the elements from
// start to stop in the C order of b.
func (b Box) Span(start, stop int64) iter.Seq[Box] {
	return func(yield func(Box) bool) {
		shape := b.Shape()
		for at := start; at < stop; {
			box := Box{Start: Unravel(at, shape), Stop: make([]int64, len(shape))}
			count, whole := int64(1), true // whole: the axes so far are covered from end to end
			for axis := len(shape) - 1; axis >= 0; axis-- {
				length := int64(1)
				if whole {
					length = min(shape[axis]-box.Start[axis], (stop-at)/count)
				}
				whole, count = whole && length == shape[axis], count*length
				box.Start[axis] += b.Start[axis]
				box.Stop[axis] = box.Start[axis] + length
			}
			if !yield(box) {
				return
			}
			at += count
		}
	}
}

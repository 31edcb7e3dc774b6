// Package grid is the arithmetic of chunk grids: boxes of elements or chunks,
// the order in which they are visited, and the keys that name chunks.
package grid

import (
	"errors"
	"fmt"
)

// A Grid divides an array into chunks. In a regular grid all chunks have one
// shape. In a rectilinear grid their lengths vary along each axis. Chunks at the
// far edges may reach beyond the array.
//
// A Grid is a small value that never changes. It shares the slices that it was
// made from, so those must not change either. The zero Grid is that of an array
// of rank 0, which has one chunk.
type Grid struct {
	shape []int64
	// largest has the length of the longest chunk along each axis, which in a
	// regular grid is the shape of every chunk.
	largest []int64
	// axes is nil in a regular grid.
	axes []runs
}

// ErrNotRegular is the error of [Grid.ChunkShape].
var ErrNotRegular = errors.New("the chunks do not all have one shape")

// Regular returns the grid of an array whose chunks all have chunkShape, which
// has the rank of shape and no length below 1.
func Regular(shape, chunkShape []int64) Grid {
	return Grid{shape: shape, largest: chunkShape}
}

// Rectilinear returns the grid of an array whose chunks have, along each axis,
// the lengths that the runs give. They must cover shape, and chunks that lie
// wholly beyond it are left out. Time and memory depend on the number of runs,
// not of chunks. If the lengths do not vary, the grid is regular.
func Rectilinear(shape []int64, axes [][]Run) (Grid, error) {
	if len(axes) != len(shape) {
		return Grid{}, fmt.Errorf("the shape has %d dimensions but the chunk grid has %d", len(shape), len(axes))
	}
	g := Grid{shape: shape, largest: make([]int64, len(shape)), axes: make([]runs, len(shape))}
	regular := true
	for axis, length := range shape {
		var err error
		if g.axes[axis], err = newRuns(axes[axis], length); err != nil {
			return Grid{}, fmt.Errorf("axis %d of the chunk grid: %w", axis, err)
		}
		g.largest[axis] = g.axes[axis].longest()
		regular = regular && len(g.axes[axis]) == 1
	}
	if regular {
		g.axes = nil
	}
	return g, nil
}

// Bounds returns the elements of the array.
func (g Grid) Bounds() Box { return Whole(g.shape) }

// ChunkShape returns the shape that all chunks have, or [ErrNotRegular]. Code
// that works only with regular grids starts with it.
func (g Grid) ChunkShape() ([]int64, error) {
	if g.axes != nil {
		return nil, ErrNotRegular
	}
	return g.largest, nil
}

// Largest returns the shape of the largest chunk, into which any other fits.
func (g Grid) Largest() []int64 { return g.largest }

// Counts returns how many chunks cover the array along each axis.
func (g Grid) Counts() []int64 {
	counts := make([]int64, len(g.shape))
	for axis := range counts {
		counts[axis] = g.count(axis)
	}
	return counts
}

// Indices returns the indices of all chunks.
func (g Grid) Indices() Box {
	all := newBox(len(g.shape))
	for axis := range g.shape {
		all.Stop[axis] = g.count(axis)
	}
	return all
}

// Has reports whether index is that of a chunk of the array.
func (g Grid) Has(index []int64) bool {
	if len(index) != len(g.shape) {
		return false
	}
	for axis, i := range index {
		if i < 0 || i >= g.count(axis) {
			return false
		}
	}
	return true
}

// Cell returns the elements of the chunk at index as it is stored, with those
// that lie beyond the array. Given a leading part of an index, it returns as
// many axes.
func (g Grid) Cell(index []int64) Box {
	box := newBox(len(index))
	for axis, i := range index {
		box.Start[axis] = g.start(axis, i)
		box.Stop[axis] = g.start(axis, i+1)
	}
	return box
}

// Clipped is [Grid.Cell] without the elements that lie beyond the array.
func (g Grid) Clipped(index []int64) Box { return g.clip(g.Cell(index)) }

// Elements returns the elements of the array that a box of chunks holds.
func (g Grid) Elements(chunks Box) Box {
	box := newBox(len(g.shape))
	for axis := range g.shape {
		box.Start[axis] = g.start(axis, chunks.Start[axis])
		box.Stop[axis] = g.start(axis, chunks.Stop[axis])
	}
	return g.clip(box)
}

// Chunks returns the indices of the chunks that a box of elements touches. The
// box is not clipped to the array: beyond it, the last chunk's length repeats.
func (g Grid) Chunks(elements Box) Box {
	chunks := newBox(len(g.shape))
	if elements.Empty() {
		return chunks
	}
	for axis := range g.shape {
		chunks.Start[axis] = g.chunkAt(axis, elements.Start[axis])
		chunks.Stop[axis] = g.chunkAt(axis, elements.Stop[axis]-1) + 1
	}
	return chunks
}

// ChunkOf returns the index of the chunk that holds an element. Given a leading
// part of the element's index, it returns as many axes.
func (g Grid) ChunkOf(element []int64) []int64 {
	index := make([]int64, len(element))
	for axis, i := range element {
		index[axis] = g.chunkAt(axis, i)
	}
	return index
}

// clip cuts box to the array in place.
func (g Grid) clip(box Box) Box {
	for axis, length := range g.shape[:len(box.Start)] {
		box.Stop[axis] = max(min(box.Stop[axis], length), box.Start[axis])
	}
	return box
}

func (g Grid) count(axis int) int64 {
	if g.shape[axis] == 0 {
		return 0
	}
	return g.chunkAt(axis, g.shape[axis]-1) + 1
}

// start returns the first element of a chunk along an axis.
func (g Grid) start(axis int, chunk int64) int64 {
	if g.axes == nil {
		return chunk * g.largest[axis]
	}
	return g.axes[axis].start(chunk)
}

// chunkAt returns the chunk that holds an element along an axis.
func (g Grid) chunkAt(axis int, element int64) int64 {
	if g.axes == nil {
		return element / g.largest[axis]
	}
	return g.axes[axis].chunkAt(element)
}

// Package grid is the arithmetic of chunk grids: boxes of elements or chunks,
// the order in which they are visited, and the keys that name chunks.
package grid

import (
	"errors"
	"fmt"
	"slices"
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
	// varying is nil in a regular grid.
	varying *varying
}

// varying is what only a rectilinear grid has.
type varying struct {
	axes    []runs
	typical []int64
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
	g := Grid{shape: shape, largest: make([]int64, len(shape))}
	v := &varying{axes: make([]runs, len(shape)), typical: make([]int64, len(shape))}
	for axis, length := range shape {
		placed, err := newRuns(axes[axis], length)
		if err != nil {
			return Grid{}, fmt.Errorf("axis %d of the chunk grid: %w", axis, err)
		}
		v.axes[axis], v.typical[axis], g.largest[axis] = placed, placed.typical(length), placed.longest()
		if len(placed) > 1 {
			g.varying = v
		}
	}
	return g, nil
}

// Bounds returns the elements of the array.
func (g Grid) Bounds() Box { return Whole(g.shape) }

// ChunkShape returns the shape that all chunks have, or [ErrNotRegular]. Code
// that works only with regular grids starts with it.
func (g Grid) ChunkShape() ([]int64, error) {
	if g.varying != nil {
		return nil, ErrNotRegular
	}
	return g.largest, nil
}

// Largest returns the shape of the largest chunk, into which any other fits.
func (g Grid) Largest() []int64 { return g.largest }

// Typical returns the shape for a regular grid that resembles this one. Along each axis it
// is the median, over the array's elements, of the length of their chunk. In a regular
// grid it is the shape of every chunk.
func (g Grid) Typical() []int64 {
	if g.varying == nil {
		return g.largest
	}
	return g.varying.typical
}

// Runs returns the lengths of the chunks that cover an axis. Neighbouring runs differ in
// length, and an empty axis has none.
func (g Grid) Runs(axis int) []Run {
	count := g.count(axis)
	switch {
	case count == 0:
		return nil
	case g.varying == nil:
		return []Run{{Length: g.largest[axis], Count: count}}
	}
	placed := g.varying.axes[axis]
	list := make([]Run, len(placed))
	for i, run := range slices.Backward(placed) {
		list[i] = Run{Length: run.length, Count: count - run.firstChunk}
		count = run.firstChunk
	}
	return list
}

// Agrees reports whether the elements that both grids have lie in chunks of the same index
// and shape, as they do when an array is resized and keeps its chunks.
func (g Grid) Agrees(other Grid) bool {
	if len(g.shape) != len(other.shape) {
		return false
	}
	for axis := range g.shape {
		for a, b := g.Runs(axis), other.Runs(axis); len(a) > 0 && len(b) > 0; a, b = a[1:], b[1:] {
			shorterGoesOn := a[0].Count < b[0].Count && len(a) > 1 || b[0].Count < a[0].Count && len(b) > 1
			if a[0].Length != b[0].Length || shorterGoesOn {
				return false
			}
		}
	}
	return true
}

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
		box.Start[axis] = g.Start(axis, i)
		box.Stop[axis] = g.Start(axis, i+1)
	}
	return box
}

// Clipped is [Grid.Cell] without the elements that lie beyond the array.
func (g Grid) Clipped(index []int64) Box { return g.clip(g.Cell(index)) }

// Elements returns the elements of the array that a box of chunks holds.
func (g Grid) Elements(chunks Box) Box {
	box := newBox(len(g.shape))
	for axis := range g.shape {
		box.Start[axis] = g.Start(axis, chunks.Start[axis])
		box.Stop[axis] = g.Start(axis, chunks.Stop[axis])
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
		chunks.Start[axis] = g.ChunkAt(axis, elements.Start[axis])
		chunks.Stop[axis] = g.ChunkAt(axis, elements.Stop[axis]-1) + 1
	}
	return chunks
}

// ChunkOf returns the index of the chunk that holds an element. Given a leading
// part of the element's index, it returns as many axes.
func (g Grid) ChunkOf(element []int64) []int64 {
	index := make([]int64, len(element))
	for axis, i := range element {
		index[axis] = g.ChunkAt(axis, i)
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
	return g.ChunkAt(axis, g.shape[axis]-1) + 1
}

// Start returns the first element of a chunk along an axis.
func (g Grid) Start(axis int, chunk int64) int64 {
	if g.varying == nil {
		return chunk * g.largest[axis]
	}
	return g.varying.axes[axis].start(chunk)
}

// ChunkAt returns the chunk that holds an element along an axis.
func (g Grid) ChunkAt(axis int, element int64) int64 {
	if g.varying == nil {
		return element / g.largest[axis]
	}
	return g.varying.axes[axis].chunkAt(element)
}

package engine

import (
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// This file goes between the elements of an [Array]'s cell space and its cells. Where all
// chunks have one shape that is a division, which a flip does not change. In a rectilinear
// grid it goes through the grid as it is stored.

// cellSpace returns the length of an axis of the chunk grid, in elements.
func (a *Array) cellSpace(axis int) int64 {
	from := a.axes[axis]
	return a.chunks.grid.Start(from, a.chunks.counts[from])
}

// cellStart returns the first element of a cell along an axis.
func (a *Array) cellStart(axis int, cell int64) int64 {
	t, from := a.chunks, a.axes[axis]
	if a.flipped[axis] {
		return a.cellSpace(axis) - t.grid.Start(from, t.counts[from]-cell)
	}
	return t.grid.Start(from, cell)
}

// cellAt returns the cell that holds an element along an axis.
func (a *Array) cellAt(axis int, element int64) int64 {
	t, from := a.chunks, a.axes[axis]
	if a.flipped[axis] {
		return t.counts[from] - 1 - t.grid.ChunkAt(from, a.cellSpace(axis)-1-element)
	}
	return t.grid.ChunkAt(from, element)
}

// cellsIn returns the cells that a box of cell space touches.
func (a *Array) cellsIn(box grid.Box) grid.Box {
	cells := box.Chunks(a.chunkShape)
	if !a.chunks.rectilinear || box.Empty() {
		return cells
	}
	for axis := range a.axes {
		cells.Start[axis], cells.Stop[axis] = a.cellAt(axis, box.Start[axis]), a.cellAt(axis, box.Stop[axis]-1)+1
	}
	return cells
}

// elementsOf returns the box of cell space that a box of cells covers.
func (a *Array) elementsOf(cells grid.Box) grid.Box {
	box := grid.Single(cells.Start)
	for axis := range a.axes {
		box.Start[axis], box.Stop[axis] = a.cellStart(axis, cells.Start[axis]), a.cellStart(axis, cells.Stop[axis])
	}
	return box
}

// position returns the place of a cell's chunk in the C order of the source's grid.
func (a *Array) position(cell []int64) int64 {
	var position int64
	for axis, i := range cell {
		if a.flipped[axis] {
			i = a.chunks.counts[a.axes[axis]] - 1 - i
		}
		position += i * a.chunks.gridStrides[a.axes[axis]]
	}
	return position
}

// overlap sets part to what box and a cell have in common. Given the data of the
// cell's chunk, it returns a layout that finds its elements by their indices in cell space.
func (a *Array) overlap(part, box grid.Box, cell []int64, data []byte) strided.Layout {
	placed, rectilinear := strided.Layout{Data: data, Strides: a.chunkStrides}, a.chunks.rectilinear
	if rectilinear {
		placed.Strides = a.stridesOf(cell)
	}
	for axis, i := range cell {
		start, stop := i*a.chunkShape[axis], (i+1)*a.chunkShape[axis]
		if rectilinear {
			start, stop = a.cellStart(axis, i), a.cellStart(axis, i+1)
		}
		part.Start[axis], part.Stop[axis] = max(start, box.Start[axis]), min(stop, box.Stop[axis])
		if a.flipped[axis] {
			start = stop - 1
		}
		placed.Offset -= start * placed.Strides[axis]
	}
	return placed
}

// stridesOf is chunkStrides for a cell of a rectilinear grid.
func (a *Array) stridesOf(cell []int64) []int64 {
	strides := permuted(strided.Strides(a.chunks.shapeAt(a.position(cell)), a.chunks.stride()), a.axes)
	for axis, flipped := range a.flipped {
		if flipped {
			strides[axis] = -strides[axis]
		}
	}
	return strides
}

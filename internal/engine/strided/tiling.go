package strided

import (
	"iter"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A Tiling puts the elements of an array in a row: tile after tile in C order,
// each in C order and padded to its full size. Plain C order is the tiling
// whose one tile is the array. Tile's lengths are positive.
type Tiling struct{ Shape, Tile []int64 }

// Len returns the number of elements, padding included, or [math.MaxInt64] if
// that overflows.
func (t Tiling) Len() int64 {
	return grid.Product(append(grid.Count(t.Shape, t.Tile), t.Tile...)...)
}

// Position returns where the element at index is in the row.
func (t Tiling) Position(index []int64) int64 {
	var tile, within int64
	for axis, i := range index {
		tile = tile*grid.CeilDiv(t.Shape[axis], t.Tile[axis]) + i/t.Tile[axis]
		within = within*t.Tile[axis] + i%t.Tile[axis]
	}
	return tile*grid.Product(t.Tile...) + within
}

// Span yields the boxes that hold, one after the other, the elements from start
// to stop. Where there is padding they reach beyond Shape.
func (t Tiling) Span(start, stop int64) iter.Seq[grid.Box] {
	return func(yield func(grid.Box) bool) {
		size, counts := grid.Product(t.Tile...), grid.Count(t.Shape, t.Tile)
		for first := start / size * size; start < stop && first < stop; first += size {
			tile := grid.Cell(grid.Unravel(first/size, counts), t.Tile)
			for box := range tile.Span(max(start-first, 0), min(stop-first, size)) {
				if !yield(box) {
					return
				}
			}
		}
	}
}

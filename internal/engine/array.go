package engine

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Options say how an array is read.
type Options struct {
	// Cache is the memory budget. It is required.
	Cache *cache.Cache
	// Account is where reads reserve their memory. Arrays that share one stay within
	// the budget together, and none of them may be read to load another.
	// Nil means an account of the array's own.
	Account *cache.Account
	// TTL is the longest that a chunk is served before its version is checked again.
	TTL time.Duration
	// Path is the array's path in its store, which errors put before its keys. It may be empty.
	Path string
	// Log hears of trouble that fails no read. Nil means [slog.Default].
	Log *slog.Logger
	// OnDemand keeps a [Reader] from working ahead, for chunks that are too
	// expensive to make on a guess.
	OnDemand bool
	// Widen has elements of a [meta.Small] type read as the ordinary numbers that hold them
	// exactly. The array's metadata then has that type, and such a fill value.
	Widen bool
}

// An Array is the values of an array, or of a window on one. It never changes,
// and is safe for concurrent use.
//
// Inside, it works in "cell space": the elements of the whole chunk grid, padding
// included, after transposing and flipping. A cell is the index of a chunk there
// (cells.go). The array's element 0 is at corner.
type Array struct {
	chunks *chunkTable
	// reserves is false for an array that [Array.Unreserved] has returned.
	reserves bool

	shape, corner []int64
	axes          []int  // which axis of the source each axis is
	flipped       []bool // by axis
	// In a rectilinear grid, chunkShape and chunkStrides are only those of a typical chunk.
	chunkShape, chunkStrides []int64
}

func newArray(chunks *chunkTable) *Array {
	rank, typical := len(chunks.counts), chunks.grid.Typical()
	a := &Array{
		chunks: chunks, reserves: true, shape: chunks.meta.Shape, chunkShape: typical, corner: make([]int64, rank),
		axes: make([]int, rank), flipped: make([]bool, rank), chunkStrides: strided.Strides(typical, chunks.stride()),
	}
	for axis := range a.axes {
		a.axes[axis] = axis
	}
	return a
}

// Metadata returns the metadata of the whole array as it is stored. Like every
// slice that an Array returns, it must not be changed.
func (a *Array) Metadata() *meta.Array { return a.chunks.meta }

// Shape returns the length of each axis.
func (a *Array) Shape() []int64 { return a.shape }

// ChunkShape returns the shape of the chunks that are decoded, which for a
// sharded array are the innermost. If they differ in shape, it returns the
// [grid.Grid.Typical] one, for views and formats that need a regular grid.
func (a *Array) ChunkShape() []int64 { return a.chunkShape }

// IsRectilinear reports whether those chunks differ in shape.
func (a *Array) IsRectilinear() bool { return a.chunks.rectilinear }

// ChunkGrid returns the grid of those chunks in the whole array as it is stored,
// without any window, transposition or flip.
func (a *Array) ChunkGrid() grid.Grid { return a.chunks.grid }

// Type returns the type of the elements as they are read: little-endian.
func (a *Array) Type() meta.DataType { return a.chunks.meta.Type.Little() }

// DimensionNames returns nil, or a name for each axis, "" if it has none.
func (a *Array) DimensionNames() []string {
	if a.chunks.meta.DimensionNames == nil {
		return nil
	}
	return permuted(a.chunks.meta.DimensionNames, a.axes)
}

// Origin returns, for each axis, the index in the whole array at which this
// one starts. Along a flipped axis that is its highest index.
func (a *Array) Origin() []int64 {
	origin := slices.Clone(a.corner)
	for axis, flipped := range a.flipped {
		if flipped {
			origin[axis] = a.cellSpace(axis) - 1 - origin[axis]
		}
	}
	return origin
}

// Whole returns the array as it is stored, without any window, transposition or
// flip. They share their decoded chunks.
func (a *Array) Whole() *Array { return newArray(a.chunks) }

// Unreserved returns the array for a caller who accounts for the memory of its
// reads. They never wait for the budget, and work in [Array.ReadOnceRoom] bytes.
func (a *Array) Unreserved() *Array {
	unreserved := *a
	unreserved.reserves = false
	return &unreserved
}

// Window returns the part of the array that lies in box, as an array. They
// share their decoded chunks.
func (a *Array) Window(box grid.Box) *Array {
	box = box.Intersect(grid.Whole(a.shape))
	window := *a
	window.shape, window.corner = box.Shape(), box.Shift(a.corner).Start
	return &window
}

// Transpose returns the array whose axis i is a's axis order[i]. It panics if
// order is not a permutation of the axes.
func (a *Array) Transpose(order []int) *Array {
	if !slices.Equal(slices.Sorted(slices.Values(order)), slices.Sorted(slices.Values(a.axes))) {
		panic(fmt.Sprintf("zarr: %v is not an order of %d axes", order, len(a.axes)))
	}
	return &Array{
		chunks: a.chunks, reserves: a.reserves, shape: permuted(a.shape, order), chunkShape: permuted(a.chunkShape, order),
		corner: permuted(a.corner, order), axes: permuted(a.axes, order), flipped: permuted(a.flipped, order),
		chunkStrides: permuted(a.chunkStrides, order),
	}
}

// Flip returns the array with one axis reversed.
func (a *Array) Flip(axis int) *Array {
	b := *a
	b.corner = slices.Clone(a.corner)
	b.flipped = slices.Clone(a.flipped)
	b.chunkStrides = slices.Clone(a.chunkStrides)
	b.corner[axis] = a.cellSpace(axis) - a.corner[axis] - a.shape[axis]
	b.flipped[axis], b.chunkStrides[axis] = !a.flipped[axis], -a.chunkStrides[axis]
	return &b
}

func permuted[T any](values []T, order []int) []T {
	result := make([]T, len(order))
	for i, from := range order {
		result[i] = values[from]
	}
	return result
}

// bounds returns the array's elements in cell space.
func (a *Array) bounds() grid.Box { return grid.Whole(a.shape).Shift(a.corner) }

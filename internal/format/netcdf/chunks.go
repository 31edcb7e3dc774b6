package netcdf

import (
	"slices"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

const (
	// readerCache is the smallest chunk cache in common use, that of HDF5 and h5py.
	readerCache = 1 << 20
	// minChunkBytes is the size below which a reader spends more on finding a chunk
	// than on reading it.
	minChunkBytes = 8 << 10
	// maxDecodedPerChunk bounds the stored chunks that one chunk of the file joins.
	maxDecodedPerChunk = 4 << 20
)

// chunkShape returns the variable's chunks: the user's, or else ones that suit both
// a reader of maps and a reader of series.
func (v *variable) chunkShape() []int64 {
	if v.source.ChunksGiven {
		return v.source.Chunks
	}
	shape := v.source.Shape()
	stepAxes := max(len(shape)-2, 0)
	if len(v.axes) == 2 && v.group.hasTime(v.axes[0]) {
		stepAxes = 1 // as for stations, or the cells of an unstructured grid
	}
	return thinChunks(shape, v.source.Chunks, int64(v.encoding.elementSize()), stepAxes)
}

// thinChunks cuts stored chunks along the first stepAxes axes, such as time and level.
//
// CDO, NCO and most loops read one step at a time. If the layer of chunks that a step
// crosses does not fit their cache, they read all of it again for every step. A thin
// layer fits. The other axes keep the stored lengths as far as they can, so that a
// point's series still decodes only the stored chunks around that point.
func thinChunks(shape, stored []int64, elementSize int64, stepAxes int) []int64 {
	stored = cutTo(shape, stored)
	counts := grid.Count(shape, stored)
	chunk := slices.Clone(stored)
	for axis := range stepAxes {
		stepBytes := grid.Product(slices.Concat(counts[axis+1:], stored[axis+1:], []int64{elementSize})...)
		chunk[axis] = min(stored[axis], max(readerCache/max(stepBytes, 1), 1))
	}
	if slices.Equal(chunk, stored) {
		return stored
	}

	// Chunks that have become tiny join their neighbours, which saves the reader of steps time.
	shortfall := func() int64 { return grid.CeilDiv(minChunkBytes, grid.Product(grid.Product(chunk...), elementSize)) }
	room := max(maxDecodedPerChunk/grid.Product(grid.Product(stored...), elementSize), 1)
	for axis := len(shape) - 1; axis >= stepAxes; axis-- {
		joined := min(shortfall(), room, counts[axis])
		chunk[axis] = min(chunk[axis]*joined, max(shape[axis], 1))
		room /= joined
	}
	// Those that are still tiny take more steps again. Reading them repeatedly costs
	// little, and a long series needs fewer of them.
	for axis := stepAxes - 1; axis >= 0; axis-- {
		chunk[axis] = divisorNear(stored[axis], min(chunk[axis]*shortfall(), stored[axis]))
	}
	return chunk
}

// divisorNear returns a divisor of n between half of limit and limit, or else limit.
// With a divisor, no chunk of the file straddles two stored ones.
func divisorNear(n, limit int64) int64 {
	for divisor := limit; 2*divisor > limit; divisor-- {
		if n%divisor == 0 {
			return divisor
		}
	}
	return limit
}

// cutTo returns chunk with no axis longer than in shape, and none empty.
func cutTo(shape, chunk []int64) []int64 {
	cut := slices.Clone(chunk)
	for axis, length := range shape {
		cut[axis] = max(min(cut[axis], length), 1)
	}
	return cut
}

package transcode

// This file chooses the chunks of an imported array: see [store.Info.Imported].

import (
	"slices"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// Sizes of chunks in bytes, before compression.
const (
	// Rows and records below smallChunk are joined into chunks of about usualChunk.
	smallChunk = 64 << 10
	usualChunk = 1 << 20
	// Strips become whole maps or images of up to largePlane, and otherwise tiles.
	largePlane = 8 << 20
	// Any chunk above largeChunk is cut.
	largeChunk = 32 << 20
)

// maxBands is how many planes a chunk can have and still count as a strip of an image.
const maxBands = 16

// importedChunks returns the chunks for an array whose own are as given. It keeps those
// that someone may have chosen, such as tiles and the maps of a series, and replaces
// those that only follow from the order of a file's bytes.
func importedChunks(shape, own []int64, elementSize int64) []int64 {
	rank := len(shape)
	if rank == 0 || slices.Contains(shape, 0) {
		return own
	}
	chunks := grid.Whole(own).Intersect(grid.Whole(shape)).Shape()
	size := func() int64 { return grid.Product(grid.Product(chunks...), elementSize) }
	hasWholeRows := rank == 1 || chunks[rank-1] == shape[rank-1]
	isStrip := rank > 1 && hasWholeRows && chunks[rank-2] < shape[rank-2] && (grid.Product(chunks[:rank-2]...) <= maxBands || size() < smallChunk)
	if isStrip {
		depth := grid.Product(grid.Product(chunks[:rank-2]...), elementSize)
		chunks[rank-2], chunks[rank-1] = planeOrTile(shape[rank-2], shape[rank-1], depth)
	}
	if hasWholeRows && size() < smallChunk {
		for axis := rank - 1; axis >= 0; axis-- {
			chunks[axis] = min(chunks[axis]*max(usualChunk/size(), 1), shape[axis])
		}
	}
	if size() > largeChunk {
		cutLarge(chunks, elementSize)
	}
	if slices.Equal(grid.Count(shape, chunks), grid.Count(shape, own)) && grid.Product(grid.Product(own...), elementSize) <= largeChunk {
		return own // which may spare encoding them again
	}
	return chunks
}

// planeOrTile returns the part of a plane that a chunk has. Each point has depth bytes.
func planeOrTile(height, width, depth int64) (rows, columns int64) {
	if grid.Product(height, width, depth) <= largePlane {
		return height, width
	}
	side := int64(1)
	for 4*side*side*depth <= usualChunk {
		side *= 2
	}
	rows, columns = min(side, height), min(side, width)
	// What a narrow or a low plane leaves unused goes to its other axis.
	return min(side*side/columns, height), min(side*side/rows, width)
}

// cutLarge cuts the leading axes of a chunk first, so that maps and images stay whole if they can.
func cutLarge(chunks []int64, elementSize int64) {
	rank := len(chunks)
	if rank == 1 {
		chunks[0] = max(usualChunk/elementSize, 1)
		return
	}
	chunks[rank-2], chunks[rank-1] = planeOrTile(chunks[rank-2], chunks[rank-1], elementSize)
	for axis := rank - 3; axis >= 0; axis-- {
		chunks[axis] = min(chunks[axis], max(usualChunk/grid.Product(grid.Product(chunks[axis+1:]...), elementSize), 1))
	}
}

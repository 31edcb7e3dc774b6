package shards

import (
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// GridOfChunks returns how an array's stored objects group its innermost chunks,
// which have chunkShape. The elements of this grid are those chunks, and its cells
// are the objects. All code goes from a chunk to its shard, and back, through it.
func GridOfChunks(array *meta.Array, chunkShape []int64) grid.Grid {
	return grid.Regular(grid.Count(array.Shape, chunkShape), grid.Count(array.Chunks, chunkShape))
}

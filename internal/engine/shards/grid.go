package shards

import (
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// GridOfChunks returns how an array's stored objects group its innermost chunks,
// which have chunkShape. The elements of this grid are those chunks, and its cells
// are the objects. All code goes from a chunk to its shard, and back, through it.
func GridOfChunks(array *meta.Array, chunkShape []int64) grid.Grid {
	counts := grid.Count(array.Shape, chunkShape)
	if !array.IsRectilinear() {
		return grid.Regular(counts, grid.Count(array.Chunks, chunkShape))
	}
	axes := make([][]grid.Run, len(counts))
	for axis := range axes {
		axes[axis] = array.Grid().Runs(axis)
		for i := range axes[axis] {
			axes[axis][i].Length /= chunkShape[axis]
		}
	}
	objects, _ := grid.Rectilinear(counts, axes) // [Parse] has checked that the lengths divide
	return objects
}

// Parse is [shardcodec.Parse] for an array. In a rectilinear grid each shard has an outermost
// level of its own, and the result has that of the largest.
func Parse(array *meta.Array) (*shardcodec.Layout, error) {
	objects := array.Grid()
	layout, err := shardcodec.Parse(objects.Largest(), array.Codecs)
	if layout == nil || !array.IsRectilinear() {
		return layout, err
	}
	inner := layout.Levels[0].ChunkShape
	for axis, length := range inner {
		runs := objects.Runs(axis)
		if at := slices.IndexFunc(runs, func(run grid.Run) bool { return run.Length%length != 0 }); at >= 0 {
			return nil, fmt.Errorf("%s: inner chunk shape %v does not divide the shards of length %d along axis %d",
				shardcodec.Name, inner, runs[at].Length, axis)
		}
	}
	return layout, nil
}

// outermost returns the outermost level of the shard at position.
func (r *Reader) outermost(position []int64) (*shardcodec.Level, error) {
	if !r.array.IsRectilinear() {
		return r.layout.Levels[0], nil
	}
	layout, err := shardcodec.Parse(r.array.Grid().Cell(position).Shape(), r.array.Codecs)
	if err != nil {
		return nil, err
	}
	return layout.Levels[0], nil
}

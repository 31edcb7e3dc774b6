package selection

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	// mostAppends is the most chunks that a shard is given along a growing axis. A shard is
	// stored anew for each append that is published, so this bounds how often a byte is
	// written. A year of hourly appends fills five such shards.
	mostAppends = 2048
	// mostChunksByGuess keeps the index to 128 KiB where nothing says that an array will grow.
	mostChunksByGuess = 1 << 13
)

// GrowingAxes returns the axes that a new array is meant to grow along: those that are
// empty, or else those of time. There may be none.
func GrowingAxes(array *meta.Array) []int {
	var empty, times []int
	for axis, name := range cf.Dimensions(array) {
		if array.Shape[axis] == 0 {
			empty = append(empty, axis)
		}
		name = strings.ToLower(name)
		if name == "t" || strings.Contains(name, "time") || strings.Contains(name, "date") {
			times = append(times, axis)
		}
	}
	if empty != nil {
		return empty
	}
	return times
}

// likelyAxes guesses where an array without [GrowingAxes] would grow: along its first axis,
// or along another that starts with one element.
func likelyAxes(shape []int64) []int {
	if single := slices.Index(shape, 1); single > 0 {
		return []int{0, single}
	}
	return []int{0}
}

// ShardShapeToGrow is [ShardShapeFor] for an array, not a scalar, that may be appended to.
// A shard covers the array as it is first, so that an append touches few shards. What is
// left of size is room to grow.
func ShardShapeToGrow(size int64, array *meta.Array) []int64 {
	axes, mostChunks := GrowingAxes(array), int64(mostChunksBySize)
	if axes == nil {
		axes, mostChunks = likelyAxes(array.Shape), mostChunksByGuess
	}
	chunkSize := grid.Product(grid.Product(array.Chunks...), int64(cmp.Or(array.Type.Size, assumedStringSize)))
	room := min(size/chunkSize, mostChunks)
	counts := grid.Count(ShardShapeFor(size, array.Shape, array.Chunks, array.Type.Size), array.Chunks)
	for grown := true; grown; {
		grown = false
		for _, axis := range axes {
			count := counts[axis]
			if next := min(2*count, mostAppends, room/(grid.Product(counts...)/count)); next > count {
				counts[axis], grown = next, true
			}
		}
	}
	for axis := range counts {
		counts[axis] *= array.Chunks[axis]
	}
	return counts
}

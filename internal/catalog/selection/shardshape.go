package selection

import (
	"cmp"
	"slices"

	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// DefaultShardSize is what --shard-size is unless it is given.
const DefaultShardSize = 256 << 20

const (
	// mostChunksBySize keeps the index of a shard of tiny chunks to 1 MiB.
	mostChunksBySize = 1 << 16
	// assumedStringSize stands in for the size of a variable-length element.
	assumedStringSize = 16
)

// ShardShapeFor returns a shard shape of whole chunks that holds at most size
// bytes before compression, or one chunk. It takes about as many chunks along
// each axis, and no more than the array has. An elementSize of 0 means strings.
func ShardShapeFor(size int64, shape, chunks []int64, elementSize int) []int64 {
	chunkSize := grid.Product(grid.Product(chunks...), int64(cmp.Or(elementSize, assumedStringSize)))
	room := min(size/chunkSize, mostChunksBySize)
	available, counts := grid.Count(shape, chunks), slices.Repeat([]int64{1}, len(shape))
	for grown := true; grown; {
		grown = false
		for axis, count := range slices.Backward(counts) {
			if next := min(2*count, available[axis], room/(grid.Product(counts...)/count)); next > count {
				counts[axis], grown = next, true
			}
		}
	}
	for axis := range counts {
		counts[axis] *= chunks[axis]
	}
	return counts
}

// ShardShape returns the shard shape that --shards gives the array at path, or nil if
// the flag does not apply to it. Axes that the flag leaves out span one chunk. Dimensions
// are the array's names for its axes, or nil.
func (r Request) ShardShape(path string, dimensions []string, shape, chunks []int64) ([]int64, error) {
	wholeChunks := inWholeChunks(shape, chunks)
	shards, given := r.shards.apply(path, dimensions, wholeChunks, chunks)
	if !given {
		return nil, nil
	}
	own := r.shards.own(path, padded(dimensions, len(shape)))
	for axis, length := range shards {
		switch {
		case length%chunks[axis] == 0:
		case own == nil && slices.Equal(wholeChunks, chunks):
			return chunks, nil // one chunk, such as a coordinate, which lengths for all arrays were not meant for
		default:
			return nil, option.Errorf("--shards %v is not a multiple of the chunk shape %v of %q; change it, or give that array a list of its own",
				shards, chunks, cmp.Or(path, RootName))
		}
	}
	if counts := grid.Count(shards, chunks); grid.Product(counts...) > shardcodec.MaxChunks {
		return nil, option.Errorf("--shards %v puts %v chunks of %q in a shard, and the limit is %d in all",
			shards, counts, cmp.Or(path, RootName), shardcodec.MaxChunks)
	}
	return shards, nil
}

// ShardShape is [Request.ShardShape].
func (s *Selection) ShardShape(path string, dimensions []string, shape, chunks []int64) ([]int64, error) {
	r, names := s.request, s.axisNames(dimensions, len(shape))
	if !s.dependencies[path] || r.shards.own(path, names) != nil {
		return r.ShardShape(path, names, shape, chunks)
	}
	r.shards.bare = nil
	shards, _ := r.ShardShape(path, names, shape, chunks) // lengths that do not suit its chunks do not apply
	return shards, nil
}

// FitToShards shortens chunks until they divide the lengths that --shards gives the array
// at path. It is for chunks that nobody has chosen.
func (s *Selection) FitToShards(path string, dimensions []string, shape, chunks []int64) []int64 {
	lists := s.request.shards
	if s.dependencies[path] {
		lists.bare = nil
	}
	shards, _ := lists.apply(path, s.axisNames(dimensions, len(shape)), inWholeChunks(shape, chunks), chunks)
	fitted := slices.Clone(chunks)
	for axis, length := range shards {
		fitted[axis] = min(fitted[axis], length)
		for length%fitted[axis] != 0 {
			fitted[axis]--
		}
	}
	return fitted
}

// inWholeChunks rounds a shape up to whole chunks, at least one.
func inWholeChunks(shape, chunks []int64) []int64 {
	rounded := grid.Count(shape, chunks)
	for axis := range rounded {
		rounded[axis] = max(rounded[axis], 1) * chunks[axis]
	}
	return rounded
}

// ChunkShape is [Selection.Chunks] for an array that is in no store yet.
func (r Request) ChunkShape(path string, dimensions []string, shape, current []int64) (_ []int64, given bool) {
	return r.chunks.apply(path, dimensions, shape, current)
}

// CommonLength returns the least common multiple of two positive lengths. It saturates
// as [grid.Product] does.
func CommonLength(a, b int64) int64 {
	divisor := a
	for rest := b; rest != 0; {
		divisor, rest = rest, divisor%rest
	}
	return grid.Product(a/divisor, b)
}

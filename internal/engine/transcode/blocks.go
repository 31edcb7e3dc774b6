package transcode

import (
	"math"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

const (
	// mostDecodes is how often a chunk may be decoded, on average, before going
	// through a temporary store is quicker.
	mostDecodes = 3
	// fewDecodes is close enough to decoding each chunk once that a larger block would
	// gain little.
	fewDecodes = 1.1
	// A block is grown until it has leastBlockBytes or leastBlockCells, so that the cost
	// of each request is spread over enough data.
	leastBlockBytes, leastBlockCells = 2 << 20, 256
	// samples is how many places of an axis an estimate looks at.
	samples = 64
)

// A blocking says in what pieces an array's values pass through memory.
//
// A block is whole chunks of the target, and is filled by decoding each chunk of
// the source that it touches. So it should be whole chunks of the source too. If
// nothing near that fits the budget, the values are tiled: read in slabs of
// source chunks, and cut up by block in a temporary store.
type blocking struct {
	// The block either lies within one object, or is whole objects.
	block []int64
	// task is the larger of the block and the object.
	task    []int64
	decodes float64
	slab    []int64 // nil unless tiled
}

func (j *job) chooseBlocking() blocking {
	room, object := j.Cache.Size()/8, j.target.Chunks
	best := blocking{block: j.grow(j.chunks, object, room), task: object}
	best.decodes = j.decodes(best.block, object)
	if j.layout == nil || j.clipped(object) <= room {
		all := j.target.Grid().Cell(j.target.Grid().Indices().Last()).Stop
		block := j.grow(object, all, room)
		if decodes := j.decodes(block, all); decodes*fewDecodes < best.decodes || j.clipped(object) < leastBlockBytes {
			best = blocking{block: block, task: block, decodes: decodes}
		}
	}
	if best.decodes > mostDecodes {
		best.slab = j.chooseSlab(best.block, room/2)
	}
	return best
}

// grow returns a block shape that is a multiple of unit, is no longer than limit and
// takes at most room bytes. It lengthens the axes that save the most repeated decoding
// of source chunks for the memory that they add.
func (j *job) grow(unit, limit []int64, room int64) []int64 {
	block := slices.Clone(unit)
	with := func(axis int, length int64) []int64 {
		grown := slices.Clone(block)
		grown[axis] = min(length, limit[axis])
		return grown
	}
	for now := j.decodes(block, limit); now > fewDecodes; now = j.decodes(block, limit) {
		var best []int64
		var bestRate float64
		for axis, length := range slices.Backward(block) {
			for _, longer := range []int64{selection.CommonLength(length, j.sourceChunks[axis]), grid.Product(length, 2), grid.Product(length, 4)} {
				grown := with(axis, longer)
				gain := math.Log(now / j.decodes(grown, limit))
				if rate := gain / math.Log(float64(j.clipped(grown))/float64(j.clipped(block))); gain > 0.01 && rate > bestRate && j.clipped(grown) <= room {
					best, bestRate = grown, rate
				}
			}
		}
		if best == nil {
			break
		}
		block = best
	}
	for axis := len(block) - 1; axis >= 0 && j.clipped(block) < leastBlockBytes && grid.Product(grid.Count(block, unit)...) < leastBlockCells; {
		if grown := with(axis, grid.Product(block[axis], 2)); block[axis] < min(limit[axis], j.target.Shape[axis]) && j.clipped(grown) <= room {
			block = grown
		} else {
			axis--
		}
	}
	return block
}

// decodes estimates how often a chunk of the source is decoded if the target is
// cut at every multiple of block and of task.
func (j *job) decodes(block, task []int64) float64 {
	decodes := 1.0
	for axis, length := range j.target.Shape {
		if j.rectilinear {
			decodes *= j.rectilinearDecodes(axis, min(block[axis], task[axis]))
			continue
		}
		touched := func(start, stop int64) float64 {
			origin, chunk := j.window.Start[axis], j.sourceChunks[axis]
			return float64((origin+stop-1)/chunk - (origin+start)/chunk + 1)
		}
		var at int64
		var sum float64
		for i := 0; i < samples && at < length; i++ {
			stop := at + min(block[axis]-at%block[axis], task[axis]-at%task[axis], length-at)
			sum, at = sum+touched(at, stop), stop
		}
		decodes *= sum / float64(at) * float64(length) / touched(0, length)
	}
	return decodes
}

// rectilinearDecodes is the factor of [job.decodes] for one axis of a rectilinear source. It
// is the mean, over the elements, of the number of pieces that their chunk is cut into.
func (j *job) rectilinearDecodes(axis int, piece int64) float64 {
	origin, length := j.window.Start[axis], j.target.Shape[axis]
	var sum float64
	for i := range samples {
		element := min(int64(float64(length)*(float64(i)+0.5)/samples), length-1)
		chunk := j.decoded.ChunkAt(axis, origin+element)
		start, stop := max(j.decoded.Start(axis, chunk)-origin, 0), min(j.decoded.Start(axis, chunk+1)-origin, length)
		sum += float64((stop-1)/piece - start/piece + 1)
	}
	// The samples may miss a chunk that is far longer than the others.
	longest := min(j.sourceChunks[axis], length)
	return max(sum/samples, float64(longest)/float64(length)*float64(grid.CeilDiv(longest, piece)))
}

// chooseSlab returns whole chunks of the source that have much in common with a
// block, so that the pieces in the temporary store are large.
func (j *job) chooseSlab(block []int64, room int64) []int64 {
	slab := slices.Clone(j.sourceChunks)
	for axis := len(slab) - 1; axis >= 0; axis-- {
		fits := max(room/j.clipped(slab), 1)
		slab[axis] *= min(fits, grid.CeilDiv(min(block[axis], j.target.Shape[axis]), slab[axis]))
	}
	return slab
}

// workers returns how many pieces of work that each take that much memory go on
// at once. There are more than cores, because some wait for a store.
func (j *job) workers(each int64) int {
	return int(min(max(j.Cache.Size()*5/8/each, 1), int64(2*parallel.Cores()+1)))
}

package engine

import (
	"math"
	"slices"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

const (
	// scanStart is how many bytes in a row make a scan. It is above what the
	// kernel reads around one page fault.
	scanStart = 256 << 10
	// disorder is how far out of order the kernel's requests may arrive.
	disorder = 1 << 20
	// usualAhead keeps the cores busy while a slab is copied out, and covers the
	// delay of an object store at several gigabytes a second.
	usualAhead = 64 << 20
)

// A plan has the sizes that govern the scans of one [Reader].
//
// A scan works in blocks: boxes of as many chunks as make a batch. It needs a
// block from the first of its elements in the row to the last. The blocks that
// it needs at one time are a slab, which in C order is a whole layer of chunks.
type plan struct {
	blockShape, blockCounts []int64
	blockBytes              int64 // of the largest block's elements
	// revisits is set if a scan leaves a block and comes back to it.
	revisits bool
	// spills is set if a slab is too large to be held in memory.
	spills bool

	start        int64 // how long a run must be to count as a scan
	slack        int64 // how far a read may be from where the last one ended
	step         int64 // how much of the row is searched for blocks at a time
	ahead        int64 // the most decoded bytes that no read has asked for yet
	maxBlocks    int
	spillsAtOnce int64
}

func (r *Reader) newPlan() plan {
	a, t := r.array, r.array.chunks
	budget := t.Cache.Size()
	p := plan{blockShape: slices.Clone(a.chunkShape)}
	cells, room := a.bounds().Chunks(a.chunkShape).Shape(), int64(t.perBatch)
	for axis := len(cells) - 1; axis >= 0; axis-- {
		count := min(cells[axis], room)
		p.blockShape[axis], room = p.blockShape[axis]*count, room/count
	}
	p.blockCounts = grid.Count(a.bounds().Stop, p.blockShape)

	typical := grid.Whole(p.blockShape).Intersect(grid.Whole(a.shape))
	p.blockBytes = typical.Len() * r.size
	decoded := typical.Chunks(a.chunkShape).Len() * t.chunkBytes
	span := (r.tiling.Position(typical.Last()) + 1) * r.size
	p.revisits = span > 2*p.blockBytes
	p.spills = grid.Product(grid.CeilDiv(span, p.blockBytes), decoded) > budget/2

	tileBytes := grid.Product(r.tiling.Tile...) * r.size
	p.slack = disorder
	if tileBytes < r.length {
		p.slack += 2 * min(tileBytes, usualAhead/8) // readers of tiles fetch several at once
	}
	switch {
	case t.chunkBytes > budget/2: // the cache could not keep it for a second read
	case t.OnDemand:
		p.start = math.MaxInt64
	case p.revisits:
		p.start = scanStart
	default: // reading a box that straddles a few chunks is no scan
		p.start = 2*scanStart + 3*t.chunkBytes
	}
	p.step = grid.CeilDiv(min(disorder, grid.Product(64, tileBytes)), r.size) * r.size
	p.ahead = min(max(usualAhead, 2*int64(parallel.Cores())*decoded), budget/4)
	if t.OnDemand {
		p.ahead = 0
	}
	p.maxBlocks = int(max(budget/16/int64(512+64*t.perBatch), 64))
	p.spillsAtOnce = min(max(budget/4/decoded, 1), parallel.Requests)
	return p
}

func (p *plan) position(index []int64) int64 { return grid.Ravel(index, p.blockCounts) }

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
	// maxReordering is how far out of order the kernel's requests may arrive.
	maxReordering = 1 << 20
	// defaultAhead keeps the cores busy while a slab is copied out, and covers the
	// delay of an object store at several gigabytes a second.
	defaultAhead = 64 << 20
	// longScan is the memory of the chunks after which a scan is taken not to come back.
	longScan = 16 << 20
)

// A plan has the sizes that govern the scans of one [Reader].
//
// A scan works in blocks: boxes of as many chunks as make a batch. It needs a
// block from the first of its elements in the stream to the last. The blocks that
// it needs at one time are a slab, which in C order is a whole layer of chunks.
type plan struct {
	// A block has blockCells chunks along each axis, and at most blockShape elements.
	blockCells, blockShape, blockCounts []int64
	blockBytes                          int64 // of the largest block's elements
	// revisits is set if a scan leaves a block and comes back to it.
	revisits bool
	// spills is set if a slab is too large to be held in memory.
	spills bool

	minScan      int64 // how many bytes must be read in a row before blocks are kept
	maxCached    int64 // the length of scan up to which the chunks that it passes are cached
	slack        int64 // how far a read may be from where the last one ended
	searchStep   int64 // how much of the stream is searched for blocks at a time
	maxAhead     int64 // the most decoded bytes that no read has reached yet
	maxBlocks    int   // which bounds the memory of the bookkeeping
	spillsAtOnce int64 // how many blocks may be on their way to disk
}

func (r *Reader) newPlan() plan {
	a, t := r.array, r.array.chunks
	budget := t.Cache.Size()
	largest := permuted(t.grid.Largest(), a.axes)
	p := plan{blockCells: make([]int64, len(largest)), blockShape: slices.Clone(largest)}
	// A block is as long as a batch allows along the last axis, then along the one before.
	cells, room := a.cellsIn(a.bounds()).Shape(), int64(t.perBatch)
	for axis := len(cells) - 1; axis >= 0; axis-- {
		count := min(cells[axis], room)
		p.blockCells[axis] = count
		p.blockShape[axis] *= count
		room /= count
	}
	p.blockCounts = grid.Count(a.cellsIn(a.bounds()).Stop, p.blockCells)

	typical := grid.Whole(p.blockShape).Intersect(grid.Whole(a.shape))
	p.blockBytes = typical.Len() * r.elementSize
	decoded := typical.Chunks(largest).Len() * t.chunkCost
	// span is how much of the stream lies between a block's first element and its last.
	span := (r.tiling.Position(typical.Last()) + 1) * r.elementSize
	p.revisits = span > 2*p.blockBytes
	p.spills = grid.Product(grid.CeilDiv(span, p.blockBytes), decoded) > budget/2

	tileBytes := grid.Product(r.tiling.Tile...) * r.elementSize
	p.slack = maxReordering
	if tileBytes < r.length {
		p.slack += 2 * min(tileBytes, defaultAhead/8) // readers of tiles fetch several at once
	}
	switch {
	case t.chunkBytes > budget/2: // the cache could not keep it for a second read
		p.minScan = 0
	case t.OnDemand:
		p.minScan = math.MaxInt64
	case p.revisits:
		p.minScan = scanStart
	default: // reading a box that straddles a few chunks is no scan
		p.minScan = 2*scanStart + 3*t.chunkBytes
	}
	p.maxCached = min(longScan, budget/4) / t.chunkCost * t.chunkBytes
	if grid.Product(grid.Product(cells...), t.chunkCost) <= budget/4 {
		p.maxCached = r.length
	}
	p.searchStep = grid.CeilDiv(min(maxReordering, grid.Product(64, tileBytes)), r.elementSize) * r.elementSize
	p.maxAhead = min(max(defaultAhead, 2*int64(parallel.Cores())*decoded), budget/4)
	if t.OnDemand {
		p.maxAhead = 0
	}
	p.maxBlocks = int(max(budget/16/int64(512+64*t.perBatch), 64))
	p.spillsAtOnce = min(max(budget/4/decoded, 1), parallel.Requests)
	return p
}

func (p *plan) position(index []int64) int64 { return grid.Ravel(index, p.blockCounts) }

package engine

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A blockState says where a block's values are, once it has been loaded.
type blockState int

const (
	// unusable sends reads to the chunks themselves, so that a failure reaches
	// only the reads that touch the chunk.
	unusable blockState = iota
	inMemory
	onDisk
	// allFill is for a block none of whose chunks is stored.
	allFill
)

// A block is a box of chunks that scans keep from the first of its elements in the
// stream to the last.
type block struct {
	position   int64    // in the grid of blocks
	box, cells grid.Box // its elements and its chunks
	end        int64    // the offset in the stream after its last element
	cost       int64    // the memory of its chunks
	forDisk    bool

	// Only the block's loader may use this group until ready is closed. After that
	// it does not change.
	ready    chan struct{}
	state    blockState
	chunks   []*chunk // held, if it is in memory
	slot     int64    // in the slot file, if it is on disk
	versions []chunkVersion

	// checked is when all of those versions were last confirmed. outdated is set once
	// one of them was not, and a scan then loads the block anew.
	checked  atomic.Int64
	outdated atomic.Bool

	// The Reader's lock guards the fields below.

	// scans counts the scans that have the block.
	scans int
	// users counts one for those scans together, one for the loader while it runs,
	// and one for each read in progress.
	users int
	// keep says whether the last user gives the chunks to the cache.
	keep bool
	// stop returns the block's reservation, or cancels its wait for one.
	stop func()
}

// blocksIn returns the indices of the blocks that a box of cell space touches.
func (r *Reader) blocksIn(box grid.Box) grid.Box {
	if r.array.chunks.rectilinear {
		return r.array.cellsIn(box).Chunks(r.plan.blockCells)
	}
	return box.Chunks(r.plan.blockShape)
}

// blockAt returns the elements of the block at index, with those beyond the array.
func (r *Reader) blockAt(index []int64) grid.Box {
	if r.array.chunks.rectilinear {
		return r.array.elementsOf(grid.Cell(index, r.plan.blockCells))
	}
	return grid.Cell(index, r.plan.blockShape)
}

// costOf returns the memory of the chunks in a box of cells.
func (r *Reader) costOf(cells grid.Box) int64 {
	t := r.array.chunks
	if t.rectilinear {
		return cells.Len()*(t.chunkCost-t.chunkBytes) + r.array.elementsOf(cells).Len()*r.elementSize
	}
	return cells.Len() * t.chunkCost
}

func (r *Reader) blockBox(position int64) grid.Box {
	return r.blockAt(grid.Unravel(position, r.plan.blockCounts)).Intersect(r.array.bounds())
}

func (r *Reader) blockEnd(position int64) int64 {
	return r.offset(r.blockBox(position).Last()) + r.elementSize
}

// block returns the block at position, and starts to load it if it is new. It
// returns nil if there is no room. A block that a read needs now may go to disk
// where one that is read ahead would be refused. r.mu is held.
func (r *Reader) block(position int64, needed bool) *block {
	if b := r.blocks[position]; b != nil && !b.outdated.Load() {
		return b
	}
	if len(r.blocks) >= r.plan.maxBlocks {
		return nil
	}
	b := &block{position: position, box: r.blockBox(position), end: r.blockEnd(position), ready: make(chan struct{})}
	b.users = 2 // the scans and the loader
	b.cells = r.array.cellsIn(b.box)
	b.cost = r.costOf(b.cells)
	load := r.prepareLoad(b, needed)
	if load == nil {
		return nil
	}
	r.blocks[position] = b
	go func() {
		r.array.chunks.warnOnce(parallel.Safely(load))
		close(b.ready)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.removeUser(b)
	}()
	return b
}

// prepareLoad chooses where b goes, and sets b.stop. It returns the function that
// loads b, or nil if b is not to be loaded.
func (r *Reader) prepareLoad(b *block, needed bool) func() error {
	t := r.array.chunks
	switch {
	case r.plan.spills:
		b.forDisk = true
	case t.huge():
		// A huge chunk is only decoded ahead into the cache, if there is room for it
		// beside the one that is being read.
		if needed || t.chunkBytes > t.Cache.Size()/4 {
			return nil
		}
	default:
		load := r.prepareInMemory(b)
		if load != nil || !needed || !r.plan.revisits {
			return load
		}
		b.forDisk = true // others have the memory, and the scan will come back to b
	}
	ctx, cancel := context.WithCancel(t.Cache.Context())
	b.stop = cancel
	return func() error { return r.loadOutsideMemory(ctx, b) }
}

// prepareInMemory returns a function that loads b and keeps its chunks held, or nil
// if there is no room.
func (r *Reader) prepareInMemory(b *block) func() error {
	t := r.array.chunks
	releaseEncoded, ok := t.Account.TryReserve(b.cost / 2)
	if !ok {
		return nil
	}
	b.stop, ok = t.Account.TryReserve(b.cost)
	if !ok {
		releaseEncoded()
		return nil
	}
	wait := t.hold(r.positions(b), t.freshSince(), forScan)
	return func() error {
		defer releaseEncoded()
		chunks := wait()
		if b.noteChunks(chunks) {
			b.state, b.chunks = inMemory, chunks
		} else {
			b.stop()
			t.release(chunks, true)
		}
		return nil
	}
}

// loadOutsideMemory decodes b's chunks into the slot file, or else into the cache.
// ctx ends when the last scan drops b, which is no failure.
func (r *Reader) loadOutsideMemory(ctx context.Context, b *block) error {
	if b.forDisk {
		if r.spill.loaders.Acquire(ctx, 1) != nil {
			return nil //nolint:nilerr // the block was dropped
		}
		defer r.spill.loaders.Release(1)
	}
	if ctx.Err() != nil {
		return nil //nolint:nilerr // the block was dropped
	}
	chunks, release, err := r.array.acquire(ctx, r.positions(b), r.array.chunks.freshSince(), forScan)
	if err != nil {
		return nil //nolint:nilerr // the block was dropped
	}
	defer func() { release(b.state == unusable) }()
	if !b.forDisk || !b.noteChunks(chunks) {
		return nil
	}
	return r.writeBlock(b, chunks)
}

// positions returns those of b's chunks, in the C order of its cells.
func (r *Reader) positions(b *block) []int64 {
	positions := make([]int64, 0, b.cells.Len())
	for cell := range b.cells.Points() {
		positions = append(positions, r.array.position(cell))
	}
	return positions
}

// noteChunks records the versions of the block's chunks, and reports whether there
// are values to keep. There are none if a chunk failed, or if all are absent.
func (b *block) noteChunks(chunks []*chunk) bool {
	checked, stored := chunks[0].checked.Load(), false
	for _, c := range chunks {
		if c.err != nil {
			return false
		}
		b.versions = append(b.versions, c.chunkVersion)
		checked = min(checked, c.checked.Load())
		stored = stored || !c.absent()
	}
	b.checked.Store(checked)
	if !stored {
		b.state = allFill
	}
	return stored
}

// abandon is called when the last scan drops b. r.mu is held.
func (r *Reader) abandon(b *block, keep bool) {
	if r.blocks[b.position] == b {
		delete(r.blocks, b.position)
	}
	b.keep = keep
	b.stop()
	r.removeUser(b)
}

// removeUser frees b's values if that was its last user. r.mu is held.
func (r *Reader) removeUser(b *block) {
	b.users--
	if b.users > 0 {
		return
	}
	switch b.state {
	case inMemory:
		r.array.chunks.release(b.chunks, b.keep)
	case onDisk:
		r.spill.free(b.slot)
	}
}

// fillFromBlock fills a target that lies in b, and reports whether it could.
func (r *Reader) fillFromBlock(to target, b *block) bool {
	switch {
	case b.state == unusable || b.outdated.Load():
		return false
	case b.state == allFill:
		strided.Fill(to.dst, to.box, r.array.chunks.meta.Fill)
	case b.state == inMemory:
		r.fillFromChunks(to, b, b.chunks)
	default:
		err := r.readSpilled(b, to)
		r.array.chunks.warnOnce(err)
		return err == nil
	}
	return true
}

// fillFromChunks fills a target that lies in b from b's chunks.
func (r *Reader) fillFromChunks(to target, b *block, chunks []*chunk) {
	scratch := grid.Box{Start: slices.Clone(to.box.Start), Stop: slices.Clone(to.box.Stop)}
	order := strided.Dense(nil, b.cells, 1)
	for cell := range r.array.cellsIn(to.box).Points() {
		r.array.copyChunk(to, chunks[order.At(cell)], cell, scratch)
	}
}

// warnOnce logs the first failure to keep chunks for a scan. err may be nil.
func (t *chunkTable) warnOnce(err error) {
	if err != nil && !t.warned.Swap(true) {
		t.Log.Warn("a sequential read will decode chunks more than once", "error", err)
	}
}

package engine

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A blockKind says where a block's values are.
type blockKind int

const (
	// unusable sends reads to the chunks themselves, so that a failure reaches
	// only the reads that touch the chunk.
	unusable blockKind = iota
	inMemory
	onDisk
	allFill
)

// A block is a box of chunks that scans hold from the first of its elements to
// the last.
type block struct {
	position   int64
	box, cells grid.Box
	end        int64 // in the row
	decoded    int64 // the size of its chunks
	forDisk    bool

	// These belong to the loader until ready is closed.
	ready  chan struct{}
	kind   blockKind
	chunks []*chunk
	slot   int64 // in the spill file
	stamps []stamp

	checked  atomic.Int64
	outdated atomic.Bool

	// The Reader's lock guards the rest. Users are the reads in progress, the
	// loader, and the scans as one.
	scans, users int
	keep         bool
	stop         func() // returns its memory to the budget, or cancels its wait
}

func (r *Reader) blockBox(position int64) grid.Box {
	return grid.Cell(grid.Unravel(position, r.plan.blockCounts), r.plan.blockShape).Intersect(r.array.bounds())
}

func (r *Reader) blockEnd(position int64) int64 {
	return r.offset(r.blockBox(position).Last()) + r.size
}

// block returns the block at position, and starts to load it if it is new. It
// returns nil if there is no room, sooner for a block that is not asked for yet.
func (r *Reader) block(position int64, asked bool) *block {
	if b := r.blocks[position]; b != nil && !b.outdated.Load() {
		return b
	} else if len(r.blocks) >= r.plan.maxBlocks {
		return nil
	}
	b := &block{position: position, box: r.blockBox(position), end: r.blockEnd(position), ready: make(chan struct{}), users: 2}
	b.cells = b.box.Chunks(r.array.chunkShape)
	b.decoded = b.cells.Len() * r.array.chunks.chunkBytes
	load := r.loaderFor(b, asked)
	if load == nil {
		return nil
	}
	r.blocks[position] = b
	go func() {
		r.array.chunks.report(parallel.Safely(load))
		close(b.ready)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.unuse(b)
	}()
	return b
}

// loaderFor chooses where b goes, and sets how that is stopped.
func (r *Reader) loaderFor(b *block, asked bool) func() error {
	t := r.array.chunks
	if !r.plan.spills && !t.huge() {
		if load := r.pin(b); load != nil || !asked || !r.plan.revisits {
			return load
		}
	} else if !r.plan.spills && (asked || t.chunkBytes > t.Cache.Size()/4) {
		return nil // the cache keeps a huge chunk, but has no room to decode the next beside it
	}
	ctx, cancel := context.WithCancel(t.Cache.Context())
	b.stop, b.forDisk = cancel, r.plan.spills || !t.huge()
	return func() error {
		if b.forDisk {
			if r.spill.turns.Acquire(ctx, 1) != nil {
				return nil //nolint:nilerr // the block was abandoned
			}
			defer r.spill.turns.Release(1)
		}
		if ctx.Err() != nil {
			return nil
		}
		chunks, release, err := r.array.borrow(ctx, r.positions(b), t.oldest(), forScan)
		if err != nil {
			return nil //nolint:nilerr // the block was abandoned
		}
		defer func() { release(b.kind == unusable) }()
		if !b.forDisk || !b.adopt(chunks) {
			return nil
		}
		return r.writeBlock(b, chunks)
	}
}

// pin returns a loader that keeps b in memory, or nil if there is no room.
func (r *Reader) pin(b *block) func() error {
	t := r.array.chunks
	releaseStored, ok := t.Account.TryReserve(b.decoded / 2)
	if !ok {
		return nil
	}
	if b.stop, ok = t.Account.TryReserve(b.decoded); !ok {
		releaseStored()
		return nil
	}
	wait := t.hold(r.positions(b), t.oldest(), forScan)
	return func() error {
		defer releaseStored()
		chunks := wait()
		if b.adopt(chunks) {
			b.kind, b.chunks = inMemory, chunks
		} else {
			b.stop()
			t.release(chunks, true)
		}
		return nil
	}
}

func (r *Reader) positions(b *block) []int64 {
	positions := make([]int64, 0, b.cells.Len())
	for cell := range b.cells.Points() {
		positions = append(positions, r.array.position(cell))
	}
	return positions
}

// adopt takes the stamps of the block's chunks, and reports whether there are
// values to keep: whether none of them failed and some are stored.
func (b *block) adopt(chunks []*chunk) bool {
	checked, stored := chunks[0].checked.Load(), false
	for _, c := range chunks {
		if c.err != nil {
			return false
		}
		b.stamps, checked, stored = append(b.stamps, c.stamp), min(checked, c.checked.Load()), stored || !c.absent()
	}
	b.checked.Store(checked)
	if !stored {
		b.kind = allFill
	}
	return stored
}

// abandon is called when the last scan drops b.
func (r *Reader) abandon(b *block, keep bool) {
	if r.blocks[b.position] == b {
		delete(r.blocks, b.position)
	}
	b.keep = keep
	b.stop()
	r.unuse(b)
}

func (r *Reader) unuse(b *block) {
	b.users--
	if b.users > 0 {
		return
	}
	switch b.kind {
	case inMemory:
		r.array.chunks.release(b.chunks, b.keep)
	case onDisk:
		r.spill.free(b.slot)
	}
}

// serve fills a piece that lies in b, if it can.
func (r *Reader) serve(b *block, p piece) bool {
	switch {
	case b.kind == unusable || b.outdated.Load():
		return false
	case b.kind == allFill:
		strided.Fill(p.dst, p.box, r.array.chunks.meta.Fill)
	case b.kind == inMemory:
		r.placeAll(p, b, b.chunks)
	default:
		err := r.readSpilled(b, p)
		r.array.chunks.report(err)
		return err == nil
	}
	return true
}

// placeAll fills a piece that lies in b from its chunks.
func (r *Reader) placeAll(p piece, b *block, chunks []*chunk) {
	part := grid.Box{Start: slices.Clone(p.box.Start), Stop: slices.Clone(p.box.Stop)}
	order := strided.Dense(nil, b.cells, 1)
	for cell := range p.box.Chunks(r.array.chunkShape).Points() {
		r.array.place(p, chunks[order.At(cell)], cell, part)
	}
}

// report logs the first failure to keep chunks for a scan.
func (t *chunkTable) report(err error) {
	if err != nil && !t.reported.Swap(true) {
		t.Log.Warn("a sequential read will decode chunks more than once", "error", err)
	}
}

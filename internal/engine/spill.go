package engine

import (
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// spillRun is how much of a block is gathered for one write. It fits a core's cache.
const spillRun = 256 << 10

// A slotFile is the temporary file for a [Reader]'s blocks, a slot each. It exists
// while any slot is taken. A block's elements lie there in the order of the row,
// so that what one read needs of it is contiguous.
type slotFile struct {
	turns *semaphore.Weighted // of the blocks being loaded

	mu    sync.Mutex
	file  *cache.Scratch
	slots int64
	spare []int64 // taken first, since their pages are still in the page cache
}

func (s *slotFile) take(c *cache.Cache) (slot int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.file == nil {
		if s.file, err = c.NewScratch(0); err != nil {
			return 0, err
		}
	}
	if last := len(s.spare) - 1; last >= 0 {
		slot, s.spare = s.spare[last], s.spare[:last]
		return slot, nil
	}
	s.slots++
	return s.slots - 1, nil
}

func (s *slotFile) free(slot int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.spare = append(s.spare, slot)
	if int64(len(s.spare)) == s.slots {
		go s.file.Close() // freeing gigabytes of pages takes a while
		s.file, s.slots, s.spare = nil, 0, nil
	}
}

// writeBlock moves a block's values from its chunks to the spill file.
func (r *Reader) writeBlock(b *block, chunks []*chunk) (err error) {
	t := r.array.chunks
	if b.slot, err = r.spill.take(t.Cache); err != nil {
		return err
	}
	defer func() {
		if b.kind != onDisk {
			r.spill.free(b.slot)
		}
	}()
	capacity := grid.CeilDiv(spillRun, r.size)
	buffer := t.workBuffers.Get(capacity * r.size)
	defer t.workBuffers.Put(buffer)
	off, filled, left := b.slot*r.plan.blockBytes, int64(0), b.box.Len()
	for index := range r.inArray(b.box).Chunks(r.tiling.Tile).Points() {
		part := grid.Cell(index, r.tiling.Tile).Shift(r.array.corner).Intersect(b.box)
		for done, count := int64(0), part.Len(); done < count; {
			n := min(count-done, capacity-filled)
			for box := range part.Span(done, done+n) {
				r.placeAll(piece{box: box, dst: strided.Dense(buffer[filled*r.size:], box, int(r.size))}, b, chunks)
				filled += box.Len()
			}
			done, left = done+n, left-n
			if filled == capacity || left == 0 {
				if _, err := r.spill.file.WriteAt(buffer[:filled*r.size], off); err != nil {
					return err
				}
				off, filled = off+filled*r.size, 0
			}
		}
	}
	b.kind = onDisk
	return nil
}

func (r *Reader) inArray(box grid.Box) grid.Box {
	back := make([]int64, len(box.Start))
	for axis, corner := range r.array.corner {
		back[axis] = -corner
	}
	return box.Shift(back)
}

// readSpilled fills a piece that lies in b and, like all that a read is cut
// into, is a run of one tile.
func (r *Reader) readSpilled(b *block, p piece) error {
	tile := grid.Cell(r.inArray(p.box).Chunks(r.tiling.Tile).Start, r.tiling.Tile).Shift(r.array.corner).Intersect(b.box)
	before := strided.Dense(nil, tile, 1).At(p.box.Start)
	shape, across := b.box.Shape(), int64(1)
	for axis, start := range tile.Start { // the tiles before this one, axis by axis
		before += across * (start - b.box.Start[axis]) * grid.Product(shape[axis+1:]...)
		across *= tile.Stop[axis] - start
	}
	off, length := b.slot*r.plan.blockBytes+before*r.size, p.box.Len()*r.size
	if first := p.dst.At(p.box.Start); p.dst.At(p.box.Last())+r.size-first == length {
		_, err := r.spill.file.ReadAt(p.dst.Data[first:first+length], off)
		return err
	}
	work := &r.array.chunks.workBuffers
	buffer := work.Get(length)
	defer work.Put(buffer)
	if _, err := r.spill.file.ReadAt(buffer, off); err != nil {
		return err
	}
	strided.Copy(p.dst, strided.Dense(buffer, p.box, int(r.size)), p.box, int(r.size))
	return nil
}

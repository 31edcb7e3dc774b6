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
// while any slot is taken. A block's elements lie there in the order of the stream,
// so that what one read needs of it is contiguous.
type slotFile struct {
	// loaders limits the blocks that are on their way to the file.
	loaders *semaphore.Weighted

	// mu guards the fields below. Whoever has a slot may use file without it.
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
		if b.state != onDisk {
			r.spill.free(b.slot)
		}
	}()
	capacity := grid.CeilDiv(spillRun, r.elementSize)
	buffer := t.workBuffers.Get(capacity * r.elementSize)
	defer t.workBuffers.Put(buffer)
	off := b.slot * r.plan.blockBytes
	filled, left := int64(0), b.box.Len() // elements in the buffer, and not copied yet
	for index := range r.inArray(b.box).Chunks(r.tiling.Tile).Points() {
		part := grid.Cell(index, r.tiling.Tile).Shift(r.array.corner).Intersect(b.box)
		for done, count := int64(0), part.Len(); done < count; {
			n := min(count-done, capacity-filled)
			for box := range part.Span(done, done+n) {
				r.fillFromChunks(target{box: box, dst: strided.Dense(buffer[filled*r.elementSize:], box, int(r.elementSize))}, b, chunks)
				filled += box.Len()
			}
			done += n
			left -= n
			if filled == capacity || left == 0 {
				if _, err := r.spill.file.WriteAt(buffer[:filled*r.elementSize], off); err != nil {
					return err
				}
				off += filled * r.elementSize
				filled = 0
			}
		}
	}
	b.state = onDisk
	return nil
}

// inArray moves a box from cell space to the array's own indices.
func (r *Reader) inArray(box grid.Box) grid.Box {
	back := make([]int64, len(box.Start))
	for axis, corner := range r.array.corner {
		back[axis] = -corner
	}
	return box.Shift(back)
}

// readSpilled fills a target that lies in b. Like every target of a Reader, it is
// consecutive elements of one tile, and so is one range of b's slot.
func (r *Reader) readSpilled(b *block, to target) error {
	tile := grid.Cell(r.inArray(to.box).Chunks(r.tiling.Tile).Start, r.tiling.Tile).Shift(r.array.corner).Intersect(b.box)
	before := strided.Dense(nil, tile, 1).At(to.box.Start)
	shape, across := b.box.Shape(), int64(1)
	for axis, start := range tile.Start { // the tiles before this one, axis by axis
		before += across * (start - b.box.Start[axis]) * grid.Product(shape[axis+1:]...)
		across *= tile.Stop[axis] - start
	}
	off, length := b.slot*r.plan.blockBytes+before*r.elementSize, to.box.Len()*r.elementSize
	first := to.dst.At(to.box.Start)
	if contiguous := to.dst.At(to.box.Last())+r.elementSize-first == length; contiguous {
		_, err := r.spill.file.ReadAt(to.dst.Data[first:first+length], off)
		return err
	}
	work := &r.array.chunks.workBuffers
	buffer := work.Get(length)
	defer work.Put(buffer)
	if _, err := r.spill.file.ReadAt(buffer, off); err != nil {
		return err
	}
	strided.Copy(to.dst, strided.Dense(buffer, to.box, int(r.elementSize)), to.box, int(r.elementSize))
	return nil
}

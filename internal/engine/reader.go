package engine

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A Reader reads an array as one stream of bytes, laid out as a [strided.Tiling]. It
// notices reads that follow one another and decodes ahead of them, so that a
// scan decodes each chunk once however small its reads.
//
// A Reader is safe for concurrent use. It needs no closing: what it holds for a
// scan is released soon after the last read.
type Reader struct {
	array       *Array
	tiling      strided.Tiling
	layout      string // equal for readers of one table that give the same bytes
	elementSize int64
	length      int64 // of the stream
	plan        plan
	spill       slotFile

	// mu guards the fields below, each scan, and the counts of each block.
	mu      sync.Mutex
	scans   []*scan
	walk    walk
	blocks  map[int64]*block // those that some scan has, by position in their grid
	sweeper *time.Timer      // set while a sweep is due
}

// NewReader returns a reader of the array as tiles of that shape, each padded
// with the fill value. With a nil tile it reads plain C order.
//
// If such a reader is in the middle of a scan, it returns that one. Files are
// built again whenever their array changes, and would each keep a slab otherwise.
func (a *Array) NewReader(tile []int64) (*Reader, error) {
	if tile == nil {
		for _, length := range a.shape {
			tile = append(tile, max(length, 1))
		}
	}
	switch {
	case a.chunks.meta.Type.Variable():
		return nil, errVariable
	case len(tile) != len(a.shape) || slices.ContainsFunc(tile, func(length int64) bool { return length < 1 }):
		return nil, fmt.Errorf("an array of shape %v cannot have tiles of shape %v", a.shape, tile)
	}
	layout := fmt.Sprint(a.shape, a.corner, a.axes, a.flipped, tile)
	if r, found := a.chunks.scanning.Load(layout); found {
		return r.(*Reader), nil
	}
	r := &Reader{
		array: a, tiling: strided.Tiling{Shape: a.shape, Tile: slices.Clone(tile)}, elementSize: int64(a.chunks.meta.Type.Size),
		layout: layout, blocks: map[int64]*block{},
	}
	r.length = grid.Product(r.tiling.Len(), r.elementSize)
	if r.length > math.MaxInt64/2 {
		return nil, fmt.Errorf("tiles of shape %v come to more than the limit of 4 EiB", tile)
	}
	if r.length > 0 {
		r.plan = r.newPlan()
		r.spill.loaders = semaphore.NewWeighted(r.plan.spillsAtOnce)
	}
	return r, nil
}

// Size returns the number of bytes in the stream.
func (r *Reader) Size() int64 { return r.length }

// Periods returns how many bytes lie between neighbouring tiles along each axis, and then
// between neighbouring elements of a tile.
func (r *Reader) Periods() []int64 {
	if r.length == 0 {
		return nil
	}
	return strided.Strides(slices.Concat(grid.Count(r.tiling.Shape, r.tiling.Tile), r.tiling.Tile), int(r.elementSize))
}

// ReadFull fills p with the bytes from off, which must all lie in the stream. It
// fails only if a chunk that it touches does, whatever decoding ahead has met.
func (r *Reader) ReadFull(ctx context.Context, p []byte, off int64) error {
	end := off + int64(len(p))
	switch {
	case off < 0 || int64(len(p)) > r.length-off:
		return fmt.Errorf("bytes %d to %d are outside an array of %d", off, end, r.length)
	case len(p) == 0:
		return nil
	case off%r.elementSize == 0 && end%r.elementSize == 0:
		return r.readElements(ctx, p, off)
	}
	// The read starts or ends within an element.
	start := off / r.elementSize * r.elementSize
	work := &r.array.chunks.workBuffers
	whole := work.Get(grid.CeilDiv(end, r.elementSize)*r.elementSize - start)
	defer work.Put(whole)
	if err := r.readElements(ctx, whole, start); err != nil {
		return err
	}
	copy(p, whole[off-start:])
	return nil
}

func (r *Reader) readElements(ctx context.Context, p []byte, off int64) error {
	var targets []target
	rest, end := p, off+int64(len(p))
	for box := range r.tiling.Span(off/r.elementSize, end/r.elementSize) {
		n := box.Len() * r.elementSize
		targets = r.array.appendTarget(targets, Values{Bytes: rest[:n]}, box)
		rest = rest[n:]
	}
	freshSince := r.array.chunks.freshSince()
	s, used := r.beginRead(off, end, targets)
	if s == nil {
		// The read's own chunks come first, so that they do not wait behind guesses.
		err := r.array.gather(ctx, targets, true)
		if err == nil {
			r.followWalk(off, end, freshSince)
		}
		return err
	}
	targets, err := r.readBlocks(ctx, targets, used, freshSince)
	r.endRead(s, used)
	if err != nil {
		return err
	}
	return r.array.gather(ctx, targets, true)
}

// readBlocks fills what it can from the used blocks, and returns the rest.
func (r *Reader) readBlocks(ctx context.Context, targets []target, used map[int64]*block, freshSince int64) (rest []target, _ error) {
	for _, b := range used {
		select {
		case <-b.ready:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	if err := r.recheck(ctx, used, freshSince); err != nil {
		return nil, err
	}
	for _, to := range targets {
		for index := range r.blocksIn(to.box).Points() {
			part := target{box: to.box.Intersect(r.blockAt(index)), dst: to.dst}
			if b := used[r.plan.position(index)]; b == nil || !r.fillFromBlock(part, b) {
				rest = append(rest, part)
			}
		}
	}
	return rest, nil
}

// recheck asks for the versions of the blocks that are not fresh, and marks those
// whose chunks have changed as outdated.
func (r *Reader) recheck(ctx context.Context, used map[int64]*block, freshSince int64) error {
	var due []*block
	var versions []chunkVersion
	for _, b := range used {
		if b.state != unusable && b.checked.Load() < freshSince {
			due = append(due, b)
			versions = append(versions, b.versions...)
		}
	}
	if len(due) == 0 {
		return nil
	}
	now := r.array.chunks.now()
	outdated := r.array.chunks.outdated(ctx, versions)
	if err := ctx.Err(); err != nil {
		return err
	}
	for _, b := range due {
		if slices.ContainsFunc(b.versions, func(s chunkVersion) bool { return outdated[s.position] }) {
			b.outdated.Store(true)
		} else {
			b.checked.Store(now)
		}
	}
	return nil
}

// offset returns where the element at an index of cell space starts in the stream.
func (r *Reader) offset(index []int64) int64 {
	inArray := slices.Clone(index)
	for axis, corner := range r.array.corner {
		inArray[axis] -= corner
	}
	return r.tiling.Position(inArray) * r.elementSize
}

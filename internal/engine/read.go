package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

var errVariable = errors.New("elements of variable length have no fixed layout")

// Read fills dst, which must have just that size, with the elements in box.
// Those outside the array get the fill value, as in a padded chunk.
func (a *Array) Read(ctx context.Context, dst []byte, box grid.Box) error {
	size := int64(a.chunks.meta.Type.Size)
	switch {
	case a.chunks.meta.Type.Variable():
		return errVariable
	case len(box.Start) != len(a.shape) || grid.Product(box.Len(), size) != int64(len(dst)):
		return fmt.Errorf("a buffer of %d bytes does not fit the region %v of an array of shape %v", len(dst), box, a.shape)
	}
	return a.gather(ctx, a.appendTarget(nil, Values{Bytes: dst}, box), true)
}

// ReadBoxes is [Array.Read] for several boxes, which follow each other in dst.
// Their chunks are fetched together. Unless keep is set they are not cached,
// which is faster if no other read will want them.
func (a *Array) ReadBoxes(ctx context.Context, dst []byte, boxes []grid.Box, keep bool) error {
	if a.chunks.meta.Type.Variable() {
		return errVariable
	}
	targets := make([]target, 0, len(boxes))
	for _, box := range boxes {
		size := grid.Product(box.Len(), int64(a.chunks.meta.Type.Size))
		if len(box.Start) != len(a.shape) || size > int64(len(dst)) {
			return fmt.Errorf("the buffer has no room for the region %v of an array of shape %v", box, a.shape)
		}
		targets = a.appendTarget(targets, Values{Bytes: dst[:size]}, box)
		dst = dst[size:]
	}
	return a.gather(ctx, targets, keep)
}

// ReadElements is [Array.Read] for a type of variable length. The elements are
// shared with the cache and must not be changed.
func (a *Array) ReadElements(ctx context.Context, box grid.Box) ([][]byte, error) {
	const limit = 1 << 26
	switch {
	case !a.chunks.meta.Type.Variable():
		return nil, fmt.Errorf("elements of type %s do not vary in length", a.chunks.meta.Type)
	case len(box.Start) != len(a.shape):
		return nil, fmt.Errorf("the region %v does not fit an array of shape %v", box, a.shape)
	case box.Len() > limit:
		return nil, fmt.Errorf("%d elements of variable length are more than the %d that can be read at once", box.Len(), limit)
	}
	elements := make([][]byte, box.Len())
	if err := a.gather(ctx, a.appendTarget(nil, Values{Elements: elements}, box), true); err != nil {
		return nil, err
	}
	return elements, nil
}

// A target is a box of the array, in cell space, and where its elements go.
type target struct {
	box      grid.Box
	dst      strided.Layout
	elements [][]byte // what dst's offsets index if elements vary in length
}

// appendTarget gives dst the fill value where box lies outside the array, and
// appends the target for the rest of it.
func (a *Array) appendTarget(targets []target, dst Values, box grid.Box) []target {
	box = box.Shift(a.corner)
	to := target{box.Intersect(a.bounds()), strided.Dense(dst.Bytes, box, a.chunks.stride()), dst.Elements}
	if to.box.Len() < box.Len() {
		strided.Repeat(dst.Bytes, a.chunks.meta.Fill)
		for i := range dst.Elements {
			dst.Elements[i] = a.chunks.meta.Fill
		}
	}
	if to.box.Empty() {
		return targets
	}
	return append(targets, to)
}

// copyChunk copies the elements of a target that lie in the chunk at cell. part is
// overwritten: the caller passes it in to save an allocation for each chunk.
func (a *Array) copyChunk(to target, c *chunk, cell []int64, part grid.Box) {
	src := a.overlap(part, to.box, cell, c.Bytes)
	switch {
	case to.elements != nil:
		for index := range part.Points() {
			element := a.chunks.meta.Fill
			if !c.absent() {
				element = c.Elements[src.At(index)]
			}
			to.elements[to.dst.At(index)] = element
		}
	case c.absent():
		strided.Fill(to.dst, part, a.chunks.meta.Fill)
	default:
		strided.Copy(to.dst, src, part, a.chunks.stride())
	}
}

// A missingChunk is a chunk that is not cached, and the targets that wait for it.
type missingChunk struct {
	cell    []int64
	targets []target
}

// gather fills targets: at once from cached chunks, and then batch by batch. With
// keep, the chunks that it loads stay in the cache.
func (a *Array) gather(ctx context.Context, targets []target, keep bool) error {
	if len(targets) == 0 {
		return nil
	}
	freshSince, part := a.chunks.freshSince(), grid.Whole(a.shape)
	var missing []missingChunk
	missingAt := map[int64]int{} // the place in missing, by position
	for _, to := range targets {
		for cell := range a.cellsIn(to.box).Points() {
			position := a.position(cell)
			if i, found := missingAt[position]; found {
				missing[i].targets = append(missing[i].targets, to)
				continue
			}
			if c := a.chunks.cached(position, freshSince); c != nil {
				a.copyChunk(to, c, cell, part)
				c.unreference()
				continue
			}
			missingAt[position] = len(missing)
			missing = append(missing, missingChunk{slices.Clone(cell), []target{to}})
		}
	}
	batches := slices.Collect(slices.Chunk(missing, a.chunks.perBatch))
	atOnce := parallel.Requests
	if !a.reserves {
		atOnce = 1 // nothing else would bound their memory
	}
	return parallel.Slice(ctx, atOnce, batches, func(ctx context.Context, batch []missingChunk) error {
		return a.gatherBatch(ctx, batch, freshSince, keep)
	})
}

func (a *Array) gatherBatch(ctx context.Context, batch []missingChunk, freshSince int64, keep bool) error {
	positions := make([]int64, len(batch))
	for i, missing := range batch {
		positions[i] = a.position(missing.cell)
	}
	chunks, release, err := a.acquire(ctx, positions, freshSince, forRead)
	if err != nil {
		return err
	}
	defer release(keep)
	part := grid.Whole(a.shape)
	for i, c := range chunks {
		if c.err != nil {
			return c.err
		}
		for _, to := range batch[i].targets {
			a.copyChunk(to, c, batch[i].cell, part)
		}
	}
	return nil
}

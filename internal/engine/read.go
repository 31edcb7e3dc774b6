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
	return a.gather(ctx, a.appendPiece(nil, Values{Bytes: dst}, box), true)
}

// ReadBoxes is [Array.Read] for several boxes, which follow each other in dst.
// Their chunks are fetched together. Unless keep is set they are not cached,
// which is faster if no other read will want them.
func (a *Array) ReadBoxes(ctx context.Context, dst []byte, boxes []grid.Box, keep bool) error {
	if a.chunks.meta.Type.Variable() {
		return errVariable
	}
	pieces := make([]piece, 0, len(boxes))
	for _, box := range boxes {
		size := grid.Product(box.Len(), int64(a.chunks.meta.Type.Size))
		if len(box.Start) != len(a.shape) || size > int64(len(dst)) {
			return fmt.Errorf("the buffer has no room for the region %v of an array of shape %v", box, a.shape)
		}
		pieces, dst = a.appendPiece(pieces, Values{Bytes: dst[:size]}, box), dst[size:]
	}
	return a.gather(ctx, pieces, keep)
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
	if err := a.gather(ctx, a.appendPiece(nil, Values{Elements: elements}, box), true); err != nil {
		return nil, err
	}
	return elements, nil
}

// A piece is a box of the array, in cell space, and where its elements go.
type piece struct {
	box      grid.Box
	dst      strided.Layout
	elements [][]byte // what dst's offsets index if elements vary in length
}

// appendPiece pads dst where box lies outside the array, and appends the rest.
func (a *Array) appendPiece(pieces []piece, dst Values, box grid.Box) []piece {
	box = box.Shift(a.corner)
	p := piece{box.Intersect(a.bounds()), strided.Dense(dst.Bytes, box, a.chunks.stride()), dst.Elements}
	if p.box.Len() < box.Len() {
		strided.Repeat(dst.Bytes, a.chunks.meta.Fill)
		for i := range dst.Elements {
			dst.Elements[i] = a.chunks.meta.Fill
		}
	}
	if p.box.Empty() {
		return pieces
	}
	return append(pieces, p)
}

// place copies what a cell's chunk has of p. Part is room for the arithmetic.
func (a *Array) place(p piece, c *chunk, cell []int64, part grid.Box) {
	src := a.overlap(part, p.box, cell, c.Bytes)
	switch {
	case p.elements != nil:
		for index := range part.Points() {
			element := a.chunks.meta.Fill
			if !c.absent() {
				element = c.Elements[src.At(index)]
			}
			p.elements[p.dst.At(index)] = element
		}
	case c.absent():
		strided.Fill(p.dst, part, a.chunks.meta.Fill)
	default:
		strided.Copy(p.dst, src, part, a.chunks.stride())
	}
}

// A want is a chunk that is not at hand, and the pieces that wait for it.
type want struct {
	cell   []int64
	pieces []piece
}

// gather fills pieces: at once from cached chunks, and then batch by batch.
func (a *Array) gather(ctx context.Context, pieces []piece, keep bool) error {
	if len(pieces) == 0 {
		return nil
	}
	oldest, part := a.chunks.oldest(), grid.Whole(a.shape)
	var wants []want
	wanted := map[int64]int{}
	for _, p := range pieces {
		for cell := range p.box.Chunks(a.chunkShape).Points() {
			position := a.position(cell)
			if i, found := wanted[position]; found {
				wants[i].pieces = append(wants[i].pieces, p)
			} else if c := a.chunks.peek(position, oldest); c != nil {
				a.place(p, c, cell, part)
				c.unreference()
			} else {
				wanted[position] = len(wants)
				wants = append(wants, want{slices.Clone(cell), []piece{p}})
			}
		}
	}
	batches := slices.Collect(slices.Chunk(wants, a.chunks.perBatch))
	atOnce := parallel.Requests
	if !a.reserves {
		atOnce = 1 // nothing else would bound their memory
	}
	return parallel.Slice(ctx, atOnce, batches, func(ctx context.Context, batch []want) error {
		return a.gatherBatch(ctx, batch, oldest, keep)
	})
}

func (a *Array) gatherBatch(ctx context.Context, batch []want, oldest int64, keep bool) error {
	positions := make([]int64, len(batch))
	for i, w := range batch {
		positions[i] = a.position(w.cell)
	}
	chunks, release, err := a.borrow(ctx, positions, oldest, forRead)
	if err != nil {
		return err
	}
	defer release(keep)
	part := grid.Whole(a.shape)
	for i, c := range chunks {
		if c.err != nil {
			return c.err
		}
		for _, p := range batch[i].pieces {
			a.place(p, c, batch[i].cell, part)
		}
	}
	return nil
}

// borrow is [chunkTable.hold] within the budget, for a caller who may give up.
// It returns the chunks and a function that releases them.
func (a *Array) borrow(ctx context.Context, positions []int64, oldest int64, why purpose) ([]*chunk, func(keep bool), error) {
	t, leave := a.chunks, func() {}
	if t.huge() && a.reserves {
		turn := t.hugeTurns[positions[0]%int64(len(t.hugeTurns))] // a huge chunk is a batch of its own
		if err := turn.Acquire(ctx, 1); err != nil {
			return nil, nil, err
		}
		leave = func() { turn.Release(1) }
		if c := t.peek(positions[0], oldest); c != nil {
			leave()
			return []*chunk{c}, func(bool) { c.unreference() }, nil
		}
	}
	unreserve, err := a.reserve(ctx, len(positions))
	if err != nil {
		leave()
		return nil, nil, err
	}
	var chunks []*chunk
	release := func(keep bool) {
		unreserve() // first, to make room in the cache
		t.release(chunks, keep)
		leave()
	}
	held := make(chan struct{})
	go func() {
		chunks = t.hold(positions, oldest, why)()
		select {
		case held <- struct{}{}:
		case <-ctx.Done():
			release(true)
		}
	}()
	select {
	case <-held:
		return chunks, release, nil
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
}

// reserve takes room for count chunks and, at a guess, their stored bytes.
func (a *Array) reserve(ctx context.Context, count int) (release func(), err error) {
	if !a.reserves {
		return func() {}, nil
	}
	return a.chunks.Account.Reserve(ctx, 2*int64(count)*a.chunks.chunkBytes)
}

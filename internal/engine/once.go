package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// ReadOnce is [Array.Read] or [Array.ReadElements] for a pass that will not come
// back. It leaves nothing in the cache and reserves nothing from it: the caller
// does that, for dst and for [Array.ReadOnceRoom] bytes more.
func (a *Array) ReadOnce(ctx context.Context, dst Values, box grid.Box) error {
	if len(box.Start) != len(a.shape) || !dst.fits(box, a.chunks.meta.Type) {
		return fmt.Errorf("the values do not fit the region %v of an array of shape %v", box, a.shape)
	}
	t, part := a.chunks, grid.Whole(a.shape)
	for _, p := range a.appendPiece(nil, dst, box) {
		for cells := range slices.Chunk(slices.Collect(p.box.Chunks(a.chunkShape).Cloned()), t.perBatch) {
			positions := make([]int64, len(cells))
			for i, cell := range cells {
				positions[i] = a.position(cell)
			}
			chunks, release, err := a.Unreserved().borrow(ctx, positions, t.oldest(), forRead)
			if err != nil {
				return err
			}
			for i := 0; i < len(chunks) && err == nil; i++ {
				if err = chunks[i].err; err == nil {
					a.place(p, chunks[i], cells[i], part)
				}
			}
			release(false)
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// ReadOnceRoom returns the memory that a call of [Array.ReadOnce] works in.
func (a *Array) ReadOnceRoom() int64 {
	return 2 * min(int64(a.chunks.perBatch), grid.Product(a.chunks.counts...)) * a.chunks.chunkBytes
}

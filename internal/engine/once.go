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
	unreserved := a.Unreserved()
	for _, to := range a.appendTarget(nil, dst, box) {
		var missing []missingChunk
		for cell := range a.cellsIn(to.box).Cloned() {
			missing = append(missing, missingChunk{cell, []target{to}})
		}
		for batch := range slices.Chunk(missing, a.chunks.perBatch) {
			if err := unreserved.gatherBatch(ctx, batch, a.chunks.freshSince(), false); err != nil {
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

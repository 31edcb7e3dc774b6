package engine

import (
	"context"
	"errors"
	"slices"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
)

// A Visitor gets a chunk's index in the grid of innermost chunks, and its values
// with their padding or why they cannot be read. It is called concurrently, and
// must neither keep nor change the values.
type Visitor func(index []int64, values Values, err error)

// VisitObject decodes the chunks that are stored in one object: a shard, or a
// chunk of an unsharded array, given by its cell in the metadata's chunk grid.
// It ignores windows and leaves nothing in the cache, and goes on after a
// damaged chunk. Its error is for the object as a whole, such as a damaged index.
func (a *Array) VisitObject(ctx context.Context, cell []int64, visit Visitor) error {
	t := a.chunks
	if !t.meta.Grid().Has(cell) {
		return errors.New("the array has no such chunk")
	}
	freshSince := t.freshSince()
	positions, err := t.loader.contents(ctx, cell)
	if err != nil {
		return err
	}
	batches := slices.Collect(slices.Chunk(positions, t.perBatch))
	return parallel.Slice(ctx, parallel.Requests, batches, func(ctx context.Context, batch []int64) error {
		chunks, release, err := a.acquire(ctx, batch, freshSince, forRead)
		if err != nil {
			return err
		}
		defer release(false)
		for _, c := range chunks {
			if c.err != nil || !c.absent() {
				visit(t.index(c.position), c.Values, c.err)
			}
		}
		return nil
	})
}

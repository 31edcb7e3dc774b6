package transcode

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// recode writes the share from decoded values.
func (j *job) recode(ctx context.Context) error {
	p, err := j.newPass()
	if err != nil {
		return err
	}
	writer, err := engine.NewWriter(j.dest, j.target, engine.WriteOptions{Cache: j.Cache, Order: j.order, Fresh: true})
	if err != nil {
		return err
	}
	var open sync.Map
	defer open.Range(func(o, _ any) bool { o.(*output).object.Abort(); return true })
	return p.run(ctx, func(blockContext context.Context, b *block, values engine.Values) error {
		return parallel.Slice(blockContext, parallel.Requests, b.outputs, func(_ context.Context, o *output) error {
			o.begin.Do(func() {
				o.object = writer.Begin(ctx, o.cell) // it outlives the block
				open.Store(o, nil)
			})
			if err := o.object.Write(b.box, values); err != nil || o.blocks.Add(-1) > 0 {
				return err
			}
			open.Delete(o)
			return o.object.Commit()
		})
	})
}

func (j *job) verify(ctx context.Context) error {
	p, err := j.newPass()
	if err != nil {
		return err
	}
	written, err := engine.Open(j.dest, j.target, engine.Options{Cache: j.Cache, TTL: ttl, Path: j.path})
	if err != nil {
		return err
	}
	p.extra = p.clipped(p.block) + written.ReadOnceRoom()
	return p.run(ctx, func(ctx context.Context, b *block, want engine.Values) error {
		got, release := p.borrow(b.box)
		defer release()
		if err := written.ReadOnce(ctx, got, b.box); err != nil {
			return fmt.Errorf("in the result, %w", store.Required(err))
		}
		if bytes.Equal(got.Bytes, want.Bytes) && slices.EqualFunc(got.Elements, want.Elements, bytes.Equal) {
			return nil
		}
		return j.difference(b.box, got, want)
	})
}

// difference names the first element that differs, and its object.
func (j *job) difference(box grid.Box, got, want engine.Values) error {
	size, position := j.target.Type.Size, 0
	for got.Elements != nil && bytes.Equal(got.Elements[position], want.Elements[position]) ||
		got.Elements == nil && bytes.Equal(got.Bytes[position*size:][:size], want.Bytes[position*size:][:size]) {
		position++
	}
	element := grid.Single(grid.Unravel(int64(position), box.Shape())).Shift(box.Start)
	key := j.target.Keys.Format(j.target.Grid().ChunkOf(element.Start))
	return fmt.Errorf("chunk %s of the result differs from the source at element %v", store.Join(j.path, key), element.Start)
}

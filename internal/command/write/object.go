package write

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

type objectKey struct {
	target   *target
	position int64
}

// An object collects the fragments for one shard, or one unsharded chunk.
type object struct {
	objectKey
	held *fragmentStore
	cell []int64
	box  grid.Box
	// chunks has the fragments in order of arrival, by the position of their chunk.
	chunks map[int64][]*fragment
	// missing is the number of elements minus those received. Overlapping rows are
	// subtracted twice, so only covered can tell that the object is complete.
	missing int64
	// earlier, unless nil, is closed when an earlier write to the object is done.
	earlier, done chan struct{}
	release       func()
}

func newObject(key objectKey, cell []int64, held *fragmentStore) *object {
	box := key.target.meta.Grid().Clipped(cell)
	o := &object{objectKey: key, held: held, cell: slices.Clone(cell), box: box, chunks: map[int64][]*fragment{}, missing: box.Len(), done: make(chan struct{})}
	o.release = sync.OnceFunc(func() {
		for _, fragments := range o.chunks {
			for _, f := range fragments {
				held.release(f)
			}
		}
		close(o.done)
	})
	return o
}

// add copies the part of values, which span box, that lies in the object.
func (o *object) add(box grid.Box, values engine.Values) error {
	t, inside := o.target, box.Intersect(o.box)
	for index := range t.writer.ChunkGrid().Chunks(inside).Points() {
		partBox := inside.Intersect(t.writer.ChunkGrid().Cell(index))
		part := t.writer.Allocate(partBox)
		part.Copy(partBox, values, box, partBox, t.meta.Type)
		data := part.Bytes
		if t.meta.Type.Variable() {
			data = codec.AppendElements(nil, part.Elements)
		}
		f, err := o.held.add(partBox, data)
		if err != nil {
			return err
		}
		position := grid.Ravel(index, t.chunkCounts)
		o.chunks[position], o.missing = append(o.chunks[position], f), o.missing-f.box.Len()
	}
	return nil
}

func (o *object) store(ctx context.Context, checkConditions func() error) error {
	if o.earlier != nil {
		if err := await(ctx, o.earlier); err != nil {
			return err
		}
	}
	var written grid.Box
	if o.covered() {
		written = o.box
	} else if err := checkConditions(); err != nil {
		return err
	}
	return store.RetryWrite(ctx, func() error {
		revision, err := o.target.writer.Revise(ctx, o.cell, written)
		if err != nil {
			return err
		}
		return o.commit(ctx, revision)
	})
}

func await(ctx context.Context, done <-chan struct{}) error {
	select {
	case <-done:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// commit writes each chunk that has fragments.
func (o *object) commit(ctx context.Context, revision *engine.Revision) error {
	defer revision.Abort()
	t := o.target
	err := parallel.Slice(ctx, parallel.Cores(), slices.Sorted(maps.Keys(o.chunks)), func(_ context.Context, position int64) (err error) {
		index, fragments := grid.Unravel(position, t.chunkCounts), o.chunks[position]
		box := o.chunkBox(position)
		var values engine.Values
		switch last := fragments[len(fragments)-1]; {
		case last.box.Len() == box.Len():
			values, err = t.valuesOf(last)
			fragments = nil
		case covers(fragments, box):
			values = t.writer.Allocate(box)
		default:
			box = t.writer.ChunkGrid().Cell(index)
			values, err = revision.Read(index)
		}
		if err != nil {
			return err
		}
		for _, f := range fragments {
			part, err := t.valuesOf(f)
			if err != nil {
				return fmt.Errorf("reading back rows that were kept on disk: %w", err)
			}
			values.Copy(box, part, f.box, f.box, t.meta.Type)
		}
		return revision.Write(box, values)
	})
	if err != nil {
		return err
	}
	return revision.Commit()
}

func (o *object) chunkBox(position int64) grid.Box {
	return o.target.writer.ChunkGrid().Clipped(grid.Unravel(position, o.target.chunkCounts))
}

// covered reports whether the fragments include every element of the object.
func (o *object) covered() bool {
	if o.missing > 0 || int64(len(o.chunks)) < o.target.writer.ChunkGrid().Chunks(o.box).Len() {
		return false
	}
	for position, fragments := range o.chunks {
		if !covers(fragments, o.chunkBox(position)) {
			return false
		}
	}
	return true
}

func covers(fragments []*fragment, box grid.Box) bool {
	if len(fragments) == 1 {
		return fragments[0].box.Len() == box.Len()
	}
	marks := make([]byte, box.Len())
	for _, f := range fragments {
		strided.Fill(strided.Dense(marks, box, 1), f.box, []byte{1})
	}
	return bytes.IndexByte(marks, 0) < 0
}

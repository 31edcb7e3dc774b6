package engine

import (
	"context"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// Update stores the elements in any box inside the array, given in its C order,
// and keeps those around it. Each object that it touches is a [Revision], which is
// made again if another writer comes first. After a failure some may be stored.
func (w *Writer) Update(ctx context.Context, box grid.Box, values Values) error {
	if !liesIn(box, w.meta.Shape) || !values.fits(box, w.meta.Type) {
		return fmt.Errorf("the values do not fit the region %v of an array of shape %v", box, w.meta.Shape)
	}
	if box.Empty() {
		return nil
	}
	return parallel.Each(ctx, parallel.Cores(), w.meta.Grid().Chunks(box).Cloned(), func(ctx context.Context, cell []int64) error {
		return store.RetryWrite(ctx, func() error { return w.updateObject(ctx, cell, box, values) })
	})
}

func (w *Writer) updateObject(ctx context.Context, cell []int64, box grid.Box, values Values) error {
	revision, err := w.Revise(ctx, cell, box)
	if err != nil {
		return err
	}
	defer revision.Abort()
	chunks := w.chunks.Chunks(box.Intersect(w.meta.Grid().Cell(cell)))
	err = parallel.Each(ctx, parallel.Cores(), chunks.Cloned(), func(_ context.Context, index []int64) error {
		return revision.writeChunk(index, box, values)
	})
	if err != nil {
		return err
	}
	return revision.Commit()
}

func liesIn(box grid.Box, shape []int64) bool {
	if len(box.Start) != len(shape) || len(box.Stop) != len(shape) {
		return false
	}
	for axis, length := range shape {
		if box.Start[axis] < 0 || box.Stop[axis] < box.Start[axis] || box.Stop[axis] > length {
			return false
		}
	}
	return true
}

// writeChunk writes the chunk at index with what the values in box have of it.
func (r *Revision) writeChunk(index []int64, box grid.Box, values Values) error {
	w := r.object.writer
	cell := w.chunks.Cell(index)
	part := cell.Intersect(box)
	if part.Len() == w.chunks.Clipped(index).Len() {
		covered := w.Allocate(part)
		covered.Copy(part, values, box, part, w.meta.Type)
		return r.Write(part, covered)
	}
	chunk, err := r.Read(index)
	if err != nil {
		return err
	}
	chunk.Copy(cell, values, box, part, w.meta.Type)
	return r.Write(cell, chunk)
}

// Allocate returns room for the array's values in box.
func (w *Writer) Allocate(box grid.Box) Values {
	if w.meta.Type.Variable() {
		return Values{Elements: make([][]byte, box.Len())}
	}
	return Values{Bytes: make([]byte, box.Len()*int64(w.meta.Type.Size))}
}

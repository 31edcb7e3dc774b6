package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A Revision is a change to a stored object that keeps whatever is not written.
// That includes chunks, and parts of edge chunks, beyond the writer's shape,
// since another writer may have extended the array.
//
// If another writer replaces the object first, the Revision fails with
// [store.ErrConflict] or [store.ErrChanged], and can be made again.
type Revision struct {
	object *Object
	cell   []int64
	// previous is the stored object that the revision starts from, or nil.
	previous store.File
	// update is set if previous is a shard with chunks to keep. The new chunks then
	// wait in the object's queue. Otherwise they stream to the store.
	update *shards.Update
}

// Revise starts a change to the object at a cell of the metadata's chunk grid.
// The box, in elements, is a region that the caller will write all of, and may be
// empty. End the change with [Revision.Commit] or [Revision.Abort].
func (w *Writer) Revise(ctx context.Context, cell []int64, written grid.Box) (*Revision, error) {
	r := &Revision{object: w.Begin(ctx, cell), cell: slices.Clone(cell)}
	err := r.object.fail(nil)
	if err == nil {
		replacesAll := len(written.Start) == len(cell) && written.Contains(w.meta.Grid().Cell(cell))
		err = r.start(ctx, replacesAll)
	}
	if err != nil {
		r.Abort()
		return nil, err
	}
	return r, nil
}

// start finds the stored object, and chooses how it is replaced. whole says that
// all of it will be overwritten.
func (r *Revision) start(ctx context.Context, whole bool) (err error) {
	o, w := r.object, r.object.writer
	o.encode = r.encode
	sharded := w.packer.Layout != nil
	switch {
	case !sharded && whole:
		return nil // it is one value, so the last writer may win
	case !sharded:
		r.previous, err = store.Current(ctx, w.dir, o.key)
		o.remove = r.storeFill
	case whole:
		r.previous, err = w.updater().Current(ctx, r.cell)
		o.remove = r.removeShard
	default:
		update, err := w.updater().Begin(ctx, r.cell)
		if err != nil {
			return err
		}
		if update.Object != nil {
			r.previous, r.update, o.queueAll = update.Object, update, true
		}
		o.remove = r.removeShard
	}
	o.condition = store.Unchanged(r.previous)
	return err
}

func (w *Writer) updater() shards.Updater {
	return shards.Updater{Dir: w.dir, Array: w.meta, Packer: w.packer}
}

// Read returns the values that the chunk at index had when the revision began,
// with their padding. The caller may change them.
func (r *Revision) Read(index []int64) (values Values, _ error) {
	encoded, err := r.stored(index)
	if err == nil {
		values, err = r.object.writer.decode(encoded)
	}
	if err != nil {
		return values, fmt.Errorf("reading %s: chunk %v: %w", r.object.key, index, err)
	}
	return values, nil
}

// stored returns the encoded bytes that a chunk had, or nil if it was absent.
func (r *Revision) stored(index []int64) (_ []byte, err error) {
	extent, found := shards.Extent{File: r.previous}, r.previous != nil
	if r.update != nil {
		extent, found, err = r.update.Find(r.object.ctx, index)
	} else if found {
		extent.Length = r.previous.Info().Size
	}
	if !found || err != nil {
		return nil, err
	}
	w := r.object.writer
	if err := limitOf(w.chain, w.meta.Type, grid.Product(w.chunkShape...)).check(extent.Length); err != nil {
		return nil, err
	}
	encoded := make([]byte, extent.Length)
	return encoded, store.ReadFull(r.object.ctx, extent.File, encoded, extent.Offset)
}

// decode returns the values of a chunk, which is nil if it is not stored.
func (w *Writer) decode(encoded []byte) (values Values, err error) {
	switch {
	case encoded == nil:
		values = w.fill()
	case w.meta.Type.Variable():
		values.Elements, err = w.chain.DecodeElements(encoded)
	default:
		values.Bytes = make([]byte, w.chain.Size(), w.chain.Size()+codec.Padding)
		err = w.chain.DecodePadded(values.Bytes, encoded)
	}
	return values, err
}

func (w *Writer) fill() (values Values) {
	if w.meta.Type.Variable() {
		return Values{Elements: slices.Repeat([][]byte{w.meta.Fill}, int(grid.Product(w.chunkShape...)))}
	}
	values.Bytes = make([]byte, w.chain.Size())
	strided.Repeat(values.Bytes, w.meta.Fill)
	return values
}

// Write is [Object.Write]. A chunk that the box cuts off at the array's edge
// keeps the values that are stored beyond it.
func (r *Revision) Write(box grid.Box, values Values) error { return r.object.Write(box, values) }

func (r *Revision) encode(index []int64, box grid.Box, values Values) ([]byte, error) {
	w := r.object.writer
	cell := w.chunks.Cell(index)
	given := cell.Intersect(box)
	if given.Len() == cell.Len() || r.previous == nil {
		return w.encode(index, given, box, values)
	}
	chunk, err := r.edgeChunk(index)
	if err != nil {
		return nil, err
	}
	chunk.Copy(cell, values, box, given, w.meta.Type)
	return w.encode(index, cell, cell, chunk)
}

// edgeChunk is [Revision.Read] for a chunk of which only the padding will be left.
// Damage counts as fill, so that writing all of an array mends it.
func (r *Revision) edgeChunk(index []int64) (Values, error) {
	w := r.object.writer
	if r.update != nil && r.update.Damage() != nil {
		return w.fill(), nil //nolint:nilerr // a damaged shard has no padding to keep
	}
	encoded, err := r.stored(index)
	if err != nil {
		return Values{}, err
	}
	if values, err := w.decode(encoded); err == nil {
		return values, nil
	}
	return w.fill(), nil
}

// Abort is [Object.Abort].
func (r *Revision) Abort() { r.object.Abort() }

// Commit replaces the stored object, if that is still the one it started from.
func (r *Revision) Commit() error {
	o := r.object
	if r.update == nil {
		return o.Commit()
	}
	defer o.Abort()
	if err := o.fail(nil); err != nil {
		return err
	}
	_, err := r.update.Commit(o.ctx, func(index []int64) (shards.Extent, bool, error) {
		if !grid.Within(index, o.writer.chunkCounts) || !o.has(o.position(index)) {
			return shards.Extent{}, false, nil
		}
		return o.queue.extent(o.position(index)), true, nil
	})
	return o.fail(err)
}

func (r *Revision) removeShard() error {
	return r.object.writer.updater().Remove(r.object.ctx, r.cell, r.previous)
}

// storeFill stands in for deleting an unsharded chunk, because many servers
// ignore the condition of a delete.
func (r *Revision) storeFill() (err error) {
	if r.previous == nil {
		return nil
	}
	w := r.object.writer
	fill := w.fill()
	var encoded []byte
	if w.meta.Type.Variable() {
		encoded, err = w.chain.EncodeElements(nil, fill.Elements)
	} else {
		encoded, err = w.chain.Encode(nil, fill.Bytes)
	}
	if err != nil {
		return err
	}
	return store.PutBytes(r.object.ctx, w.dir, r.object.key, r.object.condition, encoded)
}

package engine

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"slices"
	"sync"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// An Object is the next version of a shard, or of a chunk of an unsharded
// array. It takes its chunks in any order, from any goroutines, and streams them
// to the store, so it may be larger than memory. Readers see none of it before
// [Object.Commit].
type Object struct {
	ctx    context.Context
	writer *Writer
	key    string
	chunks grid.Box

	// A [Revision] sets the next four fields before any chunk is written.

	// condition is what the stored object must be for this one to replace it.
	condition store.Condition
	// encode returns the stored bytes of a chunk, or nil if it is not to be stored.
	encode func(index []int64, box grid.Box, values Values) ([]byte, error)
	// remove is what committing does if there is no chunk to store.
	remove func() error
	// queueAll keeps every chunk in the queue, and sends none to the store.
	queueAll bool

	// mu guards the fields below.
	mu    sync.Mutex
	err   error            // the first failure, after which nothing is stored
	added map[int64]uint64 // a bit for each chunk, by position in the array
	queue queue

	// next is the chunk that the shard takes next, or nil after the last. pullNext
	// gives the one after it, and is nil if chunks may come in any order.
	next      []int64
	pullNext  func() ([]int64, bool)
	stopOrder func()

	endPut   func() error // set once the first chunk has gone to the store
	buffered *bufio.Writer
	shard    *shardcodec.Writer
}

// Begin starts the object at a cell of the metadata's chunk grid. It is for the
// only writer of an array: others use [Writer.Revise]. End it with
// [Object.Commit] or [Object.Abort].
func (w *Writer) Begin(ctx context.Context, cell []int64) *Object {
	o := &Object{ctx: ctx, writer: w, key: w.meta.Keys.Format(cell), added: map[int64]uint64{}, queue: queue{writer: w}}
	o.encode, o.remove = w.encodePadded, o.delete
	if !w.objects.Has(cell) {
		o.err = fmt.Errorf("an array of shape %v has no object %v", w.meta.Shape, cell)
		return o
	}
	o.chunks = w.objects.Clipped(cell)
	if layout := w.packer.Layout; layout != nil && (w.options.Order != shardcodec.Unordered || len(layout.Levels) > 1) {
		o.pullNext, o.stopOrder = iter.Pull(layout.Chunks(o.chunks, w.options.Order))
		o.next, _ = o.pullNext()
	}
	return o
}

// Write encodes, on all cores, the object's chunks that lie in box. The values
// are in the C order of box, which is in the array's elements and must consist of
// whole chunks, cut off at the array's edge or not. No chunk may come twice.
func (o *Object) Write(box grid.Box, values Values) error {
	w := o.writer
	inside, err := w.check(box, values, w.chunkShape)
	err = o.fail(err)
	if err != nil || inside.Empty() {
		return err
	}
	chunks := slices.Collect(w.chunks.Chunks(inside).Intersect(o.chunks).Cloned())
	return o.fail(parallel.Slice(o.ctx, parallel.Cores(), chunks, func(_ context.Context, index []int64) error {
		encoded, err := o.encode(index, box, values)
		if err != nil {
			return fmt.Errorf("chunk %v: %w", index, err)
		}
		o.mu.Lock()
		defer o.mu.Unlock()
		if o.err == nil {
			o.err = o.add(index, encoded)
		}
		return o.err
	}))
}

// fail records err, unless it is nil, and returns the object's first failure.
func (o *Object) fail(err error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.err = cmp.Or(o.err, err)
	if o.err != nil {
		return fmt.Errorf("writing %s: %w", o.key, o.err)
	}
	return nil
}

func (o *Object) position(index []int64) int64 { return grid.Ravel(index, o.writer.chunkCounts) }

func (o *Object) has(position int64) bool { return o.added[position/64]&(1<<(position%64)) != 0 }

// add sends an encoded chunk to the store, or queues it. o.mu is held.
func (o *Object) add(index []int64, encoded []byte) error {
	position := o.position(index)
	if o.has(position) {
		return fmt.Errorf("chunk %v was given twice", index)
	}
	o.added[position/64] |= 1 << (position % 64)
	var err error
	switch {
	case encoded == nil: // it is all fill
	case o.queueAll:
		err = o.queue.put(position, encoded)
	case o.pullNext == nil || slices.Equal(index, o.next):
		err = o.emit(index, encoded)
		o.writer.encodedBuffers.Put(encoded)
	default:
		err = o.queue.put(position, encoded)
	}
	if err != nil || o.queueAll {
		return err
	}
	return o.advance(false)
}

// advance emits the chunks whose turn has come, or all that are left.
func (o *Object) advance(all bool) error {
	for ; o.next != nil && (all || o.has(o.position(o.next))); o.next, _ = o.pullNext() {
		if err := o.queue.take(o.position(o.next), func(encoded []byte) error { return o.emit(o.next, encoded) }); err != nil {
			return err
		}
	}
	return nil
}

func (o *Object) emit(index []int64, encoded []byte) error {
	if o.endPut == nil {
		out, err := o.beginPut()
		if err != nil {
			return err
		}
		if o.writer.packer.Layout == nil {
			_, err := out.Write(encoded)
			return err
		}
		o.buffered = bufio.NewWriterSize(out, 64<<10)
		if o.shard, err = o.writer.packer.NewWriter(o.buffered); err != nil {
			return err
		}
	}
	return o.shard.Add(index, encoded)
}

// beginPut starts a [store.Put] as a coroutine, and returns the writer that its
// callback gets. The callback returns when endPut is called, so the put stays open
// until then. It stores nothing if the object has failed by that time.
func (o *Object) beginPut() (io.Writer, error) {
	var result error
	next, stop := iter.Pull(func(yield func(io.Writer) bool) {
		result = store.Put(o.ctx, o.writer.dir, o.key, o.condition, func(out io.Writer) error {
			yield(out)
			return o.err
		})
	})
	o.endPut = func() error { stop(); return result }
	out, _ := next()
	return out, result
}

// Commit replaces the stored object, or removes it if it has no chunk to store.
// Chunks that were not written become fill.
func (o *Object) Commit() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.err == nil {
		o.err = o.advance(true)
	}
	if o.err == nil && o.shard != nil {
		o.err = cmp.Or(o.shard.Finish(), o.buffered.Flush())
	}
	if o.err == nil && o.endPut == nil {
		o.err = o.remove()
	}
	if err := o.end(); err != nil {
		return fmt.Errorf("writing %s: %w", o.key, err)
	}
	return nil
}

func (o *Object) delete() error {
	if o.writer.options.Fresh {
		return nil
	}
	return store.Delete(o.ctx, o.writer.dir, o.key, store.Condition{})
}

// Abort leaves the stored object as it was. After Commit it does nothing.
func (o *Object) Abort() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.err = cmp.Or(o.err, errEnded)
	_ = o.end()
}

// end finishes the put and frees what the object holds. o.mu is held.
func (o *Object) end() error {
	err := o.err
	if o.endPut != nil {
		err = cmp.Or(err, o.endPut())
	}
	if o.stopOrder != nil {
		o.stopOrder()
	}
	if o.shard != nil {
		_ = o.shard.Close()
	}
	o.queue.close()
	o.err = cmp.Or(err, errEnded)
	return err
}

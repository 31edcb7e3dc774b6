package engine

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/sys/buffers"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxPuts is how many objects one [Writer.Write] stores at a time. It bounds the
// memory of their upload buffers, which the backend's request limit does not.
const maxPuts = 16

// WriteOptions say how an array is written.
type WriteOptions struct {
	// Cache is the memory budget. It is required. Encoded chunks that wait for
	// their turn in a shard take up to an eighth of it, and then its scratch space.
	Cache *cache.Cache
	// Order is the order of chunks in a shard.
	Order shardcodec.Order
	// Fresh promises that the array has no chunks yet, which saves deleting
	// those that are all fill.
	Fresh bool
}

// A Writer replaces whole stored objects of an array: its shards or, if it has
// none, its chunks. It is safe for concurrent use, and each object changes
// atomically, so writers of different objects need no coordination.
//
// A chunk that equals the fill value bit for bit is not stored, unless that
// value is v2's null, nor is a shard without chunks.
type Writer struct {
	dir     store.Dir
	meta    *meta.Array
	options WriteOptions
	chain   *codec.Chain
	packer  shards.Packer // its Layout is nil without shards

	chunkShape  []int64 // of the innermost chunks
	chunkCounts []int64 // of those along each axis of the array
	// chunks divides the array into innermost chunks, and objects groups those.
	chunks, objects grid.Grid

	encoders                     *semaphore.Weighted
	chunkBuffers, encodedBuffers buffers.Pool
	waiting                      atomic.Int64 // bytes of encoded chunks held in memory
}

// Create stores the metadata of a new array in dir, and returns its writer. If
// an array of that format is there, the error is [store.ErrConflict].
func Create(ctx context.Context, dir store.Dir, metadata *meta.Array, options WriteOptions) (*Writer, error) {
	w, err := NewWriter(dir, metadata, options)
	if err != nil {
		return nil, err
	}
	documents, err := meta.Node{Array: metadata}.Documents()
	if err != nil {
		return nil, err
	}
	for _, key := range slices.Sorted(maps.Keys(documents)) { // .zarray decides before .zattrs is touched
		condition := store.Condition{Absent: key != meta.V2AttributesKey}
		if err := store.PutBytes(ctx, dir, key, condition, documents[key]); err != nil {
			return nil, err
		}
	}
	return w, nil
}

// NewWriter returns the writer of the array in dir that has that metadata. It
// does no I/O: an error names a codec, type or size that cannot be written.
func NewWriter(dir store.Dir, metadata *meta.Array, options WriteOptions) (*Writer, error) {
	if err := checkUsable(metadata); err != nil {
		return nil, err
	}
	if metadata.IsRectilinear() {
		return nil, errRectilinear
	}
	layout, err := shards.LayoutOf(metadata)
	if err != nil {
		return nil, err
	}
	w := &Writer{
		dir: catalog.ChunkDir(dir, metadata), meta: metadata, options: options, encoders: semaphore.NewWeighted(int64(parallel.Cores())),
		packer: shards.Packer{Layout: layout, Order: options.Order, Cache: options.Cache},
	}
	spec := codec.Spec{Format: metadata.Format, Codecs: metadata.Codecs, Type: metadata.Type, Shape: metadata.Chunks, Fill: metadata.Fill}
	if layout != nil {
		if err := w.packer.Check(); err != nil {
			return nil, err
		}
		spec.Codecs, spec.Shape = layout.Codecs, layout.ChunkShape
	}
	if w.chain, err = codec.NewChain(spec); err != nil {
		return nil, err
	}
	w.chunkShape = spec.Shape
	w.chunkCounts = grid.Count(metadata.Shape, spec.Shape)
	w.chunks, w.objects = grid.Regular(metadata.Shape, spec.Shape), shards.GridOfChunks(metadata, spec.Shape)
	return w, w.chain.CanEncode()
}

// ChunkShape returns the shape of the chunks that are encoded, which for a
// sharded array are the innermost.
func (w *Writer) ChunkShape() []int64 { return w.chunkShape }

// ChunkGrid returns the grid of those chunks.
func (w *Writer) ChunkGrid() grid.Grid { return w.chunks }

// Write stores the elements in box, given in its C order, on all cores. The box
// must consist of whole objects, which may be cut off at the array's edge.
func (w *Writer) Write(ctx context.Context, box grid.Box, values Values) error {
	inside, err := w.check(box, values, w.meta.Chunks)
	if err != nil || inside.Empty() {
		return err
	}
	cells := w.meta.Grid().Chunks(inside)
	return parallel.Each(ctx, maxPuts, cells.Cloned(), func(ctx context.Context, cell []int64) error {
		object := w.Begin(ctx, cell)
		defer object.Abort()
		if err := object.Write(box, values); err != nil {
			return err
		}
		return object.Commit()
	})
}

// check returns the part of box that lies in the array, if it is whole cells.
func (w *Writer) check(box grid.Box, values Values, cell []int64) (grid.Box, error) {
	if len(box.Start) != len(cell) || !values.fits(box, w.meta.Type) {
		return box, fmt.Errorf("the values do not fit the region %v of an array of shape %v", box, w.meta.Shape)
	}
	for axis, length := range cell {
		start, stop := box.Start[axis], box.Stop[axis]
		if start < 0 || start%length != 0 || stop%length != 0 && stop < w.meta.Shape[axis] {
			return box, fmt.Errorf("the region %v is not made of whole cells of shape %v", box, cell)
		}
	}
	return box.Intersect(grid.Whole(w.meta.Shape)), nil
}

// encodePadded encodes the chunk at index with fill beyond the array's edge.
func (w *Writer) encodePadded(index []int64, box grid.Box, values Values) ([]byte, error) {
	return w.encode(index, w.chunks.Clipped(index), box, values)
}

// encode returns the stored bytes of the chunk at index, or nil if it is not to
// be stored. They belong in encodedBuffers afterwards. The part inside comes from
// values, which hold box, and the rest is fill.
func (w *Writer) encode(index []int64, inside, box grid.Box, values Values) ([]byte, error) {
	_ = w.encoders.Acquire(context.Background(), 1) // cannot fail; an encoder waits for nothing
	defer w.encoders.Release(1)
	cell := w.chunks.Cell(index)
	if w.meta.Type.Variable() {
		return w.encodeElements(cell, inside, strided.Dense(nil, box, 1), values.Elements)
	}
	chunk, size := values.Bytes, w.meta.Type.Size
	if padded := inside.Len() < cell.Len(); padded || box.Len() != cell.Len() {
		chunk = w.chunkBuffers.Get(int64(w.chain.Size()))
		defer w.chunkBuffers.Put(chunk)
		if padded {
			strided.Repeat(chunk, w.meta.Fill)
		}
		strided.Copy(strided.Dense(chunk, cell, size), strided.Dense(values.Bytes, box, size), inside, size)
	}
	// The first element is the fill value, and each of the others equals the one before.
	isFill := bytes.Equal(chunk[:size], w.meta.Fill) && bytes.Equal(chunk[size:], chunk[:len(chunk)-size])
	if isFill && !w.meta.NullFill {
		return nil, nil
	}
	return w.chain.Encode(w.encodedBuffers.Get(0), chunk)
}

func (w *Writer) encodeElements(cell, inside grid.Box, src strided.Layout, elements [][]byte) ([]byte, error) {
	chunk, dst := slices.Repeat([][]byte{w.meta.Fill}, int(cell.Len())), strided.Dense(nil, cell, 1)
	stored := w.meta.NullFill
	for index := range inside.Points() {
		element := elements[src.At(index)]
		chunk[dst.At(index)] = element
		stored = stored || !bytes.Equal(element, w.meta.Fill)
	}
	if !stored {
		return nil, nil
	}
	return w.chain.EncodeElements(w.encodedBuffers.Get(0), chunk)
}

var errRectilinear = errors.New("an array with a rectilinear chunk grid can be read but not written; `zarrfs convert` makes a copy with a regular grid")

var errEnded = errors.New("the object has been committed or aborted")

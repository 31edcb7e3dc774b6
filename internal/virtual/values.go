package virtual

import (
	"context"
	"iter"
	"slices"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Block is the values of a box, in C order.
type Block struct {
	engine.Values
	Box grid.Box
}

// CopyFrom copies the elements that both blocks have.
func (b Block) CopyFrom(from Block, t meta.DataType) {
	b.Copy(b.Box, from.Values, from.Box, b.Box.Intersect(from.Box), t)
}

// All yields the elements, which have the type t.
func (b Block) All(t meta.DataType) iter.Seq[[]byte] {
	if t.Variable() {
		return slices.Values(b.Elements)
	}
	return slices.Chunk(b.Bytes, max(t.Size, 1))
}

// Widened is [Block.All] with elements of the [meta.DataType.Widened] type.
func (b Block) Widened(t meta.DataType) iter.Seq[[]byte] {
	b.Bytes = t.ToWidened(b.Bytes)
	return b.All(t.Widened())
}

// Read returns the block of an array's values in box, whatever their type.
func Read(ctx context.Context, array *engine.Array, box grid.Box) (block Block, err error) {
	block.Box = box
	if array.Type().Variable() {
		block.Elements, err = array.ReadElements(ctx, box)
		return block, err
	}
	block.Bytes = make([]byte, box.Len()*int64(array.Type().Size))
	return block, array.Read(ctx, block.Bytes, box)
}

// Unchanging returns an array whose values never change, and whose chunks are computed
// by fill. Fill gets the chunk's index and its whole block, and need not set what lies
// outside the array.
func Unchanging(metadata *meta.Array, options engine.Options, fill func(ctx context.Context, index []int64, chunk Block) error) (*engine.Array, error) {
	options.TTL = engine.Forever
	return engine.New(metadata, unchanging{metadata.Grid(), fill}, options)
}

type unchanging struct {
	chunks grid.Grid
	fill   func(context.Context, []int64, Block) error
}

func (u unchanging) ReadChunk(ctx context.Context, index []int64, dst engine.Values) error {
	return u.fill(ctx, index, Block{dst, u.chunks.Cell(index)})
}

func (unchanging) Version(context.Context, []int64) (string, error) { return "", nil }

// Static returns an array of values that are at hand.
func Static(metadata *meta.Array, options engine.Options, values engine.Values) (*engine.Array, error) {
	// Small pieces keep a large array that is one chunk from being copied whole.
	pieces := *metadata
	pieces.Chunks = Slabs(metadata.Shape, metadata.Type, 1<<20)
	return Unchanging(&pieces, options, func(_ context.Context, _ []int64, chunk Block) error {
		chunk.CopyFrom(Block{values, grid.Whole(metadata.Shape)}, metadata.Type)
		return nil
	})
}

// Slabs returns the largest chunk shape of at most that many bytes, or of one
// element, whose elements follow one another in the array's C order.
func Slabs(shape []int64, t meta.DataType, size int64) []int64 {
	chunks, room := make([]int64, len(shape)), size/codec.SizeInMemory(t)
	for axis := len(shape) - 1; axis >= 0; axis-- {
		chunks[axis] = max(min(shape[axis], room), 1)
		room /= max(shape[axis], 1)
	}
	return chunks
}

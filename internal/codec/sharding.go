package codec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A wholeShard decodes a shard in one go. That is the only way when a codec
// before the sharding codec, such as delta, mixes values across inner chunks.
type wholeShard struct {
	layout   *shardcodec.Layout
	wrappers []*Chain // for each level
	inner    *Chain
	shape    []int64
	fill     []byte
}

func (b *builder) addSharding(config meta.Object) error {
	layout, err := shardcodec.Parse(b.shape, []meta.Codec{{Name: shardcodec.Name, Config: config}})
	if err != nil {
		return err
	}
	if b.fill == nil && !b.dtype.Variable() {
		return errors.New("the codecs before it cannot encode the fill value")
	}
	shard := &wholeShard{layout: layout, shape: b.shape, fill: b.fill}
	shard.inner, err = NewChain(Spec{Format: 3, Codecs: layout.Codecs, Type: b.dtype, Shape: layout.ChunkShape, Fill: b.fill})
	if err != nil {
		return err
	}
	for _, level := range layout.Levels {
		wrappers, err := bytesChain(level.Wrappers)
		if err != nil {
			return err
		}
		shard.wrappers = append(shard.wrappers, wrappers)
	}
	decode := shard.decodeFixed
	if b.dtype.Variable() {
		decode = shard.decodeVariable
	}
	b.push(stage{decode: decode}, unknownExtent())
	return nil
}

func (s *wholeShard) decodeFixed(dst, src []byte, size int) ([]byte, error) {
	dst = compress.Sized(dst, size)
	for filled := copy(dst, s.fill); filled < size; {
		filled += copy(dst[filled:], dst[:filled])
	}
	chunk := make([]byte, s.inner.Size(), s.inner.Size()+Padding)
	return dst, s.walk(0, make([]int64, len(s.shape)), src, func(cell grid.Box, stored []byte) error {
		err := s.inner.DecodePadded(chunk, stored)
		place(dst, s.shape, chunk, cell, len(s.fill))
		return err
	})
}

func (s *wholeShard) decodeVariable(dst, src []byte, limit int) ([]byte, error) {
	elements := slices.Repeat([][]byte{s.fill}, int(grid.Product(s.shape...)))
	decoded := 0
	err := s.walk(0, make([]int64, len(s.shape)), src, func(cell grid.Box, stored []byte) error {
		chunk, err := s.inner.DecodeElements(stored)
		if err != nil {
			return err
		}
		decoded += elementsSize(chunk)
		if decoded > limit {
			return compress.TooLong(limit)
		}
		place(elements, s.shape, chunk, cell, 1)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if elementsSize(elements) > limit {
		return nil, compress.TooLong(limit)
	}
	return AppendElements(dst[:0], elements), nil
}

// walk visits the stored innermost chunks of the shard whose first innermost
// chunk has the index origin.
func (s *wholeShard) walk(depth int, origin []int64, shard []byte, visit func(grid.Box, []byte) error) error {
	if depth == len(s.layout.Levels) {
		if err := visit(grid.Cell(origin, s.layout.ChunkShape), shard); err != nil {
			return fmt.Errorf("inner chunk %v: %w", origin, err)
		}
		return nil
	}
	shard, err := s.wrappers[depth].run(nil, shard, nil)
	if err != nil {
		return err
	}
	level := s.layout.Levels[depth]
	indexSize := min(int(level.IndexSize()), len(shard))
	encoded := shard[len(shard)-indexSize:]
	if level.IndexAtStart {
		encoded = shard[:indexSize]
	}
	index, err := level.ParseIndex(slices.Clone(encoded), int64(len(shard)))
	if err != nil {
		return err
	}
	span := grid.Count(level.ChunkShape, s.layout.ChunkShape)
	for child := range grid.Whole(grid.Count(level.Shape, level.ChunkShape)).Points() {
		first := slices.Clone(origin)
		for axis := range first {
			first[axis] += child[axis] * span[axis]
		}
		if offset, length, stored := index.Find(level.Slot(first)); stored {
			if err := s.walk(depth+1, first, shard[offset:offset+length], visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// place copies a chunk to its cell in dst. An element takes width items.
func place[T any](dst []T, shape []int64, chunk []T, cell grid.Box, width int) {
	row := width
	if last := len(shape) - 1; last >= 0 {
		row *= int(cell.Stop[last] - cell.Start[last])
		cell.Stop = append(cell.Stop[:last:last], cell.Start[last]+1)
	}
	for start := range cell.Points() {
		copy(dst[int(grid.Ravel(start, shape))*width:], chunk[:row])
		chunk = chunk[row:]
	}
}

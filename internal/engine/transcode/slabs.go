package transcode

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// openSource returns the values of the source. References make one chunk of a whole
// contiguous variable, of any size. Such a chunk is not encoded, and is read in slabs.
func (a *array) openSource(options engine.Options) (*engine.Array, error) {
	source := a.node.Array
	_, isIndexed := a.node.File.(engine.Indexed)
	stored, isPlain := translate.EncodingOf(source, source.Codecs).PlainType()
	// Slabs are parts of one chunk shape, and would keep the unused bits of a small type.
	isPlain = isPlain && !source.IsRectilinear() && stored.Kind != meta.Small
	if !isIndexed || !isPlain || grid.Product(grid.Product(source.Chunks...), int64(stored.Size)) <= largeChunk {
		return engine.OpenNode(a.dir, a.node, options)
	}
	inSlabs := *source
	inSlabs.Chunks = virtual.Slabs(source.Chunks, stored, usualChunk)
	return engine.New(&inSlabs, &slabSource{dir: a.dir, source: source, stored: stored, slabs: inSlabs.Grid()}, options)
}

// A slabSource cuts chunks that are not encoded into slabs: parts that are whole along
// the trailing axes, and so are runs of bytes.
type slabSource struct {
	dir    store.Dir
	source *meta.Array
	// stored is the type with its byte order.
	stored meta.DataType
	slabs  grid.Grid
}

// Version is constant, since a conversion reads each slab once and then checks the source.
func (s *slabSource) Version(context.Context, []int64) (string, error) { return "", nil }

func (s *slabSource) ReadChunk(ctx context.Context, index []int64, dst engine.Values) error {
	size, chunks, slab := int64(s.stored.Size), s.source.Grid(), s.slabs.Cell(index)
	// A slab may go on into the next chunk along the axis that is cut.
	for cell := range chunks.Chunks(s.slabs.Clipped(index)).Points() {
		chunk := chunks.Cell(cell)
		run := slab.Intersect(chunk)
		values := dst.Bytes[slab.Position(run.Start)*size:][:run.Len()*size]
		if err := s.read(ctx, values, s.source.Keys.Format(cell), chunk.Position(run.Start)*size, chunk.Len()*size); err != nil {
			return err
		}
	}
	return nil
}

func (s *slabSource) read(ctx context.Context, values []byte, key string, offset, chunkSize int64) error {
	file, err := store.Stat(ctx, s.dir, key)
	if errors.Is(err, store.ErrNotFound) {
		strided.Repeat(values, s.source.Fill)
		return nil
	}
	if err == nil {
		err = store.ReadFull(ctx, file, values, offset)
	}
	if err == nil && file.Info().Size != chunkSize {
		err = fmt.Errorf("it has %d bytes, want %d", file.Info().Size, chunkSize)
	}
	if err != nil {
		return fmt.Errorf("in %s: %w", key, err)
	}
	s.stored.Swap(values)
	return nil
}

// isReadInSlabs reports whether [array.openSource] cuts the stored chunks.
func (a *array) isReadInSlabs() bool {
	return a.sourceLayout == nil && !a.rectilinear && !slices.Equal(a.sourceChunks, a.source.Chunks)
}

package hdf5

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"unicode/utf8"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/format/hdf5/h5read"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A chunkSource gives the Zarr chunks of a dataset.
//
// The array may be longer than the dataset. The metadata's fill value is what lies beyond the
// dataset's extent, and is almost always the same as what is unwritten within it.
type chunkSource struct {
	*file
	address  int64
	dataset  *h5read.Dataset
	metadata *meta.Array
	element  elementType
	filters  pipeline
	// extent is the shape of the dataset, with the axes of its type.
	extent    []int64
	unwritten []byte
	// passesThrough is set if the metadata's codecs describe a chunk that has all filters.
	passesThrough bool
}

// chunk returns a range of the file if that is a valid chunk, and otherwise makes one.
func (s *chunkSource) chunk(ctx context.Context, index []int64) (store.File, error) {
	shown, extent := s.metadata.Grid().Clipped(index), grid.Whole(s.extent)
	stored, err := s.locate(ctx, index)
	switch {
	case err != nil:
		return nil, store.Required(err)
	case stored.Data == nil && (bytes.Equal(s.unwritten, s.metadata.Fill) || shown.Intersect(extent).Empty()):
		return nil, store.NotFound(s.metadata.Keys.Format(index))
	case stored.Data != nil && s.passesThrough && stored.Skipped == 0 && extent.Contains(shown):
		return stored.Data, nil
	}
	info := s.info
	info.Version += fmt.Sprint("#", s.address, index)
	info.Size = -1
	if !s.element.Variable() && len(s.metadata.Codecs) == 1 {
		info.Size = s.chunkLength() * int64(s.element.Size)
	}
	index = slices.Clone(index)
	return s.cache.Inflated(ctx, info, func(ctx context.Context) (io.ReadCloser, error) {
		encoded, err := s.rebuild(ctx, index, stored)
		return io.NopCloser(bytes.NewReader(encoded)), err
	})
}

// chunkLength returns the number of elements in a chunk.
func (s *chunkSource) chunkLength() int64 { return grid.Product(s.metadata.Chunks...) }

// locate also cuts a dataset without chunks into some. The last of those may be short.
func (s *chunkSource) locate(ctx context.Context, index []int64) (h5read.Chunk, error) {
	d := s.dataset
	if d.Data == nil {
		return d.Locate(ctx, index[:len(d.ChunkShape)])
	}
	box, size := s.metadata.Grid().Clipped(index), int64(s.element.storedSize)
	return h5read.Chunk{Data: store.Section(d.Data, grid.Ravel(box.Start, s.extent)*size, box.Len()*size)}, nil
}

// list is [virtual.Spec.ListStored]. The axes of the dataset's type have one chunk each.
func (s *chunkSource) list(ctx context.Context, leading []int64) iter.Seq2[[]int64, error] {
	rank := len(s.dataset.ChunkShape)
	return func(yield func([]int64, error) bool) {
		for index, err := range s.dataset.StoredChunks(ctx, leading[:min(len(leading), rank)]) {
			if !yield(append(index, make([]int64, len(s.extent)-rank)...), err) {
				return
			}
		}
	}
}

// rebuild decodes a chunk as it is stored, and encodes it as the metadata says.
func (s *chunkSource) rebuild(ctx context.Context, index []int64, stored h5read.Chunk) ([]byte, error) {
	m := s.metadata
	// Readers that hold reservations may be waiting for this, so it reserves only if there is room now.
	if release, ok := s.cache.TryReserve(3 * s.chunkLength() * int64(s.element.storedSize)); ok {
		defer release()
	}
	encoder, err := codec.NewChain(codec.Spec{Format: 3, Codecs: m.Codecs, Type: m.Type, Shape: m.Chunks, Fill: m.Fill})
	if err != nil {
		return nil, err
	}
	cell := m.Grid().Cell(index)
	within := cell.Intersect(grid.Whole(s.extent))
	var values engine.Values
	if stored.Data == nil {
		values = s.filled(s.unwritten)
	} else if values, err = s.decode(ctx, stored, cell, within); err != nil {
		return nil, err
	}
	// Beyond the extent, a stored chunk has whatever the writer's buffer held.
	if !within.Contains(m.Grid().Clipped(index)) {
		padded := s.filled(m.Fill)
		padded.Copy(cell, values, cell, within, m.Type)
		values = padded
	}
	switch {
	case m.Type.Variable():
		return encoder.EncodeElements(nil, values.Elements)
	case len(m.Codecs) == 1 && !s.passesThrough:
		return values.Bytes, nil
	}
	return encoder.Encode(nil, values.Bytes)
}

func (s *chunkSource) filled(element []byte) engine.Values {
	if s.element.Variable() {
		return engine.Values{Elements: slices.Repeat([][]byte{element}, int(s.chunkLength()))}
	}
	return engine.Values{Bytes: bytes.Repeat(element, int(s.chunkLength()))}
}

// decode returns the values of a cell. Only those within the dataset's extent mean anything.
func (s *chunkSource) decode(ctx context.Context, stored h5read.Chunk, cell, within grid.Box) (engine.Values, error) {
	raw, err := s.unfilter(ctx, stored)
	switch {
	case err != nil:
		return engine.Values{}, err
	case s.element.Variable():
		return s.strings(ctx, raw, cell, within)
	case s.element.convert == nil:
		s.element.Swap(raw)
		return engine.Values{Bytes: raw}, nil
	}
	converted := make([]byte, s.chunkLength()*int64(s.element.Size))
	s.element.littleEndian(converted, raw)
	return engine.Values{Bytes: converted}, nil
}

// unfilter returns the stored elements of a whole chunk.
func (s *chunkSource) unfilter(ctx context.Context, stored h5read.Chunk) ([]byte, error) {
	size, storedSize := s.chunkLength()*int64(s.element.storedSize), stored.Data.Info().Size
	if storedSize > 2*size+1<<20 {
		return nil, fmt.Errorf("the HDF5 file is damaged: a chunk of %d bytes is stored in %d", size, storedSize)
	}
	raw := make([]byte, size)
	filters := s.filters.applied(stored.Skipped)
	if len(filters) == 0 {
		return raw, store.ReadFull(ctx, stored.Data, raw[:storedSize], 0)
	}
	decoder, err := codec.NewChain(codec.Spec{
		Format: 3, Codecs: append([]meta.Codec{{Name: "bytes"}}, filters...), Type: meta.DataType{Kind: meta.Uint, Size: 1}, Shape: []int64{size},
	})
	if err != nil {
		return nil, err
	}
	encoded, err := store.ReadRange(ctx, stored.Data, store.Range{Length: storedSize})
	if err != nil {
		return nil, err
	}
	return raw, decoder.Decode(raw, encoded)
}

// strings looks up the elements of a chunk in the global heap.
func (s *chunkSource) strings(ctx context.Context, ids []byte, cell, within grid.Box) (engine.Values, error) {
	elements := make([][]byte, s.chunkLength())
	heap, size, total := s.reader.NewHeapReader(), int64(s.element.storedSize), 0
	for point := range within.Points() {
		i := cell.Position(point)
		text, err := s.text(ctx, heap, ids[i*size:][:size])
		if err != nil {
			return engine.Values{}, err
		}
		total += len(text)
		if total > codec.MaxVariableSize {
			return engine.Values{}, fmt.Errorf("the strings of a chunk are larger than the limit of %d GiB", codec.MaxVariableSize>>30)
		}
		elements[i] = bytes.Clone(text) // which lets go of the rest of its collection
	}
	return engine.Values{Elements: elements}, nil
}

var errNotUTF8 = errors.New("a string is not UTF-8, as Zarr's strings must be")

func (s *chunkSource) text(ctx context.Context, heap *h5read.HeapReader, id []byte) ([]byte, error) {
	text, err := heap.Text(ctx, id)
	if err == nil && !utf8.Valid(text) {
		return nil, fmt.Errorf("%w: %.40q", errNotUTF8, text)
	}
	return text, err
}

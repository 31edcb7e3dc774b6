package engine

import (
	"context"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Source makes the chunks of an array that is not stored. Its methods are
// called concurrently, and may read other arrays.
type Source interface {
	// ReadChunk sets every element of the chunk at index that lies inside the
	// array. Whichever field of dst suits the type has the chunk's full size.
	ReadChunk(ctx context.Context, index []int64, dst Values) error
	// Version returns what must change for the chunk to be read again. A source
	// whose values are constant can return "".
	Version(ctx context.Context, index []int64) (string, error)
}

// Arranged is a [Source] that is put together from pieces, or the metadata file of
// such an array. Unlike a stored array, it can move its elements when it grows.
type Arranged interface {
	// Arrangement returns a text that differs once elements have moved.
	Arrangement() string
}

// ArrangementOf returns the arrangement of what is [Arranged], and otherwise "".
func ArrangementOf(v any) string {
	if arranged, ok := v.(Arranged); ok {
		return arranged.Arrangement()
	}
	return ""
}

// Arrangement returns that of the array's [Source], if it has one.
func (a *Array) Arrangement() string {
	if loader, ok := a.chunks.loader.(computed); ok {
		return ArrangementOf(loader.source)
	}
	return ""
}

// New returns an array whose chunks, of shape metadata.Chunks, come from source.
// The metadata's codecs and keys play no part.
func New(metadata *meta.Array, source Source, options Options) (*Array, error) {
	options.Account = nil // the source may read arrays that use the caller's
	chunks, err := newChunkTable(metadata, metadata.Chunks, options)
	if err != nil {
		return nil, err
	}
	chunks.loader = computed{source, chunks}
	return newArray(chunks), nil
}

// A loader is where a [chunkTable] gets its chunks.
type loader interface {
	// load sets the stamp of each chunk, and its values or error. Chunks fail
	// one by one: an error of load itself fails them all.
	load(ctx context.Context, chunks []*chunk, why purpose) error
	// object says which chunks always share a version.
	object(position int64) int64
	version(ctx context.Context, position int64) (string, error)
	// contents returns the chunks that may be stored in a cell of the metadata's grid.
	contents(ctx context.Context, cell []int64) ([]int64, error)
}

// A purpose says why chunks are loaded.
type purpose int

const (
	// forRead is for a read that waits for them. The store may read ahead of it.
	forRead purpose = iota
	// forScan is for a scan, which reads ahead for itself.
	forScan
)

type computed struct {
	source Source
	table  *chunkTable
}

func (s computed) object(position int64) int64 { return position }

func (s computed) version(ctx context.Context, position int64) (string, error) {
	return s.source.Version(ctx, s.table.index(position))
}

func (s computed) load(ctx context.Context, chunks []*chunk, _ purpose) error {
	return parallel.Slice(ctx, parallel.Cores(), chunks, func(ctx context.Context, c *chunk) error {
		if err := parallel.Safely(func() error { return s.compute(ctx, c) }); err != nil {
			c.err = fmt.Errorf("chunk %v: %w", s.table.index(c.position), err)
		}
		return nil
	})
}

func (s computed) compute(ctx context.Context, c *chunk) (err error) {
	if c.version, err = s.version(ctx, c.position); err != nil {
		return err
	}
	if s.table.meta.Type.Variable() {
		c.Elements = make([][]byte, s.table.elements)
	} else {
		c.allocate()
		clear(c.Bytes) // what a source leaves out must not show another chunk's values
	}
	s.table.decoded.Add(1)
	return s.source.ReadChunk(ctx, s.table.index(c.position), c.Values)
}

package engine

import (
	"context"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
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

// Arrangement returns that of the array's [Source], if it has one, and where a window starts.
func (a *Array) Arrangement() (arrangement string) {
	if loader, ok := a.chunks.loader.(*sourceLoader); ok {
		arrangement = ArrangementOf(loader.source)
	}
	if slices.ContainsFunc(a.corner, func(start int64) bool { return start != 0 }) {
		arrangement += fmt.Sprint(a.corner)
	}
	return arrangement
}

// New returns an array whose chunks, the cells of the metadata's grid, come from source.
// The metadata's codecs and keys play no part. The source must not read an array
// that has the same [Options.Account].
func New(metadata *meta.Array, source Source, options Options) (*Array, error) {
	return newComputed(metadata, source, parallel.Cores(), options)
}

func newComputed(metadata *meta.Array, source Source, workers int, options Options) (*Array, error) {
	table, err := newChunkTable(metadata, metadata.Grid(), options)
	if err != nil {
		return nil, err
	}
	table.loader = &sourceLoader{table: table, source: source, workers: workers}
	return newArray(table), nil
}

// A sourceLoader has chunks computed by a [Source].
type sourceLoader struct {
	table  *chunkTable
	source Source
	// workers is how many chunks of a batch are computed at once.
	workers int
}

func (l *sourceLoader) object(position int64) int64 { return position }

func (l *sourceLoader) version(ctx context.Context, position int64) (string, error) {
	return l.source.Version(ctx, l.table.index(position))
}

func (l *sourceLoader) contents(_ context.Context, cell []int64) ([]int64, error) {
	return []int64{grid.Ravel(cell, l.table.counts)}, nil
}

func (l *sourceLoader) load(ctx context.Context, chunks []*chunk, why purpose) error {
	if computed, ok := l.source.(*computedSource); ok {
		if loaded, err := computed.loadStored(ctx, chunks, why); loaded {
			return err
		}
	}
	return parallel.Slice(ctx, l.workers, chunks, func(ctx context.Context, c *chunk) error {
		if err := parallel.Safely(func() error { return l.compute(ctx, c) }); err != nil {
			c.err = fmt.Errorf("chunk %s: %w", l.name(c.position), err)
		}
		return nil
	})
}

// name returns a chunk's key if the array has a directory, and otherwise its index.
func (l *sourceLoader) name(position int64) string {
	t := l.table
	if t.dir == nil {
		return fmt.Sprint(t.index(position))
	}
	return store.Join(t.Path, t.meta.Keys.Format(t.index(position)))
}

// compute takes the version first. If the source changes in between, the values
// are newer than their version, and the next check loads them again.
func (l *sourceLoader) compute(ctx context.Context, c *chunk) (err error) {
	c.version, err = l.version(ctx, c.position)
	if err != nil {
		return err
	}
	t := l.table
	t.countDecoded(c.position)
	if t.meta.Type.Variable() {
		c.Elements = make([][]byte, grid.Product(t.shapeAt(c.position)...))
		return l.source.ReadChunk(ctx, t.index(c.position), c.Values)
	}
	c.allocate()
	clear(c.Bytes) // what a source leaves out must not show another chunk's values
	err = l.source.ReadChunk(ctx, t.index(c.position), Values{Bytes: c.storedPart()})
	c.widen()
	return err
}

// Package zarr reads and writes regions of arrays in any tree, whatever their
// format, codecs and sharding.
//
// Values are little-endian and in C order. A chunk that is absent reads as the
// fill value; one that fails is an error, which never matches [store.ErrNotFound].
package zarr

import (
	"context"
	"errors"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Options say how an array is read or written.
type Options struct {
	// Cache is the memory budget. It is required.
	Cache *cache.Cache
	// TTL is how long a chunk is served before its version is checked again.
	TTL time.Duration
}

var errNoCache = errors.New("zarr.Options has no Cache; make one with cache.New")

// An Array fetches only the chunks that a read touches, decodes them on all
// cores and keeps them in the cache. It is safe for concurrent use. What it
// returns must not be changed.
//
// Only zarrfs implements it, and it may gain methods.
type Array interface {
	// Metadata describes the array as it is stored.
	Metadata() *meta.Array
	// Shape returns the length of each axis.
	Shape() []int64
	// ChunkShape returns the shape of the innermost chunks. In a rectilinear grid,
	// where they differ, it returns the [grid.Grid.Typical] one.
	ChunkShape() []int64
	// ChunkGrid returns the grid of the innermost chunks.
	ChunkGrid() grid.Grid
	// Type returns the type of the elements as they are read. A [meta.Small] type
	// is kept, and [meta.DataType.Widen] makes ordinary numbers of its elements.
	Type() meta.DataType
	// Read fills dst, which must have just that size, with the elements in box.
	// Those outside the array get the fill value.
	Read(ctx context.Context, dst []byte, box grid.Box) error
	// ReadElements is Read for a type of variable length.
	ReadElements(ctx context.Context, box grid.Box) ([][]byte, error)
}

// Open returns the array at path below root. The path of root itself is "".
func Open(ctx context.Context, root store.Dir, path string, options Options) (Array, error) {
	if options.Cache == nil {
		return nil, errNoCache
	}
	array, err := engine.OpenPath(ctx, root, path, engine.Options{Cache: options.Cache, TTL: options.TTL})
	if err != nil {
		return nil, err
	}
	return array, nil
}

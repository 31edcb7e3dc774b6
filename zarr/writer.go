package zarr

import (
	"context"

	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Writer changes the values of an array. It is safe for concurrent use.
type Writer struct {
	engine   *engine.Writer
	metadata *meta.Array
}

// Create stores the metadata of a new array in dir, and returns its writer. If
// an array of that format is there, the error is [store.ErrConflict].
func Create(ctx context.Context, dir store.Dir, metadata *meta.Array, options Options) (*Writer, error) {
	if options.Cache == nil {
		return nil, errNoCache
	}
	writer, err := engine.Create(ctx, dir, metadata, engine.WriteOptions{Cache: options.Cache})
	if err != nil {
		return nil, err
	}
	return &Writer{writer, metadata}, nil
}

// OpenWriter returns the writer of the array at path below root. It refuses an
// array whose chunks or shards differ in shape.
func OpenWriter(ctx context.Context, root store.Dir, path string, options Options) (*Writer, error) {
	if options.Cache == nil {
		return nil, errNoCache
	}
	dir, metadata, err := engine.Find(ctx, root, path)
	if err != nil {
		return nil, err
	}
	writer, err := engine.NewWriter(dir, metadata, engine.WriteOptions{Cache: options.Cache})
	if err != nil {
		return nil, err
	}
	return &Writer{writer, metadata}, nil
}

// Metadata describes the array as it is stored. It must not be changed.
func (w *Writer) Metadata() *meta.Array { return w.metadata }

// Write stores values as the elements in box, and keeps those around it.
//
// Each shard, or chunk of an unsharded array, is replaced atomically. What other
// writers have stored in it survives, also beyond the shape that this one knows.
// After an error some may have been replaced, and the call can be repeated.
func (w *Writer) Write(ctx context.Context, values []byte, box grid.Box) error {
	return w.engine.Update(ctx, box, engine.Values{Bytes: values})
}

// WriteElements is [Writer.Write] for a type of variable length.
func (w *Writer) WriteElements(ctx context.Context, elements [][]byte, box grid.Box) error {
	return w.engine.Update(ctx, box, engine.Values{Elements: elements})
}

package virtual

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// An indexFile is a document of an array that says where the array's chunks are stored.
type indexFile struct {
	store.File
	open          Opener
	storage       string
	metadata      *meta.Array
	sharesVersion bool
}

var _ engine.Indexed = (*indexFile)(nil)

func (f *indexFile) SharesVersion() bool { return f.sharesVersion }

func (f *indexFile) CurrentIndex(ctx context.Context) (engine.ChunkIndex, error) {
	array, err := f.open(ctx)
	if err != nil {
		return engine.ChunkIndex{}, store.Required(err)
	}
	if array == nil || array.storage != f.storage || !f.fitsGridOf(array.Metadata) || (array.StoredVersion != "") != f.sharesVersion {
		return engine.ChunkIndex{}, fmt.Errorf("the array is gone, or stored in another way: %w", store.ErrChanged)
	}
	return engine.ChunkIndex{Find: array.findStored, Version: array.StoredVersion}, nil
}

// fitsGridOf compares what storage leaves out: a rectilinear grid, which grows with its array.
func (f *indexFile) fitsGridOf(current *meta.Array) bool {
	return !current.IsRectilinear() || current == f.metadata || current.Grid().Agrees(f.metadata.Grid())
}

// findStored is Stored for a reader whose metadata may be that of a larger array.
func (a *Array) findStored(ctx context.Context, index []int64) (store.File, error) {
	for axis, count := range a.counts {
		if index[axis] >= count {
			return nil, fmt.Errorf("the array has shrunk: %w", store.ErrChanged)
		}
	}
	return a.Stored(ctx, index)
}

// storageOf digests what a reader needs to decode a chunk. The shape is no part of
// that, so that a reader goes on while an array grows.
func storageOf(m *meta.Array) string {
	text, _ := json.Marshal([]any{m.Format, len(m.Shape), m.Chunks, m.Type, m.Fill, m.Codecs}) // all of them were JSON before
	return Digest(string(text))
}

package engine

import (
	"context"
	"errors"

	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// Indexed is the metadata file of an array whose chunks are ranges of other files, as
// references and the chunks of an HDF5 file are. [OpenNode] asks it for the ranges, so
// that neighbours are read together.
//
// Wrappers treat it like [Computed]. One that hides it costs requests, and nothing else.
type Indexed interface {
	// CurrentIndex returns the index as it is now. It fails with [store.ErrChanged] if
	// this document no longer says how to decode the chunks.
	CurrentIndex(ctx context.Context) (ChunkIndex, error)
	// SharesVersion reports whether the index has a Version.
	SharesVersion() bool
}

// A ChunkIndex finds the stored chunks of an array.
type ChunkIndex struct {
	// Find returns the bytes of a chunk, or [store.ErrNotFound].
	Find func(ctx context.Context, index []int64) (store.File, error)
	// Version, unless empty, is that of all chunks together.
	Version string
}

// An indexLocator finds chunks through an [Indexed] document. They have keys as well,
// which name them in errors.
type indexLocator struct {
	KeyLocator
	document Indexed
}

func (l *indexLocator) Locate(ctx context.Context, indices [][]int64) []Location {
	locations := make([]Location, len(indices))
	current, err := l.document.CurrentIndex(ctx)
	if err == nil {
		err = parallel.Indices(ctx, parallel.Requests, len(indices), func(ctx context.Context, i int) error {
			locations[i] = l.locate(ctx, current, indices[i])
			return nil
		})
	}
	if err != nil { // a chunk that was not looked for must not pass for absent
		for i, index := range indices {
			locations[i] = FailedLocation(l, index, err)
		}
	}
	return locations
}

func (l *indexLocator) locate(ctx context.Context, current ChunkIndex, index []int64) Location {
	file, err := current.Find(ctx, index)
	if errors.Is(err, store.ErrNotFound) {
		return Location{Version: current.Version}
	}
	if err != nil {
		return FailedLocation(l, index, err)
	}
	info := file.Info()
	whole, offset := vfs.WholeOf(file)
	location := Location{Extent: shards.Extent{File: whole, Offset: offset, Length: info.Size}, Version: current.Version}
	if location.Version == "" {
		location.Version = info.Version
	}
	return location
}

func (l *indexLocator) Version(ctx context.Context, index []int64) (string, error) {
	current, err := l.document.CurrentIndex(ctx)
	if err != nil || current.Version != "" {
		return current.Version, store.Required(err)
	}
	location := l.locate(ctx, current, index)
	return location.Version, location.Err
}

func (l *indexLocator) Object(index []int64) int64 {
	if l.document.SharesVersion() {
		return 0
	}
	return l.KeyLocator.Object(index)
}

package engine

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/semaphore"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Computed is the metadata file of an array whose values are made in this process.
// [OpenNode] takes them from it, so that no chunk is encoded only to be decoded.
//
// The catalog hides them where a wrapper from another module stands between. One of
// ours that serves other chunks must wrap the file itself, as composite.Split does.
type Computed interface {
	Arranged
	// CurrentValues returns the values as they are now, or nil if they are gone. The
	// id differs from that of all earlier values.
	CurrentValues(ctx context.Context) (values *Array, id string, err error)
	// MadeFrom returns metadata with the innermost codecs of the stored array that the values
	// come from, if their chunk files are not those. Otherwise it returns nil.
	MadeFrom() *meta.Array
}

// openComputed returns the array that a document describes. It has the document's
// chunks, and the caller's TTL and account, as if it were stored.
func openComputed(document Computed, metadata *meta.Array, options Options) (*Array, error) {
	source := &computedSource{document: document, metadata: metadata, reads: semaphore.NewWeighted(parallel.Requests)}
	return newComputed(metadata, source, parallel.Requests, options)
}

// A computedSource reads the current values of a [Computed] document, for as long
// as they fit the metadata that was read from it.
type computedSource struct {
	document Computed
	metadata *meta.Array
	// reads limits the chunks in progress, any of which may wait for a distant store.
	reads *semaphore.Weighted
}

func (s *computedSource) Arrangement() string { return s.document.Arrangement() }

// current returns the values and their id, if they still have the chunk at index.
func (s *computedSource) current(ctx context.Context, index []int64) (*Array, string, error) {
	values, id, err := s.document.CurrentValues(ctx)
	if err != nil {
		return nil, "", err
	}
	if values == nil {
		return nil, "", fmt.Errorf("the array is gone: %w", store.ErrChanged)
	}
	fits := values.Type().Equal(s.metadata.Type.Little()) && len(values.shape) == len(index) &&
		grid.Within(s.metadata.Grid().Clipped(index).Last(), values.shape)
	if !fits || values.Arrangement() != s.Arrangement() {
		return nil, "", fmt.Errorf("the array has another type, shape or arrangement: %w", store.ErrChanged)
	}
	return values, id, nil
}

func (s *computedSource) Version(ctx context.Context, index []int64) (string, error) {
	values, id, err := s.current(ctx, index)
	if err != nil {
		return "", err
	}
	var version string
	if source := s.sourceOf(values); source != nil {
		version, err = source.Version(ctx, index)
	} else if loader := s.storedLoaderOf(values); loader != nil {
		version, err = loader.locator.Version(ctx, index)
	} else {
		version, err = values.Version(ctx, s.metadata.Grid().Cell(index))
	}
	return id + "@" + version, err
}

func (s *computedSource) ReadChunk(ctx context.Context, index []int64, dst Values) error {
	if err := s.reads.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.reads.Release(1)
	values, _, err := s.current(ctx, index)
	if err != nil {
		return err
	}
	if source := s.sourceOf(values); source != nil {
		return source.ReadChunk(ctx, index, dst)
	}
	if s.hasChunksOf(values) {
		values = values.Unreserved() // the caller has reserved twice the size of this one chunk
	}
	targets := values.appendTarget(nil, dst, s.metadata.Grid().Cell(index))
	if s.storedLoaderOf(values) != nil {
		// Version has just asked the store, so a cached chunk must be confirmed as of now.
		return values.gatherBatch(ctx, []missingChunk{{index, targets}}, values.chunks.now(), false)
	}
	return values.gather(ctx, targets, true)
}

// loadStored has a batch loaded by the values' own loader, if they are stored in our very
// chunks. So neighbouring ranges are merged, and no chunk is copied or cached twice. It
// reports whether it could.
func (s *computedSource) loadStored(ctx context.Context, chunks []*chunk, why purpose) (loaded bool, _ error) {
	values, id, err := s.current(ctx, chunks[0].table.index(chunks[0].position))
	if err != nil {
		return false, nil //nolint:nilerr // each chunk that it concerns meets the failure again
	}
	loader := s.storedLoaderOf(values)
	if loader == nil {
		return false, nil
	}
	err = loader.load(ctx, chunks, why)
	for _, c := range chunks {
		c.version = id + "@" + c.version
	}
	return true, err
}

// storedLoaderOf returns the loader of values if they are stored, and its chunks, present
// or absent, can stand for ours. Otherwise it returns nil.
func (s *computedSource) storedLoaderOf(values *Array) *storedLoader {
	loader, _ := values.chunks.loader.(*storedLoader)
	if !s.hasChunksOf(values) || !slices.Equal(values.shape, s.metadata.Shape) || !bytes.Equal(values.chunks.meta.Fill, s.metadata.Fill) {
		return nil
	}
	return loader
}

// hasChunksOf reports whether each chunk of the metadata is one chunk of values, as
// their loader gets it.
func (s *computedSource) hasChunksOf(values *Array) bool {
	return values.isWhole() && !values.IsRectilinear() && !values.chunks.widens() && slices.Equal(values.ChunkShape(), s.metadata.Chunks)
}

// sourceOf returns the source of values if that can make our chunks itself, which
// saves a second copy of each in the cache. Chunks that are expensive to make go through
// values all the same, where all readers share them.
func (s *computedSource) sourceOf(values *Array) Source {
	loader, computed := values.chunks.loader.(*sourceLoader)
	if !computed || values.chunks.OnDemand || !s.hasChunksOf(values) {
		return nil
	}
	return loader.source
}

// isWhole reports whether the array has no window, transposition or flip.
func (a *Array) isWhole() bool {
	return slices.Equal(a.shape, a.chunks.meta.Shape) && slices.IsSorted(a.axes) && !slices.Contains(a.flipped, true)
}

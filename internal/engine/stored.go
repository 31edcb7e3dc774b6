package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/sys/buffers"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	// maxGap is how many unwanted bytes between two chunks are worth reading to
	// save a request.
	maxGap = 4 << 10
)

// A storedLoader fetches and decodes the chunks that a [Locator] finds.
type storedLoader struct {
	table   *chunkTable
	locator Locator
	// decodeChunk sets the values of a chunk, in their stored type, from its bytes, which were read from file.
	decodeChunk func(c *chunk, encoded []byte, file store.File) error
	limit       storedLimit
	encoded     buffers.Pool

	// A fetch from a distant store holds one of distantFetches, so that one array
	// does not take all of its backend's requests. A local fetch holds one of the
	// few localFetches until its bytes are decoded, while they are still in the
	// processor's cache.
	distantFetches, localFetches *semaphore.Weighted
	decoders                     *semaphore.Weighted
	// keysAreLocal is what the last file that was fetched by key said of itself.
	keysAreLocal atomic.Bool
}

func newStoredLoader(table *chunkTable, locator Locator, limit storedLimit, decodeChunk func(*chunk, []byte, store.File) error) *storedLoader {
	cores := int64(parallel.Cores())
	return &storedLoader{
		table: table, locator: locator, decodeChunk: decodeChunk, limit: limit,
		distantFetches: semaphore.NewWeighted(parallel.Requests),
		localFetches:   semaphore.NewWeighted(cores + 1),
		decoders:       semaphore.NewWeighted(cores),
	}
}

func (l *storedLoader) object(position int64) int64 { return l.locator.Object(l.table.index(position)) }

func (l *storedLoader) version(ctx context.Context, position int64) (string, error) {
	return l.locator.Version(ctx, l.table.index(position))
}

func (l *storedLoader) contents(ctx context.Context, cell []int64) ([]int64, error) {
	indices, err := l.locator.Contents(ctx, cell)
	positions := make([]int64, len(indices))
	for i, index := range indices {
		positions[i] = grid.Ravel(index, l.table.counts)
	}
	return positions, err
}

// load looks again for the chunks whose file changes after they were located.
func (l *storedLoader) load(ctx context.Context, chunks []*chunk, why purpose) error {
	var failure error
	// The last attempt's ErrChanged stays with its chunks, and fails no others.
	_ = store.RetryRead(ctx, func() error {
		failure = l.loadOnce(ctx, chunks, why)
		if failure != nil {
			return nil //nolint:nilerr // it is returned below, and is not worth another attempt
		}
		var changed []*chunk
		for _, c := range chunks {
			if errors.Is(c.err, store.ErrChanged) {
				l.locator.Forget(l.table.index(c.position))
				changed = append(changed, c)
			}
		}
		chunks = changed
		if len(changed) > 0 {
			return store.ErrChanged
		}
		return nil
	})
	return failure
}

// A locatedChunk is a chunk that has bytes to fetch.
type locatedChunk struct {
	*chunk
	location    *Location
	fileVersion string // empty for a chunk that is fetched by key
}

func (c locatedChunk) storedRange() (file string, offset, length int64) {
	return c.fileVersion, c.location.Offset, c.location.Length
}

func (l *storedLoader) loadOnce(ctx context.Context, chunks []*chunk, why purpose) error {
	indices := make([][]int64, len(chunks))
	for i, c := range chunks {
		indices[i] = l.table.index(c.position)
	}
	locations := l.locator.Locate(ctx, indices)
	located := make([]locatedChunk, 0, len(chunks))
	var requests []shards.Run[locatedChunk]
	for i, c := range chunks {
		at := &locations[i]
		c.version, c.err = at.Version, at.Err
		switch {
		case at.Dir != nil:
			requests = append(requests, shards.Run[locatedChunk]{Items: []locatedChunk{{chunk: c, location: at}}})
		case at.File != nil:
			l.setError(c, l.limit.check(at.Length))
			if c.err == nil {
				located = append(located, locatedChunk{c, at, at.File.Info().Version})
			}
		}
	}
	requests = slices.Concat(requests, shards.MergeRanges(located, maxGap, locatedChunk.storedRange))
	return parallel.Slice(ctx, parallel.Requests, requests, func(ctx context.Context, run shards.Run[locatedChunk]) error {
		if first := run.Items[0]; first.location.Dir != nil {
			l.setError(first.chunk, l.loadKey(ctx, first))
			return nil
		}
		return l.loadRun(ctx, run, why)
	})
}

// setError fails a chunk, unless err is nil.
func (l *storedLoader) setError(c *chunk, err error) {
	if err != nil {
		c.err = fmt.Errorf("%s: %w", l.locator.Name(l.table.index(c.position)), err)
	}
}

// loadKey loads a chunk that is a whole file, with one request.
func (l *storedLoader) loadKey(ctx context.Context, c locatedChunk) error {
	local := l.keysAreLocal.Load()
	if local {
		if err := l.localFetches.Acquire(ctx, 1); err != nil {
			return err
		}
		defer l.localFetches.Release(1)
	}
	var file store.File
	var encoded []byte
	err := l.fetch(ctx, local, func() (err error) {
		file, encoded, err = store.Fetch(ctx, c.location.Dir, c.location.Key, store.Range{Length: int64(l.limit)})
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	info := file.Info()
	c.version = info.Version
	l.keysAreLocal.Store(info.Local)
	if err := l.limit.check(info.Size); err != nil {
		return err
	}
	return l.decode(ctx, c.chunk, encoded, file)
}

// loadRun loads neighbouring chunks of one file, with one request.
func (l *storedLoader) loadRun(ctx context.Context, run shards.Run[locatedChunk], why purpose) error {
	file := run.Items[0].location.File
	local := file.Info().Local
	if local {
		if err := l.localFetches.Acquire(ctx, 1); err != nil {
			return err
		}
		defer l.localFetches.Release(1)
	}
	var encoded []byte
	fetchErr := l.fetch(ctx, local, func() error {
		encoded = l.encoded.Get(run.Length + run.Length/8)[:run.Length] // the spare room lets it serve the next run too
		return store.ReadFull(ctx, vfs.WithHint(file, run.Offset, run.Length, why == forScan), encoded, run.Offset)
	})
	defer l.encoded.Put(encoded)
	return parallel.Slice(ctx, parallel.Cores(), run.Items, func(ctx context.Context, c locatedChunk) error {
		err := fetchErr
		if err == nil {
			start := c.location.Offset - run.Offset
			err = l.decode(ctx, c.chunk, encoded[start:start+c.location.Length], c.location.File)
		}
		l.setError(c.chunk, err)
		return nil
	})
}

// fetch makes a request, after waiting for its turn if the store is distant.
func (l *storedLoader) fetch(ctx context.Context, local bool, request func() error) error {
	if !local {
		if err := l.distantFetches.Acquire(ctx, 1); err != nil {
			return err
		}
		defer l.distantFetches.Release(1)
	}
	return parallel.Safely(request)
}

func (l *storedLoader) decode(ctx context.Context, c *chunk, encoded []byte, file store.File) error {
	if err := l.decoders.Acquire(ctx, 1); err != nil {
		return err
	}
	defer l.decoders.Release(1)
	l.table.countDecoded(c.position)
	return parallel.Safely(func() error {
		if err := l.decodeChunk(c, encoded, file); err != nil {
			return err
		}
		c.widen()
		return nil
	})
}

// A storedLimit is the most bytes that a stored chunk may have.
type storedLimit int64

// limitOf leaves a margin for filters that widen elements and for data that
// compression inflates.
func limitOf(chain *codec.Chain, t meta.DataType, elements int64) storedLimit {
	if size, fixed := chain.EncodedSize(); fixed {
		return storedLimit(size)
	}
	if t.Variable() {
		return codec.MaxVariableSize
	}
	return storedLimit(2*elements*int64(max(t.Size, 8)) + 1<<20)
}

func (limit storedLimit) check(length int64) error {
	if length > int64(limit) {
		return fmt.Errorf("it has %d bytes, but a chunk of this array takes at most %d", length, limit)
	}
	return nil
}

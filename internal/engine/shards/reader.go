// Package shards finds the innermost chunks of a sharded array in a store. It
// keeps shard indexes in the cache, packs chunks into new shards, and decodes none.
package shards

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Reader reads the shards of one array. A chunk is given by its index in the
// grid of innermost chunks, and a shard by its position in the grid of shards.
type Reader struct {
	// Path is the array's path in its store, which errors put before its keys. It may
	// be set before the first call.
	Path string

	dir    store.Dir
	array  *meta.Array
	keys   grid.Keys
	layout *shardcodec.Layout
	cache  *cache.Cache
	ttl    time.Duration
	// expired is when Expire was last called, or nil.
	expired atomic.Pointer[time.Time]

	// shards groups the innermost chunks.
	shards                   grid.Grid
	shardCounts, chunkCounts []int64
}

// LayoutOf returns an array's sharding, or nil if it has none. The error says
// why its chunks cannot be reached one by one.
func LayoutOf(array *meta.Array) (*shardcodec.Layout, error) {
	if array == nil || array.Format != 3 {
		return nil, nil
	}
	layout, err := Parse(array)
	if layout == nil {
		return nil, err
	}
	for _, level := range layout.Levels {
		if err := codec.CanUnwrap(level.Wrappers); err != nil {
			return nil, fmt.Errorf("after %s: %w", shardcodec.Name, err)
		}
	}
	return layout, nil
}

// NewReader returns a reader of the array in dir, which has that layout. What
// it knows of a shard is rechecked after ttl.
func NewReader(dir store.Dir, array *meta.Array, layout *shardcodec.Layout, c *cache.Cache, ttl time.Duration) *Reader {
	return &Reader{
		dir: dir, array: array, keys: array.Keys, layout: layout, cache: c, ttl: ttl,
		shardCounts: array.Grid().Counts(),
		chunkCounts: grid.Count(array.Shape, layout.ChunkShape),
		shards:      GridOfChunks(array, layout.ChunkShape),
	}
}

// ChunkCounts returns the shape of the grid of innermost chunks.
func (r *Reader) ChunkCounts() []int64 { return r.chunkCounts }

// ShardCounts returns the shape of the grid of shards.
func (r *Reader) ShardCounts() []int64 { return r.shardCounts }

// Position returns the shard that holds a chunk. Given only the chunk's leading
// indices, it returns as many of the shard's.
func (r *Reader) Position(chunk []int64) []int64 { return r.shards.ChunkOf(chunk) }

// Chunks returns the chunks of the array that the shard at position spans.
// Given a leading part of a position, it returns as many axes.
func (r *Reader) Chunks(position []int64) grid.Box { return r.shards.Clipped(position) }

// Find returns where a chunk lies, or [store.ErrNotFound] if it is not stored.
func (r *Reader) Find(ctx context.Context, chunk []int64) (Extent, error) {
	shard, err := r.Shard(ctx, r.Position(chunk))
	if err != nil {
		return Extent{}, err
	}
	extent, stored, err := shard.Find(ctx, chunk)
	if err == nil && !stored {
		err = store.ErrNotFound
	}
	return extent, err
}

type shardKey struct {
	reader   *Reader
	position int64
}

func (r *Reader) cacheKey(position []int64) shardKey {
	return shardKey{r, grid.Ravel(position, r.shardCounts)}
}

// Shard returns the current version of the shard at position. One that is
// absent or damaged is no error until a chunk is sought in it.
func (r *Reader) Shard(ctx context.Context, position []int64) (*Shard, error) {
	oldest := r.cache.PeriodStart(r.ttl)
	if expired := r.expired.Load(); expired != nil && expired.After(oldest) {
		oldest = *expired
	}
	return r.shard(ctx, position, oldest)
}

// Recheck brings what is known of a shard up to date, whatever its age.
func (r *Reader) Recheck(ctx context.Context, position []int64) error {
	_, err := r.shard(ctx, position, time.Now())
	return err
}

// Expire has each shard rechecked when it is next needed.
func (r *Reader) Expire() {
	now := time.Now()
	r.expired.Store(&now)
}

func (r *Reader) shard(ctx context.Context, position []int64, oldest time.Time) (*Shard, error) {
	position = slices.Clone(position) // the load may outlive this call
	return cache.FreshSince(ctx, r.cache, r.cacheKey(position), oldest, func(ctx context.Context, previous *Shard) (*Shard, int64, error) {
		shard, err := r.refresh(ctx, position, previous)
		if err != nil {
			return nil, 0, err
		}
		return shard, shard.top.cost(), nil
	})
}

// Forget drops what is known of a shard, as after [store.ErrChanged] or a write.
func (r *Reader) Forget(position []int64) { r.cache.Forget(r.cacheKey(position)) }

// Unreached is a failure of the store, which says nothing about the shard.
type Unreached struct{ error }

func (u Unreached) Unwrap() error { return u.error }

// refresh returns previous if its object is unchanged, and otherwise reads the index.
func (r *Reader) refresh(ctx context.Context, position []int64, previous *Shard) (*Shard, error) {
	key := r.keys.Format(position)
	if previous != nil && previous.Object != nil {
		object, err := store.Stat(ctx, r.dir, key)
		if err == nil && object.Info().Version == previous.Object.Info().Version {
			return previous, nil
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, Unreached{err}
		}
	}
	level, err := r.outermost(position)
	if err != nil {
		return nil, err
	}
	object, encoded, err := store.Fetch(ctx, r.dir, key, indexRange(level))
	shard := &Shard{Key: key, Object: object, reader: r, level: level}
	if r.array.IsRectilinear() {
		shard.firstChunk = r.shards.Cell(position).Start
	}
	if errors.Is(err, store.ErrNotFound) {
		return shard, nil
	}
	if err != nil {
		return nil, Unreached{err}
	}
	shard.top, err = r.open(ctx, level, object, encoded)
	return shard, shard.explain(err)
}

// Array returns the metadata of the array as it is stored.
func (r *Reader) Array() *meta.Array { return r.array }

// Layout returns the array's sharding.
func (r *Reader) Layout() *shardcodec.Layout { return r.layout }

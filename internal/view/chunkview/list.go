package chunkview

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// fewShards is the most shards in a directory for which trying each one, usually from
// the cache, is cheaper than listing the directory in the store.
const fewShards = 8

// list lists the array's directory, or the directory of chunks at key, by
// expanding each entry of the matching directory of shards.
func (a *shardedArray) list(ctx context.Context, key string) iter.Seq2[store.Entry, error] {
	leading, ok := a.parse(key)
	if key != "" && (!ok || len(leading) == a.rank || !grid.Within(leading, a.shards.ChunkCounts())) {
		return store.FailedList(store.ErrChanged)
	}
	shardsKey := ""
	if key != "" {
		shardsKey = a.keys.Format(a.shards.Position(leading))
	}
	return func(yield func(store.Entry, error) bool) {
		var unreached error // reported last, so that it hides no neighbour
		for stored, err := range a.candidates(ctx, shardsKey, len(leading)) {
			if err != nil {
				yield(store.Entry{}, err)
				return
			}
			entries, err := a.expand(ctx, leading, store.Join(shardsKey, stored.Name), stored)
			if err != nil {
				unreached = err
				continue
			}
			for entry := range entries {
				if !yield(entry, nil) {
					return
				}
			}
			if ctx.Err() != nil {
				yield(store.Entry{}, ctx.Err())
				return
			}
		}
		if unreached != nil {
			yield(store.Entry{}, unreached)
		}
	}
}

// candidates yields the entries of the stored directory at shardsKey, whose names are
// positions along axis. For a directory of few shards it yields every possible name
// instead, stored or not.
func (a *shardedArray) candidates(ctx context.Context, shardsKey string, axis int) iter.Seq2[store.Entry, error] {
	if shardsKey == "" || axis < a.rank-1 || a.shards.ShardCounts()[axis] > fewShards {
		return store.Sub(a.source, shardsKey).List(ctx)
	}
	return func(yield func(store.Entry, error) bool) {
		for i := range a.shards.ShardCounts()[axis] {
			if !yield(store.Entry{Name: strconv.FormatInt(i, 10)}, nil) {
				return
			}
		}
	}
}

// expand yields what a stored entry becomes in the directory of chunks whose
// indices start with leading.
func (a *shardedArray) expand(ctx context.Context, leading []int64, storedKey string, stored store.Entry) (_ iter.Seq[store.Entry], err error) {
	position, ok := a.parse(storedKey)
	switch {
	case !ok && storedKey == stored.Name: // metadata and other files beside it
		return slices.Values([]store.Entry{stored}), nil
	case !ok || !grid.Within(position, a.shards.ShardCounts()):
		return slices.Values([]store.Entry{}), nil
	case len(position) == 0 && a.rank > 0:
		return slices.Values([]store.Entry{{Name: stored.Name, IsDir: true}}), nil
	}
	box := a.shards.Chunks(position)
	for axis, i := range leading {
		box.Start[axis], box.Stop[axis] = i, i+1
	}
	isDir := len(position) < a.rank
	indices := box.Points()
	if !isDir {
		indices, err = a.storedChunks(ctx, position, box)
	}
	return func(yield func(store.Entry) bool) {
		for index := range indices {
			if !yield(store.Entry{Name: chunkname.Base(a.keys, index), IsDir: isDir}) {
				return
			}
		}
	}, err
}

// storedChunks yields the chunks in box that the shard at position holds. If the shard
// is damaged, it yields them all: opening them then reports the failure, whereas leaving
// them out would let a copy lose them silently. It returns an error only if the store
// could not deliver the shard.
func (a *shardedArray) storedChunks(ctx context.Context, position []int64, box grid.Box) (iter.Seq[[]int64], error) {
	shard, err := a.shards.Shard(ctx, position)
	if errors.As(err, new(shards.Unreached)) {
		return nil, fmt.Errorf("shard %s: %w", a.keys.Format(position), err)
	}
	return func(yield func([]int64) bool) {
		if ctx.Err() != nil || err == nil && shard.Object == nil {
			return
		}
		for index := range box.Points() {
			if err == nil {
				if _, stored, err := shard.Find(ctx, index); err == nil && !stored {
					continue
				}
			}
			if !yield(index) {
				return
			}
		}
	}, nil
}

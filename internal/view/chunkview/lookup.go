package chunkview

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A shardedArray maps the keys of chunks to the keys of shards. Both have the
// same encoding.
type shardedArray struct {
	source store.Dir
	keys   grid.Keys
	rank   int
	shards *shards.Reader
}

func (a *shardedArray) parse(key string) ([]int64, bool) { return a.keys.ParseLeading(key, a.rank) }

// owns reports whether a name in the array's directory belongs to its chunks.
func (a *shardedArray) owns(name string) bool {
	_, ok := a.parse(name)
	return ok
}

// lookupKey finds a chunk or a directory of chunks. Any such directory within
// the grid opens, listed or not, which takes no request to the store.
func (d *dir) lookupKey(ctx context.Context, a *shardedArray, key string) (store.Node, error) {
	index, ok := a.parse(key)
	if !ok || !grid.Within(index, a.shards.ChunkCounts()) {
		return nil, store.NotFound(key)
	}
	if len(index) < a.rank {
		return &gridDir{array: d, key: key}, nil
	}
	extent, err := a.shards.Find(ctx, index)
	if err != nil {
		return nil, err
	}
	return &chunkFile{vfs.WholeSection(extent.File, extent.Offset, extent.Length), a, index}, nil
}

// A gridDir is a directory of chunks, such as c/3.
type gridDir struct {
	array *dir
	key   string
}

func (g *gridDir) Info() store.Info { return g.array.Info() }

func (g *gridDir) current(ctx context.Context) (*shardedArray, error) {
	s, err := g.array.shown(ctx)
	if err != nil {
		return nil, err
	}
	if s.sharded == nil {
		return nil, fmt.Errorf("the array is gone or no longer sharded: %w", store.ErrChanged)
	}
	return s.sharded, nil
}

func (g *gridDir) Lookup(ctx context.Context, name string) (store.Node, error) {
	a, err := g.current(ctx)
	if err != nil {
		return nil, err
	}
	return g.array.lookupKey(ctx, a, g.key+"/"+name)
}

func (g *gridDir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	a, err := g.current(ctx)
	if err != nil {
		return store.FailedList(err)
	}
	return a.list(ctx, g.key)
}

// A chunkFile is a range of one version of a shard.
type chunkFile struct {
	store.File
	array *shardedArray
	index []int64
}

// Info asks for streaming. Zarr readers take a chunk in one read, and its shard is
// cached already, so the page cache would only add a copy.
func (f *chunkFile) Info() store.Info {
	info := f.File.Info()
	info.Streaming = info.Size >= vfs.MinStreamedRead
	return info
}

func (f *chunkFile) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	n, err := f.File.ReadAt(ctx, p, off)
	if err == nil || errors.Is(err, io.EOF) {
		return n, err
	}
	position := f.array.shards.Position(f.index)
	if errors.Is(err, store.ErrChanged) {
		f.array.shards.Forget(position)
	}
	return n, fmt.Errorf("shard %s: %w", f.array.keys.Format(position), err)
}

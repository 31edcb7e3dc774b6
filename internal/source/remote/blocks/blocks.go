// Package blocks turns many small reads of a slow file into few large ones.
//
// A lone read fetches exactly its own bytes. Reads that follow each other fetch
// small blocks, and once part of a file is being read densely, in whatever
// order, its large blocks are fetched in parallel and ahead of the reader. All
// are kept in the cache under the file's version.
//
// Only one layer reads ahead of any read. The engine's scans know which chunks
// come next, and say so with a hint: their reads are still merged into blocks,
// but no block is fetched that they have not touched.
package blocks

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

const (
	// maxBlock is the size of a large block, at which latency stops mattering.
	maxBlock = 8 << 20
	minBlock = 64 << 10
	// smallPerLarge small blocks make a large one.
	smallPerLarge = 8
	// windowBlocks large blocks are judged, and fetched, together.
	windowBlocks = 4
)

// A Layer is the read-ahead state of a process. It is safe for concurrent use.
type Layer struct {
	cache *cache.Cache
	large int64
	// unread counts bytes that were fetched on a guess and are not used yet.
	unread atomic.Int64
	// lifetime is the context of loads, which outlive whoever started them.
	lifetime context.Context
	end      context.CancelFunc

	// mu guards the fields below. It is taken before the cache's lock.
	mu      sync.Mutex
	loading map[key]*block
	misses  history
}

// New returns a layer that keeps its blocks in c.
func New(c *cache.Cache) *Layer {
	l := &Layer{cache: c, large: maxBlock, loading: map[key]*block{}}
	for l.large > minBlock && 2*windowBlocks*l.large > c.Size() {
		l.large /= 2
	}
	l.misses.recent = int(min(max(2*c.Size()/(windowBlocks*l.large), 16), historyLength))
	l.lifetime, l.end = context.WithCancel(context.Background())
	return l
}

// Close cancels the loads in progress.
func (l *Layer) Close() { l.end() }

// Wrap returns a file or directory whose reads go through the layer.
func (l *Layer) Wrap(node store.Node) store.Node { return vfs.WrapFiles(wrapper{l}, node, "") }

type wrapper struct{ layer *Layer }

func (w wrapper) Found(inner store.File) store.File {
	return &file{layer: w.layer, inner: inner, info: inner.Info(), opened: true}
}

// Fetch passes through, because only the store can say what is current.
func (w wrapper) Fetch(ctx context.Context, dir store.Dir, _, key string, r store.Range) (store.File, []byte, error) {
	inner, data, err := store.Fetch(ctx, dir, key, r)
	if err != nil {
		return nil, nil, err
	}
	return &file{layer: w.layer, inner: inner, info: inner.Info(), opened: r.Length == 0}, data, nil
}

// A span is the bytes from start up to end.
type span struct{ start, end int64 }

func (s span) length() int64 { return s.end - s.start }

// A tiling cuts a file into blocks. The last takes a short remainder with it,
// so that the index at the end of a shard does not cost a request of its own.
type tiling struct{ size, block int64 }

func (t tiling) count() int64 { return max((t.size+t.block/2)/t.block, 1) }

func (t tiling) index(offset int64) int64 { return min(offset/t.block, t.count()-1) }

func (t tiling) span(index int64) span {
	if index == t.count()-1 {
		return span{index * t.block, t.size}
	}
	return span{index * t.block, (index + 1) * t.block}
}

func (t tiling) around(offset int64) span { return t.span(t.index(offset)) }

package engine

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/semaphore"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/sys/buffers"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	// A batch is the chunks that are reserved, located and fetched together.
	maxBatchBytes, maxBatchChunks = 4 << 20, 256
)

// A chunkTable has the decoded chunks of one array, for all windows on it. A
// chunk is in live while it is loaded or held, which merges concurrent loads,
// and moves to the cache when its last holder lets go.
type chunkTable struct {
	Options
	meta   *meta.Array
	loader loader
	// dir has the array's objects under the keys of its metadata. It may be nil.
	dir store.Dir

	shape, counts, gridStrides []int64
	elements, chunkBytes       int64
	perBatch                   int
	epoch                      time.Time

	chunkBuffers, workBuffers buffers.Pool
	// One of hugeTurns is taken before a huge chunk is reserved, so that readers
	// of the same chunk wait for it instead of each claiming the budget.
	hugeTurns [16]*semaphore.Weighted
	watch     watch
	decoded   atomic.Int64
	reported  atomic.Bool
	scanning  sync.Map // of *Reader by layout, while they hold blocks

	mu   sync.Mutex
	live map[int64]*chunk
}

type chunkKey struct {
	table    *chunkTable
	position int64
}

func newChunkTable(metadata *meta.Array, chunkShape []int64, options Options) (*chunkTable, error) {
	if err := checkUsable(metadata); err != nil {
		return nil, err
	}
	options.Log = cmp.Or(options.Log, slog.Default())
	if options.Account == nil {
		options.Account = options.Cache.NewAccount()
	}
	t := &chunkTable{
		Options: options, meta: metadata, shape: chunkShape, counts: grid.Count(metadata.Shape, chunkShape),
		elements: grid.Product(chunkShape...), epoch: time.Now(), live: map[int64]*chunk{},
	}
	t.gridStrides = strided.Strides(t.counts, 1)
	t.chunkBytes = grid.Product(t.elements, codec.SizeInMemory(metadata.Type))
	if t.chunkBytes > codec.MaxChunkSize {
		return nil, fmt.Errorf("a chunk of shape %v is larger than the limit of %s", chunkShape, humanize.IBytes(codec.MaxChunkSize))
	}
	t.perBatch = int(min(max(min(maxBatchBytes, t.Cache.Size()/16)/t.chunkBytes, 1), maxBatchChunks))
	for i := 0; i < len(t.hugeTurns) && t.huge(); i++ {
		t.hugeTurns[i] = semaphore.NewWeighted(1)
	}
	return t, nil
}

// checkUsable refuses an array that the engine can neither read nor write. Its
// buffers, strides and codec chains are made for one chunk shape, so this is where
// it asks for a regular grid.
func checkUsable(metadata *meta.Array) error {
	_, irregular := metadata.Grid().ChunkShape()
	err := cmp.Or(metadata.Unsupported, metadata.CheckShape(), irregular)
	if err == nil && !metadata.Type.Variable() && len(metadata.Fill) != metadata.Type.Size {
		err = fmt.Errorf("the fill value has %d bytes, but an element has %d", len(metadata.Fill), metadata.Type.Size)
	}
	return err
}

// stride returns the unit of offsets into a chunk's values.
func (t *chunkTable) stride() int { return max(t.meta.Type.Size, 1) }

func (t *chunkTable) index(position int64) []int64 { return grid.Unravel(position, t.counts) }

// huge reports whether a chunk is too large a part of the budget to be held
// for later.
func (t *chunkTable) huge() bool { return t.chunkBytes > t.Cache.Size()/8 }

// now reads the table's clock. Each generation of the watch advances it, so that
// one instant cannot belong to two of them.
func (t *chunkTable) now() int64 { return int64(time.Since(t.epoch)) + t.watch.generation.Load() }

// oldest returns the earliest check that a read which starts now may rely on.
// Once one change has been noticed, everything older is in doubt.
func (t *chunkTable) oldest() int64 {
	t.watch.mu.Lock()
	defer t.watch.mu.Unlock()
	return max(t.now()-int64(t.TTL), t.watch.began)
}

// peek returns a reference to a chunk that is cached and needs no check, or nil.
func (t *chunkTable) peek(position, oldest int64) *chunk {
	c, found := cache.Get[*chunk](t.Cache, chunkKey{t, position})
	if found && c.checked.Load() >= oldest && c.retain() {
		return c
	}
	return nil
}

// hold takes the chunks at positions at once, so that the cache cannot drop them.
// The caller must call wait, which returns them loaded or failed, and then release
// them. Others may be waiting for its loads, so only closing the cache ends them.
func (t *chunkTable) hold(positions []int64, oldest int64, why purpose) (wait func() []*chunk) {
	load := t.join(positions, why)
	return func() []*chunk {
		ctx := t.Cache.Context()
		return t.renew(ctx, load(ctx), oldest, why)
	}
}

// renew replaces those of the held chunks that turn out to be outdated.
func (t *chunkTable) renew(ctx context.Context, chunks []*chunk, oldest int64, why purpose) []*chunk {
	var unchecked []stamp
	for _, c := range chunks {
		if c.err == nil && c.checked.Load() < oldest {
			unchecked = append(unchecked, c.stamp)
		}
	}
	if len(unchecked) == 0 {
		return chunks
	}
	now := t.now()
	outdated := t.outdated(ctx, unchecked)
	var again []int64
	for i, c := range chunks {
		if outdated[c.position] {
			t.discard(c)
			chunks[i], again = nil, append(again, c.position)
		} else if c.checked.Load() < oldest {
			c.checked.Store(now)
		}
	}
	for _, c := range t.join(again, why)(ctx) {
		chunks[slices.Index(chunks, nil)] = c
	}
	return chunks
}

// join holds chunks, and returns a function that loads those that nobody had
// and waits for the others.
func (t *chunkTable) join(positions []int64, why purpose) func(context.Context) []*chunk {
	chunks, claimed, ready := make([]*chunk, len(positions)), []*chunk(nil), make(chan struct{})
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, position := range positions {
		c, key := t.live[position], chunkKey{t, position}
		if c == nil {
			c, _ = cache.Get[*chunk](t.Cache, key)
			if c != nil && c.retain() {
				t.Cache.Forget(key) // its holder has reserved room for it
			} else {
				c = &chunk{stamp: stamp{position: position}, ready: ready, table: t}
				c.references.Store(1)
				c.checked.Store(t.now())
				claimed = append(claimed, c)
			}
			t.live[position] = c
		}
		c.holders++
		chunks[i] = c
	}
	return func(ctx context.Context) []*chunk {
		if len(claimed) > 0 {
			t.load(ctx, claimed, why)
		}
		close(ready)
		for _, c := range chunks {
			<-c.ready
		}
		return chunks
	}
}

func (t *chunkTable) load(ctx context.Context, chunks []*chunk, why purpose) {
	err := parallel.Safely(func() error { return t.loader.load(ctx, chunks, why) })
	for _, c := range chunks {
		c.err = store.Required(cmp.Or(err, c.err))
		if c.err == nil {
			t.saw(c.stamp, c.checked.Load())
			continue
		}
		t.watch.sawFailure()
		t.mu.Lock()
		delete(t.live, c.position) // the next reader tries for itself
		t.mu.Unlock()
	}
}

// release lets go of held chunks. With keep they go to the cache; without, their
// buffers serve the next chunks to be decoded.
func (t *chunkTable) release(chunks []*chunk, keep bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range chunks {
		c.holders--
		if c.holders > 0 {
			continue
		}
		if t.live[c.position] == c {
			delete(t.live, c.position)
			if keep {
				t.Cache.Put(cache.Data, chunkKey{t, c.position}, c, c.cost()) // which takes over the holders' reference
				continue
			}
		}
		c.unreference()
	}
}

// discard releases a held chunk that is out of date, so that nobody finds it again.
func (t *chunkTable) discard(c *chunk) {
	t.mu.Lock()
	if t.live[c.position] == c {
		delete(t.live, c.position)
	}
	t.mu.Unlock()
	t.release([]*chunk{c}, false)
}

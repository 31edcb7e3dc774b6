package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
)

// This file moves chunks between the table's live map and the cache. The package
// comment has their states and counts.

type chunkKey struct {
	table    *chunkTable
	position int64
}

// cached returns a chunk that is in the cache and fresh, or nil. The caller must
// unreference it.
func (t *chunkTable) cached(position, freshSince int64) *chunk {
	c, found := cache.Get[*chunk](t.Cache, chunkKey{t, position})
	if found && c.checked.Load() >= freshSince && c.reference() {
		return c
	}
	return nil
}

// has reports whether a chunk is loading, held or cached, fresh or not.
func (t *chunkTable) has(position int64) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.live[position] != nil {
		return true
	}
	_, found := cache.Get[*chunk](t.Cache, chunkKey{t, position})
	return found
}

// hold takes the chunks at positions, so that the cache cannot drop them. It does
// not block. The caller must call wait, which returns them fresh or failed, and
// must then release them.
func (t *chunkTable) hold(positions []int64, freshSince int64, why purpose) (wait func() []*chunk) {
	held := t.addHolder(positions)
	return func() []*chunk {
		ctx := t.Cache.Context()
		return t.refresh(ctx, t.await(ctx, held, why), freshSince, why)
	}
}

// heldChunks are chunks that have a new holder, who must load the missing ones.
type heldChunks struct {
	all, missing []*chunk
	// ready is shared by the missing chunks.
	ready chan struct{}
}

// addHolder finds each chunk in the live map or the cache, or else makes it.
func (t *chunkTable) addHolder(positions []int64) heldChunks {
	held := heldChunks{all: make([]*chunk, len(positions)), ready: make(chan struct{})}
	t.mu.Lock()
	defer t.mu.Unlock()
	for i, position := range positions {
		c := t.live[position]
		if c == nil {
			c = t.takeFromCache(position)
		}
		if c == nil {
			c = newChunk(t, position, held.ready)
			held.missing = append(held.missing, c)
		}
		t.live[position] = c
		c.holders++
		held.all[i] = c
	}
	return held
}

// takeFromCache removes a chunk from the cache and returns it with a reference, or
// returns nil. From here on its holder's reservation covers its memory.
func (t *chunkTable) takeFromCache(position int64) *chunk {
	key := chunkKey{t, position}
	c, found := cache.Get[*chunk](t.Cache, key)
	if !found || !c.reference() {
		return nil
	}
	t.Cache.Forget(key)
	return c
}

// await loads the missing chunks, and then waits for those that others are loading.
// In that order, two holders cannot wait for each other.
func (t *chunkTable) await(ctx context.Context, held heldChunks, why purpose) []*chunk {
	if len(held.missing) > 0 {
		t.load(ctx, held.missing, why)
	}
	close(held.ready)
	for _, c := range held.all {
		<-c.ready
	}
	return held.all
}

func (t *chunkTable) load(ctx context.Context, chunks []*chunk, why purpose) {
	err := parallel.Safely(func() error { return t.loader.load(ctx, chunks, why) })
	for _, c := range chunks {
		c.err = store.Required(cmp.Or(err, c.err))
		if c.err == nil {
			t.noteVersion(c.chunkVersion, c.checked.Load())
			continue
		}
		t.watch.noteFailure()
		t.removeFromLive(c) // so that the next read tries again
	}
}

// refresh checks the held chunks that are not fresh, and loads those again that
// turn out to be outdated.
func (t *chunkTable) refresh(ctx context.Context, chunks []*chunk, freshSince int64, why purpose) []*chunk {
	var unchecked []chunkVersion
	for _, c := range chunks {
		if c.err == nil && c.checked.Load() < freshSince {
			unchecked = append(unchecked, c.chunkVersion)
		}
	}
	if len(unchecked) == 0 {
		return chunks
	}
	now := t.now()
	outdated := t.outdated(ctx, unchecked)
	var reload []int64
	for i, c := range chunks {
		if outdated[c.position] {
			t.removeFromLive(c)
			t.release([]*chunk{c}, false)
			chunks[i] = nil
			reload = append(reload, c.position)
		} else if c.checked.Load() < freshSince {
			c.checked.Store(now)
		}
	}
	for _, c := range t.await(ctx, t.addHolder(reload), why) {
		chunks[slices.Index(chunks, nil)] = c
	}
	return chunks
}

// removeFromLive keeps later reads from finding a chunk, and it from being cached.
// Its present holders must still release it.
func (t *chunkTable) removeFromLive(c *chunk) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.live[c.position] == c {
		delete(t.live, c.position)
	}
}

// release lets go of held chunks. With keep they go to the cache. Without it, their
// buffers serve the next chunks to be decoded.
func (t *chunkTable) release(chunks []*chunk, keep bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range chunks {
		c.holders--
		if c.holders > 0 {
			continue
		}
		isLive := t.live[c.position] == c
		if isLive {
			delete(t.live, c.position)
		}
		if isLive && keep {
			t.Cache.Put(cache.Data, chunkKey{t, c.position}, c, c.cost()) // which takes over the holders' reference
		} else {
			c.unreference()
		}
	}
}

// acquire is [chunkTable.hold] within the budget, for a caller who may give up. It
// returns the chunks and a function that releases them.
func (a *Array) acquire(ctx context.Context, positions []int64, freshSince int64, why purpose) ([]*chunk, func(keep bool), error) {
	t, unlock := a.chunks, func() {}
	if t.huge() && a.reserves {
		lock := t.hugeLocks[positions[0]%int64(len(t.hugeLocks))] // a huge chunk is a batch of its own
		if err := lock.Acquire(ctx, 1); err != nil {
			return nil, nil, err
		}
		unlock = func() { lock.Release(1) }
		if c := t.cached(positions[0], freshSince); c != nil {
			unlock()
			return []*chunk{c}, func(bool) { c.unreference() }, nil
		}
	}
	unreserve, err := a.reserve(ctx, positions)
	if err != nil {
		unlock()
		return nil, nil, err
	}
	var chunks []*chunk
	release := func(keep bool) {
		unreserve() // first, to make room in the cache
		t.release(chunks, keep)
		unlock()
	}
	// The channel has no buffer, so either the caller gets the chunks or the
	// goroutine releases them.
	held := make(chan struct{})
	go func() {
		chunks = t.hold(positions, freshSince, why)()
		select {
		case held <- struct{}{}:
		case <-ctx.Done():
			release(true)
		}
	}()
	select {
	case <-held:
		return chunks, release, nil
	case <-ctx.Done():
		return nil, nil, ctx.Err()
	}
}

// reserve takes room for chunks, and as much again for their stored bytes.
func (a *Array) reserve(ctx context.Context, positions []int64) (release func(), err error) {
	if !a.reserves {
		return func() {}, nil
	}
	var size int64
	for _, position := range positions {
		size += a.chunks.bytesAt(position)
	}
	return a.chunks.Account.Reserve(ctx, 2*size)
}

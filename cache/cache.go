// Package cache is the one memory budget of a zarrfs process. Shard indexes,
// blocks and decoded chunks are kept in it, and buffers in flight are reserved
// from it.
package cache

import (
	"cmp"
	"container/list"
	"context"
	"sync"
	"time"
)

// A Class decides which values are evicted first.
type Class int

const (
	// Data is for blocks and decoded chunks, which a scan may churn through.
	Data Class = iota
	// Index is for shard indexes and metadata. While they fill no more than
	// half of the budget, Data never pushes them out.
	Index
)

// entryOverhead is roughly what an entry costs beyond its value.
const entryOverhead = 256

// Options configure a [Cache].
type Options struct {
	// Size is the budget in bytes. Zero means [DefaultSize].
	Size int64
	// Dir is where data too large for the budget spills. Empty means the
	// system's temporary directory.
	Dir string
	// DirSize bounds the bytes spilled. Zero means [DefaultDirSize].
	DirSize int64
}

// A Cache holds values under comparable keys, and drops the least recently
// used to stay within its budget. Keys should be of a type private to their
// user. A Cache is safe for concurrent use.
type Cache struct {
	size    int64
	created time.Time
	scratch scratchSpace
	// lifetime is the context of loads, which outlive whoever started them.
	lifetime context.Context
	end      context.CancelFunc
	general  *Account

	// mu guards the fields below.
	mu      sync.Mutex
	entries map[any]*entry
	recent  [2]list.List // of *entry by class, the most recently used first
	loading map[any]*flight
	blocked map[*Account]bool // the accounts that have waiters
	stats   Stats

	inflations map[inflatedKey]*inflation
	spills     list.List // of the inflations on disk, the most recently used first
}

type entry struct {
	key, value any
	size       int64
	class      Class
	element    *list.Element
}

// An Evictee is a value that wants to know when the cache lets go of it, to
// free or reuse what it holds. Evicted must be quick and must not call the
// cache. Callers that got the value earlier may still be using it.
type Evictee interface{ Evicted() }

// Stats are a cache's counters. Sizes are in bytes.
type Stats struct {
	Budget    int64 `json:"budget"`
	Data      int64 `json:"data"`
	Indexes   int64 `json:"indexes"`
	Reserved  int64 `json:"reserved"`
	Spilled   int64 `json:"spilled"`
	Hits      int64 `json:"hits"`
	Misses    int64 `json:"misses"`
	Evictions int64 `json:"evictions"`
}

// New returns an empty cache.
func New(options Options) *Cache {
	c := &Cache{
		size: options.Size, created: time.Now(), entries: map[any]*entry{}, loading: map[any]*flight{},
		blocked: map[*Account]bool{}, inflations: map[inflatedKey]*inflation{},
	}
	c.general = c.NewAccount()
	if c.size == 0 {
		c.size = DefaultSize()
	}
	c.scratch.dir, c.scratch.limit = options.Dir, cmp.Or(options.DirSize, DefaultDirSize)
	c.lifetime, c.end = context.WithCancel(context.Background())
	return c
}

// Close cancels the loads in progress and drops every value.
func (c *Cache) Close() {
	c.end()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		c.remove(e)
	}
	for c.spills.Len() > 0 {
		c.spills.Back().Value.(*inflation).drop()
	}
}

// Context returns a context that ends when the cache is closed. It is for work
// that several callers share, which none of them may cancel.
func (c *Cache) Context() context.Context { return c.lifetime }

// Size returns the budget in bytes.
func (c *Cache) Size() int64 { return c.size }

// Stats returns the counters.
func (c *Cache) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	stats.Budget, stats.Spilled = c.size, c.scratch.used.Load()
	return stats
}

// Get returns the value under key, if it is there.
func Get[T any](c *Cache, key any) (value T, found bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.use(key)
	if e == nil {
		return value, false
	}
	return e.value.(T), true
}

// Put stores a value of size bytes. One that does not fit is dropped at once.
func (c *Cache) Put(class Class, key, value any, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.put(class, key, value, size)
}

// Forget drops the value under key. A load in progress is not kept either, and
// later callers do not join it.
func (c *Cache) Forget(key any) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.loading, key)
	if e := c.entries[key]; e != nil {
		c.remove(e)
	}
}

func (c *Cache) use(key any) *entry {
	e := c.entries[key]
	if e != nil {
		c.stats.Hits++
		c.recent[e.class].MoveToFront(e.element)
	}
	return e
}

func (c *Cache) put(class Class, key, value any, size int64) {
	if old := c.entries[key]; old != nil {
		c.remove(old)
	}
	e := &entry{key: key, value: value, size: size + entryOverhead, class: class}
	c.entries[key], e.element = e, c.recent[class].PushFront(e)
	*c.held(class) += e.size
	if e.size > c.size-c.stats.Reserved || c.lifetime.Err() != nil {
		c.remove(e)
	}
	c.evict()
}

func (c *Cache) held(class Class) *int64 {
	if class == Index {
		return &c.stats.Indexes
	}
	return &c.stats.Data
}

func (c *Cache) evict() {
	for len(c.entries) > 0 && c.stats.Data+c.stats.Indexes+c.stats.Reserved > c.size {
		class := Data
		if c.stats.Data == 0 || c.stats.Indexes > c.size/2 {
			class = Index
		}
		c.remove(c.recent[class].Back().Value.(*entry))
		c.stats.Evictions++
	}
}

func (c *Cache) remove(e *entry) {
	delete(c.entries, e.key)
	c.recent[e.class].Remove(e.element)
	*c.held(e.class) -= e.size
	if evictee, ok := e.value.(Evictee); ok {
		evictee.Evicted()
	}
}

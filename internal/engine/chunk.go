package engine

import (
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/codec"
)

// A stamp says which version of which chunk some values are.
type stamp struct {
	position int64 // in the C order of the source's grid
	version  string
}

// A chunk is one decoded chunk. With neither values nor an error it is absent.
// Those fields belong to its loader until ready is closed, and are then fixed.
type chunk struct {
	stamp
	Values
	err   error
	ready chan struct{}

	table *chunkTable
	// checked is when, on the table's clock, the version was last known to hold.
	checked atomic.Int64
	// references counts who may use Bytes, the cache included. They are
	// counted so that the buffer can be used again while it is warm.
	references atomic.Int32
	holders    int // guarded by the table's lock
}

func (c *chunk) absent() bool { return c.Bytes == nil && c.Elements == nil }

func (c *chunk) allocate() {
	c.Bytes = c.table.chunkBuffers.Get(c.table.chunkBytes + codec.Padding)[:c.table.chunkBytes]
}

// retain adds a reference, unless the last one has gone.
func (c *chunk) retain() bool {
	for n := c.references.Load(); n > 0; n = c.references.Load() {
		if c.references.CompareAndSwap(n, n+1) {
			return true
		}
	}
	return false
}

func (c *chunk) unreference() {
	if c.references.Add(-1) == 0 && c.Bytes != nil {
		c.table.chunkBuffers.Put(c.Bytes)
	}
}

// Evicted implements [cache.Evictee].
func (c *chunk) Evicted() { c.unreference() }

func (c *chunk) cost() int64 {
	const overhead, sliceHeader = 256, 24
	cost := overhead + cap(c.Bytes) + len(c.version) + sliceHeader*len(c.Elements)
	for _, element := range c.Elements {
		cost += len(element)
	}
	return int64(cost)
}

package engine

import (
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/sys/buffers"
)

// chunkOverhead is roughly the memory of a chunk beyond its values.
const chunkOverhead = 256

// A chunkVersion says which version of which chunk some values are.
type chunkVersion struct {
	position int64
	version  string
}

// A chunk is one decoded chunk. With neither values nor an error it is absent.
type chunk struct {
	// Only the chunk's loader may use the version, the values and err until ready is
	// closed. After that they do not change.
	chunkVersion
	Values
	err   error
	ready chan struct{}

	table *chunkTable
	// checked is when, on the table's clock, the last request began that confirmed
	// the version.
	checked atomic.Int64
	// references counts who may use Bytes. Reusing a buffer at once is several times
	// faster than leaving it to the garbage collector.
	references atomic.Int32
	// holders counts who keeps the chunk in the live map. The table's lock guards it.
	holders int
}

// newChunk returns a chunk that is about to be loaded, with its holders' reference.
func newChunk(t *chunkTable, position int64, ready chan struct{}) *chunk {
	c := &chunk{chunkVersion: chunkVersion{position: position}, ready: ready, table: t}
	c.references.Store(1)
	c.checked.Store(t.now())
	return c
}

func (c *chunk) absent() bool { return c.Bytes == nil && c.Elements == nil }

// allocate gives the chunk a buffer of any content.
func (c *chunk) allocate() {
	size := c.table.bytesAt(c.position)
	c.Bytes = c.table.chunkBuffers.Get(size + codec.Padding)[:size]
	if c.table.rectilinear && int64(cap(c.Bytes)) > size+size/8+codec.Padding { // it was a far larger chunk's
		c.Bytes = buffers.Make(size + codec.Padding)[:size]
	}
}

// storedPart returns the start of the buffer, which is to get the elements in their stored type.
func (c *chunk) storedPart() []byte {
	return c.Bytes[:len(c.Bytes)/c.table.meta.Type.Size*c.table.storedType.Size]
}

// widen turns the elements in the stored part into those of the table's type.
func (c *chunk) widen() {
	if c.table.widens() {
		c.table.storedType.Widen(c.Bytes, c.storedPart())
	}
}

// reference adds a reference. It fails if the last one has gone, as when the cache
// evicts a chunk just after handing it out.
func (c *chunk) reference() bool {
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

// cost returns the memory that the chunk takes in the cache.
func (c *chunk) cost() int64 {
	const sliceHeader = 24
	cost := chunkOverhead + cap(c.Bytes) + len(c.version) + sliceHeader*len(c.Elements)
	for _, element := range c.Elements {
		cost += len(element)
	}
	return int64(cost)
}

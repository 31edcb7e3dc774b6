package shards

import (
	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/sys/spill"
)

// spoolMemory is the most that a spool holds outside its scratch file.
const spoolMemory = 1 << 20

// newSpool returns where the chunks of a shard wait for an index that precedes them.
func newSpool(c *cache.Cache) *spill.Buffer {
	return &spill.Buffer{Limit: spoolMemory, NewFile: func(size int64) (spill.File, error) { return c.NewScratch(size) }}
}

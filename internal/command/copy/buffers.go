package copy

import (
	"context"
	"math/bits"

	"golang.org/x/sync/semaphore"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/sys/buffers"
)

const (
	smallestBuffer = 4 << 10
	// storedBuffer is for local stored files. It is small enough to stay in the CPU's
	// cache.
	storedBuffer = 1 << 20
	// largestBuffer is for reads that use many cores, or wait for a server.
	largestBuffer = 16 << 20
)

// A bufferBudget reserves the memory for bytes in flight from the cache. It takes a
// quarter of that at most, so that a view keeps room for what it decodes.
type bufferBudget struct {
	account *cache.Account
	limit   int64
	free    *semaphore.Weighted
	pools   [bits.UintSize]buffers.Pool // by the logarithm of their size
}

func newBufferBudget(c *cache.Cache) *bufferBudget {
	limit := max(c.Size()/4, 4*smallestBuffer)
	return &bufferBudget{account: c.NewAccount(), limit: limit, free: semaphore.NewWeighted(limit)}
}

// take waits until the budget has room for a buffer of about the wanted size, plus
// beside bytes that the caller uses itself. To avoid deadlock, the caller must not
// already hold a buffer.
func (b *bufferBudget) take(ctx context.Context, wanted, beside int64) (buffer []byte, release func(), err error) {
	class := bits.Len64(uint64(max(min(wanted, largestBuffer, b.limit/4), smallestBuffer) - 1))
	cost := min(1<<class+beside, b.limit)
	if err := b.free.Acquire(ctx, cost); err != nil {
		return nil, nil, err
	}
	unreserve, err := b.account.Reserve(ctx, cost)
	if err != nil {
		b.free.Release(cost)
		return nil, nil, err
	}
	pooled := b.pools[class].Get(1 << class)
	return pooled, func() {
		b.pools[class].Put(pooled)
		unreserve()
		b.free.Release(cost)
	}, nil
}

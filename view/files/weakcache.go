package files

import (
	"context"
	"runtime"
	"sync"
	"time"
	"weak"

	"github.com/zarrfs/zarrfs/cache"
)

// A weakCache keeps values by path in the shared cache. It also finds a value that the
// cache has evicted while something else, such as an inode, still uses it. Only that
// value knows what was read, and so can notice a change.
type weakCache[T any] struct {
	inUse sync.Map // of weak.Pointer[T], by path
}

type weakKey[T any] struct {
	owner *weakCache[T]
	path  string
}

// get is like [cache.Fresh], but also passes refresh a previous value that was evicted
// and is still in use.
func (w *weakCache[T]) get(ctx context.Context, c *cache.Cache, path string, maxAge time.Duration,
	refresh func(ctx context.Context, previous *T) (*T, int64, error),
) (*T, error) {
	return cache.Fresh(ctx, c, weakKey[T]{w, path}, maxAge, func(ctx context.Context, previous *T) (*T, int64, error) {
		if pointer, found := w.inUse.Load(path); found && previous == nil {
			previous = pointer.(weak.Pointer[T]).Value()
		}
		value, cost, err := refresh(ctx, previous)
		if err == nil && value != previous {
			pointer := weak.Make(value)
			w.inUse.Store(path, pointer)
			runtime.AddCleanup(value, func(self weak.Pointer[weakCache[T]]) {
				if w := self.Value(); w != nil {
					w.inUse.CompareAndDelete(path, pointer)
				}
			}, weak.Make(w))
		}
		return value, cost, err
	})
}

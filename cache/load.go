package cache

import (
	"context"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
)

type flight struct {
	done  chan struct{}
	value any
	err   error
}

// Load returns the value under key, and calls load to make it and say its size
// if it is missing. Concurrent callers share one load. That runs under a
// context of its own, so a caller who gives up cancels nothing for the others.
// Errors are not kept, and a panic becomes an error.
func Load[T any](ctx context.Context, c *Cache, class Class, key any, load func(context.Context) (T, int64, error)) (T, error) {
	c.mu.Lock()
	if e := c.use(key); e != nil {
		c.mu.Unlock()
		return e.value.(T), nil
	}
	f := c.join(class, key, func(ctx context.Context) (any, int64, error) { return load(ctx) })
	c.mu.Unlock()
	return await[T](ctx, f)
}

type dated[T any] struct {
	value  T
	size   int64
	loaded time.Time // when the load began
}

// PeriodStart returns when the present period began, where the time since the
// cache was made is cut into periods of length ttl.
//
// Whatever is checked once in a TTL is due when a period ends, and not a TTL after
// its own check. So a value that was made from other cached values expires with
// them, and their ages do not add up, however many layers there are.
func (c *Cache) PeriodStart(ttl time.Duration) time.Time {
	now := time.Now()
	if ttl <= 0 {
		return now
	}
	return now.Add(-(now.Sub(c.created) % ttl).Abs())
}

// Fresh is [Load] for an [Index] value that may go out of date. It is loaded again
// in each period of length maxAge: see [Cache.PeriodStart]. If the old value is still
// at hand it is passed to load, which may find it current and return it; otherwise
// previous is zero. A key used with Fresh is not for [Get] or [Load].
func Fresh[T any](ctx context.Context, c *Cache, key any, maxAge time.Duration, load func(ctx context.Context, previous T) (T, int64, error)) (T, error) {
	return FreshSince(ctx, c, key, c.PeriodStart(maxAge), load)
}

// FreshSince is [Fresh] for a value whose load must not have begun before oldest.
func FreshSince[T any](ctx context.Context, c *Cache, key any, oldest time.Time, load func(ctx context.Context, previous T) (T, int64, error)) (T, error) {
	for {
		var previous dated[T]
		c.mu.Lock()
		if e := c.use(key); e != nil {
			previous = e.value.(dated[T])
			if !previous.loaded.Before(oldest) {
				c.mu.Unlock()
				return previous.value, nil
			}
		}
		f := c.join(Index, key, func(ctx context.Context) (_ any, _ int64, err error) {
			next := dated[T]{loaded: time.Now()}
			next.value, next.size, err = load(ctx, previous.value)
			return next, next.size, err
		})
		c.mu.Unlock()
		// A load that was joined may have begun too long ago.
		if next, err := await[dated[T]](ctx, f); err != nil || !next.loaded.Before(oldest) {
			return next.value, err
		}
	}
}

// join returns the load in progress for key, after starting it if need be.
func (c *Cache) join(class Class, key any, load func(context.Context) (any, int64, error)) *flight {
	if f := c.loading[key]; f != nil {
		c.stats.Hits++
		return f
	}
	c.stats.Misses++
	f := &flight{done: make(chan struct{})}
	c.loading[key] = f
	go func() {
		var size int64
		defer func() { c.finish(class, key, f, size) }()
		f.err = parallel.Safely(func() (err error) {
			f.value, size, err = load(c.lifetime)
			return err
		})
	}()
	return f
}

func (c *Cache) finish(class Class, key any, f *flight, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.loading[key] == f {
		delete(c.loading, key)
		if f.err == nil {
			c.put(class, key, f.value, size)
		}
	}
	close(f.done)
}

func await[T any](ctx context.Context, f *flight) (value T, err error) {
	select {
	case <-f.done:
	case <-ctx.Done():
		return value, ctx.Err()
	}
	if f.err == nil {
		value, _ = f.value.(T) // a nil interface stays the zero value
	}
	return value, f.err
}

package cache

import (
	"container/list"
	"context"
	"sync"
)

// An Account reserves memory from a cache's budget for one layer of work, such
// as a view. It is safe for concurrent use.
//
// A reservation waits only while its own account holds others. So a layer may
// hold memory while it calls into the layers below, however the call gets there:
// they have accounts of their own, and each can always go on with one
// reservation. That one reservation for each account is all that can exceed the
// budget.
type Account struct {
	cache *Cache

	// The cache's lock guards the fields below.
	held    int64
	waiting list.List // of *waiter, in order of arrival
}

type waiter struct {
	size    int64
	granted chan struct{}
}

// NewAccount returns an account that holds nothing. It needs no closing.
func (c *Cache) NewAccount() *Account { return &Account{cache: c} }

// Reserve is [Account.Reserve] on the cache's general account.
func (c *Cache) Reserve(ctx context.Context, size int64) (release func(), err error) {
	return c.general.Reserve(ctx, size)
}

// TryReserve is [Account.TryReserve] on the cache's general account.
func (c *Cache) TryReserve(size int64) (release func(), ok bool) {
	return c.general.TryReserve(size)
}

// Reserve takes size bytes from the budget for a buffer in flight, evicting
// values to make room. While reservations fill the budget it waits its turn,
// until there is room or the account holds nothing else.
//
// Waiting for one reservation while holding another of the same account can
// deadlock: reserve the sum, or use [Account.TryReserve].
func (a *Account) Reserve(ctx context.Context, size int64) (release func(), err error) {
	c := a.cache
	w := &waiter{size: size, granted: make(chan struct{})}
	c.mu.Lock()
	element := a.waiting.PushBack(w)
	c.blocked[a] = true
	c.grant()
	c.mu.Unlock()
	if isClosed(w.granted) {
		return a.releaser(size), nil
	}
	select {
	case <-w.granted:
		return a.releaser(size), nil
	case <-ctx.Done():
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if isClosed(w.granted) {
		a.add(-size)
	} else {
		a.waiting.Remove(element)
	}
	c.grant()
	return nil, ctx.Err()
}

// TryReserve is [Account.Reserve] for work that can be done without, such as
// reading ahead. It never waits, and leaves a quarter of the budget to others.
func (a *Account) TryReserve(size int64) (release func(), ok bool) {
	c := a.cache
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.blocked) > 0 || size > c.size-c.size/4-c.stats.Reserved {
		return nil, false
	}
	a.add(size)
	c.evict()
	return a.releaser(size), true
}

func (a *Account) add(size int64) {
	a.held += size
	a.cache.stats.Reserved += size
}

func (a *Account) releaser(size int64) func() {
	return sync.OnceFunc(func() {
		a.cache.mu.Lock()
		defer a.cache.mu.Unlock()
		a.add(-size)
		a.cache.grant()
	})
}

// grant serves each account's waiters in order, as far as there is room. It needs the cache's lock.
func (c *Cache) grant() {
	for a := range c.blocked {
		for a.waiting.Len() > 0 {
			w := a.waiting.Front().Value.(*waiter)
			if a.held > 0 && w.size > c.size-c.stats.Reserved {
				break
			}
			a.waiting.Remove(a.waiting.Front())
			a.add(w.size)
			close(w.granted)
		}
		if a.waiting.Len() == 0 {
			delete(c.blocked, a)
		}
	}
	c.evict()
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

// Package parallel is the one way in which zarrfs runs work on several
// goroutines. Their number is bounded, and a panic becomes an error, because
// one that escaped would take the mount down.
package parallel

import (
	"context"
	"fmt"
	"iter"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	// Requests is how many goroutines a caller starts for work that waits for a
	// store. Callers may nest, since it is the backend that limits its requests.
	Requests = 64
	// BackendRequests is how many requests a backend has in flight to one server
	// or network filesystem. It leaves room for others beside one busy caller.
	BackendRequests = 2 * Requests
)

// Cores returns how many goroutines can compute at once.
func Cores() int { return min(runtime.GOMAXPROCS(0), runtime.NumCPU()) }

// Safely calls do, and returns its panic as an error.
func Safely(do func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	return do()
}

// Each calls do for every item, at most limit at a time, drawing items on the
// caller's goroutine as room appears. The first error cancels the calls in
// progress and is returned once they have ended. A nil result means that every
// item was done.
func Each[T any](ctx context.Context, limit int, items iter.Seq[T], do func(context.Context, T) error) error {
	group, inner := errgroup.WithContext(ctx)
	group.SetLimit(max(limit, 1))
	for item := range items {
		group.Go(func() error { return call(inner, item, do) })
		if err := inner.Err(); err != nil {
			group.Go(func() error { return err }) // counts only if nothing failed before
			break
		}
	}
	return group.Wait()
}

// Slice is [Each] for a slice. It is cheaper: a fixed set of goroutines takes one item
// after another, and if one goroutine is enough, the caller's does the work.
func Slice[T any](ctx context.Context, limit int, items []T, do func(context.Context, T) error) error {
	return Indices(ctx, limit, len(items), func(ctx context.Context, i int) error { return do(ctx, items[i]) })
}

// Indices is [Slice] for the numbers from 0 up to count, for calls that each fill a place in a result.
func Indices(ctx context.Context, limit, count int, do func(context.Context, int) error) error {
	var taken atomic.Int64
	work := func(ctx context.Context) error {
		for i := taken.Add(1); i <= int64(count); i = taken.Add(1) {
			if err := call(ctx, int(i-1), do); err != nil {
				return err
			}
		}
		return nil
	}
	if min(limit, count) <= 1 {
		return work(ctx)
	}
	group, inner := errgroup.WithContext(ctx)
	for range min(limit, count) {
		group.Go(func() error { return work(inner) })
	}
	return group.Wait()
}

// All calls do for all items at once, and returns the error of each call. It is for a
// few items whose failures the caller weighs itself.
func All[T any](items []T, do func(i int, item T) error) []error {
	failures := make([]error, len(items))
	var running sync.WaitGroup
	for i, item := range items {
		running.Go(func() {
			failures[i] = Safely(func() error { return do(i, item) })
		})
	}
	running.Wait()
	return failures
}

func call[T any](ctx context.Context, item T, do func(context.Context, T) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return Safely(func() error { return do(ctx, item) })
}

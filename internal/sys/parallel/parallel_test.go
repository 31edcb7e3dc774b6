package parallel_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
)

type runner func(ctx context.Context, limit int, items []int, do func(context.Context, int) error) error

func forBoth(t *testing.T, test func(*testing.T, runner)) {
	each := func(ctx context.Context, limit int, items []int, do func(context.Context, int) error) error {
		return parallel.Each(ctx, limit, slices.Values(items), do)
	}
	for name, run := range map[string]runner{"Each": each, "Slice": parallel.Slice[int]} {
		t.Run(name, func(t *testing.T) { synctest.Test(t, func(t *testing.T) { test(t, run) }) })
	}
}

func TestRunsEveryItemUpToTheLimit(t *testing.T) {
	forBoth(t, func(t *testing.T, run runner) {
		var sum atomic.Int64
		start := time.Now()
		err := run(t.Context(), 3, []int{1, 2, 3, 4, 5, 6, 7}, func(_ context.Context, item int) error {
			time.Sleep(time.Second)
			sum.Add(int64(item))
			return nil
		})
		if rounds := time.Since(start) / time.Second; err != nil || sum.Load() != 28 || rounds != 3 {
			t.Errorf("sum %d in %d rounds, error %v", sum.Load(), rounds, err)
		}
	})
}

func TestPanicStopsTheRest(t *testing.T) {
	forBoth(t, func(t *testing.T, run runner) {
		err := run(t.Context(), 2, []int{0, 1, 2, 3}, func(ctx context.Context, item int) error {
			if item == 1 {
				panic("broken")
			} else if item > 1 {
				t.Errorf("item %d ran after the failure", item)
			}
			<-ctx.Done()
			return ctx.Err()
		})
		if err == nil || !strings.Contains(err.Error(), "panic: broken") {
			t.Errorf("got %v", err)
		}
	})
}

func TestCancellingIsNotSuccess(t *testing.T) {
	forBoth(t, func(t *testing.T, run runner) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		err := run(ctx, 1, []int{0, 1, 2}, func(context.Context, int) error { cancel(); return nil })
		if !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	})
}

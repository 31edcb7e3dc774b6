package cache_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/cache"
)

func TestAgesOfLayersDoNotAddUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const ttl, layers = time.Second, 4
		c := cache.New(cache.Options{Size: 1 << 20})
		defer c.Close()
		// The lowest layer reads the clock, and each other layer reads the one below.
		var read func(ctx context.Context, layer int) (time.Time, error)
		read = func(ctx context.Context, layer int) (time.Time, error) {
			return cache.Fresh(ctx, c, layer, ttl, func(ctx context.Context, _ time.Time) (time.Time, int64, error) {
				if layer == 0 {
					return time.Now(), 0, nil
				}
				below, err := read(ctx, layer-1)
				return below, 0, err
			})
		}
		for step := range 40 {
			seen, err := read(t.Context(), min(step, layers-1))
			if age := time.Since(seen); err != nil || age > ttl {
				t.Fatalf("at step %d the answer is %v old: %v", step, age, err)
			}
			time.Sleep(ttl * 9 / 10)
		}
	})
}

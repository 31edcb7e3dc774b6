package cache_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
)

func TestIndexStreamsBeyondTheBudgetAreReadOnce(t *testing.T) {
	const budget, count, size = 4 << 20, 40, 200 << 10
	c := cache.New(cache.Options{Size: budget})
	defer c.Close()
	opens := 0
	for range 2 {
		for i := range byte(count) {
			file := testenv.Must(c.InflatedIndex(t.Context(), store.Info{Size: -1, Version: fmt.Sprint(i)}, func(context.Context) (io.ReadCloser, error) {
				opens++
				return io.NopCloser(bytes.NewReader(bytes.Repeat([]byte{i}, size))), nil
			}))
			if last := testenv.Must(store.ReadRange(t.Context(), file, store.Range{Length: 1, Suffix: true})); last[0] != i {
				t.Fatalf("stream %d ends with %d", i, last[0])
			}
			c.Put(cache.Data, i, nil, budget/2) // as a scan would
		}
	}
	if stats := c.Stats(); opens != count || stats.Indexes == 0 {
		t.Errorf("%d streams were opened %d times, and the cache has %+v", count, opens, stats)
	}
}

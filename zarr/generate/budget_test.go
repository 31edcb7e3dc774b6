package generate_test

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	v2 "github.com/zarrfs/zarrfs/view/v2"
	"github.com/zarrfs/zarrfs/zarr"
	"github.com/zarrfs/zarrfs/zarr/generate"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// Every layer here holds memory while it reads the next, and the function reads
// with a context of its own. A deadlock would fail the bubble.
func TestLayersShareAFullBudget(t *testing.T) {
	model := zarrtest.Array{Shape: []int64{64 << 10}, Chunks: []int64{2 << 10}, Size: 1, Compressor: "gzip", Dimensions: x}
	whole := grid.Whole(model.Shape)
	for _, size := range []int64{1 << 10, 32 << 10} {
		for _, compressor := range []generate.Codec{nil, {"id": "zlib", "level": 1}} {
			synctest.Test(t, func(t *testing.T) {
				budget := cache.New(cache.Options{Size: size})
				defer budget.Close()
				options := zarr.Options{Cache: budget}
				stored, err := zarr.Open(t.Context(), zarrtest.NewStore(model.Files("")), "", options)
				testenv.Check(t, err)

				dataset := generate.New(generate.Options{Cache: budget})
				defer dataset.Close()
				testenv.Check(t, dataset.Add(t.Context(), generate.Array{
					Path: "copy", Dimensions: x, Type: "uint8", Shape: model.Shape, Chunks: []int64{3 << 10}, Compressor: compressor,
					Compute: func(_ context.Context, chunk generate.Chunk) (any, error) {
						values := make([]byte, chunk.Len())
						return values, stored.Read(context.Background(), values, chunk.Box)
					},
				}))
				view, err := v2.New(t.Context(), dataset, v2.Options{Cache: budget})
				testenv.Check(t, err)
				top, err := zarr.Open(t.Context(), view, "copy", options)
				testenv.Check(t, err)

				got := make([]byte, whole.Len())
				if err := top.Read(t.Context(), got, whole); err != nil || !bytes.Equal(got, model.Values(whole)) {
					t.Errorf("with a budget of %d and %v: wrong values, or %v", size, compressor, err)
				}
			})
		}
	}
}

func TestFunctionReadsItsOwnArrayInAFullBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := cache.New(cache.Options{Size: 1})
		defer budget.Close()
		dataset := generate.New(generate.Options{Cache: budget})
		defer dataset.Close()
		var self zarr.Array
		testenv.Check(t, dataset.Add(t.Context(), generate.Array{
			Path: "count", Dimensions: x, Type: "uint8", Shape: []int64{20}, Chunks: []int64{1},
			Compute: func(ctx context.Context, chunk generate.Chunk) (any, error) {
				before := []byte{0}
				err := self.Read(ctx, before, chunk.Shift([]int64{-1}))
				return []byte{before[0] + 1}, err
			},
		}))
		self = testenv.Must(dataset.Open(t.Context(), "count"))
		if got := read(t, dataset, "count/19"); got[0] != 20 {
			t.Errorf("got %v", got)
		}
	})
}

func TestLoadsEndWithTheirCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := cache.New(cache.Options{Size: 1 << 20})
		dataset := generate.New(generate.Options{Cache: budget})
		testenv.Check(t, dataset.Add(t.Context(), generate.Array{
			Path: "stuck", Dimensions: x, Type: "uint8", Shape: []int64{1},
			Compute: func(ctx context.Context, _ generate.Chunk) (any, error) {
				<-ctx.Done()
				return nil, ctx.Err()
			},
		}))
		array, err := zarr.Open(t.Context(), dataset, "stuck", zarr.Options{Cache: budget})
		testenv.Check(t, err)
		ctx, giveUp := context.WithCancel(t.Context())
		go func() {
			synctest.Wait()
			giveUp()
		}()
		if err := array.Read(ctx, []byte{0}, grid.Whole(array.Shape())); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		budget.Close()
		synctest.Wait()
		if reserved := budget.Stats().Reserved; reserved != 0 {
			t.Errorf("loads still hold %d bytes", reserved)
		}
	})
}

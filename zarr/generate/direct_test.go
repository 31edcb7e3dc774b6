package generate_test

import (
	"bytes"
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/composite"
	"github.com/zarrfs/zarrfs/view/files"
	v2 "github.com/zarrfs/zarrfs/view/v2"
	"github.com/zarrfs/zarrfs/zarr"
	"github.com/zarrfs/zarrfs/zarr/generate"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// chunkCounter is the directory of an array, and counts the lookups of its first chunk.
type chunkCounter struct {
	store.Dir
	lookups atomic.Int64
}

func (c *chunkCounter) Lookup(ctx context.Context, name string) (store.Node, error) {
	if name == "0" {
		c.lookups.Add(1)
	}
	return c.Dir.Lookup(ctx, name)
}

// Route makes the counter one of our own wrappers, which do not hide an array's values.
func (c *chunkCounter) Route(_ context.Context, key string) (store.Dir, string, error) {
	return c.Dir, key, nil
}

func generated(t *testing.T, array generate.Array) (*generate.Store, zarr.Options) {
	t.Helper()
	budget := cache.New(cache.Options{Size: 8 << 20})
	t.Cleanup(budget.Close)
	dataset := generate.New(generate.Options{Cache: budget, Defaults: generate.Array{Dimensions: x}})
	testenv.Check(t, dataset.Add(t.Context(), array))
	return dataset, zarr.Options{Cache: budget}
}

func readWhole(ctx context.Context, array zarr.Array) ([]byte, error) {
	whole := grid.Whole(array.Shape())
	values := make([]byte, whole.Len()*int64(array.Type().Size))
	return values, array.Read(ctx, values, whole)
}

func TestValuesAreReadWithoutChunkFiles(t *testing.T) {
	ctx, want := t.Context(), []byte("seven b")
	for _, array := range []generate.Array{
		{Path: "a", Data: want},
		{Path: "a", Data: want, Chunks: []int64{3}, Compressor: generate.Codec{"id": "zlib"}},
		{Path: "a", Type: "uint8", Shape: []int64{7}, Chunks: []int64{3}, Compute: func(_ context.Context, c generate.Chunk) (any, error) {
			return want[c.Start[0]:c.Stop[0]], nil
		}},
	} {
		dataset, options := generated(t, array)
		counter := &chunkCounter{Dir: store.Sub(dataset, "a")}
		part := composite.Part{Open: func(context.Context) (store.Dir, error) { return counter, nil }}
		asV2 := testenv.Must(v2.New(ctx, part.Dir(), v2.Options{Cache: options.Cache}))
		for _, tree := range []store.Dir{part.Dir(), asV2} {
			got, err := readWhole(ctx, testenv.Must(zarr.Open(ctx, tree, "", options)))
			if err != nil || !bytes.Equal(got, want) {
				t.Errorf("got %q and %v", got, err)
			}
		}
		asFiles := testenv.Must(files.New(ctx, part.Dir(), files.Options{Cache: options.Cache}))
		if _, npy, err := store.ReadFile(ctx, asFiles, "array.npy", 1<<20); err != nil || !bytes.HasSuffix(npy, want) {
			t.Errorf("array.npy has %q, and %v", npy, err)
		}
		if lookups := counter.lookups.Load(); lookups != 0 {
			t.Errorf("a chunk file was looked up %d times", lookups)
		}
	}
}

func TestALossyFilterGivesEveryReaderTheSameValues(t *testing.T) {
	dataset, options := generated(t, generate.Array{
		Path: "a", Data: []float32{1 << 30, 1}, Filters: []generate.Codec{{"id": "delta", "dtype": "<f4"}},
	})
	got, err := readWhole(t.Context(), testenv.Must(zarr.Open(t.Context(), dataset, "a", options)))
	// The difference is too large for a float32 to keep the 1.
	if want := []byte{0, 0, 0x80, 0x4e, 0, 0, 0, 0}; err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %x and %v, want %x", got, err, want)
	}
}

func TestASplitArrayTakesNoValuesFromItsBase(t *testing.T) {
	base, options := generated(t, generate.Array{Path: "a", Data: []byte("base"), Chunks: []int64{2}})
	other, _ := generated(t, generate.Array{Path: "a", Data: []byte("part"), Chunks: []int64{2}})
	cuts := map[string]composite.ArrayCut{"a": {Keys: composite.Keys{Rank: 1, Separator: "."}, Dims: 1}}
	parts := testenv.Must(composite.Cut(t.Context(), other, nil, cuts))
	split := parts.Arrays["a"]
	split.Base = store.Sub(base, "a")
	for want, dir := range map[string]store.Dir{"part": split.Dir(), "\x00\x00\x00\x00": store.Sub(parts.Base, "a")} {
		got, err := readWhole(t.Context(), testenv.Must(zarr.Open(t.Context(), dir, "", options)))
		if err != nil || string(got) != want {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}

func TestAnOpenArrayFollowsItsReplacementWhileThatFits(t *testing.T) {
	ctx := t.Context()
	dataset, options := generated(t, generate.Array{Path: "a", Data: []byte("old")})
	array := testenv.Must(zarr.Open(ctx, dataset, "a", options))
	testenv.Must(readWhole(ctx, array))
	for _, c := range []struct {
		data any
		want string
	}{{[]byte("newer"), "new"}, {[]byte("no"), ""}, {[]int8{1, 2, 3}, ""}, {nil, ""}} {
		testenv.Check(t, dataset.Remove("a"))
		if c.data != nil {
			testenv.Check(t, dataset.Add(ctx, generate.Array{Path: "a", Data: c.data}))
		}
		got, err := readWhole(ctx, array)
		if c.want == "" && !errors.Is(err, store.ErrChanged) || c.want != "" && (err != nil || string(got) != c.want) {
			t.Errorf("replaced by %v: got %q and %v", c.data, got, err)
		}
	}
}

// A patched tree is a wrapper as another module would write it, with one chunk replaced.
type patched struct{ store.Dir }

func (p patched) Lookup(ctx context.Context, name string) (store.Node, error) {
	if name == "1" {
		return store.Bytes([]byte{8, 9}, time.Time{}), nil
	}
	node, err := p.Dir.Lookup(ctx, name)
	if dir, isDir := node.(store.Dir); isDir {
		return patched{dir}, nil
	}
	return node, err
}

func TestAnOutsideWrapperIsNotBypassed(t *testing.T) {
	budget := cache.New(cache.Options{})
	defer budget.Close()
	dataset := generate.New(generate.Options{Cache: budget})
	defer dataset.Close()
	testenv.Check(t, dataset.Add(t.Context(), generate.Array{Path: "a", Dimensions: x, Chunks: []int64{2}, Data: []uint8{1, 2, 3, 4}}))
	array, err := zarr.Open(t.Context(), patched{dataset}, "a", zarr.Options{Cache: budget})
	testenv.Check(t, err)
	got := make([]byte, 4)
	if err := array.Read(t.Context(), got, grid.Whole(array.Shape())); err != nil || !bytes.Equal(got, []byte{1, 2, 8, 9}) {
		t.Errorf("got %v, %v", got, err)
	}
}

package generate_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/store/storetest"
	"github.com/zarrfs/zarrfs/zarr/generate"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func Example() {
	ctx := context.Background()
	dataset := generate.New(generate.Options{})
	defer dataset.Close()
	squares := func(_ context.Context, chunk generate.Chunk) (any, error) {
		var values []uint8
		for i := chunk.Start[0]; i < chunk.Stop[0]; i++ {
			values = append(values, uint8(i*i))
		}
		return values, nil
	}
	if err := dataset.Add(ctx, generate.Array{
		Path: "squares", Dimensions: []string{"n"}, Type: "uint8", Shape: []int64{6}, Chunks: []int64{4}, Fill: 255, Compute: squares,
	}); err != nil {
		panic(err)
	}
	_, chunk, _ := store.ReadFile(ctx, dataset, "squares/1", 4)
	fmt.Printf("%d\n", chunk)
	// Output: [16 25 255 255]
}

var x = []string{"x"}

func read(t *testing.T, dir store.Dir, key string) []byte {
	t.Helper()
	_, data, err := store.ReadFile(t.Context(), dir, key, 1<<30)
	testenv.Check(t, err)
	return data
}

func TestStoreKeepsTheContract(t *testing.T) {
	for format, keys := range map[int][]string{2: {"g/a/1", "g/a/.zarray", "b/0"}, 3: {"g/a/c/1", "g/a/zarr.json", "b/c"}} {
		s := generate.New(generate.Options{Format: format})
		testenv.Check(t, s.Add(t.Context(),
			generate.Array{Path: "/g/a/", Dimensions: x, Data: []float32{1, 2, 3}, Chunks: []int64{2}, Fill: math.Inf(1)},
			generate.Array{Path: "b", Shape: []int64{}, Type: "S3", Data: []string{"ab"}},
			generate.Array{Path: "c", Dimensions: x, Data: []string{"a", ""}, Compressor: generate.Codec{"id": "zstd"}},
			generate.Array{Path: "empty", Dimensions: []string{"none"}, Data: []complex64{}, Fill: 1 + 2i},
		))
		files := storetest.Contents(t, s)
		storetest.Run(t, s, files)
		edge, _ := binary.Append(nil, binary.LittleEndian, []float32{3, float32(math.Inf(1))})
		if !bytes.Equal(files[keys[0]], edge) || !bytes.Contains(files[keys[1]], []byte(`"fill_value": "Infinity"`)) || string(files[keys[2]]) != "ab\x00" {
			t.Errorf("v%d: %q", format, files)
		}
	}
}

func TestComputeRunsOncePerChunkThatIsRead(t *testing.T) {
	const chunkSize = 256 << 10
	var calls atomic.Int64
	s := generate.New(generate.Options{Defaults: generate.Array{Dimensions: x, Shape: []int64{100 * chunkSize}, Chunks: []int64{chunkSize}, Type: "uint8"}})
	compute := func(_ context.Context, chunk generate.Chunk) (any, error) {
		calls.Add(1)
		return make([]byte, chunk.Array.Chunks[0]), nil
	}
	testenv.Check(t, s.Add(t.Context(), generate.Array{Path: "a", Compute: compute},
		generate.Array{Path: "f", Compute: compute, Order: "F", Filters: []generate.Codec{{"id": "delta", "dtype": "|u1"}}}))
	for key := range store.Walk(t.Context(), s) {
		_, err := store.Stat(t.Context(), s, key)
		testenv.Check(t, err)
	}
	testenv.Check(t, s.Add(t.Context(), generate.Array{Path: "z", Compute: compute, Compressor: generate.Codec{"id": "zstd"}}))
	for range store.Walk(t.Context(), s) {
		if calls.Load() != 0 {
			t.Fatal("a listing or a stat computed a chunk")
		}
	}
	var readers sync.WaitGroup
	for range 3 {
		readers.Go(func() {
			for i := range 3 * 80 {
				if _, _, err := store.ReadFile(t.Context(), s, fmt.Sprintf("%c/%d", "afz"[i/80], i%80), chunkSize); err != nil {
					t.Error(err)
				}
			}
		})
	}
	readers.Wait()
	testenv.Check(t, s.Close())
	if calls.Load() != 3*80 {
		t.Errorf("%d calls for %d chunks", calls.Load(), 3*80)
	}
}

func TestAClosedStoreKeepsItsArrays(t *testing.T) {
	s := generate.New(generate.Options{})
	testenv.Check(t, errors.Join(s.Add(t.Context(), generate.Array{Path: "a", Dimensions: x, Data: []byte{1}}), s.Close()))
	if err := s.Rename(t.Context(), "a", "b"); !errors.Is(err, fs.ErrClosed) {
		t.Errorf("renaming gave %v", err)
	}
	testenv.WantFailure(t, s.Remove("a"), `"a"`)
	_, err := store.Stat(t.Context(), s, "a/.zarray")
	testenv.Check(t, err)
}

func TestCloseRunsOnceAfterTheLastCall(t *testing.T) {
	var running, closed atomic.Int64
	s, started := generate.New(generate.Options{}), make(chan struct{})
	array := generate.Array{Path: "a", Dimensions: x, Shape: []int64{1}, Type: "uint8"}
	array.Compute = func(ctx context.Context, _ generate.Chunk) (any, error) {
		running.Add(1)
		defer running.Add(-1)
		close(started)
		<-ctx.Done()
		return nil, ctx.Err()
	}
	array.Close = func() error { return fmt.Errorf("hook %d with %d running", closed.Add(1), running.Load()) }
	other := array
	other.Path = "b"
	testenv.Check(t, errors.Join(s.Add(t.Context(), array, other), s.Rename(t.Context(), "b", "c")))
	failure := make(chan error)
	go func() {
		_, _, err := store.ReadFile(t.Context(), s, "a/0", 1)
		failure <- err
	}()
	<-started
	testenv.WantFailure(t, s.Remove("a"), `"a"`, "hook 1 with 0 running")
	testenv.WantFailure(t, <-failure, "canceled")
	testenv.WantFailure(t, s.Remove("a"), "no such")
	testenv.WantFailure(t, s.Close(), `"c"`, "hook 2")
	if err := s.Add(t.Context(), array); s.Close() != nil || closed.Load() != 2 || !errors.Is(err, fs.ErrClosed) {
		t.Errorf("%d hooks ran, and adding to a closed store gave %v", closed.Load(), err)
	}
	if _, _, err := store.ReadFile(t.Context(), s, "c/0", 1); err == nil || errors.Is(err, store.ErrNotFound) {
		t.Errorf("reading a closed array: %v", err)
	}
}

func TestMistakesNameTheArray(t *testing.T) {
	stored := zarrtest.Array{Shape: []int64{4}, Chunks: []int64{4}, Size: 1, Dimensions: []string{"y"}}
	s := generate.Wrap(memory.New(stored.Files("stored")), generate.Options{})
	two := []uint8{1, 2}
	testenv.Check(t, s.Add(t.Context(), generate.Array{Path: "a", Dimensions: x, Data: two}, generate.Array{Path: "g/a", Dimensions: x, Data: []uint8{1}}))
	for want, array := range map[string]generate.Array{
		`length 3 here, but 2 in the array "a"`: {Path: "b", Dimensions: x, Data: []uint8{1, 2, 3}},
		`but 4 in the array "stored"`:           {Path: "b", Dimensions: []string{"y"}, Data: two},
		"both the lengths 1 and 2":              {Path: "b", Dimensions: []string{"z", "z"}, Shape: []int64{1, 2}, Data: two},
		"already is an array":                   {Path: "a", Dimensions: x, Data: two},
		"already is a group":                    {Path: "g", Dimensions: x, Data: two},
		"already has an array":                  {Path: "stored", Dimensions: x, Data: two},
		"is an array, and not a group":          {Path: "a/b", Dimensions: x, Data: two},
		"is a stored array":                     {Path: "stored/b", Dimensions: x, Data: two},
		"keeps for metadata":                    {Path: ".zattrs", Dimensions: x, Data: two},
		"none of them empty":                    {Path: "../b", Dimensions: x, Data: two},
		"has 1 elements, but the shape [2]":     {Path: "b", Dimensions: x, Shape: []int64{2}, Data: []uint8{1}},
		"[]float64 is not a slice":              {Path: "b", Dimensions: x, Type: "float32", Data: []float64{1, 2}},
		"exactly one":                           {Path: "b", Dimensions: x, Type: "uint8"},
		"a name for each":                       {Path: "b", Shape: []int64{2}, Data: two},
		"its Fill":                              {Path: "b", Dimensions: x, Data: two, Fill: 256},
		"its Attributes":                        {Path: "b", Dimensions: x, Data: two, Attributes: map[string]any{"f": t.Name}},
		"chunk shape":                           {Path: "b", Dimensions: x, Data: two, Chunks: []int64{0}},
		`codec "rar"`:                           {Path: "b", Dimensions: x, Data: two, Compressor: generate.Codec{"id": "rar"}},
	} {
		testenv.WantFailure(t, s.Add(t.Context(), array), fmt.Sprintf("array %q", array.Path), want)
	}
	testenv.WantFailure(t, s.Rename(t.Context(), "g/a", "b"), `"g/a"`, "length 1 here")
	testenv.Check(t, errors.Join(s.Remove("a"), s.Rename(t.Context(), "g/a", "a")))
	if _, err := s.Lookup(t.Context(), "g"); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("an emptied group: %v", err)
	}
}

func TestDerivedArraysStandBesideStoredOnes(t *testing.T) {
	stored := zarrtest.Array{Shape: []int64{4}, Chunks: []int64{2}, Shards: []int64{4}, Size: 1, Dimensions: x}
	files := stored.Files("a")
	files["zarr.json"] = fmt.Appendf(nil, `{"zarr_format": 3, "node_type": "group", "attributes": {"old": 1},
		"consolidated_metadata": {"kind": "inline", "must_understand": false, "metadata": {"a": %s}}}`, stored.Metadata())
	s := generate.Wrap(memory.New(files), generate.Options{})
	source, err := s.Open(t.Context(), "a")
	testenv.Check(t, err)
	testenv.Check(t, s.SetAttributes(t.Context(), "", map[string]any{"new": 2}))
	testenv.Check(t, s.Add(t.Context(), generate.Array{
		Path: "copies/a", Dimensions: x, Shape: source.Shape(), Type: "uint8",
		Compute: func(ctx context.Context, chunk generate.Chunk) (any, error) {
			values := make([]byte, chunk.Len())
			return values, source.Read(ctx, values, chunk.Box)
		},
	}))
	top, err := meta.ParseV3(read(t, s, "zarr.json"))
	testenv.Check(t, err)
	listed, err := top.Group.Consolidated()
	if err != nil || listed["a"].Array == nil || listed["copies"].Group == nil || listed["copies/a"].Array == nil || top.Attributes().Len() != 2 {
		t.Errorf("%v in\n%s", err, read(t, s, "zarr.json"))
	}
	if got := read(t, s, "copies/a/c/0"); !bytes.Equal(got, stored.Values(grid.Whole(stored.Shape))) || !bytes.Equal(read(t, s, "a/c/0"), files["a/c/0"]) {
		t.Errorf("the derived chunk is %v", got)
	}
}

func TestALargeChunkIsComputedOnce(t *testing.T) {
	const budget, piece = 4 << 20, 128 << 10
	for _, size := range []int64{budget / 4, budget / 2, budget * 3 / 4, 2 * budget} {
		for _, compressor := range []generate.Codec{nil, {"id": "zstd"}} {
			var calls atomic.Int64
			c := cache.New(cache.Options{Size: budget, Dir: t.TempDir()})
			t.Cleanup(c.Close)
			s := generate.New(generate.Options{Cache: c})
			testenv.Check(t, s.Add(t.Context(), generate.Array{
				Path: "a", Dimensions: x, Shape: []int64{size}, Type: "uint8", Compressor: compressor,
				Compute: func(context.Context, generate.Chunk) (any, error) {
					calls.Add(1)
					values := make([]byte, size)
					_, err := rand.NewChaCha8([32]byte{}).Read(values)
					return values, err
				},
			}))
			file, err := store.Stat(t.Context(), s, "a/0")
			for off := int64(0); err == nil && off < size; off += piece {
				err = store.ReadFull(t.Context(), file, make([]byte, piece), off)
			}
			if err != nil || calls.Load() != 1 {
				t.Errorf("%d bytes with %v: %d calls, %v", size, compressor, calls.Load(), err)
			}
		}
	}
}

package virtual_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A fixture shows a stored array as a virtual one of Zarr v2, in other chunks.
type fixture struct {
	model   zarrtest.Array
	stored  *zarrtest.Store
	dir     store.Dir
	array   *virtual.Array
	failure error // of opening the array
}

var shownChunks = []int64{4, 3}

func newFixture(t *testing.T) *fixture {
	f := &fixture{model: zarrtest.Array{Shape: []int64{6, 5}, Chunks: []int64{3, 5}, Size: 2}}
	f.stored = zarrtest.NewStore(f.model.Files(""))
	budget := cache.New(cache.Options{Size: 1 << 20})
	t.Cleanup(budget.Close)
	values := testenv.Must(engine.OpenPath(t.Context(), f.stored, "", engine.Options{Cache: budget}))
	shown := testenv.Must(translate.Array(values.Metadata(), 2))
	shown.Chunks = shownChunks
	f.array = testenv.Must(virtual.NewArray(virtual.Spec{Metadata: shown, Values: values, Cache: budget}))
	f.dir = virtual.Opener(func(context.Context) (*virtual.Array, error) { return f.array, f.failure }).Dir(time.Time{})
	return f
}

func TestEveryChunkIsAFileWithItsValues(t *testing.T) {
	f := newFixture(t)
	var names []string
	for entry, err := range f.dir.List(t.Context()) {
		testenv.Check(t, err)
		names = append(names, entry.Name)
	}
	if want := []string{".zarray", ".zattrs", "0.0", "0.1", "1.0", "1.1"}; !slices.Equal(names, want) {
		t.Errorf("got %q, want %q", names, want)
	}
	_, got, err := store.ReadFile(t.Context(), f.dir, "0.0", 1<<10)
	if err != nil || !bytes.Equal(got, f.model.Values(grid.Whole(shownChunks))) {
		t.Errorf("got %v and %v", got, err)
	}
	if edge := testenv.Must(store.Stat(t.Context(), f.dir, "1.1")); edge.Info().Size != int64(len(got)) {
		t.Errorf("the chunk at the edge has %d bytes, and so is not padded", edge.Info().Size)
	}
	for _, key := range []string{"2.0", "0", "0.0.0", "zarr.json"} {
		if _, err := f.dir.Lookup(t.Context(), key); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("%s: %v", key, err)
		}
	}
}

func TestAChunkFileKeepsToItsVersion(t *testing.T) {
	f := newFixture(t)
	touched, untouched := testenv.Must(store.Stat(t.Context(), f.dir, "0.0")), testenv.Must(store.Stat(t.Context(), f.dir, "1.0"))
	f.model.Seed++
	f.stored.Write(t, map[string][]byte{"c/0/0": f.model.Files("")["c/0/0"]})

	if err := store.ReadFull(t.Context(), touched, make([]byte, 2), 0); !errors.Is(err, store.ErrChanged) {
		t.Errorf("a chunk whose values changed: %v", err)
	}
	testenv.Check(t, store.ReadFull(t.Context(), untouched, make([]byte, 2), 0))
	if now := testenv.Must(store.Stat(t.Context(), f.dir, "0.0")); now.Info().Version == touched.Info().Version {
		t.Error("its version has stayed")
	}
}

// zarr-python 2 would take a lookup that fails for a chunk of fill values.
func TestAFailureIsKeptForTheRead(t *testing.T) {
	refused := errors.New("refused")
	for _, fail := range []func(*fixture){
		func(f *fixture) { f.failure = refused },
		func(f *fixture) { f.stored.Before = func(string) error { return refused } },
	} {
		f := newFixture(t)
		fail(f)
		file := testenv.Must(f.dir.Lookup(t.Context(), "0.0")).(store.File)
		if err := store.ReadFull(t.Context(), file, make([]byte, 1), 0); !errors.Is(err, refused) {
			t.Errorf("got %v", err)
		}
	}
}

func TestNameAxes(t *testing.T) {
	got := virtual.NameAxes([]string{"time", ""}, []int64{2, 3, 3, 4})
	if want := []string{"time", "dim_3", "dim_3_2", "dim_4"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSlabs(t *testing.T) {
	for size, want := range map[int64][]int64{1: {1, 1, 1}, 12: {1, 1, 3}, 100: {1, 2, 10}, 1 << 20: {4, 5, 10}} {
		if got := virtual.Slabs([]int64{4, 5, 10}, testenv.Must(meta.ParseType("float32")), size); !slices.Equal(got, want) {
			t.Errorf("%d bytes: got %v, want %v", size, got, want)
		}
	}
}

func TestStoredChunksOfARectilinearGrid(t *testing.T) {
	budget := cache.New(cache.Options{})
	t.Cleanup(budget.Close)
	var current *virtual.Array
	// hold makes the array of those chunks, each as long as its text.
	hold := func(chunks ...string) {
		lengths := make([]int, len(chunks))
		for i, chunk := range chunks {
			lengths[i] = len(chunk)
		}
		node := testenv.Must(meta.ParseV3(fmt.Appendf(nil, `{"zarr_format": 3, "node_type": "array", "shape": [%d], "data_type": "uint8", "fill_value": 0,
			"chunk_grid": {"name": "rectilinear", "configuration": {"kind": "inline", "chunk_shapes": [%s]}},
			"chunk_key_encoding": "default", "codecs": ["bytes"]}`, len(strings.Join(chunks, "")), meta.Marshal(lengths))))
		current = testenv.Must(virtual.NewArray(virtual.Spec{Metadata: node.Array, Stored: func(_ context.Context, index []int64) (store.File, error) {
			return store.Bytes([]byte(chunks[index[0]]), time.Time{}), nil
		}}))
	}
	hold("a", "bcd", "ef")
	dir := virtual.Opener(func(context.Context) (*virtual.Array, error) { return current, nil }).Dir(time.Time{})
	array := testenv.Must(engine.OpenPath(t.Context(), dir, "", engine.Options{Cache: budget}))
	read := func() (string, error) {
		block, err := virtual.Read(t.Context(), array, grid.Whole(array.Shape()))
		return string(block.Bytes), err
	}
	if got, err := read(); got != "abcdef" {
		t.Errorf("got %q and %v", got, err)
	}
	hold("A", "BCD", "EF", "GHIJ")
	if got, err := read(); got != "ABCDEF" {
		t.Errorf("after an append, got %q and %v", got, err)
	}
	hold("uvw", "x", "yz")
	if got, err := read(); !errors.Is(err, store.ErrChanged) {
		t.Errorf("in another grid, got %q and %v", got, err)
	}
}

package v2_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/store/storetest"
	v2 "github.com/zarrfs/zarrfs/view/v2"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func ExampleNew() {
	ctx, budget := context.Background(), cache.New(cache.Options{})
	defer budget.Close()
	source := memory.New(map[string][]byte{"a/zarr.json": []byte(`{"zarr_format": 3, "node_type": "array",
		"shape": [4], "data_type": "uint8", "fill_value": 7, "codecs": ["bytes", "zstd"], "chunk_key_encoding": "default",
		"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2]}}}`)})
	view, _ := v2.New(ctx, source, v2.Options{Cache: budget})
	for key := range store.Walk(ctx, view) {
		fmt.Print(key, " ")
	}
	// Output: .zattrs .zgroup .zmetadata a/.zarray a/.zattrs a/0 a/1
}

func open(t testing.TB, source store.Dir, options v2.Options, flags selection.Flags) store.Dir {
	t.Helper()
	if options.Cache == nil {
		options.Cache = cache.New(cache.Options{Size: 32 << 20})
	}
	t.Cleanup(options.Cache.Close)
	options.Arrays, options.Slices, options.Chunks = flags.Arrays, flags.Slices, flags.Chunks
	options.Log = slog.New(slog.DiscardHandler)
	view, err := v2.New(t.Context(), source, options)
	testenv.Check(t, err)
	return view
}

func TestAnyChunksAndSlicesHoldTheValues(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 2))
	for range 60 {
		array := zarrtest.Random(random, 9)
		array.Dimensions = nil
		window, flags := grid.Whole(array.Shape), selection.Flags{}
		if window.Len() > 0 && len(array.Shape) > 0 {
			window.Start[0] = random.Int64N(array.Shape[0])
			flags.Slices, flags.Chunks = []string{fmt.Sprintf("0=%d:", window.Start[0])}, []string{fmt.Sprint(1 + random.IntN(9))}
		}
		view := open(t, memory.New(array.Files("g/a")), v2.Options{TTL: time.Hour}, flags)
		files := storetest.Contents(t, view)
		storetest.Run(t, view, files)
		listed, err := meta.ParseV2Consolidated(files[".zmetadata"])
		testenv.Check(t, err)
		shown := listed["g/a"].Array
		for index := range grid.Whole(grid.Count(shown.Shape, shown.Chunks)).Points() {
			if want := array.Values(grid.Cell(index, shown.Chunks).Shift(window.Start)); !bytes.Equal(files["g/a/"+shown.Keys.Format(index)], want) {
				t.Fatalf("%+v with %+v: chunk %v is wrong", array, flags, index)
			}
		}
	}
}

func TestNestedKeysOfAnImage(t *testing.T) {
	files := zarrtest.Array{Shape: []int64{3, 3}, Chunks: []int64{2, 2}, Size: 1}.Files("0")
	files["zarr.json"] = []byte(`{"zarr_format": 3, "node_type": "group", "attributes": {"ome": {"version": "0.5",
		"multiscales": [{"axes": [{"name": "y"}, {"name": "x"}], "datasets": [{"path": "0",
		"coordinateTransformations": [{"type": "scale", "scale": [2, 2]}]}]}]}}}`)
	files["OME/METADATA.ome.xml"] = []byte("<OME/>")
	view := open(t, memory.New(files), v2.Options{}, selection.Flags{})
	shown := storetest.Contents(t, view)
	storetest.Run(t, view, shown)
	if len(shown["0/1/1"]) != 4 || shown["OME/METADATA.ome.xml"] == nil {
		t.Errorf("the view has %q", shown)
	}
	shown = storetest.Contents(t, open(t, memory.New(files), v2.Options{}, selection.Flags{Slices: []string{"1=1:"}}))
	if got := strings.Join(strings.Fields(string(shown[".zattrs"])), ""); !strings.Contains(got, `"translation":[0.0,2.0]`) {
		t.Errorf("the slice did not move the image: %s", got)
	}
}

var volume = zarrtest.Array{Shape: []int64{32, 256, 512}, Chunks: []int64{16, 64, 64}, Shards: []int64{32, 128, 256}, Size: 8}

func scan(t testing.TB, view store.Dir, each func()) {
	t.Helper()
	buffer := make([]byte, 128<<10)
	for key, err := range store.Walk(t.Context(), view) {
		testenv.Check(t, err)
		file, err := store.Stat(t.Context(), view, key)
		for off := int64(0); err == nil; off += int64(len(buffer)) {
			_, err = file.ReadAt(t.Context(), buffer, off)
		}
		each()
		if !errors.Is(err, io.EOF) {
			t.Fatal(err)
		}
	}
}

func TestScanFetchesEachChunkOnceWithinTheBudget(t *testing.T) {
	const size, budget = 32 << 20, 12 << 20
	files := volume.Files("")
	for _, chunks := range [][]string{nil, {"1,-1,-1"}, {"1,100,100"}, {"-1,16,16"}, {"-1,-1,-1"}} {
		source, c := zarrtest.NewStore(files), cache.New(cache.Options{Size: budget, Dir: t.TempDir()})
		scan(t, open(t, source, v2.Options{Cache: c, TTL: time.Hour}, selection.Flags{Chunks: chunks}), func() {
			if stats := c.Stats(); stats.Data+stats.Indexes+stats.Reserved > budget {
				t.Fatalf("--chunks %v: %+v", chunks, stats)
			}
		})
		if fetched := source.Bytes.Load(); fetched < size || fetched > size+size/8 {
			t.Errorf("--chunks %v fetched %d bytes of %d", chunks, fetched, size)
		}
	}
}

func TestListingReadsNothingAndAScanReadsAhead(t *testing.T) {
	array := zarrtest.Array{Shape: []int64{64 << 15}, Chunks: []int64{1 << 15}, Size: 8}
	source, last := zarrtest.NewStore(array.Files("")), make(chan string, 1000)
	view := open(t, source, v2.Options{TTL: time.Hour}, selection.Flags{})
	_, err := view.Lookup(t.Context(), ".zarray")
	testenv.Check(t, err)
	before, count := source.Requests.Load(), 0
	for range view.List(t.Context()) {
		count++
	}
	if requests := source.Requests.Load() - before; count != 66 || requests != 0 {
		t.Errorf("listed %d files with %d requests", count, requests)
	}
	source.Before = func(key string) error { last <- key; return nil }
	for i := range 24 {
		_, _, err := store.ReadFile(t.Context(), view, fmt.Sprint(i), 1<<20)
		testenv.Check(t, err)
	}
	for timeout := time.After(time.Minute); ; {
		select {
		case key := <-last:
			if key == "c/30" {
				return
			}
		case <-timeout:
			t.Fatal("nothing was read ahead")
		}
	}
}

func TestAFileIsOneVersion(t *testing.T) {
	array := zarrtest.Array{Shape: []int64{8}, Chunks: []int64{2}, Shards: []int64{4}, Size: 1}
	source := zarrtest.NewStore(array.Files(""))
	view := open(t, source, v2.Options{}, selection.Flags{})
	old, err := store.Stat(t.Context(), view, "0")
	testenv.Check(t, err)
	other, err := store.Stat(t.Context(), view, "3")
	testenv.Check(t, err)
	array.Seed++
	source.Write(t, map[string][]byte{"c/0": array.Files("")["c/0"]})
	if _, err := old.ReadAt(t.Context(), make([]byte, 2), 0); !errors.Is(err, store.ErrChanged) {
		t.Errorf("reading a replaced chunk: %v", err)
	}
	testenv.Check(t, store.ReadFull(t.Context(), other, make([]byte, 2), 0))
	file, data, err := store.ReadFile(t.Context(), view, "0", 2)
	testenv.Check(t, err)
	if !bytes.Equal(data, array.Values(grid.Whole([]int64{2}))) || file.Info().Version == old.Info().Version || !file.Info().ModTime.After(old.Info().ModTime) {
		t.Errorf("the new chunk is %v, %+v, and the old one was %+v", data, file.Info(), old.Info())
	}
}

func TestFailuresAreNeverAbsence(t *testing.T) {
	var failing atomic.Bool
	source := zarrtest.NewStore(zarrtest.Array{Shape: []int64{2}, Chunks: []int64{1}, Size: 1}.Files("g/a"))
	source.Before = func(string) error {
		if failing.Load() {
			return errors.New("unreachable")
		}
		return nil
	}
	view := open(t, source, v2.Options{}, selection.Flags{})
	files := storetest.Contents(t, view)
	failing.Store(true)
	for key := range files {
		file, err := store.Stat(t.Context(), view, key)
		testenv.Check(t, err)
		if _, err := file.ReadAt(t.Context(), make([]byte, 1), 0); err == nil || !strings.Contains(err.Error(), "unreachable") {
			t.Errorf("reading %s: %v", key, err)
		}
	}
	failing.Store(false)
	storetest.Run(t, view, files)
}

func BenchmarkScan(b *testing.B) {
	source := memory.New(volume.Files(""))
	b.SetBytes(32 << 20)
	b.ReportAllocs()
	for b.Loop() {
		scan(b, open(b, source, v2.Options{TTL: time.Second}, selection.Flags{}), func() {})
	}
}

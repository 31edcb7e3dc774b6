package writeback_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func v2Series(length int) string {
	return fmt.Sprintf(`{"zarr_format": 2, "shape": [%d], "chunks": [1], "dtype": "|u1", "fill_value": null,
		"order": "C", "compressor": null, "filters": null}`, length)
}

func v2Listing(length int) string {
	return fmt.Sprintf(`{"zarr_consolidated_format": 1, "metadata": {".zgroup": {"zarr_format": 2}, "t/.zarray": %s}}`, v2Series(length))
}

func (r *rig) makeDir(key string) {
	r.Helper()
	dir, name := r.parent(key)
	testenv.Must(dir.MakeDir(r.Context(), name))
}

func TestV2DocumentsComeInAnyOrder(t *testing.T) {
	files := [][2]string{
		{"g/.zgroup", `{"zarr_format": 2}`}, {"g/.zattrs", `{"title": "T"}`}, {"g/.zmetadata", v2Listing(6)},
		{"g/t/.zarray", v2Series(6)}, {"g/t/.zattrs", `{"_ARRAY_DIMENSIONS": ["time"]}`}, {"g/t/1", "x"}, {"g/t/5", "y"},
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		r := withShardsOfFour(t, true)
		r.makeDir("g")
		r.makeDir("g/t")
		random.Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })
		for _, file := range files {
			r.put(file[0], file[1])
		}
		r.sync()
		for _, file := range files {
			if got := r.read(file[0]); got != file[1] {
				t.Fatalf("after %q, %s is %s", files, file[0], got)
			}
		}
		group := testenv.Must(catalog.Read(t.Context(), store.Sub(r.source, "g"))).Group
		array := testenv.Must(catalog.Read(t.Context(), store.Sub(r.source, "g/t"))).Array
		listed := testenv.Must(group.Consolidated())["t"].Array
		got := fmt.Sprintln(r.keysBelow("g"), group.Attributes.Value("title"), listed.Chunks, array.Chunks,
			array.DimensionNames, array.Attributes.Len(), r.stored("g/t/1"), r.stored("g/t/5"))
		if want := "[t/0 t/1 t/zarr.json zarr.json] T [4] [4] [time] 0 x y\n"; got != want {
			t.Fatalf("after %q, the store has %s", files, got)
		}
	}
}

func TestV2AppendsReachTheStoreWholeAndSeldom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := withShardsOfFour(t, true)
		testenv.Check(t, r.Close())
		r.shardShape = func(string, *meta.Array) ([]int64, error) { return []int64{2048}, nil }
		r.open()
		r.makeDir("g")
		r.makeDir("g/t")
		r.put("g/.zgroup", `{"zarr_format": 2}`)
		r.put("g/t/.zarray", v2Series(0))
		const appends = 200
		for i := range appends {
			r.put("g/.zattrs", fmt.Sprintf(`{"appends": %d}`, i))
			r.put("g/t/.zarray", v2Series(i+1))
			time.Sleep(500 * time.Millisecond)
			if length := lengthIn(r.stored("g/t/zarr.json")); length > 0 && r.stored(fmt.Sprint("g/t/", length-1)) != "x" {
				t.Fatalf("the store has the length %d before its chunk", length)
			}
			r.put(fmt.Sprint("g/t/", i), "x")
			r.put("g/.zmetadata", v2Listing(i+1))
		}
		if length, stored := lengthIn(r.stored("g/t/zarr.json")), r.Stats().Published; length < appends/2 || stored > appends/8 {
			t.Errorf("the store has %d appends, and was written %d times", length, stored)
		}
		r.die()
		r.v2View = false
		r.open()
		if lengthIn(r.stored("g/t/zarr.json")) != appends || r.stored(fmt.Sprint("g/t/", appends-1)) != "x" {
			t.Error("the replay lacks the last append")
		}
	})
}

func TestV2EditsOfRivalsBothSurvive(t *testing.T) {
	r := withShardsOfFour(t, true)
	r.source.Write(t, map[string][]byte{"b/zarr.json": []byte(shardedSeries(1))})
	r.source.beforeChange.Store(new(func() {
		r.mend()
		r.source.Write(t, map[string][]byte{"b/zarr.json": []byte(shardedSeries(7))})
	}))
	r.put("b/.zattrs", `{"units": "K"}`)
	if got := r.stored("b/zarr.json"); lengthIn(got) != 7 || !strings.Contains(got, "units") {
		t.Errorf("the store has %s", got)
	}
}

// zarr-python 2 takes a chunk whose stat fails for an absent one.
func TestAV2ChunkOutOfReachIsAFileThatFails(t *testing.T) {
	r := withShardsOfFour(t, true)
	r.read("a/.zarray")
	dir, name := r.parent("a/3/3")
	r.source.Before = func(string) error { return errInjected }
	file, isFile := testenv.Must(dir.Lookup(t.Context(), name)).(vfs.MutableFile)
	if !isFile || !errors.Is(file.Open(t.Context(), false), errInjected) {
		t.Error("the failure does not reach the reader")
	}
}

package source_test

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/store/storetest"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// The keys that are listed must be a plain store with the writer's values, and
// every other route must agree with the listing.
func TestCorpus(t *testing.T) {
	tested := 0
	for _, c := range testenv.Corpus(t).Cases {
		if filepath.Ext(c.Source) != ".json" && filepath.Ext(c.Source) != ".zip" {
			continue
		}
		tested++
		t.Run(c.Name, func(t *testing.T) {
			dir := open(t, c.Source, source.Options{TTL: time.Hour})
			merged := storetest.Contents(t, dir)
			storetest.Run(t, dir, merged)
			for _, array := range c.Arrays {
				if got := hashOf(t, store.Sub(memory.New(merged), array.Path)); got != array.SHA256 {
					t.Errorf("%s has the hash %s, want %s", array.Path, got, array.SHA256)
				}
			}
			for _, key := range []string{"new", "people/new", "volume/0.0.0", "outer/leaf/new"} {
				if err := store.PutBytes(t.Context(), dir, key, store.Condition{Version: "none"}, nil); !errors.Is(err, store.ErrReadOnly) {
					t.Errorf("writing %s: %v", key, err)
				}
			}
		})
	}
	if tested < 30 {
		t.Errorf("only %d cases", tested)
	}
	_, err := load(t, testenv.CaseSource(t, "invalid-truncated-zip"), source.Options{})
	testenv.WantFailure(t, err, "data.zarr.zip", "cut short")
}

func hashOf(t *testing.T, dir store.Dir) string {
	node, err := catalog.Read(t.Context(), dir)
	if err != nil || node.Array == nil {
		t.Fatalf("no array: %+v, %v", node, err)
	}
	array, err := engine.Open(dir, node.Array, engine.Options{Cache: cache.New(cache.Options{Size: 16 << 20})})
	testenv.Check(t, err)
	whole := grid.Whole(array.Shape())
	values := make([]byte, whole.Len()*int64(array.Type().Size))
	testenv.Check(t, array.Read(t.Context(), values, whole))
	return fmt.Sprintf("%x", sha256.Sum256(values))
}

// saved is an array "v" as shardedstore 0.3 saves it, with each chunk's key as
// its content. What it would write outside a store is left out.
func saved(t *testing.T, separator string, dims int, counts ...int64) (config string, chunks []string) {
	directory := func(path string) any {
		return map[string]any{"name": "DirectoryStore", "config": map[string]any{"args": []string{path}}}
	}
	document, text := arrayDocument("zarr2", separator, strings.Fields(strings.Trim(fmt.Sprint(counts), "[]"))...)
	files, stores, keys := contents("base/.zgroup", v2Group, "base/v/"+document, text), map[string]any{}, grid.Keys{Separator: separator}
	for index := range grid.Whole(counts[:dims]).Points() {
		name := keys.Format(index)
		stores[name], files["shards/"+name+".zarr/.zarray"] = directory("shards/"+name+".zarr"), nil
	}
	for index := range grid.Whole(counts).Points() {
		key := keys.Format(index)
		chunks = append(chunks, key)
		if name, rest := key[:2*dims-1], key[2*dims:]; stores[name] == nil {
			files["base/v/"+key] = []byte(key)
		} else if rest[0] != '/' {
			files["shards/"+name+".zarr/"+rest] = []byte(key)
		}
	}
	var err error
	files["store.json"], err = json.Marshal(map[string]any{"name": "ShardedStore", "config": map[string]any{
		"args": []any{directory("base")}, "kwargs": map[string]any{"array_shards": map[string]any{"v": stores}},
	}})
	testenv.Check(t, err)
	return filepath.Join(testenv.WriteFiles(t, t.TempDir(), files), "store.json"), chunks
}

func TestMisroutedChunksAreRightOrFail(t *testing.T) {
	between := func(axis int, low, high int64) func([]int64) bool {
		return func(index []int64) bool { return low <= index[axis] && index[axis] <= high }
	}
	for _, c := range []struct {
		separator  string
		dims       int
		counts     []int64
		unreadable func([]int64) bool
		why        string
	}{
		{".", 1, []int64{11, 2}, between(0, -1, -1), ""},
		{".", 1, []int64{12, 2}, between(0, 10, 11), "several chunks"},
		{".", 1, []int64{21, 2}, between(0, 10, 19), "several chunks"},
		{".", 1, []int64{112, 1}, func(i []int64) bool { return between(0, 10, 101)(i) || i[0] >= 110 }, "several chunks"},
		{".", 2, []int64{11, 12, 1}, func(i []int64) bool { return i[0] < 10 && i[1] >= 10 }, "several chunks"},
		{"/", 1, []int64{12, 2, 2}, between(0, 10, 11), "outside its split store"},
		{"/", 2, []int64{11, 11, 1}, func(i []int64) bool { return i[0] < 10 && i[1] >= 10 }, "outside its split store"},
		{"/", 2, []int64{12, 2, 2}, between(0, -1, -1), ""},
	} {
		t.Run(fmt.Sprint(c.separator, c.dims, c.counts), func(t *testing.T) {
			config, chunks := saved(t, c.separator, c.dims, c.counts...)
			dir := open(t, config, source.Options{TTL: time.Hour})
			var listed []string
			for key := range store.Walk(t.Context(), dir) {
				listed = append(listed, strings.TrimPrefix(key, "v/"))
			}
			keys, readable := grid.Keys{Separator: c.separator}, contents()
			for _, key := range chunks {
				index, _ := keys.Parse(key, len(c.counts))
				if !c.unreadable(index) {
					readable["v/"+key] = []byte(key)
				} else {
					_, err := store.Resolve(t.Context(), dir, "v/"+key)
					testenv.WantFailure(t, err, c.why)
					testenv.WantFailure(t, statError(t, dir, "v/"+key), c.why)
				}
				if !slices.Contains(listed, key) && !slices.Contains(listed, keys.Format(index[:c.dims])) {
					t.Errorf("neither %s nor a failure for it is listed", key)
				}
			}
			storetest.RunKnownKeys(t, dir, readable)
			outside := make([]int64, len(c.counts))
			outside[c.dims-1] = c.counts[c.dims-1]
			wantAbsent(t, dir, "v/"+keys.Format(outside))
			if c.why != "" {
				wantNote(t, dir, "v", c.why)
			}
		})
	}
}

func TestListedPartThatIsGone(t *testing.T) {
	for _, separator := range []string{".", "/"} {
		config, _ := saved(t, separator, 1, 3, 1)
		testenv.Check(t, os.RemoveAll(filepath.Join(filepath.Dir(config), "shards", "1.zarr")))
		dir := open(t, config, source.Options{})
		testenv.WantFailure(t, statError(t, dir, "v/1"+separator+"0"), "store.json", "1.zarr")
		testenv.WantFailure(t, walkError(t, dir), "1.zarr")
		testenv.Check(t, statError(t, dir, "v/2"+separator+"0"))
	}
}

package chunks_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/store/storetest"
	"github.com/zarrfs/zarrfs/view/chunks"
	"github.com/zarrfs/zarrfs/view/stored"
)

func view(t testing.TB, source store.Dir, budget int64) store.Dir {
	t.Helper()
	c := cache.New(cache.Options{Size: budget, Dir: t.TempDir()})
	t.Cleanup(c.Close)
	return chunks.New(source, chunks.Options{Cache: c, TTL: 1 << 40, Log: slog.New(slog.DiscardHandler)})
}

func corpusFiles(t *testing.T, name string) map[string][]byte {
	t.Helper()
	dir, err := new(local.FS).OpenDir(testenv.CaseSource(t, name))
	testenv.Check(t, err)
	return storetest.Contents(t, dir)
}

func TestRandomLayoutsMatchTheModel(t *testing.T) {
	for seed := range uint64(150) {
		m := newModelArray(seed)
		shown := view(t, memory.New(m.stored), []int64{32 << 10, 8 << 20}[seed%2])
		_, text, err := store.ReadFile(t.Context(), shown, "zarr.json", 1<<20)
		testenv.Check(t, err)
		var document struct {
			Grid struct {
				Configuration struct {
					Shape []int `json:"chunk_shape"`
				}
			} `json:"chunk_grid"`
			Codecs []struct{ Name string }
		}
		testenv.Check(t, json.Unmarshal(text, &document))
		wantCodecs := "[" + strings.Repeat("{transpose} ", len(m.levels)) + "{bytes} {example.unknown}]"
		if !slices.Equal(document.Grid.Configuration.Shape, m.chunk) || fmt.Sprint(document.Codecs) != wantCodecs {
			t.Errorf("shown as %s", text)
		}
		m.chunks["zarr.json"] = text
		storetest.Run(t, shown, m.chunks)
		if t.Failed() {
			t.Fatalf("seed %d: %s", seed, m.stored["zarr.json"])
		}
	}
}

func TestEverythingElsePassesThrough(t *testing.T) {
	files := storetest.Sample()
	for _, name := range []string{"v2-consolidated", "v3-consolidated", "invalid-inner-shape", "invalid-truncated-json", "invalid-unknown-codec"} {
		for key, data := range corpusFiles(t, name) {
			files[name+"/"+key] = data
		}
	}
	maps.DeleteFunc(files, func(key string, data []byte) bool {
		return strings.HasPrefix(key, "v3") && strings.Contains(string(data), "sharding_indexed")
	})
	shown := view(t, memory.New(files), 1<<20)
	storetest.Run(t, shown, files)
	storetest.Run(t, stored.New(memory.New(files)), files)
	storetest.RunWriter(t, stored.New(memory.New(nil)))

	array, err := store.Resolve(t.Context(), shown, "invalid-inner-shape/a")
	testenv.Check(t, err)
	if description, err := store.Describe(t.Context(), array); !strings.Contains(fmt.Sprint(description.Notes), "does not divide") {
		t.Errorf("notes %q, %v", description.Notes, err)
	}
}

func TestDamageFailsOneShardAndHidesNothing(t *testing.T) {
	sound := corpusFiles(t, "shard-index-end")
	want := storetest.Contents(t, view(t, memory.New(sound), 1<<20))
	const key = "a/c/0/0"
	shard := sound[key]
	for name, damaged := range map[string][]byte{
		"empty": {}, "cut short": shard[:len(shard)-1], "index only": shard[len(shard)-20:],
		"flipped bit": append(slices.Clone(shard[:len(shard)-1]), shard[len(shard)-1]^1),
	} {
		files := maps.Clone(sound)
		files[key] = damaged
		shown, read, failed := view(t, memory.New(files), 1<<20), 0, 0
		for listed, err := range store.Walk(t.Context(), shown) {
			testenv.Check(t, err)
			switch _, data, err := store.ReadFile(t.Context(), shown, listed, 1<<20); {
			case err == nil && slices.Equal(data, want[listed]):
				read++
			case err != nil && !errors.Is(err, store.ErrNotFound) && strings.Contains(err.Error(), "shard c/0/0: damaged"):
				failed++
			default:
				t.Errorf("%s: %s: %v", name, listed, err)
			}
		}
		if failed == 0 || read <= 2 || read+failed < len(want) {
			t.Errorf("%s: %d files read and %d failed, of %d", name, read, failed, len(want))
		}
	}
}

func TestAListingFailsWhereAShardCannotBeFetched(t *testing.T) {
	source := zarrtest.NewStore(zarrtest.Array{Shape: []int64{4}, Chunks: []int64{1}, Shards: []int64{2}, Size: 1}.Files(""))
	down := errors.New("the server is down")
	source.Before = func(key string) error { return map[string]error{"c/0": down}[key] }
	var names []string
	var failure error
	for entry, err := range store.Sub(view(t, source, 1<<20), "c").List(t.Context()) {
		failure = err
		if err == nil {
			names = append(names, entry.Name)
		}
	}
	if !slices.Equal(names, []string{"2", "3"}) || !errors.Is(failure, down) {
		t.Errorf("listed %q, then %v", names, failure)
	}
}

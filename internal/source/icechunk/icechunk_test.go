package icechunk_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/icechunk"
	"github.com/zarrfs/zarrfs/internal/source/references"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/icetest"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/store/storetest"
)

const (
	group  = `{"zarr_format": 3, "node_type": "group"}`
	onDisk = location.Location("/data/repo")
	remote = location.Location("s3://bucket/repo")
)

// A spy is the files of a repository, and notes which of them are fetched.
type spy struct {
	store.Dir
	mu   sync.Mutex
	keys []string
}

func (s *spy) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	s.mu.Lock()
	s.keys = append(s.keys, key)
	s.mu.Unlock()
	return store.Fetch(ctx, s.Dir, key, r)
}

// take returns how many files in a folder were fetched since it was last asked about that.
func (s *spy) take(folder string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := len(s.keys)
	s.keys = slices.DeleteFunc(s.keys, func(key string) bool { return strings.HasPrefix(key, folder+"/") })
	return before - len(s.keys)
}

func newCache(t testing.TB, size int64) *cache.Cache {
	c := cache.New(cache.Options{Size: size})
	t.Cleanup(c.Close)
	return c
}

// tryOpen opens a revision whose virtual chunks can lead nowhere.
func tryOpen(ctx context.Context, dir store.Dir, at location.Location, c *cache.Cache, revision icechunk.Revision) (store.Dir, error) {
	repository, err := icechunk.Open(ctx, dir, at, c)
	if err != nil {
		return nil, err
	}
	id, err := repository.Resolve(ctx, revision)
	if err != nil {
		return nil, err
	}
	snapshot, err := repository.Snapshot(ctx, id)
	if err != nil {
		return nil, err
	}
	return snapshot.Dir(ctx, func(format references.Format) *references.Targets {
		noDir := func(location.Location, func(location.Location) error) (store.Dir, error) {
			return nil, errors.ErrUnsupported
		}
		return references.New(references.Options{Format: format, Source: at, Cache: c, Dir: noDir})
	})
}

func open(t *testing.T, dir store.Dir, at location.Location) store.Dir {
	return testenv.Must(tryOpen(t.Context(), dir, at, newCache(t, 0), icechunk.DefaultRevision))
}

func readKey(t testing.TB, dir store.Dir, key string) ([]byte, error) {
	_, data, err := store.ReadFile(t.Context(), dir, key, 1<<20)
	return data, err
}

// square returns the keys of the array "a", which has n by n chunks of one byte.
func square(n int64) map[string][]byte {
	keys := zarrtest.Array{Shape: []int64{n, n}, Chunks: []int64{1, 1}, Size: 1}.Files("a")
	keys["zarr.json"] = []byte(group)
	return keys
}

func keysIn(files map[string][]byte, folder string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(key string) bool { return !strings.HasPrefix(key, folder+"/") })
}

func TestASnapshotHasTheKeysThatWereCommitted(t *testing.T) {
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		r := icetest.New(testenv.Pick[byte](random, 1, 2))
		r.InlineUpTo, r.Split = testenv.Pick(random, 0, 40, 1<<20), testenv.Pick[uint32](random, 0, 1, 2, 3)
		r.Packed, r.Uncompressed = random.IntN(2) == 0, random.IntN(4) == 0
		want := map[string][]byte{"zarr.json": []byte(group), "a/zarr.json": []byte(group)}
		committed := maps.Clone(want)
		for _, path := range []string{"a/b", "a-b", "no group/温度"} {
			array := zarrtest.Random(random, 16)
			stored := array.Files(path)
			// The array shrinks, and keeps the references beyond its end.
			for axis := range array.Shape {
				array.Shape[axis] -= random.Int64N(array.Shape[axis]/2 + 1)
			}
			stored[path+"/zarr.json"] = array.Metadata()
			array.Absent = 0
			for key := range array.Files(path) {
				if data, isStored := stored[key]; isStored {
					want[key] = data
				}
			}
			maps.Copy(committed, stored)
		}
		r.Commit(committed, nil, "branch.main")
		at := testenv.Pick(random, onDisk, remote)
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			root := open(t, memory.New(r.Files), at)
			if got := storetest.Contents(t, root); !maps.EqualFunc(got, want, bytes.Equal) {
				t.Errorf("got the keys %q, want %q", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
			}
			for key := range committed {
				if _, err := readKey(t, root, key); want[key] == nil && !errors.Is(err, store.ErrNotFound) {
					t.Errorf("%s is beyond the end, and gave %v", key, err)
				}
			}
		})
	}
}

func TestASnapshotIsATree(t *testing.T) {
	keys := square(3)
	delete(keys, "a/c/1/1")
	keys["dots/zarr.json"] = bytes.Replace(keys["a/zarr.json"], []byte(`"default"`), []byte(`"default","configuration":{"separator":"."}`), 1)
	keys["dots/c.0.2"], keys["dots/c.1.0"], keys["dots/c.1.2"] = []byte("inline"), []byte("x"), []byte("a native chunk")
	r := icetest.New(2)
	r.InlineUpTo, r.Split = 8, 2
	r.Commit(keys, nil, "branch.main")
	storetest.Run(t, open(t, memory.New(r.Files), onDisk), keys)
	storetest.Run(t, open(t, memory.New(r.Files), remote), keys)
}

func TestRevisions(t *testing.T) {
	for _, spec := range []byte{1, 2} {
		r := icetest.New(spec)
		commit := func(n int64, refs ...string) string { return r.Commit(square(n), nil, refs...) }
		first := commit(1, "tag.v1.0", "tag.gone", "tag.été#1")
		second, third := commit(2, "branch.dev"), commit(3, "branch.main")
		r.DeleteTag("gone")
		repository := testenv.Must(icechunk.Open(t.Context(), memory.New(r.Files), onDisk, newCache(t, 0)))
		for text, want := range map[string]string{
			"branch.main": third, "branch.dev": second, "tag.v1.0": first, "tag.été#1": first, strings.ToLower(second): second,
		} {
			if got, err := repository.Resolve(t.Context(), testenv.Must(icechunk.ParseRevision(" "+text+" "))); got.String() != want {
				t.Errorf("spec %d: %q gave %s and %v, want %s", spec, text, got, err, want)
			}
		}
		for _, revision := range []icechunk.Revision{"tag.gone", "tag.main", "branch.x/../branch.main"} {
			_, err := repository.Resolve(t.Context(), revision)
			testenv.WantFailure(t, err, "there is no", `"branch.dev", "branch.main", "tag.v1.0", "tag.été#1" or`)
		}
		_, err := repository.Snapshot(t.Context(), icechunk.ID{1})
		testenv.WantFailure(t, err, "there is no snapshot 04000000000000000000")
	}
	for text, want := range map[string]string{"main": `"branch.main"`, "tag.": `"tag.NAME"`, "1CECHNKREP0F1RSTCMT1": "20 characters"} {
		_, err := icechunk.ParseRevision(text)
		testenv.WantFailure(t, err, want)
	}
}

func TestOnlyTheNeededManifestsAreLoaded(t *testing.T) {
	r, keys := icetest.New(2), square(8)
	r.Split = 2
	r.Commit(keys, nil, "branch.main")
	files := &spy{Dir: memory.New(r.Files)}
	root := open(t, files, remote)
	want := func(what string, manifests, chunks int) {
		t.Helper()
		if m, c := files.take("manifests"), files.take("chunks"); m != manifests || c != chunks {
			t.Errorf("%s fetched %d manifests and %d chunks, want %d and %d", what, m, c, manifests, chunks)
		}
	}
	list := func(key string) {
		for _, err := range testenv.Must(store.ResolveDir(t.Context(), root, key)).List(t.Context()) {
			testenv.Check(t, err)
		}
	}
	testenv.Must(readKey(t, root, "a/zarr.json"))
	want("the metadata", 0, 0)
	testenv.Must(store.Stat(t.Context(), root, "a/c/7/7"))
	want("a stat", 1, 0)
	testenv.Must(readKey(t, root, "a/c/6/6"))
	want("its neighbour", 0, 1)
	list("a")
	want("listing the array", 1, 0)
	list("a/c")
	want("listing its rows", 3, 0)
	list("a/c/3")
	want("listing one row", 3, 0)
}

func TestAChunkThatIsReadInStepsIsFetchedOnce(t *testing.T) {
	r, keys := icetest.New(2), zarrtest.Array{Shape: []int64{100}, Chunks: []int64{100}, Size: 1}.Files("")
	r.Commit(keys, nil, "branch.main")
	stored := zarrtest.NewStore(r.Files)
	file := testenv.Must(store.Stat(t.Context(), open(t, stored, remote), "c/0"))
	before := stored.Requests.Load()
	var got []byte
	for off := int64(0); off < 100; off += 10 {
		got = append(got, testenv.Must(store.ReadRange(t.Context(), file, store.Range{Offset: off, Length: 10}))...)
	}
	if reads := stored.Requests.Load() - before; !bytes.Equal(got, keys["c/0"]) || reads != 1 {
		t.Errorf("got %v in %d reads", got, reads)
	}
}

func TestAManifestAboveTheBudgetIsLoadedOnce(t *testing.T) {
	const n, budget = 200, 256 << 10
	r, keys := icetest.New(2), square(n)
	r.InlineUpTo = 1
	r.Commit(keys, nil, "branch.main")
	files, c := &spy{Dir: memory.New(r.Files)}, newCache(t, budget)
	root := testenv.Must(tryOpen(t.Context(), files, remote, c, icechunk.DefaultRevision))
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		key := fmt.Sprint("a/c/", random.IntN(n), "/", random.IntN(n))
		if got, err := readKey(t, root, key); !bytes.Equal(got, keys[key]) {
			t.Fatalf("%s is %v and %v, want %v", key, got, err, keys[key])
		}
	}
	if stats, loads := c.Stats(), files.take("manifests"); stats.Spilled < 4*budget || loads != 1 {
		t.Errorf("the manifest was loaded %d times, and the cache has %+v", loads, stats)
	}
}

func TestDamageIsAFailure(t *testing.T) {
	const versionByte, typeByte = 36, 37
	setByte := func(at int, value byte) func([]byte) []byte {
		return func(data []byte) []byte { return slices.Replace(data, at, at+1, value) }
	}
	remove := func([]byte) []byte { return nil }
	halve := func(data []byte) []byte { return data[:len(data)/2] }
	index := func(y, x byte) []byte { return []byte{2, 0, 0, 0, y, 0, 0, 0, x, 0, 0, 0} }
	disorder := func(data []byte) []byte { return bytes.Replace(data, index(0, 1), index(3, 1), 1) }
	for _, c := range []struct {
		folder string
		damage func([]byte) []byte
		want   string
	}{
		{"repo", setByte(versionByte, 3), "spec version 3"},
		{"repo", halve, "damaged"},
		{"snapshots", setByte(versionByte, 3), "spec version 3"},
		{"snapshots", setByte(typeByte, 2), "file type 2"},
		{"snapshots", remove, "there is no snapshot"},
		{"manifests", setByte(0, 'x'), "lacks the header"},
		{"manifests", setByte(typeByte+1, 9), "compression algorithm 9"},
		{"manifests", remove, "is missing"},
		{"manifests", halve, "damaged"},
		{"manifests", disorder, "comes after"},
		{"chunks", remove, "is missing"},
		{"chunks", halve, "too short"},
	} {
		for _, at := range []location.Location{onDisk, remote} {
			r := icetest.New(2)
			r.Uncompressed = true
			r.Commit(square(4), nil, "branch.main")
			for key, data := range r.Files {
				if !strings.HasPrefix(key, c.folder) {
					continue
				}
				r.Files[key] = c.damage(data)
				if r.Files[key] == nil {
					delete(r.Files, key)
				}
			}
			root, err := tryOpen(t.Context(), memory.New(r.Files), at, newCache(t, 0), icechunk.DefaultRevision)
			if err == nil {
				_, err = readKey(t, root, "a/c/0/1")
			}
			testenv.WantFailure(t, err, c.want)
		}
	}
}

func TestAManifestUnderAnotherNameIsRefused(t *testing.T) {
	r := icetest.New(1)
	r.Split = 1
	r.Commit(map[string][]byte{"zarr.json": square(2)["a/zarr.json"], "c/0/0": {1}, "c/0/1": {2}}, nil, "branch.main")
	names := keysIn(r.Files, "manifests")
	r.Files[names[0]], r.Files[names[1]] = r.Files[names[1]], r.Files[names[0]]
	_, err := readKey(t, open(t, memory.New(r.Files), onDisk), "c/0/0")
	testenv.WantFailure(t, err, "it is the manifest")
}

func TestAnArrayWithUnknownMetadataHasNoAbsentChunks(t *testing.T) {
	r, keys := icetest.New(2), square(1)
	keys["b/zarr.json"] = bytes.Replace(keys["a/zarr.json"], []byte("regular"), []byte("hexagonal"), 1)
	r.Commit(keys, nil, "branch.main")
	root := open(t, memory.New(r.Files), onDisk)
	testenv.Must(readKey(t, root, "a/c/0/0"))
	testenv.Must(readKey(t, root, "b/zarr.json"))
	_, err := readKey(t, root, "b/c/0/0")
	testenv.WantFailure(t, err, "hexagonal")
}

func TestStaleConsolidatedMetadataIsLeftOut(t *testing.T) {
	r := icetest.New(2)
	r.Commit(map[string][]byte{"zarr.json": []byte(`{"zarr_format": 3, "node_type": "group", "attributes": {"kept": 1},
		"consolidated_metadata": {"kind": "inline", "must_understand": false, "metadata": {}}}`)}, nil, "branch.main")
	got := string(testenv.Must(readKey(t, open(t, memory.New(r.Files), onDisk), "zarr.json")))
	if strings.Contains(got, "consolidated") || !strings.Contains(got, "kept") {
		t.Errorf("got %s", got)
	}
}

func TestAnyFileCalledRepoMakesNoRepository(t *testing.T) {
	_, err := icechunk.Open(t.Context(), memory.New(map[string][]byte{"repo": []byte("#!/bin/sh")}), onDisk, newCache(t, 0))
	if !errors.Is(err, icechunk.ErrNotRepository) {
		t.Errorf("got %v", err)
	}
}

package writeback_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// withShardsOfFour returns a rig that shards new series, in either view.
func withShardsOfFour(t *testing.T, v2View bool) *rig {
	r := newRig(t, 0)
	testenv.Check(t, r.Close())
	r.v2View, r.shardShape = v2View, func(string, *meta.Array) ([]int64, error) { return []int64{4}, nil }
	r.open()
	return r
}

func (r *rig) keysBelow(dir string) (keys []string) {
	r.Helper()
	for key, err := range store.Walk(r.Context(), store.Sub(r.source, dir)) {
		testenv.Check(r, err)
		keys = append(keys, key)
	}
	slices.Sort(keys)
	return keys
}

// failFrom makes the store fail from its nth change on.
func (r *rig) failFrom(n int64) {
	var changes atomic.Int64
	r.source.beforeChange.Store(new(func() {
		if changes.Add(1) == n {
			r.source.failing.Store(true)
		}
	}))
}

func (r *rig) mend() {
	r.source.beforeChange.Store(nil)
	r.source.failing.Store(false)
}

func TestLooseChunksSurviveAFailureAtEachStep(t *testing.T) {
	chunks := map[string][]byte{}
	for _, i := range []int{0, 1, 2, 5, 6, 9} { // 1 and 2 are also the keys of shards
		chunks[fmt.Sprint("b/c/", i)] = fmt.Append(nil, "chunk ", i)
	}
	for _, ending := range []string{"retry", "replay", "replay in the store view", "lost journal"} {
		for step, failed := int64(1), true; failed; step++ {
			r := withShardsOfFour(t, false)
			r.source.Write(t, maps.Clone(chunks))
			r.source.faults.Store(step) // so that some changes fail after they have happened
			r.failFrom(step)
			failed = r.write("b/zarr.json", series(10)) != nil
			if r.stored("b/zarr.json") != "" {
				wantChunks(r, chunks, r.stored)
			}
			r.mend()
			if ending != "retry" {
				if dead := r.die(); ending == "lost journal" {
					testenv.Check(t, os.RemoveAll(dead))
				}
				r.storeView = strings.HasSuffix(ending, "view")
				r.open()
				testenv.Check(t, r.Close())
				r.storeView = false
				r.open()
			}
			if ending != "lost journal" {
				wantChunks(r, chunks, r.read)
			}
			r.put("b/zarr.json", series(10))
			r.sync()
			wantChunks(r, chunks, r.stored)
			keys := slices.DeleteFunc(r.keysBelow("b"), func(key string) bool { return ending == "lost journal" && strings.Contains(key, "/notice-") })
			if got := fmt.Sprint(keys); got != "[c/0 c/1 c/2 zarr.json]" {
				t.Fatalf("%s after step %d: the store has %s", ending, step, got)
			}
		}
	}
}

func TestAnotherMountWritesWhileLooseChunksArePacked(t *testing.T) {
	for step, reached := int64(1), true; reached; step++ {
		r := withShardsOfFour(t, false)
		chunks := map[string][]byte{"b/c/0": []byte("zero"), "b/c/1": []byte("one"), "b/c/6": []byte("six")}
		r.source.Write(t, maps.Clone(chunks))
		rival := *r
		rival.dir = t.TempDir()
		rival.open()
		var changes atomic.Int64
		r.source.beforeChange.Store(new(func() {
			if changes.Add(1) != step {
				return
			}
			for _, key := range []string{"b/c/1", "b/c/2", "b/c/9"} {
				if err := rival.write(key, "rival's "+key); err != nil {
					t.Errorf("at step %d: %v", step, err)
				}
			}
		}))
		r.put("b/zarr.json", series(10))
		r.mend()
		testenv.Check(t, rival.Close())
		if reached = changes.Load() >= step; reached {
			for _, key := range []string{"b/c/1", "b/c/2", "b/c/9"} {
				chunks[key] = []byte("rival's " + key)
			}
		}
		wantChunks(r, chunks, r.stored)
	}
}

func wantChunks(r *rig, chunks map[string][]byte, read func(string) string) {
	r.Helper()
	for i := range 10 {
		key := fmt.Sprint("b/c/", i)
		if got := read(key); got != string(chunks[key]) {
			r.Fatalf("%s is %q", key, got)
		}
	}
}

func TestLooseChunksStayIfPackingWouldHarmThem(t *testing.T) {
	for other, reason := range map[string]string{"b/.zarray": "v2 array", "b/c/10": "outside its shape"} {
		r := withShardsOfFour(t, false)
		r.source.Write(t, map[string][]byte{"b/c/1": []byte("x"), other: []byte("y")})
		r.put("b/zarr.json", series(10))
		if keys := r.keysBelow("b"); len(keys) != 3 || r.stored("b/c/1") != "x" {
			t.Errorf("beside %s, the store has %s", other, keys)
		}
		if warnings := r.Stats().Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], reason) {
			t.Errorf("beside %s, the warnings are %q", other, warnings)
		}
	}
}

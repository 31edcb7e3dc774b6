package icechunk_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/source/icechunk"
	"github.com/zarrfs/zarrfs/internal/testenv/icetest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
)

// FuzzRepository replaces one file of a sound repository of either version, and reads what is left.
func FuzzRepository(f *testing.F) {
	type place struct {
		files map[string][]byte
		key   string
	}
	var places []place
	for _, spec := range []byte{1, 2} {
		r, keys := icetest.New(spec), square(2)
		r.InlineUpTo, r.Uncompressed, r.Containers = 1, true, map[string]string{"named": "s3://bucket/"}
		keys["a/c/0/0"] = []byte("native")
		delete(keys, "a/c/1/1")
		r.Commit(keys, map[string]icetest.Virtual{"a/c/1/1": {Location: "vcc://named/x", Length: 1, ETag: "e"}}, "branch.main", "tag.v1")
		for _, key := range slices.Sorted(maps.Keys(r.Files)) {
			if !strings.HasPrefix(key, "chunks/") {
				f.Add(uint8(len(places)), r.Files[key])
				places = append(places, place{r.Files, key})
			}
		}
	}
	f.Fuzz(func(t *testing.T, number uint8, data []byte) {
		chosen := places[int(number)%len(places)]
		files := maps.Clone(chosen.files)
		files[chosen.key] = data
		c := cache.New(cache.Options{Size: 16 << 20, DirSize: 16 << 20})
		defer c.Close()
		check := func(err error) {
			// The cache turns a panic into an error.
			if err != nil && strings.Contains(err.Error(), "runtime error") {
				t.Fatal(err)
			}
		}
		root, err := tryOpen(t.Context(), memory.New(files), remote, c, icechunk.Revision("tag.v1"))
		check(err)
		if err != nil {
			return
		}
		for key, err := range store.Walk(t.Context(), root) {
			if err == nil {
				_, err = readKey(t, root, key)
			}
			check(err)
		}
	})
}

//go:build integration

package library_test

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs"
	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/mount"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/view/chunks"
	"github.com/zarrfs/zarrfs/view/files"
	"github.com/zarrfs/zarrfs/view/stored"
	v2 "github.com/zarrfs/zarrfs/view/v2"
	"github.com/zarrfs/zarrfs/zarr"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// TestSameValuesEverywhere reads the same arrays through every backend, view and
// cache size, on real mounts, while their chunks are replaced, added and removed.
// During a change each value must be the old or the new one, and after the TTL
// the new one.
func TestSameValuesEverywhere(t *testing.T) {
	testenv.NeedFUSE(t)
	const ttl = 40 * time.Millisecond
	for _, backend := range changingBackends {
		t.Run(backend.name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(15, 1))
			old := changingArrays()
			source, replace := backend.start(t)
			replace(nil, hierarchyOf(old))

			var readers []valueReader
			// The smallest budget is below the size of any chunk.
			for _, budget := range []int64{2 << 10, 48 << 10, 64 << 20} {
				for _, view := range []string{"store", "chunks", "v2", "files"} {
					readers = append(readers, mountView(t, source, view, budget, ttl))
				}
			}
			checkReaders(t, readers, old, old)
			for range 2 {
				current := maps.Clone(old)
				for _, path := range slices.Sorted(maps.Keys(current)) {
					array := current[path]
					array.Seed = random.Uint64()
					current[path] = array
				}
				var during sync.WaitGroup
				during.Go(func() { checkReaders(t, readers, old, current) })
				replace(hierarchyOf(old), hierarchyOf(current))
				during.Wait()
				time.Sleep(ttl)
				checkReaders(t, readers, current, current)
				old = current
			}
		})
	}
}

// changingArrays have ragged edges and absent chunks, and chunks of 4 KiB or more.
// The uncompressed one keeps the sizes of its objects when its values change.
func changingArrays() map[string]zarrtest.Array {
	return map[string]zarrtest.Array{
		"sharded": {Shape: []int64{70, 50}, Chunks: []int64{32, 32}, Shards: []int64{64, 64}, Size: 4, Compressor: "zstd", Absent: 0.3},
		"turned":  {Shape: []int64{3, 20, 30}, Chunks: []int64{2, 16, 32}, Size: 8, Compressor: "gzip", Transposed: true, BigEndian: true, Absent: 0.3},
		"plain":   {Shape: []int64{7000}, Chunks: []int64{2048}, Shards: []int64{4096}, Size: 2},
	}
}

func hierarchyOf(arrays map[string]zarrtest.Array) map[string][]byte {
	keys := zarrtest.Files(arrays)
	keys["zarr.json"] = []byte(`{"zarr_format": 3, "node_type": "group"}`)
	return keys
}

// A replacer turns a store that has the old keys into one that has the current ones.
type replacer func(old, current map[string][]byte)

var changingBackends = []struct {
	name  string
	start func(t *testing.T) (source string, replace replacer)
}{
	{"directory", changingDirectory},
	{"stored zip", func(t *testing.T) (string, replacer) { return changingZip(t, zip.Store) }},
	{"deflated zip", func(t *testing.T) (string, replacer) { return changingZip(t, zip.Deflate) }},
	{"HTTP with listings", func(t *testing.T) (string, replacer) { return changingSite(t, true) }},
	{"HTTP without listings", func(t *testing.T) (string, replacer) { return changingSite(t, false) }},
	{"S3", func(t *testing.T) (string, replacer) { return changingBucket(t, servers.MinIO(t)) }},
	{"GCS", func(t *testing.T) (string, replacer) { return changingBucket(t, servers.FakeGCS(t)) }},
	{"composite", func(t *testing.T) (string, replacer) { return changingLayout(t, "mounts", "%q") }},
	{"concat", func(t *testing.T) (string, replacer) {
		return changingLayout(t, "arrays", "{concat: {dim: 0, sources: [%q]}}")
	}},
}

// keyByKey changes the store at source one key at a time, and leaves alone what is equal.
func keyByKey(t *testing.T, source string) replacer {
	opened, err := zarrfs.Open(t.Context(), source, zarrfs.Options{})
	testenv.Check(t, err)
	t.Cleanup(opened.Close)
	return func(old, current map[string][]byte) {
		for _, key := range slices.Sorted(maps.Keys(current)) {
			if !bytes.Equal(old[key], current[key]) {
				testenv.Check(t, store.PutBytes(t.Context(), opened.Root(), key, store.Condition{}, current[key]))
			}
		}
		for key := range old {
			if current[key] == nil {
				testenv.Check(t, store.Delete(t.Context(), opened.Root(), key, store.Condition{}))
			}
		}
	}
}

func changingDirectory(t *testing.T) (string, replacer) {
	dir := t.TempDir()
	return dir, keyByKey(t, dir)
}

func changingSite(t *testing.T, listings bool) (string, replacer) {
	dir, replace := changingDirectory(t)
	return servers.Web(t, servers.Files(dir, listings)), replace
}

func changingBucket(t *testing.T, server *servers.Server) (string, replacer) {
	servers.Setenv(t, server.URL)
	bucket, err := zarrfs.Open(t.Context(), server.Root, zarrfs.Options{})
	testenv.Check(t, err)
	defer bucket.Close()
	testenv.Check(t, store.PutBytes(t.Context(), bucket.Root(), "s.zarr/zarr.json", store.Condition{}, hierarchyOf(nil)["zarr.json"]))
	return server.Root + "/s.zarr", keyByKey(t, server.Root+"/s.zarr")
}

// changingLayout gives each array an entry in a section of a layout file.
func changingLayout(t *testing.T, section, entry string) (string, replacer) {
	dir, replace := changingDirectory(t)
	text := "zarrfs: 1\n" + section + ":\n"
	for path := range changingArrays() {
		text += "  " + path + ": " + fmt.Sprintf(entry, filepath.Join(dir, path)) + "\n"
	}
	return filepath.Join(testenv.WriteFiles(t, t.TempDir(), map[string]string{"layout.yaml": text}), "layout.yaml"), replace
}

func changingZip(t *testing.T, method uint16) (string, replacer) {
	path := filepath.Join(t.TempDir(), "store.zip")
	return path, func(_, current map[string][]byte) {
		var content bytes.Buffer
		archive := zip.NewWriter(&content)
		for _, key := range slices.Sorted(maps.Keys(current)) {
			entry := testenv.Must(archive.CreateHeader(&zip.FileHeader{Name: key, Method: method}))
			testenv.Must(entry.Write(current[key]))
		}
		testenv.Check(t, archive.Close())
		testenv.Check(t, os.WriteFile(path+".new", content.Bytes(), 0o644))
		testenv.Check(t, os.Rename(path+".new", path))
	}
}

// A valueReader returns all values of the array at a path, as one mount has them.
type valueReader struct {
	name string
	read func(path string, size int) ([]byte, error)
}

func mountView(t *testing.T, location, view string, budget int64, ttl time.Duration) valueReader {
	quiet := slog.New(slog.DiscardHandler)
	source, err := zarrfs.Open(t.Context(), location, zarrfs.Options{Cache: cache.Options{Size: budget, Dir: t.TempDir()}, TTL: &ttl, Log: quiet})
	testenv.Check(t, err)
	t.Cleanup(source.Close)
	var root store.Dir
	switch view {
	case "store":
		root = stored.New(source.Root())
	case "chunks":
		root = chunks.New(source.Root(), chunks.Options{Cache: source.Cache(), TTL: source.LayerTTL(), Log: quiet})
	case "v2":
		root, err = v2.New(t.Context(), source.Root(), v2.Options{Cache: source.Cache(), TTL: source.LayerTTL(), Log: quiet})
	case "files":
		root, err = files.New(t.Context(), source.Root(), files.Options{Cache: source.Cache(), TTL: source.LayerTTL(), Log: quiet, Formats: []string{"npy"}})
	}
	testenv.Check(t, err)
	dir := t.TempDir()
	var log lockedBuffer
	mounted, err := mount.New(dir, root, mount.Options{TTL: source.LayerTTL(), Log: slog.New(slog.NewTextHandler(&log, nil))})
	testenv.Check(t, err)
	name := fmt.Sprintf("the %s view in %d bytes", view, budget)
	t.Cleanup(func() {
		testenv.Check(t, mounted.Close())
		if t.Failed() {
			t.Logf("%s:\n%s", name, log.String())
		}
	})
	return valueReader{name, func(path string, size int) ([]byte, error) {
		if view != "files" {
			return readMountedArray(t.Context(), dir, path, size)
		}
		content, err := os.ReadFile(filepath.Join(dir, path+".npy"))
		return content[max(len(content)-size, 0):], err
	}}
}

type lockedBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

func readMountedArray(ctx context.Context, dir, path string, size int) ([]byte, error) {
	budget := cache.New(cache.Options{})
	defer budget.Close()
	array, err := zarr.Open(ctx, wholeFiles{memory.New(nil), dir}, path, zarr.Options{Cache: budget, TTL: time.Hour})
	if err != nil {
		return nil, err
	}
	values := make([]byte, size)
	return values, array.Read(ctx, values, grid.Whole(array.Shape()))
}

// wholeFiles reads keys as zarr-python does: by name, whole, and with no descriptor left open.
type wholeFiles struct {
	store.Dir
	dir string
}

func (w wholeFiles) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	content, err := os.ReadFile(filepath.Join(w.dir, key))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil, store.NotFound(key)
	} else if err != nil {
		return nil, nil, err
	}
	file := store.Bytes(content, time.Time{})
	data, err := store.ReadRange(ctx, file, r)
	return file, data, err
}

// checkReaders has all readers read every array at once. Each element must be
// that of old or of current. A file may be stale only if those differ.
func checkReaders(t *testing.T, readers []valueReader, old, current map[string]zarrtest.Array) {
	var all sync.WaitGroup
	for path, array := range current {
		whole := grid.Whole(array.Shape)
		before, after := old[path].Values(whole), array.Values(whole)
		changing := old[path].Seed != array.Seed
		for _, reader := range readers {
			all.Go(func() {
				got, err := reader.read(path, len(after))
				if changing && errors.Is(err, syscall.ESTALE) {
					return
				}
				if err != nil || len(got) != len(after) {
					t.Errorf("%s in %s (changing: %t): %d bytes, %v", path, reader.name, changing, len(got), err)
					return
				}
				for start := 0; start < len(got); start += array.Size {
					end := start + array.Size
					if !bytes.Equal(got[start:end], before[start:end]) && !bytes.Equal(got[start:end], after[start:end]) {
						t.Errorf("%s in %s (changing: %t): element %d is wrong", path, reader.name, changing, start/array.Size)
						return
					}
				}
			})
		}
	}
	all.Wait()
}

//go:build integration

package test

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/mount"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
	"github.com/zarrfs/zarrfs/view/chunks"
	"github.com/zarrfs/zarrfs/view/stored"
)

// nestedV2Array returns the files of a v2 array a, whose chunks are a/0/0 and a/1/0.
func nestedV2Array(dtype string) map[string]string {
	return map[string]string{
		".zgroup": `{"zarr_format": 2}`, "a/0/0": "x", "a/1/0": "y",
		"a/.zarray": fmt.Sprintf(`{"zarr_format": 2, "shape": [2, 1], "chunks": [1, 1], "dtype": %s, "fill_value": null,
			"order": "C", "compressor": null, "filters": null, "dimension_separator": "/"}`, dtype),
	}
}

// wantUnreadableFile checks that zarr-python 2, which takes a key for absent
// unless stat finds a regular file, would get an error from path.
func wantUnreadableFile(t *testing.T, path string) {
	t.Helper()
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		t.Errorf("stat finds no file at %s: %v", path, err)
	}
	wantErrno(t, path, syscall.EIO)
}

func TestDamagedMetadataMakesNoChunkAbsent(t *testing.T) {
	source := sampleStore(t)
	v2, chunks := mountSource(t, source, "--view", "v2", "--ttl", "0"), mountSource(t, source, "--ttl", "0")
	readFile(t, v2, "a/.zarray")
	readFile(t, chunks, "a/zarr.json")
	document := readFile(t, source, "a/zarr.json")

	testenv.Check(t, os.Truncate(filepath.Join(source, "a/zarr.json"), 30))
	wantUnreadableFile(t, filepath.Join(v2, "a/1"))
	wantUnreadableFile(t, filepath.Join(v2, "a/.zarray"))
	wantErrno(t, filepath.Join(chunks, "a/c/1"), syscall.EIO) // which is also the key of a shard
	wantErrno(t, filepath.Join(chunks, "a/c/2"), syscall.EIO)

	testenv.WriteFiles(t, source, map[string][]byte{"a/zarr.json": document})
	if readFile(t, v2, "a/1")[0] != 'b' || readFile(t, chunks, "a/c/2")[0] != 'c' {
		t.Error("wrong bytes once the metadata is mended")
	}
}

func TestAMountOfTheLibraryShowsNoFailureAsAbsent(t *testing.T) {
	budget := cache.New(cache.Options{Size: 1 << 20})
	defer budget.Close()
	quiet := slog.New(slog.DiscardHandler)
	for _, view := range []func(store.Dir) store.Dir{
		stored.New,
		func(source store.Dir) store.Dir { return chunks.New(source, chunks.Options{Cache: budget, Log: quiet}) },
	} {
		// zarr-python knows types that zarrfs only passes on.
		for _, dtype := range []string{`"|u1"`, `"<f16"`} {
			source, dir := testenv.WriteFiles(t, t.TempDir(), nestedV2Array(dtype)), mountPoint(t)
			m, err := mount.New(dir, view(testenv.Must(new(local.FS).OpenDir(source))), mount.Options{Log: quiet})
			testenv.Check(t, err)
			readFile(t, dir, "a/.zarray")
			testenv.Check(t, os.RemoveAll(source))
			wantUnreadableFile(t, filepath.Join(dir, "a/1/0"))
			testenv.Check(t, m.Close())
		}
	}
}

// replaceWithDirectory puts an empty directory in the place of a file.
func replaceWithDirectory(t *testing.T, source, key string) string {
	path := filepath.Join(source, key)
	testenv.Check(t, errors.Join(os.Remove(path), os.Mkdir(path, 0o777)))
	return source
}

func TestADirectoryInThePlaceOfAChunkIsAFailure(t *testing.T) {
	sharded := replaceWithDirectory(t, sampleStore(t), "a/c/1")
	plain := replaceWithDirectory(t, testenv.WriteFiles(t, t.TempDir(), nestedV2Array(`"|u1"`)), "a/1/0")
	otherChunks := map[string]string{sharded: "65536", plain: "2,1"}
	for source, keys := range map[string]map[string]string{
		sharded: {"store": "a/c/1", "chunks": "a/c/2", "v2": "a/2", "files": "a.raw"},
		plain:   {"store": "a/1/0", "chunks": "a/1/0", "v2": "a/1.0", "files": "a.raw"},
	} {
		for view, key := range keys {
			wantErrno(t, filepath.Join(mountSource(t, source, "--view", view), key), syscall.EIO)
			wantFailure(t, tryZarrfs(t, "cat", "--view", view, source, key), 1, "is a directory, where")
			wantFailure(t, tryZarrfs(t, "copy", "--view", view, source, filepath.Join(t.TempDir(), "copy")), 1, "is a directory, where")
		}
		for _, args := range [][]string{
			{"check", source}, {"rows", source},
			{"convert", source, filepath.Join(t.TempDir(), "same")},
			{"convert", "--chunks", otherChunks[source], source, filepath.Join(t.TempDir(), "rechunked")},
		} {
			r := tryZarrfs(t, args...)
			if r.status != 1 {
				t.Errorf("%q: status %d", args, r.status)
			}
			wantText(t, r.stdout[max(len(r.stdout)-1000, 0):]+r.stderr, "is a directory, where")
		}
	}
}

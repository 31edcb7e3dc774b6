//go:build integration

package mount_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestDamagedMetadataMakesNoChunkAbsent(t *testing.T) {
	t.Parallel()
	source := e2e.SampleStore(t)
	v2, chunks := e2e.Mount(t, source, "--view", "v2", "--ttl", "0"), e2e.Mount(t, source, "--ttl", "0")
	e2e.ReadFile(t, v2, "a/.zarray")
	e2e.ReadFile(t, chunks, "a/zarr.json")
	document := e2e.ReadFile(t, source, "a/zarr.json")

	testenv.Check(t, os.Truncate(filepath.Join(source, "a/zarr.json"), 30))
	e2e.WantUnreadableFile(t, filepath.Join(v2, "a/1"))
	e2e.WantUnreadableFile(t, filepath.Join(v2, "a/.zarray"))
	e2e.WantErrno(t, filepath.Join(chunks, "a/c/1"), syscall.EIO) // which is also the key of a shard
	e2e.WantErrno(t, filepath.Join(chunks, "a/c/2"), syscall.EIO)

	testenv.WriteFiles(t, source, map[string][]byte{"a/zarr.json": document})
	if e2e.ReadFile(t, v2, "a/1")[0] != 'b' || e2e.ReadFile(t, chunks, "a/c/2")[0] != 'c' {
		t.Error("wrong bytes once the metadata is mended")
	}
}

// replaceWithDirectory puts an empty directory in the place of a file.
func replaceWithDirectory(t *testing.T, source, key string) string {
	path := filepath.Join(source, key)
	testenv.Check(t, errors.Join(os.Remove(path), os.Mkdir(path, 0o777)))
	return source
}

func TestADirectoryInThePlaceOfAChunkIsAFailure(t *testing.T) {
	t.Parallel()
	sharded := replaceWithDirectory(t, e2e.SampleStore(t), "a/c/1")
	plain := replaceWithDirectory(t, testenv.WriteFiles(t, t.TempDir(), e2e.NestedV2Array(`"|u1"`)), "a/1/0")
	otherChunks := map[string]string{sharded: "65536", plain: "2,1"}
	for source, keys := range map[string]map[string]string{
		sharded: {"store": "a/c/1", "chunks": "a/c/2", "v2": "a/2", "files": "a.raw"},
		plain:   {"store": "a/1/0", "chunks": "a/1/0", "v2": "a/1.0", "files": "a.raw"},
	} {
		for view, key := range keys {
			e2e.WantErrno(t, filepath.Join(e2e.Mount(t, source, "--view", view), key), syscall.EIO)
			e2e.WantExit(t, e2e.Try(t, "cat", "--view", view, source, key), 1, "is a directory, where")
			e2e.WantExit(t, e2e.Try(t, "copy", "--view", view, source, filepath.Join(t.TempDir(), "copy")), 1, "is a directory, where")
		}
		for _, args := range [][]string{
			{"check", source}, {"rows", source},
			{"convert", source, filepath.Join(t.TempDir(), "same")},
			{"convert", "--chunks", otherChunks[source], source, filepath.Join(t.TempDir(), "rechunked")},
		} {
			r := e2e.Try(t, args...)
			if r.Status != 1 {
				t.Errorf("%q: status %d", args, r.Status)
			}
			e2e.WantText(t, r.Stdout[max(len(r.Stdout)-1000, 0):]+r.Stderr, "is a directory, where")
		}
	}
}

func TestDamageAndLossAreIOErrors(t *testing.T) {
	t.Parallel()
	source := e2e.SampleStore(t)
	testenv.Check(t, os.Truncate(source+"/a/c/0", 0))
	dir := e2e.Mount(t, source, "--ttl", "0")
	e2e.WantErrno(t, dir+"/a/c/0", syscall.EIO)
	e2e.WantErrno(t, dir+"/a/c/1", syscall.EIO)
	if !bytes.Equal(e2e.ReadFile(t, dir, "a/c/2"), e2e.SampleChunk('c')) {
		t.Error("wrong bytes in a sound shard")
	}
	e2e.WantText(t, e2e.Log(t, dir), "a/c/1", "shard c/0: damaged")
	e2e.WantText(t, e2e.Run(t, "status", dir), "shard c/0: damaged")

	testenv.Check(t, os.RemoveAll(source))
	e2e.WantErrno(t, dir+"/a/c/2", syscall.EIO)
	e2e.WantErrno(t, dir+"/a/c/4", syscall.EIO)
}

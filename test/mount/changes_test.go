//go:build integration

package mount_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

const shortTTL = 200 * time.Millisecond

func TestChangedShardShowsAndIsNeverMixed(t *testing.T) {
	t.Parallel()
	changed := e2e.PackShard(e2e.SampleChunk('x'), e2e.SampleChunk('y'))
	for name, change := range map[string]func(path string) error{
		"replaced": func(path string) error { return e2e.ReplaceFile(path, changed) },
		"in place, with its time put back": func(path string) error {
			before, err := os.Stat(path)
			return errors.Join(err, os.WriteFile(path, changed, 0o644), os.Chtimes(path, time.Time{}, before.ModTime()))
		},
	} {
		t.Run(name, func(t *testing.T) {
			source := e2e.SampleStore(t)
			dir := e2e.Mount(t, source, "--ttl", shortTTL.String())
			held := e2e.Open(t, dir, "a/c/0")
			_, err := held.Read(make([]byte, 1))
			testenv.Check(t, err)
			e2e.ReadFile(t, dir, "a/c/1")

			testenv.Check(t, change(filepath.Join(source, "a/c/0")))
			time.Sleep(shortTTL)
			if !bytes.Equal(e2e.ReadFile(t, dir, "a/c/0"), e2e.SampleChunk('x')) || !bytes.Equal(e2e.ReadFile(t, dir, "a/c/1"), e2e.SampleChunk('y')) {
				t.Error("old bytes after the TTL")
			}
			rest, err := io.ReadAll(held)
			if len(bytes.Trim(rest, "a")) > 0 || !errors.Is(err, syscall.ESTALE) && len(rest) != e2e.SampleChunkSize-1 {
				t.Errorf("the open file gave %d bytes, %d of them new, and %v", len(rest), len(bytes.Trim(rest, "a")), err)
			}
		})
	}
}

func TestReopeningAfterESTALEWorksAtOnce(t *testing.T) {
	t.Parallel()
	source := e2e.SampleStore(t)
	dir := e2e.Mount(t, source, "--ttl", "1h")
	e2e.Stat(t, dir, "a/c/0")
	testenv.WriteFiles(t, source, map[string][]byte{"a/c/0": e2e.PackShard(e2e.SampleChunk('x'), nil)})
	e2e.WantErrno(t, dir+"/a/c/0", syscall.ESTALE)
	if !bytes.Equal(e2e.ReadFile(t, dir, "a/c/0"), e2e.SampleChunk('x')) {
		t.Error("wrong bytes")
	}
}

func TestAddedAndRemovedShardsAndMetadataShow(t *testing.T) {
	t.Parallel()
	source := e2e.SampleStore(t)
	dir := e2e.Mount(t, source, "--ttl", shortTTL.String())
	e2e.WantErrno(t, dir+"/a/c/4", syscall.ENOENT)
	e2e.WantErrno(t, dir+"/a/c/6", syscall.ENOENT)
	e2e.ReadTree(t, dir)
	testenv.Check(t, os.Remove(source+"/a/c/0"))
	testenv.WriteFiles(t, source, map[string][]byte{
		"a/zarr.json": e2e.ShardedArray("8388608", "2097152", "1048576"),
		"a/c/2":       e2e.PackShard(e2e.SampleChunk('e'), nil),
		"a/c/3":       e2e.PackShard(e2e.SampleChunk('g'), nil),
	})
	time.Sleep(shortTTL)
	if got := e2e.ReadTree(t, dir+"/a/c"); len(got) != 3 || !bytes.Equal(got["4"], e2e.SampleChunk('e')) || !bytes.Equal(got["6"], e2e.SampleChunk('g')) {
		t.Errorf("%d chunks", len(got))
	}
	e2e.WantText(t, string(e2e.ReadFile(t, dir, "a/zarr.json")), "8388608")
	e2e.WantErrno(t, dir+"/a/c/0", syscall.ENOENT)
}

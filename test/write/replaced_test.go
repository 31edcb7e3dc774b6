//go:build integration

package write_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestAJournalNeverMixesWithDataThatWasCopiedOverIt(t *testing.T) {
	t.Parallel()
	store, fresh := t.TempDir(), t.TempDir()
	killWithStagedChunk(t, store)
	dir := e2e.Mount(t, fresh, "--rw", "--shards", "4")
	testenv.WriteFiles(t, dir, map[string]string{"zarr.json": e2e.EmptyGroup, "a/zarr.json": e2e.PlainArray(8)})
	testenv.WriteFiles(t, dir, map[string]string{"a/c/0": "y"})
	e2e.Run(t, "unmount", dir)

	// A copy of the whole store has new times too, and is no conflict.
	copied := filepath.Join(t.TempDir(), "copy")
	e2e.Output(t, "cp", "-r", store, copied)
	e2e.Output(t, "cp", "-r", fresh+"/.", store)
	e2e.WantExit(t, e2e.Try(t, "replay", store), 1, "conflict", "overwritten", "a/c/1")
	e2e.Run(t, "replay", "--keep", "store", store)
	e2e.WantExit(t, e2e.Try(t, "cat", store, "a/c/1"), 1, "has no a/c/1")
	e2e.WantNoLeftovers(t, store)

	e2e.Run(t, "replay", copied)
	wantReplayed(t, copied)
}

func TestAJournalIsNoticedInOneStoreOfASplitArray(t *testing.T) {
	t.Parallel()
	const plane = `{"zarr_format": 3, "node_type": "array", "shape": [2, 4], "data_type": "uint8", "fill_value": 0,
		"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [1, 1]}},
		"chunk_key_encoding": {"name": "default"}, "codecs": [{"name": "bytes"}]}`
	folder := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"base.zarr/zarr.json": e2e.EmptyGroup,
		"layout.yaml":         `{zarrfs: 1, base: base.zarr, array_shards: {a: {dims: 1, path: "parts/{index}.zarr"}}}`,
	})
	layout := filepath.Join(folder, "layout.yaml")
	dir := e2e.Mount(t, layout, "--rw", "--shards", "1,2")
	testenv.WriteFiles(t, dir, map[string]string{"a/zarr.json": plane})
	testenv.WriteFiles(t, dir, map[string]string{"a/c/0/0": "a", "a/c/1/0": "b"})
	e2e.Run(t, "sync", dir)
	pid := e2e.Status(t, dir).PID
	testenv.Check(t, os.WriteFile(dir+"/a/c/1/3", []byte("x"), 0o666))
	killMount(t, pid)

	e2e.Run(t, "check", folder+"/parts/0.zarr")
	e2e.WantExit(t, runAdvice(t, wantNoticed(t, folder+"/parts/1.zarr"), "replay"), 0)
	if got := e2e.Run(t, "cat", layout, "a/c/1/3"); got != "x" {
		t.Errorf("the chunk is %q", got)
	}
	e2e.Run(t, "check", folder+"/parts/1.zarr")
	e2e.WantNoLeftovers(t, folder)
}

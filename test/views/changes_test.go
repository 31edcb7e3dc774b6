//go:build integration

package views_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

func TestNewValuesShowInACachedFile(t *testing.T) {
	t.Parallel()
	line := zarrtest.Array{Shape: []int64{1000}, Chunks: []int64{100}, Shards: []int64{500}, Size: 4}
	source, dir := mountFiles(t, line.Files("a"), "--ttl", "50ms")
	path := filepath.Join(dir, "a.raw")
	e2e.ReadFile(t, path)
	before, err := os.Stat(path)
	testenv.Check(t, err)
	line.Seed = 1
	testenv.WriteFiles(t, source, map[string][]byte{"a/c/0": line.Files("")["c/0"], "a/c/1": line.Files("")["c/1"]})
	e2e.Eventually(t, "the new values show", func() bool { return bytes.Equal(e2e.ReadFile(t, path), line.Values(grid.Whole(line.Shape))) })
	e2e.Eventually(t, "the time moves", func() bool {
		after, err := os.Stat(path)
		return err == nil && after.ModTime().After(before.ModTime())
	})
}

func TestReadersOfComputedFilesWhileTheStoreChanges(t *testing.T) {
	t.Parallel()
	testenv.NeedFUSE(t)
	testenv.Program(t, "rsync")
	e2e.Python(t, "readers", "fresh_readers.py", e2e.Binary(t), t.TempDir())
}

func TestV2ViewFollowsChangedChunks(t *testing.T) {
	t.Parallel()
	array := zarrtest.Array{Shape: []int64{4}, Chunks: []int64{4}, Size: 1}
	source := testenv.WriteFiles(t, t.TempDir(), array.Files(""))
	dir := mountV2(t, source, "--ttl", "50ms")
	e2e.ReadFile(t, dir, "0")
	testenv.WriteFiles(t, source, map[string]string{"c/0": "next"})
	e2e.Eventually(t, "the new chunk shows", func() bool {
		data, _ := os.ReadFile(filepath.Join(dir, "0"))
		return string(data) == "next"
	})
}

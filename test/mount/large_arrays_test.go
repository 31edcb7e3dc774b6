//go:build integration

package mount_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestPetabyteArrayCostsWhatItStores(t *testing.T) {
	t.Parallel()
	dir := e2e.Mount(t, testenv.WriteFiles(t, t.TempDir(), map[string][]byte{
		"zarr.json":     e2e.ShardedArray("1048576, 1048576, 1024", "2, 1, 1024", "1, 1, 1024"),
		"c/500000/17/0": e2e.PackShard(nil, make([]byte, 1024)),
	}))
	if misses := e2e.Status(t, dir).Cache.Misses; misses > 1 {
		t.Errorf("mounting loaded %d things", misses)
	}
	if got := e2e.Output(t, "find", dir+"/c", "-type", "f", "-printf", "%P "); got != "1000001/17/0 " {
		t.Errorf("found %s", got)
	}
}

func TestFindOverAMillionChunksStaysInBudget(t *testing.T) {
	t.Parallel()
	files := map[string][]byte{"zarr.json": e2e.ShardedArray("100, 10000", "10, 1000", "1, 1")}
	shard := e2e.PackShard(slices.Repeat([][]byte{{1}}, 10_000)...)
	for i := range 100 {
		files[fmt.Sprintf("c/%d/%d", i/10, i%10)] = shard
	}
	release := e2e.WithReleaseBuild(t)
	dir := e2e.Mount(release, testenv.WriteFiles(t, t.TempDir(), files), "--cache-size", "8MiB")
	if found := e2e.Output(t, "find", dir+"/c", "-type", "f", "-printf", "x"); len(found) != 1_000_000 {
		t.Errorf("found %d chunks", len(found))
	}
	// Asking for sizes makes the kernel look each file up, and hold on to it.
	if found := e2e.Output(t, "find", dir+"/c/1", dir+"/c/20", dir+"/c/99", "-size", "1c", "-printf", "x"); len(found) != 30_000 {
		t.Errorf("found %d chunks by size", len(found))
	}
	e2e.Eventually(t, "the kernel forgets inodes", func() bool { return e2e.Status(t, dir).Requests.Inodes < 6000 })
	e2e.WantWithinBudget(release, dir)
}

package engine_test

import (
	"cmp"
	"os"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// benchmarkVolume writes 512 MiB in chunks of 64^3 that compress to about half.
// ZARRFS_BENCH_ARRAY names an array to read instead.
func benchmarkVolume(b *testing.B) string {
	if path := os.Getenv("ZARRFS_BENCH_ARRAY"); path != "" {
		return path
	}
	model := zarrtest.Array{Shape: []int64{256, 512, 512}, Chunks: []int64{64, 64, 64}, Shards: []int64{256, 512, 512}, Size: 2, Compressor: "zstd", Mask: 0x0f1f}
	shard := model.Files("")["c/0/0/0"]
	model.Shape = []int64{256, 1024, 1024}

	return testenv.WriteFiles(b, b.TempDir(), map[string][]byte{
		"zarr.json": model.Metadata(), "c/0/0/0": shard, "c/0/0/1": shard, "c/0/1/0": shard, "c/0/1/1": shard,
	})
}

func BenchmarkScan(b *testing.B) {
	path := benchmarkVolume(b)
	for _, c := range []struct {
		name         string
		budget, read int64
		byChunk      bool
	}{
		{name: "flat"},
		{name: "flat-128KiB-reads", read: 128 << 10},
		{name: "flat-64MiB-budget", budget: 64 << 20},
		{name: "chunk-by-chunk", read: 512 << 10, byChunk: true},
	} {
		b.Run(c.name, func(b *testing.B) {
			b.ReportAllocs()
			p := make([]byte, cmp.Or(c.read, 1<<20))
			for b.Loop() {
				budget := cache.New(cache.Options{Size: c.budget})
				array := openPath(b, path, budget)
				var tile []int64
				if c.byChunk {
					tile = array.ChunkShape()
				}
				r, err := array.NewReader(tile)
				for off := int64(0); err == nil && off < r.Size(); off += int64(len(p)) {
					err = r.ReadFull(b.Context(), p[:min(int64(len(p)), r.Size()-off)], off)
				}
				testenv.Check(b, err)
				b.SetBytes(r.Size())
				b.ReportMetric(float64(array.Decoded())/float64(grid.Whole(array.Shape()).Chunks(array.ChunkShape()).Len()), "decodes/chunk")
				budget.Close()
			}
		})
	}
}

func openPath(b *testing.B, path string, budget *cache.Cache) *engine.Array {
	root, err := source.Open(b.Context(), path, source.Options{Cache: budget})
	testenv.Check(b, err)
	node, err := catalog.Read(b.Context(), root)
	testenv.Check(b, err)
	array, err := engine.Open(root, node.Array, engine.Options{Cache: budget, TTL: time.Second / 4})
	testenv.Check(b, err)
	return array
}

func BenchmarkCachedRead(b *testing.B) {
	f := openVolume(b, 64<<20)
	region := box(3, 11, 12, 20, 12, 20)
	p := make([]byte, region.Len()*8)
	b.ReportAllocs()
	for b.Loop() {
		testenv.Check(b, f.Read(b.Context(), p, region))
	}
}

package chunks_test

import (
	"strconv"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
)

// BenchmarkChunkFile is what a mount does for each small chunk: a lookup and a read.
func BenchmarkChunkFile(b *testing.B) {
	const chunks, chunkSize = 256, 16 << 10
	array := zarrtest.Array{Shape: []int64{1, chunks * chunkSize}, Chunks: []int64{1, chunkSize}, Shards: []int64{1, chunks * chunkSize}, Size: 1}
	source, err := new(local.FS).OpenDir(testenv.WriteFiles(b, b.TempDir(), array.Files("")))
	testenv.Check(b, err)
	row, err := store.Resolve(b.Context(), view(b, source, 64<<20), "c/0")
	testenv.Check(b, err)
	buffer := make([]byte, chunkSize)
	b.SetBytes(chunkSize)
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		chunk, err := row.(store.Dir).Lookup(b.Context(), strconv.Itoa(i%chunks))
		testenv.Check(b, err)
		testenv.Check(b, store.ReadFull(b.Context(), chunk.(store.File), buffer, 0))
	}
}

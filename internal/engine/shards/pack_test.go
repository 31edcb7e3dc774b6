package shards_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// randomSharding nests up to three levels around chunks of one element.
func randomSharding(random *rand.Rand) *meta.Array {
	codecs, shape := `"bytes"`, []int64{1, 1}
	for range 1 + random.IntN(3) {
		codecs = fmt.Sprintf(`{"name": "sharding_indexed", "configuration": {"chunk_shape": [%d, %d], "codecs": [%s],
			"index_codecs": [{"name": "bytes", "configuration": {"endian": %q}}%s], "index_location": %q}}%s`,
			shape[0], shape[1], codecs, testenv.Pick(random, "little", "big"), testenv.Pick(random, "", `, "crc32c"`), testenv.Pick(random, "start", "end"),
			testenv.Pick(random, "", "", "", `, "gzip"`, `, "zstd", "crc32c"`, `, "blosc"`))
		shape = []int64{shape[0] * (1 + random.Int64N(3)), shape[1] * (1 + random.Int64N(3))}
		if random.IntN(3) == 0 {
			codecs = `{"name": "transpose", "configuration": {"order": [1, 0]}}, ` + codecs
			slices.Reverse(shape)
		}
	}
	return &meta.Array{
		Format: 3, Chunks: shape, Shape: []int64{shape[0] + 1 + random.Int64N(shape[0]), shape[1]},
		Keys: grid.Keys{Separator: "."}, Codecs: testenv.Must(meta.ParseCodecs([]byte("[" + codecs + "]"))),
	}
}

func TestPackedShardsReadBack(t *testing.T) {
	ctx, random, c := t.Context(), rand.New(rand.NewPCG(1, 2)), cache.New(cache.Options{})
	pool := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(pool)
	file := store.Bytes(pool, time.Time{})
	for round := range 120 {
		array, dir, position := randomSharding(random), memory.New(nil), []int64{1, 0}
		layout := testenv.Must(shards.LayoutOf(array))
		reader := shards.NewReader(dir, array, layout, c, 0)
		packer := shards.Packer{Layout: layout, Cache: c,
			Order: testenv.Pick(random, shardcodec.Morton, shardcodec.Lexicographic, shardcodec.Colexicographic, shardcodec.Unordered)}
		box, want, end := reader.Chunks(position), map[string][]byte{}, int64(0)
		packing := testenv.Must(packer.Gather(box, func(chunk []int64) (shards.Extent, bool, error) {
			extent := shards.Extent{File: file, Offset: end + random.Int64N(2), Length: 1 + random.Int64N(9)}
			if round%30 == 0 && len(want) == 1 {
				extent.Length = shards.DefaultBatchSize + 1 // and more than a spool keeps in memory
			}
			if random.IntN(3) == 0 {
				return extent, false, nil
			}
			end = extent.Offset + extent.Length
			want[fmt.Sprint(chunk)] = pool[extent.Offset:end]
			return extent, true, nil
		}))
		var known, streamed bytes.Buffer
		writer := testenv.Must(packer.NewWriter(&streamed))
		for chunk := range layout.Chunks(box, packer.Order) {
			if data := want[fmt.Sprint(chunk)]; data != nil {
				testenv.Must(0, writer.Add(chunk, data))
			}
		}
		testenv.Must(0, writer.Finish())
		testenv.Must(0, packing.Write(ctx, &known))
		if !bytes.Equal(known.Bytes(), streamed.Bytes()) || packing.Empty() != (len(want) == 0) {
			t.Fatalf("round %d: knowing the sizes changes the shard", round)
		}
		testenv.Must(0, store.PutBytes(ctx, dir, "1.0", store.Condition{}, known.Bytes()))
		shard := testenv.Must(reader.Shard(ctx, position))
		for chunk := range box.Points() {
			var got []byte
			extent, stored, err := shard.Find(ctx, chunk)
			if stored {
				got = testenv.Must(io.ReadAll(store.NewReader(ctx, store.Section(extent.File, extent.Offset, extent.Length))))
			}
			if err != nil || !bytes.Equal(got, want[fmt.Sprint(chunk)]) {
				t.Fatalf("round %d: chunk %v has %d bytes, %v", round, chunk, len(got), err)
			}
		}
	}
}

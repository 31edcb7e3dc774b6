package e2e

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

// EmptyGroup is the zarr.json of a group without attributes.
const EmptyGroup = `{"zarr_format": 3, "node_type": "group"}`

// PlainArray is the zarr.json of an unsharded uint8 array with that many chunks of one element.
func PlainArray(chunks int) string {
	return fmt.Sprintf(`{"zarr_format": 3, "node_type": "array", "shape": [%d], "data_type": "uint8", "fill_value": 0,
		"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [1]}},
		"chunk_key_encoding": {"name": "default"}, "codecs": [{"name": "bytes"}]}`, chunks)
}

// ShardedArray is the zarr.json of a uint8 array whose index has no checksum.
func ShardedArray(shape, shardShape, chunkShape string) []byte {
	return fmt.Appendf(nil, `{"zarr_format": 3, "node_type": "array", "shape": [%s], "data_type": "uint8", "fill_value": 0,
		"attributes": {"units": "°C"}, "chunk_key_encoding": {"name": "default"},
		"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [%s]}},
		"codecs": [{"name": "sharding_indexed", "configuration": {"chunk_shape": [%s], "codecs": [{"name": "bytes"}],
			"index_codecs": [{"name": "bytes", "configuration": {"endian": "little"}}]}}]}`, shape, shardShape, chunkShape)
}

// PackShard returns a shard for [ShardedArray]. A nil chunk is absent.
func PackShard(chunks ...[]byte) []byte {
	var body, index []byte
	for _, chunk := range chunks {
		entry := [2]uint64{uint64(len(body)), uint64(len(chunk))}
		if chunk == nil {
			entry = [2]uint64{math.MaxUint64, math.MaxUint64}
		}
		index, _ = binary.Append(index, binary.LittleEndian, entry)
		body = append(body, chunk...)
	}
	return append(body, index...)
}

// SampleChunkSize is the size of a chunk of [SampleStore].
const SampleChunkSize = 1 << 20

// SampleChunk returns a chunk of [SampleStore] that is filled with value.
func SampleChunk(value byte) []byte { return bytes.Repeat([]byte{value}, SampleChunkSize) }

// SampleStore writes an array "a" of three shards with two chunks each. Chunks
// 0, 1 and 2 hold 'a', 'b' and 'c'; chunk 3 and the last shard are absent.
func SampleStore(t testing.TB) string {
	t.Helper()
	return testenv.WriteFiles(t, t.TempDir(), map[string][]byte{
		"zarr.json":   []byte(`{"zarr_format": 3, "node_type": "group"}`),
		"a/zarr.json": ShardedArray(fmt.Sprint(6*SampleChunkSize), fmt.Sprint(2*SampleChunkSize), fmt.Sprint(SampleChunkSize)),
		"a/c/0":       PackShard(SampleChunk('a'), SampleChunk('b')),
		"a/c/1":       PackShard(SampleChunk('c'), nil),
	})
}

// NestedV2Array returns the files of a v2 array a, whose chunks are a/0/0 and a/1/0.
func NestedV2Array(dtype string) map[string]string {
	return map[string]string{
		".zgroup": `{"zarr_format": 2}`, "a/0/0": "x", "a/1/0": "y",
		"a/.zarray": fmt.Sprintf(`{"zarr_format": 2, "shape": [2, 1], "chunks": [1, 1], "dtype": %s, "fill_value": null,
			"order": "C", "compressor": null, "filters": null, "dimension_separator": "/"}`, dtype),
	}
}

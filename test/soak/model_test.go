//go:build integration

package soak_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"

	"github.com/klauspost/compress/zstd"

	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// The soak's arrays are uint32 cubes in 2 x 2 x 2 shards of 2 x 4 x 4 chunks.
// Each element carries its shard's generation and a hash of that and its
// position, so any bytes read can be judged alone, however they raced a writer.
const (
	soakDepth, soakSide           = 32, 512
	soakChunkDepth, soakChunkSide = 8, 64
	soakChunkLength               = soakChunkDepth * soakChunkSide * soakChunkSide
	soakShards, soakChunks        = 8, 256
	soakBytes                     = 4 * soakChunks * soakChunkLength
	soakFill                      = 7
	generationBits                = 16
)

var soakDocument = fmt.Appendf(nil, `{"zarr_format": 3, "node_type": "array", "shape": [32, 512, 512], "data_type": "uint32",
	"fill_value": %d, "dimension_names": ["z", "y", "x"], "chunk_key_encoding": {"name": "default"},
	"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [16, 256, 256]}},
	"codecs": [{"name": "sharding_indexed", "configuration": {"chunk_shape": [8, 64, 64],
		"codecs": [{"name": "bytes", "configuration": {"endian": "little"}}, {"name": "zstd", "configuration": {"level": 1}}],
		"index_codecs": [{"name": "bytes", "configuration": {"endian": "little"}}]}}]}`, soakFill)

// A soakChunk is a chunk's place in the C order of the 4 x 8 x 8 grid.
type soakChunk int

func (c soakChunk) index() (z, y, x int) { return int(c) / 64, int(c) / 8 % 8, int(c) % 8 }

func (c soakChunk) absent() bool { return c%13 == 5 }

func (c soakChunk) shard() int {
	z, y, x := c.index()
	return z/2*4 + y/4*2 + x/4
}

func (c soakChunk) key(separator string) string {
	z, y, x := c.index()
	return fmt.Sprint(z, separator, y, separator, x)
}

// position returns where the chunk's element i is in the C order of the array.
func (c soakChunk) position(i int) int {
	z, y, x := c.index()
	z, y = z*soakChunkDepth+i/soakChunkSide/soakChunkSide, y*soakChunkSide+i/soakChunkSide%soakChunkSide
	return (z*soakSide+y)*soakSide + x*soakChunkSide + i%soakChunkSide
}

func soakChunkAt(position int) soakChunk {
	z, y, x := position/soakSide/soakSide, position/soakSide%soakSide, position%soakSide
	return soakChunk(z/soakChunkDepth*64 + y/soakChunkSide*8 + x/soakChunkSide)
}

func soakShardKey(shard int) string { return fmt.Sprintf("c/%d/%d/%d", shard/4, shard/2%2, shard%2) }

func soakValue(generation uint32, position int) uint32 {
	hash := (uint64(generation)<<32 | uint64(position)) * 0x9E3779B97F4A7C15
	return generation<<(32-generationBits) | uint32(hash>>(32+generationBits))
}

func generationOf(values []byte) uint32 {
	return binary.LittleEndian.Uint32(values) >> (32 - generationBits)
}

func (c soakChunk) values(generation uint32) []byte {
	values := make([]byte, 0, 4*soakChunkLength)
	for i := range soakChunkLength {
		value := uint32(soakFill)
		if !c.absent() {
			value = soakValue(generation, c.position(i))
		}
		values = binary.LittleEndian.AppendUint32(values, value)
	}
	return values
}

// A soakModel is an array in a local store whose shards are replaced at will.
type soakModel struct {
	dir     string
	encoder *zstd.Encoder
	decoder *zstd.Decoder
	// newest is the last generation of each shard that may have been published.
	newest [soakShards]atomic.Uint32
}

func (m *soakModel) stored(c soakChunk, generation uint32) []byte {
	if c.absent() {
		return nil
	}
	return m.encoder.EncodeAll(c.values(generation), nil)
}

func (m *soakModel) shard(shard int, generation uint32) []byte {
	var chunks [][]byte
	for c := range soakChunk(soakChunks) {
		if c.shard() == shard {
			chunks = append(chunks, m.stored(c, generation))
		}
	}
	return e2e.PackShard(chunks...)
}

// replace publishes a shard's next generation. One goroutine at a time calls it.
func (m *soakModel) replace(shard int) error {
	path, staged := filepath.Join(m.dir, soakShardKey(shard)), filepath.Join(m.dir, "../../staged")
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(staged, m.shard(shard, m.newest[shard].Add(1)), 0o644); err != nil {
		return err
	}
	return os.Rename(staged, path)
}

// checkElements judges bytes of the array in C order, from an element's start.
func (m *soakModel) checkElements(data []byte, position int) error {
	for ; len(data) >= 4; data, position = data[4:], position+1 {
		c, value, generation := soakChunkAt(position), binary.LittleEndian.Uint32(data), generationOf(data)
		if c.absent() && value == soakFill {
			continue
		}
		if c.absent() || generation == 0 || generation > m.newest[c.shard()].Load() || value != soakValue(generation, position) {
			return fmt.Errorf("element %d is %#x", position, value)
		}
	}
	return nil
}

// checkChunk judges a decoded chunk, which must be of one generation.
func (m *soakModel) checkChunk(c soakChunk, values []byte) error {
	if len(values) != 4*soakChunkLength || !bytes.Equal(values, c.values(generationOf(values))) {
		return fmt.Errorf("chunk %s is no generation's", c.key("/"))
	}
	return m.checkElements(values[:4], c.position(0))
}

// checkShard judges a whole shard, whose first chunk that exists is at its start.
func (m *soakModel) checkShard(shard int, data []byte) error {
	values, _ := m.decoder.DecodeAll(data, nil) // it stops at the index
	if len(values) < 4 || !bytes.Equal(data, m.shard(shard, generationOf(values))) {
		return fmt.Errorf("shard %s is no generation's", soakShardKey(shard))
	}
	return nil
}

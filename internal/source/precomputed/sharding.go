package precomputed

import (
	"cmp"
	"errors"
	"fmt"
	"math/bits"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	shardingType     = "neuroglancer_uint64_sharded_v1"
	maxMinishardBits = 32
)

// A sharding says in which shard and minishard each chunk of a scale is.
type sharding struct {
	preshiftBits, minishardBits, shardBits uint
	hash                                   func(uint64) uint64
	gzippedIndex, gzippedData              bool
	// axisBits is how many bits the index of a chunk has along x, y and z.
	axisBits [3]int
}

// parseSharding parses the "sharding" of a scale that has counts chunks along c, z, y and x.
func parseSharding(scale meta.Object, counts []int64) (*sharding, error) {
	var config meta.Object
	if err := scale.Require("sharding", &config); err != nil {
		return nil, err
	}
	s := &sharding{}
	var kind, hash string
	indexEncoding, dataEncoding := "raw", "raw"
	err := cmp.Or(
		config.Require("@type", &kind), config.Require("hash", &hash),
		config.Require("preshift_bits", &s.preshiftBits), config.Require("minishard_bits", &s.minishardBits), config.Require("shard_bits", &s.shardBits),
		config.Decode("minishard_index_encoding", &indexEncoding), config.Decode("data_encoding", &dataEncoding),
	)
	s.hash = map[string]func(uint64) uint64{"identity": func(id uint64) uint64 { return id }, "murmurhash3_x86_128": murmurHash}[hash]
	s.gzippedIndex, s.gzippedData = indexEncoding == "gzip", dataEncoding == "gzip"
	for axis := range s.axisBits {
		s.axisBits[axis] = bits.Len64(uint64(max(counts[3-axis], 1) - 1))
	}
	switch {
	case err != nil:
		return nil, err
	case kind != shardingType:
		return nil, fmt.Errorf(`"@type" is %q, want %q`, kind, shardingType)
	case s.hash == nil:
		return nil, fmt.Errorf(`"hash" is %q, want "identity" or "murmurhash3_x86_128"`, hash)
	case !s.gzippedIndex && indexEncoding != "raw" || !s.gzippedData && dataEncoding != "raw":
		return nil, fmt.Errorf(`the encodings of index and data are %q and %q, want "raw" or "gzip"`, indexEncoding, dataEncoding)
	case s.preshiftBits > 64 || s.minishardBits > maxMinishardBits || s.shardBits > 64-s.minishardBits:
		return nil, fmt.Errorf("%d preshift, %d minishard and %d shard bits are more than an id has", s.preshiftBits, s.minishardBits, s.shardBits)
	case s.axisBits[0]+s.axisBits[1]+s.axisBits[2] > 64:
		return nil, errors.New("there are too many chunks for ids of 64 bits")
	}
	return s, nil
}

// id returns the compressed Morton code of the chunk at an index of c, z, y and x. It
// interleaves the bits of x, y and z, and leaves out those that are 0 for all chunks.
func (s *sharding) id(index []int64) (id uint64) {
	next := 0
	for bit := range max(s.axisBits[0], s.axisBits[1], s.axisBits[2]) {
		for axis, count := range s.axisBits {
			if bit < count {
				id |= uint64(index[3-axis]>>bit&1) << next
				next++
			}
		}
	}
	return id
}

// index is the inverse of id.
func (s *sharding) index(id uint64) []int64 {
	index := make([]int64, 4)
	for bit := range max(s.axisBits[0], s.axisBits[1], s.axisBits[2]) {
		for axis, count := range s.axisBits {
			if bit < count {
				index[3-axis] |= int64(id&1) << bit
				id >>= 1
			}
		}
	}
	return index
}

// minishardOf numbers the minishards of all shards in one row, and returns that of an id.
func (s *sharding) minishardOf(id uint64) uint64 {
	return s.hash(id>>s.preshiftBits) & (1<<(s.minishardBits+s.shardBits) - 1)
}

// shardName returns the name, without its extension, of the shard that has a minishard.
func (s *sharding) shardName(minishard uint64) string {
	return fmt.Sprintf("%0*x", (s.shardBits+3)/4, minishard>>s.minishardBits)
}

// murmurHash returns the low half of MurmurHash3_x86_128, with the seed 0, of the eight
// bytes of id. Go's libraries have only the x64 kind, which gives other values.
func murmurHash(id uint64) uint64 {
	const c1, c2, c3, length = 0x239b961b, 0xab0e9789, 0x38b34ae5, 8
	h := [4]uint32{
		bits.RotateLeft32(uint32(id)*c1, 15)*c2 ^ length,
		bits.RotateLeft32(uint32(id>>32)*c2, 16)*c3 ^ length,
		length, length,
	}
	combine := func() {
		h[0] += h[1] + h[2] + h[3]
		h[1], h[2], h[3] = h[1]+h[0], h[2]+h[0], h[3]+h[0]
	}
	combine()
	for i, x := range h {
		x = (x ^ x>>16) * 0x85ebca6b
		x = (x ^ x>>13) * 0xc2b2ae35
		h[i] = x ^ x>>16
	}
	combine()
	return uint64(h[1])<<32 | uint64(h[0])
}

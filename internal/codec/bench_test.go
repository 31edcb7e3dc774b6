package codec_test

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

// hotChains are those of most real stores, for 1 MiB of float32.
func hotChains() [][2]string {
	return [][2]string{
		{"zstd", little + `,"zstd"`},
		{"zstd-crc32c", little + `,"zstd", "crc32c"`},
		{"blosc-lz4", little + "," + named("blosc", `"cname": "lz4", "shuffle": "shuffle"`)},
		{"blosc-zstd", little + "," + named("blosc", `"cname": "zstd", "shuffle": "shuffle"`)},
		{"blosc-lz4-bitshuffle", little + "," + named("blosc", `"cname": "lz4", "shuffle": "bitshuffle"`)},
		{"big-endian", named("bytes", `"endian": "big"`)},
		{"transpose", named("transpose", `"order": [2, 1, 0]`) + "," + little},
		{"delta", named("numcodecs.delta", `"dtype": "<i4"`) + "," + little},
	}
}

func smoothField(list string) (chain *codec.Chain, chunk, stored []byte) {
	chain = testenv.Must(codec.NewChain(newSpec(3, "float32", list, 16, 128, 128)))
	random := rand.New(rand.NewPCG(6, 6))
	chunk = make([]byte, 0, chain.Size()+codec.Padding)
	for i := range chain.Size() / 4 {
		value := math.Round(28000+2000*math.Sin(float64(i)/300)+10*random.NormFloat64()) / 100
		chunk = binary.LittleEndian.AppendUint32(chunk, math.Float32bits(float32(value)))
	}
	return chain, chunk, testenv.Must(chain.Encode(nil, chunk))
}

func BenchmarkDecode(b *testing.B) {
	for _, c := range append(hotChains(), [2]string{"gzip", little + `,"gzip"`}) {
		b.Run(c[0], func(b *testing.B) {
			chain, chunk, stored := smoothField(c[1])
			b.SetBytes(int64(len(chunk)))
			b.ReportAllocs()
			for b.Loop() {
				testenv.Must(0, chain.DecodePadded(chunk, stored))
			}
		})
	}
}

func BenchmarkEncode(b *testing.B) {
	for _, c := range hotChains() {
		b.Run(c[0], func(b *testing.B) {
			chain, chunk, stored := smoothField(c[1])
			b.SetBytes(int64(len(chunk)))
			b.ReportAllocs()
			for b.Loop() {
				stored = testenv.Must(chain.Encode(stored[:0], chunk))
			}
		})
	}
}

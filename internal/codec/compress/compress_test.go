package compress_test

import (
	"bytes"
	"encoding/binary"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

// hdf5LZ4 compresses a first block, and stores a second, short one as it is.
func hdf5LZ4(data []byte) []byte {
	const blockSize = 2950
	encoded := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint64(nil, uint64(len(data))), blockSize)
	for _, block := range [][]byte{testenv.Must(compress.AppendLZ4Block(nil, data[:blockSize], 0)), data[blockSize:]} {
		encoded = append(binary.BigEndian.AppendUint32(encoded, uint32(len(block))), block...)
	}
	return encoded
}

// lzf encodes data that repeats with a period, as literals and then long matches that overlap their output.
func lzf(data []byte, period int) (encoded []byte) {
	for run := range slices.Chunk(data[:period], 32) {
		encoded = append(append(encoded, byte(len(run)-1)), run...)
	}
	for match := range slices.Chunk(data[period:], 250) {
		encoded = append(encoded, 7<<5, byte(len(match)-9), byte(period-1))
	}
	return encoded
}

func TestDecodersKeepTheirContract(t *testing.T) {
	data := bytes.Repeat(testenv.Noise(1, 100), 30)
	for name, c := range map[string]struct {
		decode  compress.Decoder
		encoded []byte
	}{
		"gzip":   {compress.Gzip, testenv.Must(compress.AppendGzip(nil, data, 1))},
		"zlib":   {compress.Zlib, testenv.Must(compress.AppendZlib(nil, data, 1))},
		"zstd":   {compress.Zstd, testenv.Must(compress.AppendZstd(nil, data, 1, true))},
		"lz4":    {compress.LZ4Block, testenv.Must(compress.AppendLZ4Block(nil, data, 0))},
		"snappy": {compress.Snappy, compress.AppendSnappy(nil, data)},
		"hdf5":   {compress.HDF5LZ4, hdf5LZ4(data)},
		"lzf":    {compress.LZF, lzf(data, 100)},
	} {
		dst := make([]byte, 0, len(data))
		got, err := c.decode(dst, c.encoded, len(data))
		if err != nil || !bytes.Equal(got, data) || &got[0] != &dst[:1][0] {
			t.Errorf("%s: %d bytes, which must be the data in the buffer given: %v", name, len(got), err)
		}
		if _, err := c.decode(nil, c.encoded, len(data)-1); err == nil {
			t.Errorf("%s decodes beyond its limit", name)
		}
		for damage, src := range map[string][]byte{
			"empty": nil, "cut short": c.encoded[:len(c.encoded)-1], "followed by a byte": slices.Concat(c.encoded, []byte{1}),
		} {
			if _, err := c.decode(nil, src, len(data)); err == nil {
				t.Errorf("%s accepts input that is %s", name, damage)
			}
		}
	}
}

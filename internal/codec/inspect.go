package codec

import (
	"bytes"
	"encoding/binary"

	"github.com/zarrfs/zarrfs/internal/codec/blosc"
	"github.com/zarrfs/zarrfs/internal/codec/compress"
)

// Inspect looks for the damage that shows without decoding: a wrong size, a
// wrong checksum around the chunk, or a zstd, gzip or Blosc frame that is cut
// short. Only a chunk that looks damaged is decoded, to be sure.
func (c *Chain) Inspect(src []byte) error {
	if c.looksWhole(src) {
		return nil
	}
	if c.dtype.Variable() {
		_, err := c.DecodeElements(src)
		return err
	}
	return c.Decode(make([]byte, c.Size()), src)
}

func (c *Chain) looksWhole(src []byte) bool {
	if len(src) == 0 || c.encoded.exact && len(src) != c.encoded.size {
		return false
	}
	for _, s := range c.stages {
		if s.strip == nil {
			return s.framed == nil || s.framed(src, s.decoded)
		}
		var err error
		if src, err = s.strip(src); err != nil {
			return false
		}
	}
	return true
}

func (e extent) admits(size int64) bool {
	return size == int64(e.size) || !e.exact && size < int64(e.size)
}

func zstdFramed(src []byte, decoded extent) bool {
	size, err := compress.ZstdContentSize(src)
	return err == nil && (size < 0 || decoded.admits(size))
}

// A gzip member ends with the size of its content.
func gzipFramed(src []byte, decoded extent) bool {
	const smallest = 18
	return len(src) >= smallest && bytes.HasPrefix(src, []byte{0x1f, 0x8b}) &&
		decoded.admits(int64(binary.LittleEndian.Uint32(src[len(src)-4:])))
}

// A Blosc header has the size of the content, and its own.
func bloscFramed(src []byte, decoded extent) bool {
	const header = 16
	src = blosc.TrimPadding(src)
	return len(src) >= header && int(binary.LittleEndian.Uint32(src[12:])) == len(src) &&
		decoded.admits(int64(binary.LittleEndian.Uint32(src[4:])))
}

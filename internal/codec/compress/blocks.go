package compress

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/klauspost/compress/s2"
	"github.com/pierrec/lz4/v4"
)

// LZ4 is the [Decoder] of numcodecs' LZ4: a 32-bit size, then one block.
func LZ4(dst, src []byte, limit int) ([]byte, error) {
	const maxRatio = 255
	if len(src) <= 4 {
		return nil, io.ErrUnexpectedEOF
	}
	size := int(binary.LittleEndian.Uint32(src))
	if size > limit {
		return nil, TooLong(limit)
	}
	if size > maxRatio*len(src) {
		return nil, io.ErrUnexpectedEOF
	}
	out, err := LZ4Block(dst, src[4:], size)
	if err == nil && len(out) != size {
		return nil, fmt.Errorf("found %d bytes, but the header says %d", len(out), size)
	}
	return out, err
}

// LZ4Block is the [Decoder] of a bare LZ4 block. It allocates limit bytes if
// dst is smaller.
func LZ4Block(dst, src []byte, limit int) ([]byte, error) {
	dst = Sized(dst, limit)
	n, err := lz4.UncompressBlock(src, dst)
	if err != nil || len(src) == 0 {
		return nil, errors.New("the LZ4 block is damaged")
	}
	return dst[:n], nil
}

// AppendLZ4Block encodes src as a bare LZ4 block. Level 0 is the fast encoder,
// and 1 to 9 are those of LZ4HC.
func AppendLZ4Block(dst, src []byte, level int) ([]byte, error) {
	bound := lz4.CompressBlockBound(len(src))
	dst = slices.Grow(dst, bound)
	room := dst[len(dst):][:bound]
	var n int
	var err error
	if level == 0 {
		n, err = lz4.CompressBlock(src, room, nil)
	} else {
		n, err = lz4.CompressBlockHC(src, room, lz4.Level1<<(level-1), nil, nil)
	}
	return dst[:len(dst)+n], err
}

// Snappy is the [Decoder] of a Snappy block.
func Snappy(dst, src []byte, limit int) ([]byte, error) {
	size, err := s2.DecodedLen(src)
	if err != nil {
		return nil, err
	}
	if size > limit {
		return nil, TooLong(limit)
	}
	return s2.Decode(Sized(dst, size), src)
}

// AppendSnappy encodes src as a Snappy block.
func AppendSnappy(dst, src []byte) []byte {
	dst = slices.Grow(dst, s2.MaxEncodedLen(len(src)))
	return append(dst, s2.EncodeSnappy(dst[len(dst):cap(dst)], src)...)
}

// LZ4Frame is the [Decoder] of LZ4 frames, as the program lz4 writes them.
func LZ4Frame(dst, src []byte, limit int) ([]byte, error) {
	return ReadAll(dst, lz4.NewReader(bytes.NewReader(src)), limit)
}

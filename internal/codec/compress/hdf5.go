package compress

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/pierrec/lz4/v4"
)

// HDF5LZ4 is the [Decoder] of HDF5's filter 32004. It has the total size and that of a block,
// then each block after its stored size. A block that did not shrink is stored as it is.
func HDF5LZ4(dst, src []byte, limit int) ([]byte, error) {
	const headerSize, maxRatio = 12, 255
	if len(src) < headerSize {
		return nil, io.ErrUnexpectedEOF
	}
	size, blockSize := binary.BigEndian.Uint64(src), int(binary.BigEndian.Uint32(src[8:]))
	if size > uint64(limit) {
		return nil, TooLong(limit)
	}
	if int(size) > maxRatio*len(src) || blockSize == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	dst, src = Sized(dst, int(size)), src[headerSize:]
	for block := range slices.Chunk(dst, blockSize) {
		if len(src) < 4 || int(binary.BigEndian.Uint32(src)) > len(src)-4 {
			return nil, io.ErrUnexpectedEOF
		}
		stored := src[4:][:binary.BigEndian.Uint32(src)]
		src = src[4+len(stored):]
		if len(stored) == len(block) {
			copy(block, stored)
		} else if n, err := lz4.UncompressBlock(stored, block); err != nil || n != len(block) {
			return nil, errors.New("the LZ4 block is damaged")
		}
	}
	if len(src) > 0 {
		return nil, ErrTrailing
	}
	return dst, nil
}

// LZF is the [Decoder] of LibLZF, which h5py uses. A control byte below 32 starts a run of
// literals. Any other has the length of a match and the high bits of its distance.
func LZF(dst, src []byte, limit int) ([]byte, error) {
	const longMatch = 7 // the length goes on in another byte
	if len(src) == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	dst = dst[:0]
	for len(src) > 0 {
		control := int(src[0])
		length, used := control+1, control+2
		if control >= 32 {
			length, used = control>>5+2, 2
		}
		if control>>5 == longMatch {
			used++
		}
		if used > len(src) {
			return nil, io.ErrUnexpectedEOF
		}
		if control>>5 == longMatch {
			length += int(src[1])
		}
		if len(dst)+length > limit {
			return nil, TooLong(limit)
		}
		if control < 32 {
			dst, src = append(dst, src[1:used]...), src[used:]
			continue
		}
		from := len(dst) - (control&31<<8 | int(src[used-1])) - 1
		if from < 0 {
			return nil, errors.New("the LZF stream is damaged")
		}
		// A match may overlap its own output, so the part to copy from keeps growing.
		for end := len(dst) + length; len(dst) < end; {
			dst = append(dst, dst[from:min(len(dst), from+end-len(dst))]...)
		}
		src = src[used:]
	}
	return dst, nil
}

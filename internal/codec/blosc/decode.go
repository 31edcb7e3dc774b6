// Package blosc reads and writes the chunks of c-blosc 1.
//
// A chunk is a header, the offset of each block, and the blocks. A block is
// shuffled and then compressed, as one stream or as one for each byte of the
// type. A stream is its 32-bit length and its bytes.
package blosc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/internal/codec/shuffle"
)

const (
	headerSize    = 16
	formatVersion = 2
	maxSize       = 1<<31 - 1 - headerSize
	// Blocks are split only for small types, and only into streams of some length.
	maxStreams    = 16
	minStreamSize = 128
)

// The header's flags. The top three bits hold the compressor.
const (
	flagShuffle    = 0x01
	flagStored     = 0x02
	flagBitshuffle = 0x04
	flagReserved   = 0x08
	flagUnsplit    = 0x10
)

// The compressors, as the header numbers them.
const (
	formatBloscLZ = iota
	formatLZ4
	formatSnappy
	formatZlib
	formatZstd
)

var errCutShort = errors.New("a block lies outside the chunk")

type header struct {
	flags                     byte
	typeSize, size, blockSize int
}

func (h header) blocks() int { return (h.size + h.blockSize - 1) / h.blockSize }

// streams returns how many streams a block of the given size has.
func (h header) streams(size int) int {
	if h.flags&flagUnsplit != 0 || size < h.blockSize || h.typeSize > maxStreams || size/h.typeSize < minStreamSize {
		return 1
	}
	return h.typeSize
}

func (h header) byteShuffled() bool { return h.flags&flagShuffle != 0 && h.typeSize > 1 }
func (h header) bitShuffled() bool  { return h.flags&flagBitshuffle != 0 && !h.byteShuffled() }

func uint32At(data []byte, offset int) int { return int(binary.LittleEndian.Uint32(data[offset:])) }

// TrimPadding drops the zeros that z5py writes after the end of a chunk. Any
// other bytes there stay, and make the chunk a damaged one.
func TrimPadding(src []byte) []byte {
	if len(src) < headerSize {
		return src
	}
	end := uint32At(src, 12)
	if end < headerSize || end > len(src) || len(bytes.TrimLeft(src[end:], "\x00")) > 0 {
		return src
	}
	return src[:end]
}

func parseHeader(src []byte) (header, error) {
	if len(src) < headerSize {
		return header{}, errors.New("the data is shorter than a header")
	}
	h := header{flags: src[2], typeSize: int(src[3]), size: uint32At(src, 4), blockSize: uint32At(src, 8)}
	switch {
	case src[0] != formatVersion:
		return h, fmt.Errorf("the format version is %d, want %d", src[0], formatVersion)
	case uint32At(src, 12) != len(src):
		return h, fmt.Errorf("found %d bytes, but the header says %d", len(src), uint32At(src, 12))
	case h.flags&flagStored != 0 && h.size == len(src)-headerSize:
		return h, nil
	case h.flags&(flagStored|flagReserved) != 0 || h.typeSize == 0 || h.blockSize == 0 || h.blockSize > h.size:
		return h, errors.New("the header is damaged")
	case headerSize+4*h.blocks() > len(src):
		return h, errCutShort
	}
	return h, nil
}

func (h header) decoder() (compress.Decoder, error) {
	switch h.flags >> 5 {
	case formatBloscLZ:
		return decodeLZ, nil
	case formatLZ4:
		return compress.LZ4Block, nil
	case formatSnappy:
		return compress.Snappy, nil
	case formatZlib:
		return compress.Zlib, nil
	case formatZstd:
		return compress.Zstd, nil
	}
	return nil, fmt.Errorf("unknown compressor %d", h.flags>>5)
}

// A workspace holds one block between its compressor and its shuffle.
type workspace struct{ block, bits []byte }

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// Decode is the [compress.Decoder] of Blosc. Only the chunk's own header counts.
func Decode(dst, src []byte, limit int) ([]byte, error) {
	src = TrimPadding(src)
	h, err := parseHeader(src)
	switch {
	case err != nil:
		return nil, err
	case h.size > limit:
		return nil, compress.TooLong(limit)
	case h.flags&flagStored != 0:
		return append(dst[:0], src[headerSize:]...), nil
	}
	decode, err := h.decoder()
	if err != nil {
		return nil, err
	}
	work := workspaces.Get().(*workspace)
	defer workspaces.Put(work)
	dst = compress.Sized(dst, h.size)
	for i := range h.blocks() {
		start := uint32At(src, headerSize+4*i)
		if start < headerSize+4*h.blocks() || start > len(src) {
			return nil, errCutShort
		}
		block := dst[i*h.blockSize : min((i+1)*h.blockSize, h.size)]
		if err := work.decodeBlock(h, decode, block, src[start:]); err != nil {
			return nil, fmt.Errorf("block %d: %w", i, err)
		}
	}
	return dst, nil
}

// decodeBlock may overwrite the capacity after dst, where later blocks go.
func (w *workspace) decodeBlock(h header, decode compress.Decoder, dst, src []byte) error {
	count := h.streams(len(dst))
	if len(dst)%count != 0 {
		return errors.New("the block size is not a multiple of the type size")
	}
	shuffled := dst
	if h.byteShuffled() || h.bitShuffled() {
		w.block = compress.Sized(w.block, len(dst)+compress.Padding)
		shuffled = w.block[:len(dst)]
	}
	// Each stream is then a plane, which need not be copied if it is stored as it is.
	planar := h.byteShuffled() && count > 1
	var planes [maxStreams][]byte
	size := len(dst) / count
	for i := range count {
		if len(src) < 4 || uint32At(src, 0) > len(src)-4 {
			return errCutShort
		}
		stream := src[4:][:uint32At(src, 0)]
		src, planes[i] = src[4+len(stream):], shuffled[i*size:][:size]
		switch {
		case len(stream) == size && planar:
			planes[i] = stream
		case len(stream) == size:
			copy(planes[i], stream)
		default:
			if err := decodeStream(decode, planes[i], stream); err != nil {
				return err
			}
		}
	}
	switch {
	case planar:
		shuffle.Interleave(dst, planes[:count])
	case h.byteShuffled():
		shuffle.UndoBytes(dst, shuffled, h.typeSize)
	case h.bitShuffled():
		w.bits = compress.Sized(w.bits, len(dst))
		shuffle.UndoBits(dst, shuffled, w.bits, h.typeSize)
	}
	return nil
}

func decodeStream(decode compress.Decoder, dst, src []byte) error {
	out, err := decode(dst[:0], src, len(dst))
	switch {
	case err != nil:
		return err
	case len(out) != len(dst):
		return fmt.Errorf("a stream decodes to %d bytes, want %d", len(out), len(dst))
	case &out[0] != &dst[0]:
		copy(dst, out)
	}
	return nil
}

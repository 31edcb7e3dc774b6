package blosc

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/internal/codec/shuffle"
)

// A Shuffle is how a block is rearranged before it is compressed.
type Shuffle byte

// The shuffles.
const (
	NoShuffle   Shuffle = 0
	ByteShuffle Shuffle = flagShuffle
	BitShuffle  Shuffle = flagBitshuffle
)

const (
	defaultBlockSize = 256 << 10
	maxBlockSize     = 64 << 20
)

// Options say how to encode.
type Options struct {
	// Compressor is lz4, lz4hc, zstd, zlib, snappy or blosclz. The last is
	// written as lz4: readers go by the chunk's header.
	Compressor string
	Level      int // 0, which only stores, to 9
	Shuffle    Shuffle
	TypeSize   int
	BlockSize  int // 0 for a default
}

// Check reports whether the options are valid.
func (o Options) Check() error {
	if _, known := o.format(); !known {
		return fmt.Errorf("unknown compressor %q", o.Compressor)
	}
	if o.Level < 0 || o.Level > 9 {
		return fmt.Errorf("the level is %d, want 0 to 9", o.Level)
	}
	if o.TypeSize < 1 || o.BlockSize < 0 {
		return errors.New("the type size or block size is not positive")
	}
	return nil
}

func (o Options) format() (format byte, known bool) {
	switch o.Compressor {
	case "lz4", "lz4hc", "blosclz":
		return formatLZ4, true
	case "snappy":
		return formatSnappy, true
	case "zlib":
		return formatZlib, true
	case "zstd":
		return formatZstd, true
	}
	return 0, false
}

func (o Options) compress(dst, src []byte) ([]byte, error) {
	switch o.Compressor {
	case "lz4hc":
		return compress.AppendLZ4Block(dst, src, o.Level)
	case "snappy":
		return compress.AppendSnappy(dst, src), nil
	case "zlib":
		return compress.AppendZlib(dst, src, o.Level)
	case "zstd":
		return compress.AppendZstd(dst, src, 2*o.Level-1, false)
	}
	return compress.AppendLZ4Block(dst, src, 0)
}

func (o Options) header(size int) header {
	format, _ := o.format()
	h := header{flags: format<<5 | byte(o.Shuffle), typeSize: o.TypeSize, size: size}
	if h.typeSize > 255 {
		h.typeSize = 1
	}
	h.blockSize = max(min(max(cmp.Or(o.BlockSize, defaultBlockSize), minStreamSize), maxBlockSize, size), 1)
	// Whole groups of eight elements, or bits would not be shuffled.
	if group := 8 * h.typeSize; h.blockSize > group {
		h.blockSize -= h.blockSize % group
	}
	if format == formatZstd || h.streams(h.blockSize) == 1 {
		h.flags |= flagUnsplit
	}
	return h
}

func (h header) append(dst []byte, storedSize int) []byte {
	const compressorVersion = 1
	dst = append(dst, formatVersion, compressorVersion, h.flags, byte(h.typeSize))
	for _, field := range [...]int{h.size, h.blockSize, storedSize} {
		dst = binary.LittleEndian.AppendUint32(dst, uint32(field))
	}
	return dst
}

// Append encodes src as a chunk.
func (o Options) Append(dst, src []byte) ([]byte, error) {
	if err := o.Check(); err != nil {
		return nil, err
	}
	if len(src) > maxSize {
		return nil, errors.New("a Blosc chunk cannot reach 2 GiB")
	}
	h := o.header(len(src))
	if o.Level > 0 && len(src) >= minStreamSize {
		out, err := o.appendBlocks(dst, src, h)
		if err != nil || len(out)-len(dst) < headerSize+len(src) {
			return out, err
		}
		dst = out[:len(dst)]
	}
	h.flags |= flagStored
	return append(h.append(dst, headerSize+len(src)), src...), nil
}

func (o Options) appendBlocks(dst, src []byte, h header) ([]byte, error) {
	work := workspaces.Get().(*workspace)
	defer workspaces.Put(work)
	start := len(dst)
	dst = append(dst, make([]byte, headerSize+4*h.blocks())...)
	for i := range h.blocks() {
		binary.LittleEndian.PutUint32(dst[start+headerSize+4*i:], uint32(len(dst)-start))
		block := work.shuffle(h, src[i*h.blockSize:min((i+1)*h.blockSize, h.size)])
		for stream := range slices.Chunk(block, len(block)/h.streams(len(block))) {
			at := len(dst) + 4
			var err error
			if dst, err = o.compress(append(dst, 0, 0, 0, 0), stream); err != nil {
				return nil, err
			}
			if len(dst)-at >= len(stream) {
				dst = append(dst[:at], stream...)
			}
			binary.LittleEndian.PutUint32(dst[at-4:], uint32(len(dst)-at))
		}
	}
	h.append(dst[:start], len(dst)-start)
	return dst, nil
}

func (w *workspace) shuffle(h header, block []byte) []byte {
	w.block = compress.Sized(w.block, len(block))
	switch {
	case h.byteShuffled():
		shuffle.Bytes(w.block, block, h.typeSize)
	case h.bitShuffled():
		w.bits = compress.Sized(w.bits, len(block))
		shuffle.Bits(w.block, block, w.bits, h.typeSize)
	default:
		return block
	}
	return w.block
}

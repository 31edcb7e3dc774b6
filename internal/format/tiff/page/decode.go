package page

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/internal/codec/predictor"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/internal/sys/buffers"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const uncompressed = 1

// The values of Predictor.
const (
	noPredictor         = 1
	horizontalPredictor = 2
	floatPredictor      = 3
)

// scratch holds blocks on their way to becoming chunks.
var scratch buffers.Pool

// decompressorOf returns nil for a compression that is not supported.
func decompressorOf(compression int64) compress.Decoder {
	switch compression {
	case 5:
		return compress.LZW
	case 8, 32946:
		return compress.Zlib
	case 32773:
		return compress.PackBits
	case 34925:
		return compress.LZMA
	case 50000:
		return compress.Zstd
	}
	return nil
}

func compressionName(compression int64) string {
	names := map[int64]string{
		2: "CCITT", 3: "CCITT", 4: "CCITT", 6: "JPEG in TIFF", 7: "JPEG in TIFF", 34892: "JPEG in TIFF",
		33003: "JPEG 2000", 33004: "JPEG 2000", 33005: "JPEG 2000", 34712: "JPEG 2000", 22610: "JPEG XR", 34934: "JPEG XR",
		34887: "LERC", 34933: "PNG in TIFF", 50001: "WebP", 50002: "JPEG XL", 52546: "JPEG XL",
	}
	return cmp.Or(names[compression], fmt.Sprint("TIFF compression ", compression))
}

func (p *Page) canUndoPredictor() bool {
	switch p.predictor {
	case noPredictor:
		return true
	case horizontalPredictor:
		// libtiff adds a complex number as one integer, whose halves depend on the byte order.
		isAmbiguous := p.Type().Kind == meta.Complex && p.Directory.Reader.BigEndian
		return slices.Contains([]int64{8, 16, 32, 64}, p.Bits) && !isAmbiguous
	case floatPredictor:
		return p.format == floatFormat
	}
	return false
}

// Decode sets dst, which has a whole chunk's size, from the bytes that [Page.Find] gave for
// the chunk at index. It may overwrite the spare capacity of dst.
func (p *Page) Decode(dst []byte, index []int64, stored []byte) error {
	size, rows := int64(p.Type().Size), p.rowsOf(index)
	isWidened, isInterleaved := p.Bits != 8*size, p.blockSamples() > 1
	room := dst
	if isWidened || isInterleaved {
		room = scratch.Get(p.chunkHeight*p.rowSize() + compress.Padding)
		defer scratch.Put(room)
	}
	samples, err := p.decompress(room, stored, rows)
	if err != nil {
		return ifd.Damaged("%w", err)
	}
	p.restore(samples)
	if isWidened {
		wide := dst
		if isInterleaved {
			wide = scratch.Get(int64(len(dst)))
			defer scratch.Put(wide)
		}
		wide = wide[:rows*p.blockWidth*p.blockSamples()*size]
		p.widen(wide, samples)
		samples = wide
	}
	planeSize, filled := p.chunkHeight*p.blockWidth*size, rows*p.blockWidth*size
	if isInterleaved {
		planes := strided.Layout{Data: dst, Strides: []int64{planeSize, size}}
		pixels := strided.Layout{Data: samples, Strides: []int64{size, p.Samples * size}}
		strided.Copy(planes, pixels, grid.Whole([]int64{p.Samples, rows * p.blockWidth}), int(size))
	}
	for plane := range slices.Chunk(dst, int(planeSize)) {
		clear(plane[filled:])
	}
	return nil
}

// decompress returns that many rows of a block, at the start of room.
func (p *Page) decompress(room, stored []byte, rows int64) ([]byte, error) {
	if p.reversedBits {
		stored = slices.Clone(stored)
		for i, value := range stored {
			stored[i] = bits.Reverse8(value)
		}
	}
	wanted := rows * p.rowSize()
	if p.compression == uncompressed {
		return append(room[:0], stored[:wanted]...), nil
	}
	// At the bottom of the image a tile is padded and a strip is short, but writers also do the opposite.
	usual, other := wanted, p.chunkHeight*p.rowSize()
	if p.tiled {
		usual, other = other, usual
	}
	var failure error
	for _, size := range slices.Compact([]int64{usual, other}) {
		data, err := decompressorOf(p.compression)(room[:0], stored, int(size))
		if err == nil && int64(len(data)) != size {
			err = fmt.Errorf("a block decodes to %d bytes, want %d", len(data), size)
		}
		if err == nil {
			return append(room[:0], data[:wanted]...), nil
		}
		failure = cmp.Or(failure, err)
	}
	return nil, failure
}

// restore undoes the byte order and the predictor, in place.
func (p *Page) restore(samples []byte) {
	rows := predictor.Rows{Length: int(p.blockWidth * p.blockSamples()), Distance: int(p.blockSamples()), SampleSize: int(p.Bits / 8)}
	if p.predictor == floatPredictor {
		rows.UndoFloat(samples)
		return
	}
	if p.Directory.Reader.BigEndian && !p.isPacked() {
		number := meta.DataType{Kind: meta.Uint, Size: rows.SampleSize}
		if p.Type().Kind == meta.Complex {
			number.Size /= 2
		}
		number.Big().Swap(samples)
	}
	if p.predictor == horizontalPredictor {
		rows.UndoHorizontal(samples)
	}
}

// isPacked reports whether samples follow one another regardless of the bounds of bytes.
func (p *Page) isPacked() bool { return p.Bits%8 != 0 }

// widen turns stored samples into elements of the page's type.
func (p *Page) widen(dst, src []byte) {
	le := binary.LittleEndian
	switch {
	case p.isPacked():
		p.unpack(dst, src)
	case p.Bits == 32: // complex numbers of two int16
		for i := 0; i < len(src); i += 2 {
			le.PutUint32(dst[2*i:], math.Float32bits(float32(int16(le.Uint16(src[i:])))))
		}
	default: // of two int32
		for i := 0; i < len(src); i += 4 {
			le.PutUint64(dst[2*i:], math.Float64bits(float64(int32(le.Uint32(src[i:])))))
		}
	}
}

// unpack reads samples from their highest bit on, in either byte order. Each row starts a byte.
func (p *Page) unpack(dst, src []byte) {
	size := p.Type().Size
	for row := range slices.Chunk(src, int(p.rowSize())) {
		var buffer uint64
		var buffered int64
		for range p.blockWidth * p.blockSamples() {
			for ; buffered < p.Bits; buffered += 8 {
				buffer, row = buffer<<8|uint64(row[0]), row[1:]
			}
			buffered -= p.Bits
			sample := buffer >> buffered & (1<<p.Bits - 1)
			for i := range size {
				dst[i] = byte(sample >> (8 * i))
			}
			dst = dst[size:]
		}
	}
}

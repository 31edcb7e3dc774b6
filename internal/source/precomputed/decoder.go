package precomputed

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/internal/codec/picture"
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/internal/source/volume"
	"github.com/zarrfs/zarrfs/internal/sys/buffers"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const gzipSignature = "\x1f\x8b\x08"

// A compression may be around the encoding of a chunk.
type compression struct {
	name, suffix, signature string
	decode                  compress.Decoder
}

// compressions are those of CloudVolume, the usual one first. Shards know only that one.
var compressions = []compression{
	{"gzip", ".gz", gzipSignature, compress.Gzip},
	{"zstd", ".zstd", "\x28\xb5\x2f\xfd", compress.Zstd},
	{"xz", ".xz", "\xfd7zXZ\x00", compress.LZMA},
	{"bzip2", ".bz2", "BZh", compress.Bzip2},
	{"Brotli", ".br", "", func(_, _ []byte, _ int) ([]byte, error) { return nil, errors.New("this compression is not supported") }},
}

// The encodings that can be read.
const (
	rawEncoding          = "raw"
	pngEncoding          = "png"
	jpegEncoding         = "jpeg"
	segmentationEncoding = "compressed_segmentation"
)

func isSupported(encoding string) bool {
	return slices.Contains([]string{rawEncoding, pngEncoding, jpegEncoding, segmentationEncoding}, encoding)
}

// A decoder is the [engine.Decoder] of a scale.
type decoder struct {
	encoding     string
	segmentation segmentation
	// gzipped says that every chunk is. sniffs says that any chunk may be compressed without
	// a sign of that, because S3 serves an object as stored, whatever its Content-Encoding.
	gzipped, sniffs bool

	chunks      grid.Grid
	chunkShape  []int64
	elementSize int
	// maxSize is the most bytes that a chunk has in its encoding.
	maxSize int64
	// decompressed and interleaved hold a chunk between two steps.
	decompressed, interleaved buffers.Pool
}

func newDecoder(s *scale, m *meta.Array) (*decoder, error) {
	const headroom = 1 << 20
	d := &decoder{encoding: s.encoding, chunks: m.Grid(), chunkShape: m.Chunks, elementSize: m.Type.Size}
	channels := m.Shape[0]
	// An image of one column has a filter byte for each pixel, or blocks that are mostly padding.
	d.maxSize = grid.Product(grid.Product(m.Chunks...), 16*int64(m.Type.Size))
	switch {
	case s.encoding == jpegEncoding && (m.Type.Size != 1 || channels != 1 && channels != 3):
		return nil, fmt.Errorf("jpeg cannot hold %d channels of %s", channels, m.Type)
	case s.encoding == pngEncoding && (m.Type.Size > 2 || channels > 4):
		return nil, fmt.Errorf("png cannot hold %d channels of %s", channels, m.Type)
	case s.encoding == segmentationEncoding:
		const key = "compressed_segmentation_block_size"
		var block []int64
		if err := s.document.Require(key, &block); err != nil {
			return nil, err
		}
		if err := checkTriple(key, block, 1); err != nil {
			return nil, err
		}
		if m.Type.Size < wordSize || grid.Product(block...) > codec.MaxChunkSize {
			return nil, fmt.Errorf("%s cannot hold %s in blocks of %v", s.encoding, m.Type, block)
		}
		d.segmentation = segmentation{block: czyx(0, block)[1:], labelSize: int64(m.Type.Size)}
		d.maxSize = d.segmentation.maxSize(m.Chunks)
	case s.encoding == rawEncoding:
		d.maxSize = grid.Product(grid.Product(m.Chunks...), int64(m.Type.Size))
	}
	d.maxSize = min(d.maxSize, codec.MaxChunkSize) + headroom
	return d, nil
}

// MaxEncodedSize allows for data that compression inflates.
func (d *decoder) MaxEncodedSize() int64 { return d.maxSize + d.maxSize/8 }

func (d *decoder) Decode(dst []byte, index []int64, stored []byte, file store.File) error {
	shape := d.chunks.Clipped(index).Shape()
	values := dst[:grid.Product(shape...)*int64(d.elementSize)]
	var err error
	switch c, isCertain := d.compressionOf(stored, file); {
	case c == nil:
		err = d.decode(values, stored, shape)
	case isCertain:
		err = d.decodeCompressed(values, stored, shape, c)
	default:
		// Values may begin like a compressed stream by chance, but will not go on like one.
		err = d.decodeCompressed(values, stored, shape, c)
		if err != nil && d.decode(values, stored, shape) == nil {
			err = nil
		}
	}
	if err == nil {
		volume.Pad(dst, shape, d.chunkShape, d.elementSize)
	}
	return err
}

// compressionOf returns the compression of a chunk, or nil.
func (d *decoder) compressionOf(stored []byte, file store.File) (_ *compression, isCertain bool) {
	named, isNamed := file.(suffixedFile)
	for i := range compressions {
		switch c := &compressions[i]; {
		case d.gzipped || isNamed && named.suffix == c.suffix:
			return c, true
		case d.sniffs && !isNamed && c.signature != "" && bytes.HasPrefix(stored, []byte(c.signature)):
			return c, false
		}
	}
	return nil, true
}

func (d *decoder) decodeCompressed(values, stored []byte, shape []int64, c *compression) error {
	if d.encoding == rawEncoding { // which needs no buffer in between
		plain, err := c.decode(values, stored, len(values))
		if err != nil {
			return fmt.Errorf("%s: %w", c.name, err)
		}
		return checkRawSize(plain, values, shape)
	}
	encoded, err := c.decode(d.decompressed.Get(0), stored, int(d.maxSize))
	if err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	defer d.decompressed.Put(encoded)
	return d.decode(values, encoded, shape)
}

func checkRawSize(raw, values []byte, shape []int64) error {
	if len(raw) != len(values) {
		return fmt.Errorf("found %d bytes, but a chunk of shape %v has %d", len(raw), shape, len(values))
	}
	return nil
}

// decode fills values, in the C order of shape, from a chunk in its encoding.
func (d *decoder) decode(values, encoded []byte, shape []int64) (err error) {
	switch d.encoding {
	case rawEncoding:
		copy(values, encoded)
		err = checkRawSize(encoded, values, shape)
	case segmentationEncoding:
		err = d.segmentation.decode(values, encoded, shape)
	case pngEncoding:
		err = d.decodeImage(values, encoded, shape[0], picture.PNG)
	case jpegEncoding:
		err = d.decodeImage(values, encoded, shape[0], picture.JPEG)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", d.encoding, err)
	}
	return nil
}

// decodeImage decodes an image of any width, whose pixels are the chunk's voxels in order.
func (d *decoder) decodeImage(values, encoded []byte, channels int64, decode func(dst, src []byte, limit int) ([]byte, picture.Shape, error)) error {
	buffer := values
	if channels > 1 {
		buffer = d.interleaved.Get(int64(len(values)))
		defer d.interleaved.Put(buffer)
	}
	samples, image, err := decode(buffer, encoded, len(values))
	if err != nil {
		return err
	}
	size := int64(d.elementSize)
	voxels := int64(len(values)) / channels / size
	if len(samples) != len(values) || int64(image.Channels) != channels || image.SampleSize != d.elementSize {
		return fmt.Errorf("the image has %d by %d pixels of %d channels and %d bits, want %d pixels of %d channels and %d bits",
			image.Width, image.Height, image.Channels, 8*image.SampleSize, voxels, channels, 8*size)
	}
	if channels > 1 {
		planes := grid.Whole([]int64{channels, voxels})
		strided.Copy(strided.Dense(values, planes, d.elementSize), strided.Layout{Data: samples, Strides: []int64{size, channels * size}}, planes, d.elementSize)
	}
	return nil
}

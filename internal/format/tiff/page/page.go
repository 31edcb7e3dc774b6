// Package page reads the pixels of one directory of a TIFF.
//
// A page is stored in blocks: tiles, or strips of whole rows. A block holds all samples of its
// pixels, or one if the page is planar. This package shows a page as an array of samples, rows
// and columns, in chunks that are its blocks. Only a large uncompressed strip is several chunks.
package page

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	maxSide    = math.MaxInt32
	maxSamples = math.MaxUint16
	// maxChunkSize bounds the decoded bytes of a block that can only be read whole.
	maxChunkSize = 2 << 30
	// partSize is about the size of the chunks that an uncompressed strip is cut into.
	partSize = 1 << 20
)

// The values of SampleFormat.
const (
	unsignedFormat     = 1
	signedFormat       = 2
	floatFormat        = 3
	undefinedFormat    = 4
	complexIntFormat   = 5
	complexFloatFormat = 6
)

// A Shape says what a page holds, however that is stored.
type Shape struct {
	Samples, Height, Width int64
	// Bits is the size of a stored sample.
	Bits   int64
	format int64
}

// Type returns the narrowest type that holds every sample, or uint8 if there is none.
func (s Shape) Type() meta.DataType {
	t, known := s.dataType()
	if !known {
		return meta.DataType{Kind: meta.Uint, Size: 1}
	}
	return t
}

func (s Shape) dataType() (_ meta.DataType, known bool) {
	size := int(s.Bits / 8)
	among := func(bits ...int64) bool { return slices.Contains(bits, s.Bits) }
	switch s.format {
	case unsignedFormat:
		size = 1
		for int64(8*size) < s.Bits && size < 8 {
			size *= 2
		}
		// GDAL and libtiff disagree on the byte order of 24 bits.
		return meta.DataType{Kind: meta.Uint, Size: size}, s.Bits <= 32 && s.Bits != 24 || s.Bits == 64
	case signedFormat:
		return meta.DataType{Kind: meta.Int, Size: size}, among(8, 16, 32, 64)
	case floatFormat:
		return meta.DataType{Kind: meta.Float, Size: size}, among(16, 32, 64)
	case complexIntFormat:
		return meta.DataType{Kind: meta.Complex, Size: 2 * size}, among(32, 64)
	case complexFloatFormat:
		return meta.DataType{Kind: meta.Complex, Size: size}, among(64, 128)
	}
	return meta.DataType{}, false
}

// Reduces reports whether s can be full at a lower resolution.
func (s Shape) Reduces(full Shape) bool {
	if s.Samples != full.Samples || !s.Type().Equal(full.Type()) || s.Width > full.Width || s.Height > full.Height {
		return false
	}
	// About one factor must give both sides, which tells an overview from the label of a slide.
	// Sides are rounded, and GDAL keeps those errors when it enlarges an image with its overviews.
	const tolerance = 1.25
	least := func(side, of int64) float64 { return float64(side-1) / float64(of) }
	most := func(side, of int64) float64 { return tolerance * float64(side+1) / float64(of) }
	sameFactor := least(s.Width, full.Width) <= most(s.Height, full.Height) && least(s.Height, full.Height) <= most(s.Width, full.Width)
	return sameFactor && s.Width*s.Height < full.Width*full.Height
}

// A Page is the image of one directory. It does not change.
type Page struct {
	Shape
	Directory *ifd.Directory
	// IsReduced marks an overview or a thumbnail, and IsMask an image that says which pixels
	// of another are valid.
	IsReduced, IsMask bool
	// Unsupported, unless empty, names what keeps the pixels from being read.
	Unsupported string

	blockHeight, blockWidth int64
	tiled, planar           bool
	compression, predictor  int64
	// reversedBits says that each stored byte has its lowest bit first.
	reversedBits bool
	// chunkHeight is blockHeight, or that of a part of a strip.
	chunkHeight int64
	// shift is added to the offset of each block.
	shift int64
}

// New reads the fields that say how a directory's pixels are stored.
func New(ctx context.Context, d *ifd.Directory) (*Page, error) {
	const (
		reducedFlag, maskFlag = 1, 4 // of NewSubfileType
		reducedType           = 2    // of SubfileType
		separatePlanes        = 2
		lowestBitFirst        = 2
	)
	v := d.Values()
	flags := v.Int(ctx, ifd.NewSubfileType, 0)
	p := &Page{
		Shape: Shape{
			Samples: v.Int(ctx, ifd.SamplesPerPixel, 1), Height: v.IntAt(ctx, ifd.ImageLength, 0), Width: v.IntAt(ctx, ifd.ImageWidth, 0),
			Bits: v.Int(ctx, ifd.BitsPerSample, 1), format: v.Int(ctx, ifd.SampleFormat, unsignedFormat),
		},
		Directory: d, IsReduced: flags&reducedFlag != 0 || v.Int(ctx, ifd.SubfileType, 0) == reducedType, IsMask: flags&maskFlag != 0,
		tiled: d.Has(ifd.TileWidth), compression: v.Int(ctx, ifd.Compression, uncompressed), predictor: v.Int(ctx, ifd.Predictor, noPredictor),
		reversedBits: v.Int(ctx, ifd.FillOrder, 1) == lowestBitFirst,
	}
	p.planar = p.Samples > 1 && v.Int(ctx, ifd.PlanarConfiguration, 1) == separatePlanes
	p.blockHeight, p.blockWidth = min(v.Int(ctx, ifd.RowsPerStrip, p.Height), p.Height), p.Width
	if p.tiled {
		p.blockHeight, p.blockWidth = v.IntAt(ctx, ifd.TileLength, 0), v.IntAt(ctx, ifd.TileWidth, 0)
	}
	if v.Err != nil {
		return nil, v.Err
	}
	if sides := []int64{p.Height, p.Width, p.blockHeight, p.blockWidth}; slices.Min(sides) < 1 || slices.Max(sides) > maxSide {
		return nil, ifd.Damaged("an image of %d by %d pixels has blocks of %d by %d", p.Width, p.Height, p.blockWidth, p.blockHeight)
	}
	if p.Samples < 1 || p.Samples > maxSamples || p.Bits < 1 || p.Bits > math.MaxUint16 {
		return nil, ifd.Damaged("a pixel has %d samples of %d bits", p.Samples, p.Bits)
	}
	if p.compression == uncompressed { // programs that decompress a file often leave the field in it
		p.predictor = noPredictor
	}
	if p.format == undefinedFormat {
		p.format = unsignedFormat
	}
	p.chunkHeight = p.partHeight()
	p.Unsupported = p.findUnsupported(ctx, v)
	return p, v.Err
}

func (p *Page) findUnsupported(ctx context.Context, v *ifd.Values) string {
	const yCbCr = 6
	differ := func(tag ifd.Tag) bool { return len(slices.Compact(v.Ints(ctx, tag, p.Samples))) > 1 }
	isMixed := differ(ifd.BitsPerSample) || differ(ifd.SampleFormat)
	t, knownType := p.dataType()
	switch {
	case p.compression != uncompressed && decompressorOf(p.compression) == nil:
		return compressionName(p.compression)
	case isMixed:
		return "a pixel whose samples have different types"
	case !knownType:
		return fmt.Sprintf("a sample of %d bits in format %d", p.Bits, p.format)
	case !p.canUndoPredictor():
		return fmt.Sprintf("predictor %d for %s in %d bits", p.predictor, t, p.Bits)
	case v.Int(ctx, ifd.Photometric, 1) == yCbCr && !slices.Equal(v.Ints(ctx, ifd.YCbCrSubSampling, 2), []int64{1, 1}):
		return "subsampled YCbCr"
	case v.Reader.ExceedsOffsets() && v.Next != 0:
		// The offsets of its later pages have wrapped around, as in Zeiss's LSM, and lead to other pixels.
		return "a classic TIFF above 4 GiB with several directories"
	case v.Int(ctx, ifd.ImageDepth, 1) != 1:
		return "ImageDepth"
	case grid.Product(grid.Product(p.ChunkShape()...), int64(t.Size)) > maxChunkSize:
		return fmt.Sprintf("a block of more than %d GiB", maxChunkSize>>30)
	}
	return ""
}

// partHeight returns the rows of a chunk. Chunks are regular, so they must divide the strips
// if there are several.
func (p *Page) partHeight() int64 {
	if p.tiled || p.compression != uncompressed {
		return p.blockHeight
	}
	rows := min(max(partSize/p.rowSize(), 1), p.blockHeight)
	for p.blockHeight < p.Height && p.blockHeight%rows != 0 {
		rows--
	}
	return rows
}

// blockSamples returns how many samples of a pixel a block has.
func (p *Page) blockSamples() int64 {
	if p.planar {
		return 1
	}
	return p.Samples
}

// rowSize returns the bytes of a block's row before compression.
func (p *Page) rowSize() int64 { return grid.CeilDiv(p.blockWidth*p.blockSamples()*p.Bits, 8) }

// ChunkShape returns the samples, rows and columns of a chunk.
func (p *Page) ChunkShape() []int64 { return []int64{p.blockSamples(), p.chunkHeight, p.blockWidth} }

// Grid returns the chunks of the page.
func (p *Page) Grid() grid.Grid {
	return grid.Regular([]int64{p.Samples, p.Height, p.Width}, p.ChunkShape())
}

// rowsOf returns how many rows of the image the chunk at index has.
func (p *Page) rowsOf(index []int64) int64 {
	return min(p.chunkHeight, p.Height-index[1]*p.chunkHeight)
}

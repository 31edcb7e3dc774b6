package tiff

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/zarrfs/zarrfs/internal/codec/half"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	// maxCount bounds lengths and counts, which most readers keep in an int32.
	maxCount = math.MaxInt32
	// tileUnit is what TIFF wants the sides of a tile to be multiples of.
	tileUnit = 16
	// maxTileSide and maxTileSize bound what a reader must fetch for one pixel.
	maxTileSide = 4096
	maxTileSize = 64 << 20
	// usualTileSide serves where the chunks suggest nothing better.
	usualTileSide = 1024
)

var errTooMany = fmt.Errorf("a TIFF can have at most %d rows, columns, pages and tiles in a page; choose a smaller slice", maxCount)

// A raster is an array with its axes in the order of the file: those that count
// planes, then rows and columns, then those that count the samples of a pixel.
type raster struct {
	array   *engine.Array
	rows    int // the axis; that of the columns follows it
	meaning cf.Meaning
	// unify replaces all markers of missing data by one. It is nil if that is not needed.
	unify func(dst, src []byte)
	// sample is the type in the file, which may differ from the array's.
	sample meta.DataType
	// tile is a height and a width, or nil for one strip per plane.
	tile []int64
	// banded makes the planes the bands of one page, instead of a page each.
	banded bool
	rgb    bool
	// colors, unless nil, are the fields that say how its samples are shown.
	colors []ifd.Field
	// fields are added to every page.
	fields []ifd.Field
	// planeOf is as in [ifd.Level].
	planeOf func(page int64) int64
}

// newRaster arranges the axes of an array.
func newRaster(array *engine.Array, meaning cf.Meaning, planes []int, y, x int, samples []int) raster {
	r := raster{
		array: array.Transpose(slices.Concat(planes, []int{y, x}, samples)), rows: len(planes),
		meaning: meaning, unify: meaning.Unifier(), sample: meaning.Type,
	}
	// Many readers lack float16, and ImageJ and GDAL before 3.7 take int8 as unsigned.
	switch r.sample.String() {
	case "bool":
		r.sample.Kind = meta.Uint
	case "int8", "float16":
		r.sample.Size *= 2
	}
	return r
}

func (r raster) height() int64  { return r.array.Shape()[r.rows] }
func (r raster) width() int64   { return r.array.Shape()[r.rows+1] }
func (r raster) planes() int64  { return grid.Product(r.array.Shape()[:r.rows]...) }
func (r raster) samples() int64 { return grid.Product(r.array.Shape()[r.rows+2:]...) }

// block returns the height and width of a tile or strip.
func (r raster) block() []int64 {
	if r.tile != nil {
		return r.tile
	}
	return []int64{r.height(), r.width()}
}

func (r raster) blockSize() int64 {
	return grid.Product(grid.Product(r.block()...), r.samples(), int64(r.sample.Size))
}

func (r raster) blocksPerPlane() int64 {
	return grid.Product(grid.Count([]int64{r.height(), r.width()}, r.block())...)
}

// tileLike chooses tiles that follow chunks of that height and width.
func (r *raster) tileLike(height, width int64) {
	r.tile = []int64{tileSide(height, r.height()), tileSide(width, r.width())}
	for r.blockSize() > maxTileSize && slices.Max(r.tile) > tileUnit {
		longer := slices.Index(r.tile, slices.Max(r.tile))
		r.tile[longer] = roundUp(r.tile[longer] / 2)
	}
	// libtiff refuses an offset table of 2 GiB.
	const mostTiles = 1 << 27
	for r.blocksPerPlane() > mostTiles && slices.Min(r.tile) < maxTileSide {
		r.tile[slices.Index(r.tile, slices.Min(r.tile))] *= 2
	}
}

// tileSide returns the chunk's length if TIFF allows it, or else one whose
// edges meet those of the chunks, if there is one of a reasonable size.
func tileSide(chunk, length int64) int64 {
	chunk = min(chunk, length)
	if chunk > maxTileSide {
		for side := int64(maxTileSide); side >= usualTileSide/4; side -= tileUnit {
			if chunk%side == 0 {
				return side
			}
		}
		return usualTileSide
	}
	side := chunk
	for side%tileUnit != 0 {
		side *= 2
	}
	if side > usualTileSide {
		side = roundUp(chunk)
	}
	return min(side, roundUp(length))
}

func roundUp(length int64) int64 { return grid.CeilDiv(length, tileUnit) * tileUnit }

// level describes the raster's pages.
func (r raster) level() (ifd.Level, error) {
	level := ifd.Level{Tiled: r.tile != nil, Planes: r.planes(), Blocks: r.blocksPerPlane(), BlockSize: r.blockSize(), PlaneOf: r.planeOf}
	samples, planar := r.samples(), uint16(1)
	if r.banded && level.Planes > 1 {
		samples, planar = level.Planes, 2
		level.Planes, level.Blocks = 1, grid.Product(level.Planes, level.Blocks)
	}
	if max(r.width(), r.height(), level.Planes, level.Blocks) > maxCount {
		return level, errTooMany
	}
	each := func(value int) []uint16 { return slices.Repeat([]uint16{uint16(value)}, int(samples)) }
	const uncompressed = 1
	formats := map[meta.Kind]int{meta.Uint: 1, meta.Int: 2, meta.Float: 3, meta.Complex: 6}
	fields := []ifd.Field{
		ifd.Long(ifd.ImageWidth, r.width()), ifd.Long(ifd.ImageLength, r.height()),
		ifd.Shorts(ifd.BitsPerSample, each(8*r.sample.Size)...), ifd.Shorts(ifd.SampleFormat, each(formats[r.sample.Kind])...),
		ifd.Shorts(ifd.SamplesPerPixel, uint16(samples)), ifd.Shorts(ifd.PlanarConfiguration, planar),
		ifd.Shorts(ifd.Compression, uncompressed),
	}
	switch {
	case r.colors != nil:
		fields = append(fields, r.colors...)
	case r.rgb:
		fields = append(fields, ifd.Shorts(ifd.Photometric, rgb))
	case samples > 1:
		fields = append(fields, ifd.Shorts(ifd.Photometric, blackIsZero), ifd.Shorts(ifd.ExtraSamples, each(0)[1:]...))
	default:
		fields = append(fields, ifd.Shorts(ifd.Photometric, blackIsZero))
	}
	if level.Tiled {
		fields = append(fields, ifd.Long(ifd.TileLength, r.tile[0]), ifd.Long(ifd.TileWidth, r.tile[1]))
	} else {
		fields = append(fields, ifd.Long(ifd.RowsPerStrip, r.height()))
	}
	level.Fields = slices.Concat(fields, r.fields)
	return level, nil
}

// pixels returns the blocks of every plane.
func (r raster) pixels() filemap.Part {
	part := filemap.Values(r.array)
	if r.tile != nil {
		part = filemap.Tiles(r.array, slices.Concat(slices.Repeat([]int64{1}, r.rows), r.tile, r.array.Shape()[r.rows+2:]))
	}
	convert := r.converter()
	if convert == nil {
		return part
	}
	return part.Convert(r.meaning.Type.Size, r.sample.Size, convert)
}

// converter returns what makes samples of stored elements, or nil if they are the same.
func (r raster) converter() func(dst, src []byte) {
	var resize func(dst, src []byte)
	switch stored := r.meaning.Type; {
	case stored.Size == r.sample.Size:
		return r.unify
	case isWideReal(stored):
		resize = roundToFloat32(stored.Kind)
	case stored.Kind == meta.Int:
		resize = widenInt8
	default:
		resize = half.Widen
	}
	if r.unify == nil {
		return resize
	}
	return func(dst, src []byte) {
		unified := make([]byte, len(src))
		r.unify(unified, src)
		resize(dst, unified)
	}
}

// noData returns the sample that marks missing data, if there is one.
func (r raster) noData() (sample []byte, found bool) {
	element, found := r.meaning.NoData()
	convert := r.converter()
	if !found || convert == nil {
		return element, found
	}
	sample = make([]byte, r.sample.Size)
	convert(sample, element)
	return sample, true
}

func widenInt8(dst, src []byte) {
	for i, value := range src {
		binary.LittleEndian.PutUint16(dst[2*i:], uint16(int8(value)))
	}
}

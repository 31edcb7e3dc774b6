package tiff

import (
	"context"
	"encoding/binary"
	"math"

	"github.com/zarrfs/zarrfs/internal/convention/geo"
	tiffformat "github.com/zarrfs/zarrfs/internal/format/tiff"
	"github.com/zarrfs/zarrfs/internal/format/tiff/page"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// This file puts a raster on its map. Its coordinates have the names that rioxarray gives them.

const coordinateChunkSize = 1 << 20

var (
	int64Type   = meta.DataType{Kind: meta.Int, Size: 8}
	float64Type = meta.DataType{Kind: meta.Float, Size: 8}
)

// describePlace adds to a group what all its levels share.
func (f *file) describePlace(g *group, place *tiffformat.Place, first *page.Page) {
	g.notes = append(g.notes, place.Notes...)
	if _, err := place.Keys.CRS(); err != nil {
		g.note("its CRS is kept only as the GeoTIFF's keys, in spatial_ref and in its .tif: %v", err)
	}
	place.Describe(&g.attributes, first.Height, first.Width)
	if place.Transform == nil && place.IsKnown() {
		g.note("it has no coordinates, only control points or RPCs, which gdalwarp applies to its .tif")
	}
	if f.JoinedAlong != geo.BandDimension { // there the numbers of all files would clash
		metadata := meta.Array{Shape: []int64{first.Samples}, DimensionNames: []string{geo.BandDimension}, Type: int64Type}
		f.addComputed(g, geo.BandDimension, metadata, func(index []int64) uint64 { return uint64(index[0] + 1) })
	}
}

// levelOf returns the grid of a level. As in GDAL, it covers the same ground as the full one.
func levelOf(m *image, number int, full *geo.Transform) geo.PyramidLevel {
	p, suffix := m.levels[number].first, suffixOf(number)
	level := geo.PyramidLevel{Name: m.levels[number].name, Dimensions: []string{"y" + suffix, "x" + suffix}, Shape: []int64{p.Height, p.Width}}
	if full != nil {
		columns, rows := float64(m.levels[0].first.Width)/float64(p.Width), float64(m.levels[0].first.Height)/float64(p.Height)
		level.Transform = &geo.Transform{A: full.A * columns, B: full.B * rows, C: full.C, D: full.D * columns, E: full.E * rows, F: full.F}
	}
	return level
}

// addCoordinates adds the grid mapping and the coordinates of a level, and returns the
// attributes by which its arrays refer to them.
func (f *file) addCoordinates(g *group, keys geo.Keys, level geo.PyramidLevel, suffix string) (references meta.Object) {
	mapping, t := "spatial_ref"+suffix, level.Transform
	f.addComputed(g, mapping, meta.Array{Shape: []int64{}, Type: int64Type, Attributes: keys.GridMapping(t)}, func([]int64) uint64 { return 0 })
	references.Set("grid_mapping", mapping)
	references.Set("coordinates", mapping)
	if t == nil {
		return references
	}
	add := func(name, direction string, first, last int, value func(index []int64) float64) {
		metadata := meta.Array{
			Shape: level.Shape[first : last+1], DimensionNames: level.Dimensions[first : last+1], Type: float64Type,
			Fill: binary.LittleEndian.AppendUint64(nil, quietNaN), Attributes: keys.Coordinate(direction, first == last),
		}
		f.addComputed(g, name, metadata, func(index []int64) uint64 { return math.Float64bits(value(index)) })
	}
	centre := func(column, row int64) geo.Transform { return t.From(float64(column)+0.5, float64(row)+0.5) }
	if t.Rotated() {
		add("yc"+suffix, "y", 0, 1, func(index []int64) float64 { return centre(index[1], index[0]).F })
		add("xc"+suffix, "x", 0, 1, func(index []int64) float64 { return centre(index[1], index[0]).C })
		references.Set("coordinates", mapping+" xc"+suffix+" yc"+suffix)
		return references
	}
	add(level.Dimensions[0], "y", 0, 0, func(index []int64) float64 { return centre(0, index[0]).F })
	add(level.Dimensions[1], "x", 1, 1, func(index []int64) float64 { return centre(index[0], 0).C })
	return references
}

// quietNaN has the bits that Zarr spells "NaN".
const quietNaN = 0x7ff8 << 48

// addComputed adds an array of 8-byte elements, whose bits follow from their indices.
func (f *file) addComputed(g *group, name string, outline meta.Array, bits func(index []int64) uint64) {
	outline.Chunks = virtual.Slabs(outline.Shape, outline.Type, coordinateChunkSize)
	metadata := completed(outline)
	g.members[name] = func(context.Context) (*hierarchy.Node, error) {
		values, err := virtual.Unchanging(metadata, f.engineOptions(), func(_ context.Context, _ []int64, chunk virtual.Block) error {
			elements := chunk.Bytes[:0]
			for index := range chunk.Box.Points() {
				elements = binary.LittleEndian.AppendUint64(elements, bits(index))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		return f.arrayNode(g, name, values)
	}
}

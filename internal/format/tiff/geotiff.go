package tiff

import (
	"context"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/geo"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

const (
	maxBands = 1<<16 - 1
	// maxInterleaved is how many bands may share a tile.
	maxInterleaved = 512
)

// bandAxes returns the axes other than x and y.
func bandAxes(a *filemap.Array, reference *geo.Reference) []int {
	var axes []int
	for axis := range a.Shape() {
		if axis != reference.X && axis != reference.Y {
			axes = append(axes, axis)
		}
	}
	return axes
}

func bandCount(a *filemap.Array, reference *geo.Reference) int64 {
	return lengthOf(a.Shape(), bandAxes(a, reference))
}

// lengthOf returns how many indices some axes have together.
func lengthOf(shape []int64, axes []int) int64 {
	length := int64(1)
	for _, axis := range axes {
		length = grid.Product(length, shape[axis])
	}
	return length
}

func buildGeoTIFF(ctx context.Context, a *filemap.Array, meaning cf.Meaning, reference *geo.Reference) (*filemap.Map, error) {
	fileNotes, t := notes(reference.Notes), *reference.Transform
	if reference.SouthFirst {
		t = t.From(0, float64(a.Shape()[reference.Y]))
		t.E = -t.E
	}
	if reference.EastFirst {
		t = t.From(float64(a.Shape()[reference.X]), 0)
		t.A = -t.A
	}
	r := mapRaster(a, reference, northUp(a.Array, reference), meaning, a.Chunks)
	descriptions, err := describeBands(ctx, a, bandAxes(a, reference))
	if err != nil {
		return nil, err
	}
	r.fields = slices.Concat(transformFields(t), crsFields(reference.CRS, &fileNotes), gdalFields(a, r, descriptions, &fileNotes))
	overviews, err := overviewRasters(ctx, a, meaning, reference, &fileNotes)
	if err != nil {
		return nil, err
	}
	return assembleSmallest(ifd.File{Pages: 1, Overviews: true}, fileNotes, append([]raster{r}, overviews...)...)
}

// mapRaster arranges values, which are those of a or of one of its overviews, as bands of
// tiles that follow chunks.
func mapRaster(a *filemap.Array, reference *geo.Reference, values *engine.Array, meaning cf.Meaning, chunks []int64) raster {
	bands := bandAxes(a, reference)
	r := newRaster(values, meaning, bands, reference.Y, reference.X, nil)
	// Bands that lie side by side in a chunk stay so in a tile.
	if count := bandCount(a, reference); max(reference.X, reference.Y) == 1 && count <= maxInterleaved && lengthOf(a.Chunks, bands) >= count {
		r = newRaster(values, meaning, nil, reference.Y, reference.X, bands)
	}
	r.banded = true
	r.tileLike(chunks[reference.Y], chunks[reference.X])
	return r
}

// overviewRasters returns the coarser levels of the pyramid that a is a level of.
func overviewRasters(ctx context.Context, a *filemap.Array, meaning cf.Meaning, reference *geo.Reference, fileNotes *notes) ([]raster, error) {
	overviews, leftOut, err := geo.Overviews(ctx, a.Parent.Tree(), a.Path, a.Array, reference)
	if err != nil {
		return nil, err
	}
	*fileNotes = append(*fileNotes, leftOut...)
	rasters := make([]raster, len(overviews))
	for i, overview := range overviews {
		chunks := overview.ChunkShape()
		if a.ChunksGiven {
			chunks = a.Chunks
		}
		r := mapRaster(a, reference, northUp(overview, reference), meaning, chunks)
		r.fields = append(noDataFields(r, new(notes)), ifd.Long(ifd.NewSubfileType, reducedImage))
		rasters[i] = r
	}
	return rasters, nil
}

func transformFields(t geo.Transform) []ifd.Field {
	if t.Rotated() {
		return []ifd.Field{ifd.Doubles(ifd.ModelTransformation, t.A, t.B, 0, t.C, t.D, t.E, 0, t.F, 0, 0, 0, 0, 0, 0, 0, 1)}
	}
	return []ifd.Field{ifd.Doubles(ifd.ModelPixelScale, t.A, -t.E, 0), ifd.Doubles(ifd.ModelTiepoint, 0, 0, 0, t.C, t.F, 0)}
}

// The GeoKeys, and their values.
const (
	modelTypeKey         = 1024
	rasterTypeKey        = 1025
	geodeticCRSKey       = 2048
	projectedCRSKey      = 3072
	projectedCitationKey = 3073
	verticalCRSKey       = 4096

	projectedModel  = 1
	geographicModel = 2
	pixelIsArea     = 1
	userDefined     = 32767
)

const (
	// wktPrefix is how ArcGIS and GDAL mark a citation that holds WKT.
	wktPrefix = "ESRI PE String = "
	// maxCitation is the size of GDAL's buffer for it.
	maxCitation = 2400
)

func crsFields(crs geo.CRS, fileNotes *notes) []ifd.Field {
	hasCode := func(code int) bool { return code >= 1024 && code < userDefined }
	key := func(id uint16, value int) []uint16 { return []uint16{id, 0, 1, uint16(value)} }
	directory := func(model int, more ...[]uint16) ifd.Field {
		header := []uint16{1, 1, 1, uint16(2 + len(more))} // GeoTIFF 1.1
		return ifd.Shorts(ifd.GeoKeyDirectory, slices.Concat(header, key(modelTypeKey, model), key(rasterTypeKey, pixelIsArea), slices.Concat(more...))...)
	}
	// A bar ends a citation. In WKT it can only be part of a name.
	citation := wktPrefix + strings.ReplaceAll(crs.WKT, "|", "/") + "|"
	switch {
	case hasCode(crs.EPSG):
		model, keys := projectedModel, [][]uint16{key(projectedCRSKey, crs.EPSG)}
		if crs.Geographic {
			model, keys = geographicModel, [][]uint16{key(geodeticCRSKey, crs.EPSG)}
		}
		if hasCode(crs.VerticalEPSG) {
			keys = append(keys, key(verticalCRSKey, crs.VerticalEPSG))
		}
		return []ifd.Field{directory(model, keys...)}
	case crs.WKT != "" && len(citation) < maxCitation:
		reference := []uint16{projectedCitationKey, uint16(ifd.GeoASCIIParams), uint16(len(citation)), 0}
		return []ifd.Field{directory(userDefined, reference), ifd.Text(ifd.GeoASCIIParams, citation)}
	case crs.WKT != "":
		fileNotes.add("its CRS is left out: it has no EPSG code, and its WKT is longer than the %d bytes that GDAL reads", maxCitation)
	case crs.EPSG != 0:
		fileNotes.add("its CRS is left out: a GeoTIFF cannot hold the code %d; give it as WKT", crs.EPSG)
	}
	return nil
}

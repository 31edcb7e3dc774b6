package tiff

import (
	"context"
	"slices"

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
	fileNotes := notes(reference.Notes)
	r := mapRaster(a, reference, northUp(a.Array, reference), meaning, a.Chunks)
	descriptions, err := describeBands(ctx, a, reference)
	if err != nil {
		return nil, err
	}
	r.fields = append(placeFields(a.Shape(), reference, &fileNotes), gdalFields(a, r, bandAxes(a, reference), descriptions, &fileNotes)...)
	overviews, leftOut, err := geo.Overviews(ctx, a.Parent.Tree(), a.Path, a.Array, reference)
	if err != nil {
		return nil, err
	}
	fileNotes = append(fileNotes, leftOut...)
	masks, err := maskRasters(ctx, a, reference, overviews, &fileNotes)
	if err != nil {
		return nil, err
	}
	rasters := slices.Concat([]raster{r}, overviewRasters(a, meaning, reference, overviews), masks)
	return assembleSmallest(ifd.File{Pages: 1, Overviews: true}, fileNotes, rasters...)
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
	r.colors = colorFields(a.Attributes(), bandCount(a, reference), r.sample)
	r.tileLike(chunks[reference.Y], chunks[reference.X])
	return r
}

// overviewRasters returns the coarser levels of the pyramid that a is a level of.
func overviewRasters(a *filemap.Array, meaning cf.Meaning, reference *geo.Reference, overviews []*engine.Array) []raster {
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
	return rasters
}

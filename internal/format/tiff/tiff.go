// Package tiff shows arrays and OME images as TIFF files.
//
// There are three kinds: a tiled GeoTIFF for an array that is georeferenced, a
// stack in ImageJ's dialect for any other, and a pyramidal OME-TIFF for an image
// group. Each arranges arrays as [raster]s, which [assemble] turns into a file.
//
// For reading, [ReadPlace] and [ReadGDAL] give what the fields of a GeoTIFF mean. Package ifd
// reads directories, and package page their pixels.
package tiff

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/geo"
	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Format returns the "tif" format.
func Format() filemap.Format {
	return filemap.Format{
		Name:   "tif",
		Arrays: []filemap.ArrayFile{{Suffix: ".tif", Check: checkArray, Build: buildArray}},
		Groups: []filemap.GroupFile{{Name: "image.ome.tif", Check: checkPyramid, Build: buildPyramid}},
	}
}

func checkArray(a *filemap.Array) error {
	numeric := []meta.Kind{meta.Bool, meta.Int, meta.Uint, meta.Float, meta.Complex}
	if len(a.Shape()) < 2 || !slices.Contains(numeric, a.Type().Kind) {
		return filemap.ErrNotApplicable
	}
	if slices.Contains(a.Shape(), 0) {
		return errors.New("a TIFF cannot be empty")
	}
	if slices.Max(a.Shape()) > maxCount {
		return errTooMany
	}
	return nil
}

// newStack returns the array as a stack, and what is known of its place on a map.
func newStack(ctx context.Context, a *filemap.Array) (*stack, *geo.Reference, error) {
	reference, err := geo.Locate(ctx, a.Parent.Tree(), a.Path, a.Array)
	if err != nil {
		return nil, nil, err
	}
	image, err := ome.FindImage(ctx, a.Parent.Tree(), a.Path)
	if err != nil {
		return nil, nil, err
	}
	meaning, err := a.Meaning(ctx)
	if err != nil {
		return nil, nil, err
	}
	s := &stack{Array: a, meaning: meaning, values: a.Array}
	if image != nil && len(image.Axes) == len(a.Shape()) {
		s.image, s.axes, s.level, s.microscopic = image, image.Axes, image.Level.From(a.Origin()), true
	} else {
		s.axes = make([]ome.Axis, len(a.Shape()))
		s.takeAxesFrom(reference)
	}
	return s, reference, nil
}

// northUp flips a map so that north is at the top and west at the left, as viewers
// expect and gdalbuildvrt demands.
func northUp(array *engine.Array, reference *geo.Reference) *engine.Array {
	if reference.SouthFirst {
		array = array.Flip(reference.Y)
	}
	if reference.EastFirst {
		array = array.Flip(reference.X)
	}
	return array
}

func buildArray(ctx context.Context, a *filemap.Array) (*filemap.Map, error) {
	s, reference, err := newStack(ctx, a)
	if err != nil {
		return nil, err
	}
	// Control points count the pixels as they are stored.
	hasSensor := reference.Sensor.IsKnown() && !reference.SouthFirst && !reference.EastFirst
	if !hasSensor && (reference.Transform == nil || reference.CRS == (geo.CRS{}) && s.microscopic) {
		return s.build(ctx)
	}
	if bands := bandCount(a, reference); bands > maxBands {
		s.notes.add("it is not georeferenced: %d bands are more than a GeoTIFF's limit of %d; choose fewer with --slice", bands, maxBands)
		return s.build(ctx)
	}
	return buildGeoTIFF(ctx, a, s.meaning, reference)
}

// notes become [filemap.Map.Notes].
type notes []string

func (n *notes) add(format string, args ...any) { *n = append(*n, fmt.Sprintf(format, args...)) }

// assemble returns the file of rasters, which are the levels of a pyramid.
func assemble(file ifd.File, fileNotes notes, rasters ...raster) (*filemap.Map, error) {
	for _, r := range rasters {
		level, err := r.level()
		if err != nil {
			return nil, err
		}
		file.Levels = append(file.Levels, level)
	}
	sections, err := file.Header()
	if err != nil {
		return nil, err
	}
	m := &filemap.Map{Notes: fileNotes}
	for _, section := range sections {
		m.Append(headerPart(section))
	}
	for _, r := range rasters {
		m.Append(r.pixels())
	}
	return m, nil
}

// assembleSmallest is [assemble] as a classic TIFF if that can hold the rasters.
func assembleSmallest(file ifd.File, fileNotes notes, rasters ...raster) (*filemap.Map, error) {
	m, err := assemble(file, fileNotes, rasters...)
	if errors.Is(err, ifd.ErrTooLarge) {
		file.Big = true
		return assemble(file, fileNotes, rasters...)
	}
	return m, err
}

func headerPart(section ifd.Section) filemap.Part {
	if section.Count != 1 {
		return filemap.Table(section.Count, section.Size, section.Entry)
	}
	// As fixed bytes, the metadata counts towards the file's version.
	data := make([]byte, section.Size)
	section.Entry(data, 0)
	return filemap.Bytes(data)
}

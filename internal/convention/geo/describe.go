package geo

import (
	"cmp"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// This file makes the attributes that place a GeoTIFF's arrays, for CF, rioxarray and GeoZarr.

// GridMapping returns the attributes of a CF grid mapping. The transform may be nil.
func (k Keys) GridMapping(t *Transform) meta.Object {
	var attributes meta.Object
	crs, _ := k.CRS() // keys that are not understood are kept all the same
	if crs.WKT != "" {
		attributes.Set("crs_wkt", crs.WKT)
	}
	if crs != (CRS{}) {
		attributes.Set("spatial_ref", cmp.Or(crs.WKT, epsgName(crs.EPSG))) // rioxarray takes a code here too
	}
	if crs.EPSG != 0 {
		attributes.Set("epsg_code", epsgName(crs.EPSG))
		attributes.Set("srid", epsgName(crs.EPSG))
	}
	if t != nil {
		attributes.Set(gdalTransformKey, t.GDAL())
	}
	attributes.Set(geoKeysKey, k.String())
	return attributes
}

// HidesCode reports whether an attribute of a grid mapping keeps GDAL's netCDF driver from finding
// its CRS. That driver fails on a spatial_ref that is a code, and without one reads srid.
func HidesCode(mapping meta.Object, attribute string) bool {
	code := text(mapping, "srid")
	return attribute == "spatial_ref" && epsgPattern.MatchString(code) && text(mapping, attribute) == code && mapping.Has(geoKeysKey)
}

// Coordinate returns the attributes of the coordinate "x" or "y". It is an axis unless the grid is
// rotated.
func (k Keys) Coordinate(direction string, isAxis bool) meta.Object {
	name, unitName := "", ""
	switch crs, _ := k.CRS(); {
	case crs.Geographic && k.inDegrees(angularUnitKey):
		name = map[string]string{"x": "longitude", "y": "latitude"}[direction]
		unitName = map[string]string{"x": "degrees_east", "y": "degrees_north"}[direction]
	case !crs.Geographic && crs != CRS{}:
		name = "projection_" + direction + "_coordinate"
		length, _ := k.linearUnit() // a code need not have its unit beside it
		for _, known := range []string{"m", "ft", "US_survey_foot"} {
			if ratio := cmp.Or(crs.metres, length.Factor) / metresIn(known); rounded(ratio, 9) == 1 {
				unitName = known
			}
		}
	}
	var attributes meta.Object
	if isAxis {
		attributes.Set("axis", strings.ToUpper(direction))
	}
	if name != "" {
		attributes.Set("standard_name", name)
	}
	if unitName != "" {
		attributes.Set("units", unitName)
	}
	return attributes
}

// A PyramidLevel is an array of a pyramid.
type PyramidLevel struct {
	Name string
	// Dimensions and Shape are those of its rows and columns.
	Dimensions []string
	Shape      []int64
	// Transform may be nil.
	Transform *Transform
}

// DescribeGroup adds GeoZarr's attributes to those of a group whose arrays are levels, the
// finest first.
func (k Keys) DescribeGroup(attributes *meta.Object, levels []PyramidLevel) {
	if crs, _ := k.CRS(); crs.EPSG != 0 { // GeoZarr has no place for WKT 1, which the grid mapping has
		attributes.Set("proj:code", epsgName(crs.EPSG))
	}
	// Attributes that are objects would keep xarray from writing a plain map as netCDF.
	if len(levels) == 1 {
		return
	}
	full, layout := levels[0], make([]meta.Object, len(levels))
	for i, level := range levels {
		entry := &layout[i]
		entry.Set("asset", level.Name)
		if i > 0 {
			scale := []float64{float64(full.Shape[0]) / float64(level.Shape[0]), float64(full.Shape[1]) / float64(level.Shape[1])}
			entry.Set("derived_from", full.Name)
			entry.Set("transform", map[string]any{"scale": scale})
		}
		if t := level.Transform; t != nil {
			entry.Set(dimensionsKey, level.Dimensions)
			entry.Set(shapeKey, level.Shape)
			entry.Set(transformKey, []float64{t.A, t.B, t.C, t.D, t.E, t.F})
		}
	}
	attributes.Set("multiscales", map[string]any{"layout": layout})
	attributes.Set("zarr_conventions", []map[string]string{
		{"name": "multiscales", "uuid": "d35379db-88df-4056-af3a-620245f8e347"},
		{"name": "proj", "uuid": "f17cb550-5864-4468-aeb7-f3180cfb622f"},
		{"name": "spatial", "uuid": "689b58e2-cf7b-45e0-9fff-9cfc0883d6b4"},
	})
}

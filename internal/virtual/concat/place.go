package concat

import (
	"context"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/geo"
	"github.com/zarrfs/zarrfs/internal/engine"
)

// A Place is where attributes put a piece on a map. Any field may be zero.
type Place struct {
	epsg int
	// geoKeys defines the CRS of what was a GeoTIFF, even if that has no code.
	geoKeys string
	// transform stands in for coordinates.
	transform *geo.Transform
	// sensor is set only where nothing else places the pixels.
	sensor geo.Sensor
}

// IsKnown reports whether any field is set.
func (p Place) IsKnown() bool {
	return p.epsg != 0 || p.geoKeys != "" || p.transform != nil || p.sensor.IsKnown()
}

// FindPlace returns the place of the array at path, which is joined along axis. hasCoordinate
// says whether a dimension has a coordinate, which is compared by itself.
func FindPlace(ctx context.Context, tree catalog.Tree, path string, array *engine.Array, axis int, hasCoordinate func(string) bool) (Place, error) {
	reference, err := geo.Declared(ctx, tree, path, array)
	if err != nil || reference.X < 0 {
		return Place{}, err
	}
	place := Place{epsg: reference.CRS.EPSG, transform: reference.Transform}
	if reference.Transform == nil {
		place.sensor = reference.Sensor
	}
	if reference.GeoKeys != nil {
		place.geoKeys = reference.GeoKeys.Definition()
	}
	// Tools that cut an array copy its attributes, so coordinates count for more.
	dimensions := cf.Dimensions(array.Metadata())
	if axis == reference.X || axis == reference.Y || hasCoordinate(dimensions[reference.X]) && hasCoordinate(dimensions[reference.Y]) {
		place.transform = nil
	}
	return place, nil
}

// Places checks that pieces lie in the same place. The zero Places is ready for use.
type Places struct {
	Place
	// epsgOf, geoKeysOf, transformOf and sensorOf name the first piece that had each.
	epsgOf, geoKeysOf, transformOf, sensorOf string
}

// Add fails if the place of a piece is not that of the pieces before it.
func (p *Places) Add(name string, place Place) error {
	if p.epsg == 0 {
		p.epsg, p.epsgOf = place.epsg, name
	}
	if p.geoKeys == "" {
		p.geoKeys, p.geoKeysOf = place.geoKeys, name
	}
	if p.transform == nil {
		p.transform, p.transformOf = place.transform, name
	}
	if !p.sensor.IsKnown() {
		p.sensor, p.sensorOf = place.sensor, name
	}
	switch {
	case place.epsg != 0 && place.epsg != p.epsg:
		return fmt.Errorf("its CRS is EPSG:%d, but that of %s is EPSG:%d", place.epsg, p.epsgOf, p.epsg)
	case place.geoKeys != "" && place.geoKeys != p.geoKeys:
		return fmt.Errorf("its CRS is %s, but that of %s is %s", place.geoKeys, p.geoKeysOf, p.geoKeys)
	case place.sensor.IsKnown() && !place.sensor.Equal(p.sensor):
		return fmt.Errorf("its control points or RPCs are not those of %s; put both on one grid with gdalwarp", p.sensorOf)
	case place.transform != nil && !sameTransform(*place.transform, *p.transform):
		return fmt.Errorf("its geotransform is %q, but that of %s is %q", place.transform.GDAL(), p.transformOf, p.transform.GDAL())
	}
	return nil
}

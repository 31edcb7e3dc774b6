package geo

import (
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// BandDimension is what rioxarray calls the bands of a raster.
const BandDimension = "band"

// The attributes that rioxarray makes lists of where the bands of a raster differ. The last two
// then take the place of scale_factor and add_offset.
const (
	BandNamesKey   = "long_name"
	BandUnitsKey   = "units"
	BandScalesKey  = "scales"
	BandOffsetsKey = "offsets"
)

// BandAxis returns the axis of an array's bands, or -1.
func BandAxis(array *meta.Array) int { return slices.Index(cf.Dimensions(array), BandDimension) }

// sliceBands returns the attributes of an array with its lists cut to the bands in a window.
func sliceBands(attributes meta.Object, array *meta.Array, window grid.Box) meta.Object {
	axis := BandAxis(array)
	attributes = attributes.Clone()
	for _, key := range []string{BandNamesKey, BandUnitsKey, BandScalesKey, BandOffsetsKey} {
		if list, _ := attributes.Value(key).([]any); list != nil && int64(len(list)) == array.Shape[axis] {
			attributes.Set(key, list[window.Start[axis]:window.Stop[axis]])
		}
	}
	return attributes
}

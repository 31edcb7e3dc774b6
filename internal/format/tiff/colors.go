package tiff

import (
	"context"
	"math"
	"slices"

	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// The attributes in which an array keeps the fields that say how the TIFF it came from is shown.
const (
	photometricKey  = "TIFFTAG_PHOTOMETRIC"
	extraSamplesKey = "TIFFTAG_EXTRASAMPLES"
	colorMapKey     = "TIFFTAG_COLORMAP"
)

// The values of Photometric.
const (
	blackIsZero = 1
	rgb         = 2
	palette     = 3
)

// ColorAttributes returns those attributes, or none for plain shades of grey.
func ColorAttributes(ctx context.Context, v *ifd.Values) (attributes meta.Object) {
	photometric, extra := v.Int(ctx, ifd.Photometric, blackIsZero), v.Ints(ctx, ifd.ExtraSamples, maxBands)
	hasAlpha := slices.ContainsFunc(extra, func(meaning int64) bool { return meaning != 0 })
	if photometric != blackIsZero || hasAlpha {
		attributes.Set(photometricKey, photometric)
		if extra != nil {
			attributes.Set(extraSamplesKey, extra)
		}
	}
	if v.Has(ifd.ColorMap) {
		attributes.Set(colorMapKey, v.Ints(ctx, ifd.ColorMap, 3*(math.MaxUint16+1)))
	}
	return attributes
}

// colorFields undoes [ColorAttributes] for bands of a type. It returns nil if the attributes do not
// fit those, as after choosing some bands.
func colorFields(attributes meta.Object, bands int64, sample meta.DataType) []ifd.Field {
	var photometric uint16
	var extra, colors []uint16
	if attributes.Decode(photometricKey, &photometric) != nil || attributes.Decode(extraSamplesKey, &extra) != nil || attributes.Decode(colorMapKey, &colors) != nil {
		return nil
	}
	colorBands := map[uint16]int{blackIsZero: 1, rgb: 3, palette: 1}[photometric]
	if colorBands == 0 || int64(colorBands+len(extra)) != bands {
		return nil
	}
	fields := []ifd.Field{ifd.Shorts(ifd.Photometric, photometric)}
	if len(extra) > 0 {
		fields = append(fields, ifd.Shorts(ifd.ExtraSamples, extra...))
	}
	if photometric != palette {
		return fields
	}
	if sample.Kind != meta.Uint || sample.Size > 2 || len(colors)%3 != 0 || len(colors) == 0 {
		return nil
	}
	// The map has its reds, greens and blues, and was shorter if the samples were packed.
	entries := 1 << (8 * sample.Size)
	padded := make([]uint16, 3*entries)
	for i, part := range slices.Collect(slices.Chunk(colors, len(colors)/3)) {
		copy(padded[i*entries:][:entries], part)
	}
	return append(fields, ifd.Shorts(ifd.ColorMap, padded...))
}

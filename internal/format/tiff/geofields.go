package tiff

import (
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/geo"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
)

// This file writes and reads the fields that make a TIFF a GeoTIFF.

// keySize is the number of values in the header of the directory of keys, and in each entry:
// the key, the field that has its values, their count, and their place in that field.
const keySize = 4

// placeFields returns the fields that put an array on a map, once north is at its top.
func placeFields(shape []int64, reference *geo.Reference, fileNotes *notes) []ifd.Field {
	keys := reference.GeoKeys
	if keys == nil {
		var note string
		keys, note = geo.KeysOf(reference.CRS)
		if note != "" {
			fileNotes.add("%s", note)
		}
	}
	fields, sensor := keyFields(keys, fileNotes), reference.Sensor
	if sensor.RPC != nil && !reference.SouthFirst && !reference.EastFirst {
		fields = append(fields, ifd.Doubles(ifd.RPCCoefficients, sensor.RPC...))
	}
	if reference.Transform == nil {
		if len(sensor.Tiepoints) > 0 {
			fields = append(fields, ifd.Doubles(ifd.ModelTiepoint, sensor.Tiepoints...))
		}
		return fields
	}
	t := *reference.Transform
	if reference.SouthFirst {
		t = t.From(0, float64(shape[reference.Y]))
		t.E = -t.E
	}
	if reference.EastFirst {
		t = t.From(float64(shape[reference.X]), 0)
		t.A = -t.A
	}
	if keys.PixelIsPoint() {
		t = t.From(0.5, 0.5)
	}
	return append(transformFields(t), fields...)
}

func transformFields(t geo.Transform) []ifd.Field {
	if t.Rotated() {
		return []ifd.Field{ifd.Doubles(ifd.ModelTransformation, t.A, t.B, 0, t.C, t.D, t.E, 0, t.F, 0, 0, 0, 0, 0, 0, 0, 1)}
	}
	return []ifd.Field{ifd.Doubles(ifd.ModelPixelScale, t.A, -t.E, 0), ifd.Doubles(ifd.ModelTiepoint, 0, 0, 0, t.C, t.F, 0)}
}

func keyFields(keys geo.Keys, fileNotes *notes) (fields []ifd.Field) {
	var entries []uint16
	var numbers []float64
	var texts string
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		switch value := keys[key].(type) {
		case uint16:
			if key != geo.RevisionKey {
				entries = append(entries, key, 0, 1, value)
			}
		case []float64:
			entries = append(entries, key, uint16(ifd.GeoDoubleParams), uint16(len(value)), uint16(len(numbers)))
			numbers = append(numbers, value...)
		case string:
			entries = append(entries, key, uint16(ifd.GeoASCIIParams), uint16(len(value)+1), uint16(len(texts)))
			texts += value + "|"
		}
	}
	if max(len(numbers), len(texts), len(entries)) > math.MaxUint16 {
		fileNotes.add("its CRS is left out: its keys are too long for a GeoTIFF")
		return nil
	}
	if entries != nil {
		revision, _ := keys[geo.RevisionKey].(uint16)
		fields = append(fields, ifd.Shorts(ifd.GeoKeyDirectory, append([]uint16{1, 1, revision, uint16(len(entries) / keySize)}, entries...)...))
	}
	if numbers != nil {
		fields = append(fields, ifd.Doubles(ifd.GeoDoubleParams, numbers...))
	}
	if texts != "" {
		fields = append(fields, ifd.Text(ifd.GeoASCIIParams, texts))
	}
	return fields
}

// IsGeoTIFF reports whether a directory says where its image lies.
func IsGeoTIFF(d *ifd.Directory) bool {
	return slices.ContainsFunc([]ifd.Tag{ifd.GeoKeyDirectory, ifd.ModelTiepoint, ifd.ModelTransformation, ifd.RPCCoefficients}, d.Has)
}

// HasTransform reports whether a directory has the fields of a transform.
func HasTransform(d *ifd.Directory) bool {
	return d.Has(ifd.ModelPixelScale) && d.Has(ifd.ModelTiepoint) || d.Has(ifd.ModelTransformation)
}

// A Place is what a directory says of where its image lies.
type Place struct {
	Keys geo.Keys
	// Transform is that of the corners of pixels. It is nil if there is none.
	Transform *geo.Transform
	// Sensor has control points only if there is no Transform.
	geo.Sensor
	// heightScale, unless it is 0, and heightOffset turn samples into heights.
	heightScale, heightOffset float64
	// Notes say, a sentence each, what was not taken as it is.
	Notes []string
}

// ReadPlace reads a directory's place as GDAL does.
func ReadPlace(ctx context.Context, d *ifd.Directory) (*Place, error) {
	const maxNumbers = 1 << 20
	v := d.Values()
	scale, tiepoints := v.Floats(ctx, ifd.ModelPixelScale, 3), v.Floats(ctx, ifd.ModelTiepoint, maxNumbers)
	matrix := v.Floats(ctx, ifd.ModelTransformation, maxNumbers)
	p := &Place{Sensor: geo.Sensor{RPC: v.Floats(ctx, ifd.RPCCoefficients, maxNumbers)}}
	var err error
	if p.Keys, err = readKeys(ctx, v); err != nil {
		return nil, err
	}
	var t geo.Transform
	switch {
	case len(scale) >= 2 && scale[0] != 0 && scale[1] != 0 && len(tiepoints) >= 6:
		if scale[1] < 0 {
			p.Notes = append(p.Notes, "its pixel scale along y is negative, but north is taken to be at the top, as GDAL does")
		}
		t = geo.Transform{A: scale[0], C: tiepoints[3], E: -math.Abs(scale[1]), F: tiepoints[4]}.From(-tiepoints[0], -tiepoints[1])
		if len(scale) == 3 && p.Keys.HasHeights() {
			p.heightScale, p.heightOffset = scale[2], tiepoints[5]-tiepoints[2]*scale[2]
		}
	case len(matrix) == 16:
		t = geo.Transform{A: matrix[0], B: matrix[1], C: matrix[3], D: matrix[4], E: matrix[5], F: matrix[7]}
	default:
		p.Tiepoints = tiepoints
		return p, nil
	}
	if p.Keys.PixelIsPoint() {
		t = t.From(-0.5, -0.5)
	}
	if !t.SpansPlane() {
		p.Notes = append(p.Notes, "it has no coordinates: its transform, "+t.GDAL()+", spans no plane")
		return p, nil
	}
	p.Transform = &t
	return p, nil
}

// AmendGDAL gives a lone band the scale and offset that the transform has for heights. As in GDAL,
// they override those of its own field, except in GeoTIFF 1.0, whose vertical CRS GDAL ignores.
func (p *Place) AmendGDAL(g *GDAL, bands int) {
	isFinite := !math.IsNaN(p.heightScale+p.heightOffset) && !math.IsInf(p.heightScale+p.heightOffset, 0)
	hasOwn := g.Roles["scale"] != nil || g.Roles["offset"] != nil
	if bands != 1 || p.heightScale == 0 || !isFinite || hasOwn && p.Keys[geo.RevisionKey] == uint16(0) {
		return
	}
	setOfBand(g.Roles, "scale", 0, formatFloat(p.heightScale))
	setOfBand(g.Roles, "offset", 0, formatFloat(p.heightOffset))
}

// readKeys returns no keys, but not nil, for a directory without any.
func readKeys(ctx context.Context, v *ifd.Values) (geo.Keys, error) {
	const maxValues = math.MaxUint16 // no entry can refer to more
	directory, numbers := v.Ints(ctx, ifd.GeoKeyDirectory, maxValues), v.Floats(ctx, ifd.GeoDoubleParams, maxValues)
	texts, keys := v.Bytes(ctx, ifd.GeoASCIIParams), geo.Keys{}
	if v.Err != nil || len(directory) == 0 {
		return keys, v.Err
	}
	if len(directory) < keySize || slices.Max(directory) > math.MaxUint16 || int64(len(directory)) < keySize*(1+directory[3]) {
		return nil, ifd.Damaged("its directory of GeoKeys is malformed")
	}
	var total int
	for entry := range slices.Chunk(directory[keySize:][:keySize*directory[3]], keySize) {
		key, field, count, start := uint16(entry[0]), ifd.Tag(entry[1]), int(entry[2]), int(entry[3])
		total += count
		switch {
		case total > 4*maxValues:
			return nil, ifd.Damaged("its GeoKeys overlap")
		case field == 0:
			keys[key] = uint16(start)
		case field == ifd.GeoKeyDirectory && start < len(directory):
			keys[key] = uint16(directory[start])
		case field == ifd.GeoDoubleParams && start+count <= len(numbers):
			keys[key] = numbers[start : start+count]
		case field == ifd.GeoASCIIParams && start <= len(texts): // many writers count one character too many
			keys[key] = strings.TrimSuffix(ifd.DecodeText(texts[start:min(start+count, len(texts))]), "|")
		default:
			return nil, ifd.Damaged("the value of its GeoKey %d is missing", key)
		}
	}
	keys[geo.RevisionKey] = uint16(directory[2])
	return keys, nil
}

package tiff

import (
	"context"
	"encoding/xml"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/geo"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	// maxLabel bounds, in characters, the text that is repeated for every band.
	maxLabel = 256
	// maxLabelChunks bounds the reads for labels. A coordinate that grew by appending can have a chunk per value.
	maxLabelChunks = 256
)

// gdalFields returns GDAL's tags for nodata, scale, offset, unit and band descriptions.
// Axes count the bands. Descriptions must have an entry for each band, which may be "".
func gdalFields(a *filemap.Array, r raster, axes []int, descriptions []string, fileNotes *notes) []ifd.Field {
	var document gdalDocument
	unit, _ := a.Attributes().Value("units").(string)
	var scale, offset string
	if r.meaning.Packed() {
		scale, offset = formatFloat(r.meaning.Scale), formatFloat(r.meaning.Offset)
	}
	unitOf := ofEachBand(a, axes, geo.BandUnitsKey, unit)
	scaleOf, offsetOf := ofEachBand(a, axes, geo.BandScalesKey, scale), ofEachBand(a, axes, geo.BandOffsetsKey, offset)
	*fileNotes = append(*fileNotes, r.meaning.Notes...)
	for band, description := range descriptions {
		for _, pair := range [][2]string{{"offset", offsetOf(band)}, {"scale", scaleOf(band)}, {"unittype", unitOf(band)}, {"description", description}} {
			if role, value := pair[0], pair[1]; value != "" {
				document.Items = append(document.Items, gdalItem{Name: strings.ToUpper(role), Sample: &band, Role: role, Value: escapeValue.Replace(shorten(value))})
			}
		}
	}
	var fields []ifd.Field
	if len(document.Items) > 0 {
		text, _ := xml.Marshal(document) // fails only for types that it cannot encode
		fields = append(fields, ifd.Text(ifd.GDALMetadata, string(text)))
	}
	return append(fields, noDataFields(r, fileNotes)...)
}

// ofEachBand returns a function that gives each band's value: shared, unless that is "" and the
// attribute is a list along the dimension "band", which is one of the axes that count the bands.
func ofEachBand(a *filemap.Array, axes []int, attribute, shared string) func(band int) string {
	axis := geo.BandAxis(a.Metadata())
	list, _ := a.Attributes().Value(attribute).([]any)
	place := slices.Index(axes, axis)
	if shared != "" || place < 0 || int64(len(list)) != a.Metadata().Shape[axis] {
		return func(int) string { return shared }
	}
	return func(band int) string {
		index := int64(band) / lengthOf(a.Shape(), axes[place+1:]) % a.Shape()[axis]
		if value := list[a.Origin()[axis]+index]; value != nil {
			return fmt.Sprint(value)
		}
		return ""
	}
}

// noDataFields returns GDAL's tag for nodata, if the raster has a missing value.
func noDataFields(r raster, fileNotes *notes) (fields []ifd.Field) {
	sample, found := r.noData()
	switch {
	case found && r.sample.Kind == meta.Complex:
		fileNotes.add("its missing value is left out: GDAL's nodata is one real number")
	case found:
		text := cf.FormatNumber(r.sample, sample)
		fields = append(fields, ifd.Text(ifd.GDALNoData, text))
		if r.unify != nil {
			fileNotes.add("its %d missing values are all shown as %s: GDAL's nodata is one number", len(r.meaning.Markers()), text)
		}
	}
	return fields
}

func shorten(text string) string { return fmt.Sprintf("%.*s", maxLabel, text) }

func formatFloat(value float64) string { return strconv.FormatFloat(value, 'g', -1, 64) }

// describeBands names each band by its coordinates, as in "time=2020-01-01T06:00, level=850 hPa".
func describeBands(ctx context.Context, a *filemap.Array, reference *geo.Reference) ([]string, error) {
	axes := bandAxes(a, reference)
	name, _ := a.Attributes().Value(geo.BandNamesKey).(string)
	if len(axes) == 0 {
		return []string{name}, nil
	}
	// rioxarray keeps the descriptions of a raster's bands in long_name.
	var names []string
	if axis := axes[0]; len(axes) == 1 && a.Attributes().Decode(geo.BandNamesKey, &names) == nil && int64(len(names)) == a.Metadata().Shape[axis] {
		return names[a.Origin()[axis]:][:a.Shape()[axis]], nil
	}
	// The bands of what was a GeoTIFF keep the descriptions that they had, and get no others.
	if reference.GeoKeys != nil && slices.Equal(axes, []int{geo.BandAxis(a.Metadata())}) {
		return slices.Repeat([]string{name}, int(a.Shape()[axes[0]])), nil
	}
	descriptions := []string{""}
	for _, axis := range axes {
		labels, err := labelsOf(ctx, a, axis, len(axes) == 1)
		if err != nil {
			return nil, err
		}
		var longer []string
		for _, before := range descriptions {
			for _, label := range labels {
				if before != "" && label != "" {
					label = ", " + label
				}
				longer = append(longer, before+label)
			}
		}
		descriptions = longer
	}
	return descriptions, nil
}

// labelsOf returns a label such as "level=850 hPa" for each index of an axis. If alone
// is set, a coordinate of text gives just its values, without "name=".
func labelsOf(ctx context.Context, a *filemap.Array, axis int, alone bool) ([]string, error) {
	labels, start := make([]string, a.Shape()[axis]), a.Origin()[axis]
	if a.DimensionNames() == nil || a.DimensionNames()[axis] == "" {
		return labels, nil
	}
	name := a.DimensionNames()[axis]
	var coordinate *engine.Array
	path, found, err := cf.Find(ctx, a.Parent.Tree(), a.Path, name)
	if found != nil {
		coordinate, err = a.Parent.Tree().Open(ctx, path)
	}
	if err != nil {
		return nil, err
	}
	if coordinate == nil || !slices.Equal(coordinate.Metadata().Shape, a.Metadata().Shape[axis:axis+1]) ||
		coordinate.Type().Size > 4*maxLabel || grid.CeilDiv(int64(len(labels)), coordinate.ChunkShape()[0]) > maxLabelChunks {
		for i := range labels {
			labels[i] = fmt.Sprintf("%s[%d]", shorten(name), start+int64(i))
		}
		return labels, nil
	}
	elements, err := readElements(ctx, coordinate.Whole(), grid.Whole(a.Shape()[axis:axis+1]).Shift([]int64{start}))
	if err != nil {
		return nil, fmt.Errorf("coordinate %q: %w", name, err)
	}
	dateOf := dates(coordinate.Metadata())
	for i, element := range elements {
		value, isText := dateOf(element), false
		if value == "" {
			value, isText = label(coordinate, element)
		}
		labels[i] = shorten(value)
		if !isText || !alone {
			labels[i] = shorten(name + "=" + value)
		}
	}
	return labels, nil
}

func readElements(ctx context.Context, array *engine.Array, box grid.Box) ([][]byte, error) {
	if array.Type().Variable() {
		return array.ReadElements(ctx, box)
	}
	data := make([]byte, box.Len()*int64(array.Type().Size))
	err := array.Read(ctx, data, box)
	return slices.Collect(slices.Chunk(data, max(array.Type().Size, 1))), err
}

// label spells one value of a coordinate, with its unit.
func label(coordinate *engine.Array, element []byte) (value string, isText bool) {
	meaning := cf.Interpret(coordinate.Metadata())
	t, attributes := meaning.Type, coordinate.Metadata().Attributes
	value = string(t.FormatScalar(element, 2))
	unit, _ := attributes.Value("units").(string)
	switch t.Kind {
	case meta.FixedBytes, meta.VarBytes, meta.VarText:
		return strings.TrimRight(string(element), "\x00"), true
	case meta.FixedText:
		isText = meta.Unmarshal([]byte(value), &value) == nil
		return value, isText
	case meta.Datetime:
		unit = t.Unit + " since 1970-01-01"
	case meta.Timedelta:
		unit = t.Unit
	case meta.Int, meta.Uint, meta.Float:
		if meaning.Packed() {
			value = formatFloat(meaning.Unpack(element))
		} else if t.Kind == meta.Float {
			value = strconv.FormatFloat(cf.Float64(t, element), 'f', -1, max(8*t.Size, 32))
		}
	}
	return strings.TrimSpace(value + " " + unit), false
}

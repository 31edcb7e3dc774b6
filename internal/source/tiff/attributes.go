package tiff

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/geo"
	tiffformat "github.com/zarrfs/zarrfs/internal/format/tiff"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/internal/format/tiff/page"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	// maxTextSize is that of the longest field that becomes an attribute.
	maxTextSize = 8 << 20
	// maxBandValues bounds the values in the lists that have one for each band.
	maxBandValues = 1 << 20
)

// describingFields become attributes of the group, by the names that GDAL gives them.
var describingFields = []struct {
	tag    ifd.Tag
	name   string
	isText bool
}{
	{ifd.DocumentName, "DOCUMENTNAME", true}, {ifd.ImageDescription, "IMAGEDESCRIPTION", true}, {ifd.PageName, "PAGENAME", true},
	{ifd.Make, "MAKE", true}, {ifd.Model, "MODEL", true}, {ifd.Software, "SOFTWARE", true}, {ifd.DateTime, "DATETIME", true},
	{ifd.Artist, "ARTIST", true}, {ifd.HostComputer, "HOSTCOMPUTER", true}, {ifd.Copyright, "COPYRIGHT", true},
	{ifd.XResolution, "XRESOLUTION", false}, {ifd.YResolution, "YRESOLUTION", false}, {ifd.ResolutionUnit, "RESOLUTIONUNIT", false},
	{ifd.Orientation, "ORIENTATION", false},
}

// A meaning says what the values of an image stand for.
type meaning struct {
	// attributes are those of each level.
	attributes meta.Object
	// fill is nil for zero.
	fill []byte
}

// newGroup returns the group of an image with no members yet, and the meaning of its values.
func (f *file) newGroup(ctx context.Context, m *image, place *tiffformat.Place) (*group, *meaning, error) {
	first := m.levels[0].first
	gdal, err := tiffformat.ReadGDAL(ctx, first.Directory)
	if err != nil {
		return nil, nil, err
	}
	g, v := &group{members: members{}, cost: m.cost()}, first.Directory.Values()
	place.AmendGDAL(gdal, int(first.Samples))
	g.notes = f.sidecarsOf(first).aux.AmendGDAL(gdal, int(first.Samples))
	for _, name := range slices.Sorted(maps.Keys(gdal.Items)) {
		g.attributes.Set(name, gdal.Items[name])
	}
	for _, field := range describingFields {
		name := "TIFFTAG_" + field.name
		switch {
		case !v.Has(field.tag):
		case v.Count(field.tag) > maxTextSize:
			g.note("its %s is no attribute, being longer than %d bytes", name, maxTextSize)
		case field.isText:
			g.attributes.Set(name, v.Text(ctx, field.tag))
		default:
			if values := v.Floats(ctx, field.tag, 1); len(values) == 1 && isFinite(values[0]) {
				g.attributes.Set(name, values[0])
			}
		}
	}
	values := &meaning{attributes: tiffformat.ColorAttributes(ctx, v)}
	values.takeNoData(g, gdal, first)
	if err := values.takeBands(g, gdal, first); err != nil {
		return nil, nil, err
	}
	if f.JoinedAlong == geo.BandDimension { // those of the first file would be taken for all
		values.attributes.Delete(geo.BandNamesKey)
	}
	return g, values, v.Err
}

func isFinite(value float64) bool { return !math.IsNaN(value) && !math.IsInf(value, 0) }

// takeNoData marks GDAL's nodata as missing, and makes it the content of absent blocks.
func (m *meaning) takeNoData(g *group, gdal *tiffformat.GDAL, p *page.Page) {
	texts := make([]string, p.Samples)
	for band := range texts {
		texts[band] = cmp.Or(gdal.Roles[tiffformat.NoDataRole][band], gdal.NoData)
	}
	text, t := texts[0], p.Type()
	differs := func(other string) bool {
		a, _ := parseNoData(text, t)
		b, _ := parseNoData(other, t)
		return !bytes.Equal(a, b)
	}
	if !isUniform(texts) && slices.ContainsFunc(texts, differs) {
		m.attributes.Set("GDAL_NODATA", texts)
		g.note("its bands differ in nodata, so nothing is marked as missing: see the attribute GDAL_NODATA")
		return
	}
	if text == "" {
		return
	}
	element, found := parseNoData(text, t)
	if !found {
		m.attributes.Set("GDAL_NODATA", text)
		g.note("its nodata, %.40q, marks nothing: it is no %s", text, t)
		return
	}
	m.fill = element
	if attribute, ok := cf.FillValueAttribute(t, element); ok {
		m.attributes.Set(cf.FillValueKey, attribute)
	}
}

func parseNoData(text string, t meta.DataType) (element []byte, found bool) {
	// Programs write numbers as their C library and locale do.
	text = strings.NewReplacer("-nan(ind)", "nan", "-nan", "nan", "-1.#qnan", "nan", "1.#qnan", "nan", "-1.#ind", "nan", "1.#inf", "inf", ",", ".").
		Replace(strings.ToLower(text))
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, false
	}
	if t.Kind == meta.Float && t.Size == 4 && isRoundedFloat32Limit(text, value) {
		value = math.Copysign(math.MaxFloat32, value)
	}
	spelling := meta.Marshal(value)
	switch {
	case t.Kind == meta.Complex:
		spelling = meta.Marshal([]any{value, 0.0})
	case t.Kind != meta.Float && strings.Trim(text, "-0123456789") == "":
		spelling = []byte(text) // a float64 cannot hold every integer
	}
	element, err = t.ParseScalar(spelling)
	overflowed := err == nil && t.Kind == meta.Float && isFinite(value) && !isFinite(cf.Float64(t, element))
	return element, err == nil && !overflowed
}

// isRoundedFloat32Limit reports whether a number is the least or the greatest float32, written with
// too few digits. With all its digits, a value just inside the limit is what the pixels hold.
func isRoundedFloat32Limit(text string, value float64) bool {
	mantissa, _, _ := strings.Cut(strings.TrimLeft(text, "+-"), "e")
	excess := math.Abs(value)/math.MaxFloat32 - 1
	return math.Abs(excess) < 1e-5 && (excess > 0 || len(mantissa) <= len("3.402823"))
}

// takeBands adds what GDAL says of each band: as one value where all agree, and otherwise as a list.
func (m *meaning) takeBands(g *group, gdal *tiffformat.GDAL, p *page.Page) error {
	scales, scaleErr := numbersOf(gdal.Roles["scale"], p.Samples, 1)
	offsets, offsetErr := numbersOf(gdal.Roles["offset"], p.Samples, 0)
	if err := cmp.Or(scaleErr, offsetErr); err != nil {
		return err
	}
	if isUniform(scales) && isUniform(offsets) {
		m.setPacking(scales[0], offsets[0])
	} else {
		m.attributes.Set(geo.BandScalesKey, scales)
		m.attributes.Set(geo.BandOffsetsKey, offsets)
		g.note("its bands differ in scale or offset, which xarray does not apply: see the attributes %s and %s", geo.BandScalesKey, geo.BandOffsetsKey)
	}
	m.setTexts(geo.BandNamesKey, gdal.Roles["description"], p.Samples)
	m.setTexts(geo.BandUnitsKey, gdal.Roles["unittype"], p.Samples)
	// The prefix keeps an item from passing for an attribute of CF, as those copied from netCDF would.
	others := maps.Clone(gdal.BandItems)
	for role, values := range gdal.Roles {
		if !slices.Contains([]string{"scale", "offset", "description", "unittype", tiffformat.NoDataRole}, role) {
			others[strings.ToUpper(role)] = values
		}
	}
	if int64(len(others))*p.Samples > maxBandValues {
		g.note("the %d further items that describe its bands are no attributes, being too many", len(others))
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(others)) {
		m.setTexts("GDAL_"+name, others[name], p.Samples)
	}
	return nil
}

func (m *meaning) setPacking(scale, offset float64) {
	if scale != 1 || offset != 0 {
		m.attributes.Set("scale_factor", scale)
		m.attributes.Set("add_offset", offset)
	}
}

func (m *meaning) setTexts(attribute string, byBand map[int]string, bands int64) {
	texts := make([]string, bands)
	for band := range texts {
		texts[band] = byBand[band]
	}
	if !isUniform(texts) {
		m.attributes.Set(attribute, texts)
	} else if texts[0] != "" {
		m.attributes.Set(attribute, texts[0])
	}
}

func numbersOf(byBand map[int]string, bands int64, otherwise float64) ([]float64, error) {
	numbers := slices.Repeat([]float64{otherwise}, int(bands))
	for band := range numbers {
		text, found := byBand[band]
		if !found {
			continue
		}
		value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
		if err != nil || !isFinite(value) {
			return nil, ifd.Damaged("its band %d has the scale or offset %.40q", band+1, text)
		}
		numbers[band] = value
	}
	return numbers, nil
}

func isUniform[T comparable](values []T) bool {
	return !slices.ContainsFunc(values, func(value T) bool { return value != values[0] })
}

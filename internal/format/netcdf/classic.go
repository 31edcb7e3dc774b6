package netcdf

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/format/cdf"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const classicName = "dataset.classic.nc"

// Classic returns the "nc3" format.
func Classic() filemap.Format {
	return filemap.Format{Name: "nc3", OnRequest: true, Groups: []filemap.GroupFile{{Name: classicName, Build: buildClassic}}}
}

// buildClassic prefers 64-bit offsets to CDF-5, which SciPy and netCDF before 4.4 cannot read.
func buildClassic(ctx context.Context, root filemap.Group) (*filemap.Map, error) {
	f, content, err := planClassic(ctx, root, cdf.Offset64)
	if err != nil {
		return nil, err
	}
	if !content.Fits() {
		f, content, err = planClassic(ctx, root, cdf.Data64)
		if err != nil {
			return nil, err
		}
		f.note(root.Path(), "the file is CDF-5, which SciPy cannot read, because a variable or one time step of it "+
			"takes 4 GiB, or a dimension has a length of 2^31; --slice and --array help")
	}
	m := content.Map(sniffSize, pageSize)
	m.Notes = f.notes
	return m, nil
}

func planClassic(ctx context.Context, root filemap.Group, version cdf.Version) (*file, *cdf.File, error) {
	f := &file{version: version}
	if err := f.plan(ctx, root, f.preloadForClassic, f.defineClassic); err != nil {
		return nil, nil, err
	}
	g := f.groups[0]
	record := f.recordDimension(g)
	f.dropEmpty(g, record)
	if err := f.georeference(ctx); err != nil {
		return nil, nil, err
	}
	return f, f.classicContent(g, record), nil
}

// recordDimension returns one that was unlimited or else the time axis, if that can be,
// or else a dimension of length 0, which must be. It returns nil if there is none of them.
func (f *file) recordDimension(g *group) *dimension {
	for _, d := range g.recordedUnlimited() {
		if d.comesFirst() {
			return d
		}
	}
	time := g.timeAxis()
	for _, d := range g.dimensions {
		if time == nil && strings.EqualFold(d.name, "time") {
			time = d
		}
	}
	if time != nil && g.schema.hasDimension(time.name) && !g.schema.dimensions[time.name].Unlimited {
		time = nil
	}
	if time != nil && time.comesFirst() {
		return time
	}
	if time != nil {
		f.note(g.source.Path(), "%q is not the record dimension, because it does not come first in every variable; --array can leave those out", time.name)
	}
	for _, d := range g.dimensions {
		if d.length == 0 && d.comesFirst() {
			return d
		}
	}
	return nil
}

// dropEmpty leaves out the dimensions of length 0 other than record, and their variables.
func (f *file) dropEmpty(g *group, record *dimension) {
	isEmpty := func(d *dimension) bool { return d.length == 0 && d != record }
	g.dimensions = slices.DeleteFunc(g.dimensions, isEmpty)
	g.variables = slices.DeleteFunc(g.variables, func(v *variable) bool {
		axis := slices.IndexFunc(v.dimensions, isEmpty)
		if axis >= 0 {
			f.note(v.source.Path, "left out: %q has the length 0, which netCDF-3 allows only for the record dimension", v.dimensions[axis].name)
		}
		return axis >= 0
	})
}

func (f *file) classicContent(g *group, record *dimension) *cdf.File {
	content := &cdf.File{Version: f.version, Attributes: f.classicAttributes(f.groupAttributes(g))}
	ids := map[*dimension]int{}
	for id, d := range g.dimensions {
		ids[d] = id
		content.Dimensions = append(content.Dimensions, cdf.Dimension{Name: d.name, Length: d.length, IsRecord: d == record})
	}
	for _, v := range g.variables {
		shown := cdf.Variable{Name: v.name, Type: cdf.Char, ElementSize: 1, Values: v.classic.part}
		if t, isNumber := f.version.TypeOf(v.classic.number); isNumber {
			shown.Type, shown.ElementSize = t, v.classic.number.Size
		}
		for _, d := range v.dimensions {
			shown.Dimensions = append(shown.Dimensions, ids[d])
		}
		shown.Attributes = f.classicAttributes(v.classic.narrowing.follow(f.variableAttributes(v)))
		content.Variables = append(content.Variables, shown)
	}
	for _, mapping := range g.added {
		t, _ := f.version.TypeOf(int32Type)
		content.Variables = append(content.Variables, cdf.Variable{
			Name: mapping.name, Attributes: f.classicAttributes(mapping.attributes),
			Type: t, ElementSize: int32Type.Size, Values: filemap.Zeros(int64(int32Type.Size)),
		})
	}
	return content
}

func (f *file) classicAttributes(attributes []attribute) []cdf.Attribute {
	converted := make([]cdf.Attribute, len(attributes))
	for i, a := range attributes {
		v := f.classicValue(a.value)
		if t, isNumber := f.version.TypeOf(v.number); isNumber {
			values := slices.Clone(v.elements)
			v.number.Big().Swap(values)
			converted[i] = cdf.Attribute{Name: a.name, Type: t, Count: len(values) / v.number.Size, Values: values}
		} else {
			converted[i] = cdf.Attribute{Name: a.name, Type: cdf.Char, Count: len(v.texts[0]), Values: []byte(v.texts[0])}
		}
	}
	return converted
}

// classicValue returns a value in a type that the file has. As a last resort that is its JSON.
func (f *file) classicValue(v value) value {
	if v.isList {
		return textValue(string(meta.Marshal(v.texts)))
	}
	if !f.lacks(v.number) {
		return v
	}
	for _, to := range substitutes(v.number) {
		if narrowed, fits := (&narrowing{from: v.number, to: to}).value(v); fits {
			return narrowed
		}
	}
	var numerals []json.RawMessage
	for element := range slices.Chunk(v.elements, v.number.Size) {
		numerals = append(numerals, json.RawMessage(cf.FormatNumber(v.number, element)))
	}
	if len(numerals) == 1 {
		return textValue(string(numerals[0]))
	}
	return textValue(string(meta.Marshal(numerals)))
}

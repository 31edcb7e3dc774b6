package netcdf

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// An Attribute is a named value with its netCDF type. [Numbers], [Text], [Strings] and
// [Other] make one.
type Attribute struct {
	Name string
	// kind is the type as a schema names it.
	kind  string
	value json.RawMessage
	// texts are the stored bytes of characters or strings.
	texts [][]byte
}

// Numbers returns an attribute of integers, floats or booleans of type t, which has the
// byte order of elements. A single number is no list, because netCDF has only lists.
func Numbers(name string, t meta.DataType, elements []byte) Attribute {
	elements = slices.Clone(elements)
	t.Swap(elements)
	t = t.Little()
	var numerals []byte
	for element := range slices.Chunk(elements, t.Size) {
		if numerals != nil {
			numerals = append(numerals, ',')
		}
		if t.Kind == meta.Float {
			// NaN and the infinities are bare words, as xarray writes them. In quotes it would read text.
			numerals = append(numerals, meta.Marshal(cf.Float64(t, element))...)
		} else {
			numerals = append(numerals, t.FormatScalar(element, 3)...)
		}
	}
	if len(elements) != t.Size {
		numerals = slices.Concat([]byte("["), numerals, []byte("]"))
	}
	return Attribute{Name: name, kind: t.String(), value: numerals}
}

// Text returns an attribute of netCDF's type char, or one HDF5 string of fixed length.
// The text need not be UTF-8.
func Text(name string, text []byte) Attribute {
	text = bytes.TrimRight(text, "\x00")
	return Attribute{Name: name, kind: cf.CharType, value: meta.Marshal(cf.DecodeText(text)), texts: [][]byte{text}}
}

// Strings returns an attribute of netCDF's type string. A single string is no list.
func Strings(name string, texts [][]byte) Attribute {
	decoded := make([]string, len(texts))
	for i, text := range texts {
		decoded[i] = cf.DecodeText(text)
	}
	value := meta.Marshal(decoded)
	if len(decoded) == 1 {
		value = meta.Marshal(decoded[0])
	}
	return Attribute{Name: name, kind: cf.StringType, value: value, texts: texts}
}

// Other returns an attribute that has none of netCDF's plain types, such as a compound.
// The value is any that [meta.Marshal] takes.
func Other(name string, value any) Attribute {
	return Attribute{Name: name, value: meta.Marshal(value)}
}

// Cost estimates the memory that the attribute holds.
func (a Attribute) Cost() int64 { return int64(160 + len(a.Name) + 3*len(a.value) + 24*len(a.texts)) }

func zarrAttributes(attributes []Attribute) meta.Object {
	var object meta.Object
	for _, a := range attributes {
		object.Set(a.Name, a.value)
	}
	return object
}

// declare returns what a schema records of attributes.
func declare(attributes []Attribute) []cf.SchemaAttribute {
	declared := make([]cf.SchemaAttribute, len(attributes))
	for i, a := range attributes {
		declared[i] = cf.SchemaAttribute{Name: a.Name, Type: a.kind}
		changed := slices.ContainsFunc(a.texts, func(text []byte) bool { return !cf.IsPlainText(text) })
		// The _FillValue of text is no attribute of the array, so only the schema has it.
		if changed || a.Name == cf.FillValueKey {
			declared[i].Bytes = a.texts
		}
	}
	return declared
}

// isEncoding reports whether xarray takes the attribute of a variable for a setting of
// netCDF4-python, and hides it. In a Zarr array it would show.
func (a Attribute) isEncoding() bool {
	return a.Name == "least_significant_digit" && strings.Contains(a.kind, "int") && a.value[0] != '['
}

// declareOfVariable is [declare], with the values of those that the array does not get.
func declareOfVariable(attributes []Attribute) []cf.SchemaAttribute {
	declared := declare(attributes)
	for i, a := range attributes {
		if a.isEncoding() {
			declared[i].Value = json.Number(a.value)
		}
	}
	return declared
}

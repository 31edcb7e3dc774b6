// Package translate restates the metadata of arrays and groups in the other Zarr
// format, so that readers take it to mean the same. It does no I/O.
package translate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Array returns the metadata, in Zarr format 2 or 3, of an array with the same
// values and meaning that is stored plainly: uncompressed, little-endian, in C
// order, with that format's usual chunk keys and a regular grid. The caller may change it.
//
// In v2 the fill value also marks missing data, and in v3 the _FillValue
// attribute does, so the fill value may change: see [SameFill]. An array without
// dimension names, which xarray cannot open, keeps its fill value unless it has
// that attribute.
//
// The error is for a data type that the format cannot express, or for attributes
// that are too large.
func Array(source *meta.Array, format int) (*meta.Array, error) {
	if err := meta.CheckAttributesSize(source.Attributes); err != nil {
		return nil, err
	}
	if source.Unsupported != nil {
		return nil, source.Unsupported
	}
	target := &meta.Array{
		Format: format, Shape: slices.Clone(source.Shape), Chunks: slices.Clone(source.Grid().Typical()),
		Type: source.Type.Little(), Fill: bytes.Clone(source.Fill), NullFill: source.NullFill,
		DimensionNames: dimensionNames(source), Codecs: Serializer(source.Type.Little(), format),
	}
	for _, attribute := range cf.Attributes(source.Attributes) {
		target.Attributes.Set(attribute.Name, attribute.JSON)
	}
	switch format {
	case 2:
		target.Keys, target.NoCompressor = grid.Keys{Separator: "."}, len(target.Codecs) > 0
		if source.Format != 2 {
			missingIntoFill(source, target)
		}
	case 3:
		if _, err := target.Type.V3(); err != nil {
			return nil, err
		}
		target.Keys, target.NullFill = grid.Keys{Prefixed: true, Separator: "/"}, false
		if source.Format != 3 {
			missingIntoAttribute(source, target)
		}
	default:
		return nil, fmt.Errorf("the Zarr format is %d, want 2 or 3", format)
	}
	return target, nil
}

// SameFill reports whether a chunk that is absent from source may be absent from
// target too. If not, every chunk of target has to be stored.
func SameFill(source, target *meta.Array) bool {
	if target.Format == 2 && target.NullFill {
		// Readers may leave such a chunk uninitialised.
		return source.Format == 2 && source.NullFill
	}
	written, _ := target.Type.ParseScalar(target.Type.FormatScalar(target.Fill, target.Format)) // v2 drops a NaN's payload
	return bytes.Equal(source.Fill, written)
}

// dimensionNames is nil for an array that names none of its dimensions.
func dimensionNames(array *meta.Array) []string {
	if array.DimensionNames != nil {
		return slices.Clone(array.DimensionNames)
	}
	if len(array.Shape) == 0 && array.Format == 3 {
		return []string{} // v3 has no way to tell, and xarray needs the empty list in v2
	}
	if names := cf.Dimensions(array); len(names) > 0 && names[0] != "" {
		return names
	}
	return nil
}

// Serializer returns the codecs that turn a chunk into bytes, in the byte order of t, and do no more.
func Serializer(t meta.DataType, format int) []meta.Codec {
	switch {
	case t.Kind == meta.VarText:
		return []meta.Codec{{Name: "vlen-utf8"}}
	case t.Kind == meta.VarBytes:
		return []meta.Codec{{Name: "vlen-bytes"}}
	case format == 2:
		return nil
	}
	codec := meta.Codec{Name: "bytes"}
	codec.Config.Set("endian", "little")
	if t.NeedsSwap() {
		codec.Config.Set("endian", "big")
	}
	return []meta.Codec{codec}
}

func missingIntoFill(source, target *meta.Array) {
	if missing, found := cf.Missing(source); found {
		target.Fill, target.NullFill = missing, false
		target.Attributes.Delete(cf.FillValueKey)
		return
	}
	if target.DimensionNames != nil {
		target.Fill, target.NullFill = make([]byte, target.Type.Size), true
	}
}

func missingIntoAttribute(source, target *meta.Array) {
	missing, found := cf.Missing(source)
	if !found || target.DimensionNames == nil && !source.Attributes.Has(cf.FillValueKey) {
		return
	}
	MarkMissing(target, missing)
}

// MarkMissing gives a Zarr v3 array the attribute by which xarray takes an element as
// missing, if its type can have one.
func MarkMissing(target *meta.Array, missing []byte) {
	t := target.Type
	if t.Kind == meta.VarText || t.Kind == meta.FixedText {
		// xarray refuses to open an array of strings that has _FillValue, and heeds missing_value.
		target.Attributes.Delete(cf.FillValueKey)
		addMissingValue(&target.Attributes, t.FormatScalar(missing, 3))
		return
	}
	if t.Kind == meta.Uint && target.Attributes.Value("_Unsigned") == "false" {
		t.Kind = meta.Int // xarray takes the attribute for a signed number, and 255 overflows
	}
	if spelled, ok := cf.FillValueAttribute(t, missing); ok && !t.Variable() {
		target.Attributes.Set(cf.FillValueKey, spelled)
	}
}

// addMissingValue adds a string to those that the missing_value attribute has.
func addMissingValue(attributes *meta.Object, spelled json.RawMessage) {
	const key = "missing_value"
	var text string
	if json.Unmarshal(spelled, &text) != nil {
		return
	}
	values, isList := attributes.Value(key).([]any)
	if value := attributes.Value(key); !isList && value != nil {
		values = []any{value}
	}
	switch {
	case len(values) == 0:
		attributes.Set(key, text)
	case !slices.Contains(values, any(text)):
		attributes.Set(key, append(values, text))
	}
}

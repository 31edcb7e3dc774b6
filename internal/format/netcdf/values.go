package netcdf

import (
	"bytes"
	"encoding/json"
	"math/big"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A value is that of an attribute, in netCDF-4's types: numbers, or else text.
type value struct {
	// number is the type of the elements, which are little-endian.
	number   meta.DataType
	elements []byte
	// texts are a list of strings if isList is set, and otherwise one row of characters.
	texts  []string
	isList bool
}

func textValue(text string) value { return value{texts: []string{text}} }

func stringsValue(texts ...string) value { return value{texts: texts, isList: true} }

func isNumber(kind meta.Kind) bool {
	return kind == meta.Int || kind == meta.Uint || kind == meta.Float
}

// attributeValue maps JSON to the netCDF type that holds it without loss, which
// as a last resort is its text. Values is the type of the attribute's variable.
func attributeValue(attribute cf.Attribute, values meta.DataType) value {
	items := itemsOf(attribute.JSON)
	if isNumber(attribute.Type.Kind) {
		if list, ok := numbers(items, attribute.Type, false); ok {
			return list
		}
	}
	// A list of one string is plain text too, as xarray writes it and netCDF-3 can hold it.
	if texts, ok := all[string](items); ok && len(items) > 0 && !slices.ContainsFunc(texts, hasNUL) {
		if len(texts) == 1 {
			return textValue(texts[0])
		}
		return stringsValue(texts...)
	}
	// NCZarr stores text that looks like JSON as JSON.
	isText := attribute.Type.Kind == meta.FixedBytes || attribute.Type.Kind == meta.FixedText
	if _, ok := all[bool](items); ok && len(items) > 0 && !isText && attribute.Name != "_Unsigned" {
		list, _ := numbers(items, meta.DataType{Kind: meta.Int, Size: 1}, false)
		return list
	}
	if numerals, ok := all[json.Number](items); ok && !isText {
		if list, ok := numberList(attribute.Name, items, numerals, values); ok {
			return list
		}
	}
	return textValue(compact(attribute.JSON))
}

// itemsOf returns the items of a list, or a value that is no list.
func itemsOf(text json.RawMessage) []any {
	var parsed any
	_ = meta.Unmarshal(text, &parsed) // it was parsed before
	if items, isList := parsed.([]any); isList {
		return items
	}
	return []any{parsed}
}

func hasNUL(text string) bool { return strings.Contains(text, "\x00") }

// numberList chooses the type of a list of numbers, by the name of its attribute
// and the type of its variable's values.
func numberList(name string, items []any, numerals []json.Number, values meta.DataType) (value, bool) {
	integers := len(numerals) > 0
	for _, numeral := range numerals {
		integers = integers && isInteger(numeral)
	}
	switch name {
	case "scale_factor", "add_offset":
		// Readers unpack into the type of these, which an int would overflow.
		if list, ok := numbers(items, meta.DataType{Kind: meta.Float, Size: 8}, true); ok {
			return list, true
		}
	case "missing_value", "valid_min", "valid_max", "valid_range", "actual_range", "flag_values", "flag_masks":
		// CF gives these the type of their variable, which JSON has forgotten. A range
		// of floats on packed integers is in other units, and stays as it is.
		isMissing := name == "missing_value"
		if values.Kind == meta.Float || isNumber(values.Kind) && (integers || isMissing) {
			if list, ok := numbers(items, values, !isMissing); ok {
				return list, true
			}
		}
	}
	if integers {
		// Only the first of these exists in netCDF-3.
		for _, t := range []meta.DataType{{Kind: meta.Int, Size: 4}, {Kind: meta.Int, Size: 8}, {Kind: meta.Uint, Size: 8}} {
			if list, ok := numbers(items, t, false); ok {
				return list, true
			}
		}
		return value{}, false
	}
	return numbers(items, meta.DataType{Kind: meta.Float, Size: 8}, true)
}

// numbers returns items as a list of type t. If exact, it fails rather than
// round a float to less than a float64, or an integer at all.
func numbers(items []any, t meta.DataType, exact bool) (value, bool) {
	e := numberEncoding(t)
	var elements []byte
	for _, item := range items {
		element, err := t.ParseScalar(meta.Marshal(item))
		if err != nil || item == nil || exact && t.Kind == meta.Float && !survives(item.(json.Number), t, element) {
			return value{}, false
		}
		elements = append(elements, e.apply(element)...)
	}
	return value{number: e.number, elements: elements}, true
}

// survives reports whether the float element has the numeral's value, so that storing it
// loses nothing.
func survives(numeral json.Number, t meta.DataType, element []byte) bool {
	number, _ := numeral.Float64() // an infinity if it is too large
	if isInteger(numeral) && new(big.Float).SetFloat64(number).Text('f', 0) != string(numeral) {
		return false
	}
	wide := meta.DataType{Kind: meta.Float, Size: 8}
	full, _ := wide.ParseScalar([]byte(numeral))
	return t.Size == wide.Size || string(t.FormatScalar(element, 2)) == string(wide.FormatScalar(full, 2))
}

func isInteger(numeral json.Number) bool { return strings.Trim(string(numeral), "-0123456789") == "" }

// all returns the items as a list of T, if each is one.
func all[T any](items []any) ([]T, bool) {
	typed := make([]T, len(items))
	for i, item := range items {
		var ok bool
		if typed[i], ok = item.(T); !ok {
			return nil, false
		}
	}
	return typed, true
}

// compact returns JSON on one line, however its document was indented.
func compact(text json.RawMessage) string {
	var out strings.Builder
	for line := range bytes.Lines(text) {
		out.Write(bytes.TrimSpace(line)) // no JSON string spans lines
	}
	return out.String()
}

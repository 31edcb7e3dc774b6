// Package cf says what an array's metadata means under the CF conventions, as xarray,
// GDAL and NCZarr write them into Zarr. It reads no values, and only [Find] reads the
// metadata of other arrays.
package cf

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"math"

	"github.com/zarrfs/zarrfs/internal/codec/half"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// FillValueKey names the attribute that holds the missing value.
const FillValueKey = "_FillValue"

// Missing returns the element, little-endian and in the array's type, that
// stands for "no data", which is netCDF's _FillValue.
//
// In Zarr v2 that is the fill value, unless it is null. In v3 the fill value is
// only the content of absent chunks, and the _FillValue attribute says what is
// missing. Without that attribute a fill value of NaN is missing too, as NaN is to
// every reader. A value that the type cannot hold marks nothing, and booleans have
// no room for one.
//
// Other attributes can mark further elements: see [Meaning].
func Missing(array *meta.Array) (element []byte, found bool) {
	switch {
	case array.Unsupported != nil || array.Type.Kind == meta.Bool:
		return nil, false
	case array.Format == 2 && !array.NullFill:
		return array.Fill, true
	}
	if elements := attributeElements(array, FillValueKey); len(elements) == 1 {
		return elements[0], true
	}
	if !array.NullFill && isNaN(array.Type, array.Fill) {
		return array.Fill, true
	}
	return nil, false
}

// FillValueAttribute spells an element as xarray expects the _FillValue
// attribute of a Zarr v3 array. It reports false for a type that can have none.
func FillValueAttribute(t meta.DataType, element []byte) (json.RawMessage, bool) {
	t, element = t.Widened(), t.ToWidened(element)
	switch t.Kind {
	case meta.Float:
		return meta.Marshal(packFloat(element)), true
	case meta.Complex:
		return meta.Marshal([]string{packFloat(element[:t.Size/2]), packFloat(element[t.Size/2:])}), true
	case meta.Bool, meta.Int, meta.Uint, meta.VarText, meta.VarBytes:
		return t.FormatScalar(element, 3), true
	}
	return nil, false
}

// attributeElements reads an attribute as elements of the array's type. It leaves
// out the values that the type cannot hold.
func attributeElements(array *meta.Array, key string) [][]byte {
	value := array.Attributes.Value(key)
	values, isList := value.([]any)
	switch {
	case array.Type.Kind == meta.Complex && len(values) == 2:
		values = []any{[]any{unpackFloat(values[0]), unpackFloat(values[1])}}
	case !isList:
		values = []any{value}
	}
	var elements [][]byte
	for _, value := range values {
		if value == nil {
			continue
		}
		if array.Type.Widened().Kind == meta.Float {
			value = unpackFloat(value)
		}
		element, err := array.Type.ParseScalar(meta.Marshal(value))
		if err != nil {
			// Beside _Unsigned, writers spell the same element as -1 or as 255.
			element, err = effectiveType(array).ParseScalar(meta.Marshal(value))
		}
		if err == nil {
			elements = append(elements, element)
		}
	}
	return elements
}

// unpackFloat undoes xarray's spelling of a float, base64 of a little-endian
// float64, and leaves any other value as it is.
func unpackFloat(value any) any {
	text, _ := value.(string)
	if packed, err := base64.StdEncoding.DecodeString(text); err == nil && len(packed) == 8 {
		return math.Float64frombits(binary.LittleEndian.Uint64(packed))
	}
	return value
}

func packFloat(element []byte) string {
	wide := binary.LittleEndian.AppendUint64(nil, math.Float64bits(floatOf(element)))
	return base64.StdEncoding.EncodeToString(wide)
}

func floatOf(element []byte) float64 {
	switch len(element) {
	case 2:
		return half.Float64(binary.LittleEndian.Uint16(element))
	case 4:
		return float64(math.Float32frombits(binary.LittleEndian.Uint32(element)))
	}
	return math.Float64frombits(binary.LittleEndian.Uint64(element))
}

// defaultFills has netCDF's default fill values, by NumPy's names of their types.
var defaultFills = map[string]string{
	"int8": "-127", "int16": "-32767", "int32": "-2147483647", "int64": "-9223372036854775806",
	"uint8": "255", "uint16": "65535", "uint32": "4294967295", "uint64": "18446744073709551614",
	"float32": "9.9692099683868690e+36", "float64": "9.9692099683868690e+36",
}

// DefaultFill returns the little-endian element that netCDF gives the unwritten parts of a
// variable without _FillValue. It is zero for any type but netCDF's numbers.
func DefaultFill(t meta.DataType) []byte {
	if element, err := t.ParseScalar([]byte(defaultFills[t.String()])); err == nil {
		return element
	}
	return make([]byte, t.Size)
}

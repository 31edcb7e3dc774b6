package meta

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/internal/codec/half"
)

// ParseScalar parses one value, in any spelling that v2 or v3 allows for a
// fill value, into a little-endian element or the bytes of a variable-length
// one. Null and 0 stand for the zero value of any type, except that
// variable-length text reads 0 as "0", as zarr-python does.
func (t DataType) ParseScalar(text []byte) ([]byte, error) {
	var value any
	if err := Unmarshal(text, &value); err != nil {
		return nil, err
	}
	element, ok := t.scalar(value)
	if !ok {
		return nil, fmt.Errorf("%s is not a value of type %s", excerpt(text), t)
	}
	return element, nil
}

func (t DataType) scalar(value any) ([]byte, bool) {
	if t.Kind == VarText && value == json.Number("0") {
		value = "0"
	}
	if t.Kind != Unknown && (value == nil || value == json.Number("0")) {
		return make([]byte, t.Size), true
	}
	switch t.Kind {
	case Bool, Int, Uint, Datetime, Timedelta:
		word, ok := t.integerBits(value)
		return littleEndian(word, t.Size), ok
	case Float:
		return floatScalar(value, t.Size)
	case Small:
		return t.smallScalar(value)
	case Complex:
		parts, isList := value.([]any)
		if !isList {
			parts = []any{value, json.Number("0")}
		}
		if len(parts) != 2 {
			return nil, false
		}
		re, reOK := floatScalar(parts[0], t.Size/2)
		im, imOK := floatScalar(parts[1], t.Size/2)
		return slices.Concat(re, im), reOK && imOK
	case FixedText:
		text, ok := value.(string)
		element, _ := binary.Append(nil, binary.LittleEndian, []rune(text))
		return t.padded(element), ok && len(element) <= t.Size
	case VarText:
		text, ok := value.(string)
		return []byte(text), ok
	case VarBytes:
		return byteString(value)
	case FixedBytes, Raw:
		element, ok := byteString(value)
		return t.padded(element), ok && len(element) <= t.Size
	case Record:
		return t.recordScalar(value)
	}
	return nil, false
}

func (t DataType) padded(element []byte) []byte {
	return append(element, make([]byte, max(t.Size-len(element), 0))...)
}

func littleEndian(word uint64, size int) []byte {
	return binary.LittleEndian.AppendUint64(nil, word)[:size:size]
}

// numeral returns the text of a number, which some writers put in quotes.
func numeral(value any) string {
	switch value := value.(type) {
	case json.Number:
		return string(value)
	case string:
		return value
	case bool:
		if value {
			return "1"
		}
		return "0"
	}
	return ""
}

func (t DataType) integerBits(value any) (uint64, bool) {
	text := numeral(value)
	if text == "NaT" {
		return 1 << 63, t.Kind == Datetime || t.Kind == Timedelta
	}
	if strings.ContainsAny(text, ".eE") {
		// A whole number may be written as a float.
		if f, err := strconv.ParseFloat(text, 64); err == nil && f == math.Trunc(f) {
			text = strings.Replace(strconv.FormatFloat(f, 'f', 0, 64), "-0", "0", 1)
		}
	}
	if t.Kind == Uint || t.Kind == Bool {
		word, err := strconv.ParseUint(text, 10, 8*t.Size)
		return word, err == nil && (t.Kind == Uint || word <= 1)
	}
	word, err := strconv.ParseInt(text, 10, 8*t.Size)
	return uint64(word), err == nil
}

// quietNaN is what "NaN" means. Go's math.NaN has a payload.
const quietNaN = 0x7ff8000000000000

func floatScalar(value any, size int) ([]byte, bool) {
	text := numeral(value)
	if digits, found := strings.CutPrefix(text, "0x"); found {
		word, err := strconv.ParseUint(digits, 16, 64)
		return littleEndian(word, size), err == nil && len(digits) == 2*size
	}
	f, err := strconv.ParseFloat(text, 64)
	if math.IsNaN(f) {
		f = math.Float64frombits(quietNaN)
	}
	return floatElement(f, size), err == nil || math.IsInf(f, 0)
}

func floatElement(value float64, size int) []byte {
	switch size {
	case 2:
		return littleEndian(uint64(half.Bits(value)), size)
	case 4:
		return littleEndian(uint64(math.Float32bits(float32(value))), size)
	}
	return littleEndian(math.Float64bits(value), size)
}

// byteString reads base64 or a list of byte values.
func byteString(value any) ([]byte, bool) {
	if text, ok := value.(string); ok {
		data, err := base64.StdEncoding.DecodeString(text)
		return data, err == nil
	}
	list, ok := value.([]any)
	data := make([]byte, len(list))
	for i, item := range list {
		n, err := strconv.ParseUint(numeral(item), 10, 8)
		data[i], ok = byte(n), ok && err == nil
	}
	return data, ok
}

func (t DataType) recordScalar(value any) ([]byte, bool) {
	fields, ok := value.(Object)
	if !ok {
		element, ok := byteString(value)
		if !ok || len(element) != t.Size {
			return nil, false
		}
		t.Swap(element)
		return element, true
	}
	var element []byte
	for _, field := range t.Fields {
		part, ok := field.Type.scalar(fields.Value(field.Name))
		if !ok || !fields.Has(field.Name) || len(part) != field.Size() {
			return nil, false
		}
		element = append(element, part...)
	}
	return element, true
}

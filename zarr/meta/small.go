package meta

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/internal/codec/small"
)

// This file has the types of kind [Small].

// smallType returns the type that both Zarr formats call name, if it is a small one.
func smallType(name string) (_ DataType, found bool) {
	format := small.Named(name)
	if format == nil {
		return DataType{}, false
	}
	return DataType{Kind: Small, Size: format.Size(), Spelling: name}, true
}

// Widened returns the type that holds every value of a [Small] type exactly: float32, int8
// or uint8. It returns any other type as it is.
func (t DataType) Widened() DataType {
	if t.Kind != Small {
		return t
	}
	switch format := small.Named(t.Spelling); {
	case format.Signed:
		return DataType{Kind: Int, Size: 1}
	case format.Integer:
		return DataType{Kind: Uint, Size: 1}
	}
	return DataType{Kind: Float, Size: 4}
}

// Widen fills dst with the little-endian elements of src as elements of the
// [DataType.Widened] type. The two may start at the same byte.
func (t DataType) Widen(dst, src []byte) {
	if t.Kind != Small {
		copy(dst, src)
		return
	}
	small.Named(t.Spelling).Widen(dst, src)
}

// ToWidened is [DataType.Widen] into a new slice. If the type is not [Small], it returns
// elements itself.
func (t DataType) ToWidened(elements []byte) []byte {
	if t.Kind != Small {
		return elements
	}
	wide := make([]byte, len(elements)/t.Size*t.Widened().Size)
	t.Widen(wide, elements)
	return wide
}

// Widened returns a copy with the [DataType.Widened] type and fill value, to describe
// values that have been widened. Its codecs are still those of the stored chunks. The
// attributes that mark elements as missing are rounded as those elements were, so that
// they still match. If the type is not [Small], it returns a itself.
func (a *Array) Widened() *Array {
	if a.Type.Kind != Small || a.Unsupported != nil {
		return a
	}
	wide := *a
	wide.Type, wide.Fill = a.Type.Widened(), a.Type.ToWidened(a.Fill)
	wide.Attributes = a.Attributes.Clone()
	for _, key := range []string{"_FillValue", "missing_value"} {
		if text, found := a.Attributes.Get(key); found && wide.Type.Kind == Float {
			wide.Attributes.Set(key, a.Type.rounded(text))
		}
	}
	return &wide
}

// rounded rounds a number, or each number of a list, to a small float type. It keeps
// anything else, and what is too large for the type.
func (t DataType) rounded(text json.RawMessage) json.RawMessage {
	if text[0] == '[' {
		var items []json.RawMessage
		for item := range children(text) {
			items = append(items, t.rounded(item))
		}
		return Marshal(items)
	}
	format := small.Named(t.Spelling)
	number, err := strconv.ParseFloat(string(text), 64)
	element, fits := format.Element(number)
	if value := format.Float64(element); err == nil && fits && value != number && math.Abs(value) <= math.MaxFloat64 {
		return Marshal(value)
	}
	return text
}

func (t DataType) smallScalar(value any) ([]byte, bool) {
	format, text := small.Named(t.Spelling), numeral(value)
	if digits, found := strings.CutPrefix(text, "0x"); found {
		word, err := strconv.ParseUint(digits, 16, 16)
		element := littleEndian(word, t.Size)
		format.Normalize(element)
		return element, err == nil && !format.Integer && (len(digits) == 2*t.Size || 4*len(digits) == format.Bits)
	}
	if strings.HasSuffix(text, "=") { // one or two bytes in base64
		element, ok := byteString(text)
		format.Normalize(element)
		return element, ok && len(element) == t.Size
	}
	number, err := strconv.ParseFloat(text, 64)
	element, fits := format.Element(number)
	return element, fits && (err == nil || math.IsInf(number, 0))
}

func (t DataType) smallValue(element []byte, zarrFormat int) any {
	format := small.Named(t.Spelling)
	value := format.Float64(element)
	switch plain, _ := format.Element(value); {
	case format.Integer:
		return int64(value)
	case format.Bits == 4 && zarrFormat == 2: // TensorStore, its only reader there, takes no number
		return base64.StdEncoding.EncodeToString(element)
	case math.IsNaN(value) && zarrFormat == 3 && !bytes.Equal(element, plain):
		return fmt.Sprintf("0x%0*x", 2*len(element), word(element))
	case math.IsNaN(value) || math.IsInf(value, 0):
		return formatFloat(value)
	}
	return value
}

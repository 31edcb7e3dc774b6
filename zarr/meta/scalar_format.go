package meta

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/codec/half"
)

// FormatScalar is the inverse of [DataType.ParseScalar]: it spells an element
// as a fill value of Zarr format 2 or 3. An empty element is the zero value.
// Only format 3 can keep the sign and payload of a NaN.
func (t DataType) FormatScalar(element []byte, format int) json.RawMessage {
	return Marshal(t.scalarValue(t.padded(bytes.Clone(element)), format))
}

func (t DataType) scalarValue(element []byte, format int) any {
	switch t.Kind {
	case Bool:
		return element[0] != 0
	case Uint:
		return word(element)
	case Int, Datetime, Timedelta:
		unused := 64 - 8*t.Size
		return int64(word(element)) << unused >> unused
	case Float:
		return floatValue(element, format)
	case Small:
		return t.smallValue(element, format)
	case Complex:
		return []any{floatValue(element[:t.Size/2], format), floatValue(element[t.Size/2:], format)}
	case FixedText:
		var text []rune
		for unit := range slices.Chunk(element, 4) {
			text = append(text, rune(word(unit)))
		}
		return strings.TrimRight(string(text), "\x00")
	case VarText:
		return string(element)
	case FixedBytes:
		element = bytes.TrimRight(element, "\x00")
	case Record:
		if format == 3 {
			var fields Object
			for _, field := range t.Fields {
				fields.Set(field.Name, field.Type.scalarValue(element[:field.Size()], format))
				element = element[field.Size():]
			}
			return fields
		}
		t.Swap(element)
	case Unknown:
		return nil
	}
	return base64.StdEncoding.EncodeToString(element)
}

func word(element []byte) uint64 {
	var wide [8]byte
	copy(wide[:], element)
	return binary.LittleEndian.Uint64(wide[:])
}

func floatValue(element []byte, format int) any {
	value := math.Float64frombits(word(element))
	switch len(element) {
	case 2:
		value = half.Float64(uint16(word(element)))
	case 4:
		value = float64(math.Float32frombits(uint32(word(element))))
	}
	switch plain := floatElement(math.Float64frombits(quietNaN), len(element)); {
	case math.IsNaN(value) && format == 3 && !bytes.Equal(element, plain):
		return fmt.Sprintf("0x%0*x", 2*len(element), word(element))
	case math.IsNaN(value) || math.IsInf(value, 0):
		return formatFloat(value)
	}
	return value
}

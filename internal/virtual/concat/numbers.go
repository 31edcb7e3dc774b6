package concat

import (
	"encoding/binary"
	"errors"
	"math"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

var (
	int64Type   = meta.DataType{Kind: meta.Int, Size: 8}
	float64Type = meta.DataType{Kind: meta.Float, Size: 8}
)

// joinNumbers is for numbers that differ in type, packing or missing value. They are
// unpacked, and what is missing becomes NaN.
func joinNumbers(joined *meta.Array, pieces []Piece) (map[*Form]converter, error) {
	meanings := make([]cf.Meaning, len(pieces))
	for i, piece := range pieces {
		meanings[i] = cf.Interpret(piece.Form.Widened())
		if !meanings[i].IsReal() {
			return nil, errType(pieces[0], pieces[max(i, 1)])
		}
		// A range is given in stored numbers, and so beside _Unsigned, 65530 is spelled -6.
		if meanings[i].Packed() || meanings[i].Type.Kind != piece.Form.Widened().Type.Kind {
			dropValidRange(joined)
		}
	}
	t := commonType(meanings)
	retype(joined, t, nanOf(t))
	converters := map[*Form]converter{}
	for i, piece := range pieces {
		convert := numberConverter(meanings[i], t)
		converters[piece.Form] = func(dst, src []byte) error { return convert(dst, piece.Form.Type.ToWidened(src)) }
	}
	return converters, nil
}

// commonType returns the type that xarray decodes each piece to and NumPy joins those in.
func commonType(meanings []cf.Meaning) meta.DataType {
	var signed, unsigned, float int // the greatest size of each
	for _, m := range meanings {
		switch size := m.Type.Size; {
		case m.Packed():
			return float64Type
		case m.Type.Kind == meta.Float:
			float = max(float, size, 4)
		case len(m.Markers()) > 0:
			float = max(float, floatSizeFor(size))
		case m.Type.Kind == meta.Int:
			signed = max(signed, size)
		default:
			unsigned = max(unsigned, size)
		}
	}
	switch {
	case float > 0 || signed > 0 && unsigned == 8:
		return meta.DataType{Kind: meta.Float, Size: max(float, floatSizeFor(max(signed, unsigned)))}
	case signed == 0:
		return meta.DataType{Kind: meta.Uint, Size: unsigned}
	}
	return meta.DataType{Kind: meta.Int, Size: max(signed, 2*unsigned)}
}

// floatSizeFor returns the size of the float that holds integers of a size.
func floatSizeFor(size int) int {
	if size <= 2 {
		return 4
	}
	return 8
}

// nanOf returns nil for an integer.
func nanOf(t meta.DataType) []byte {
	if t.Kind != meta.Float {
		return nil
	}
	element := make([]byte, t.Size)
	putFloat(element, math.Float64frombits(0x7ff8<<48)) // without a payload, which Zarr's "NaN" has not
	return element
}

func putFloat(element []byte, value float64) {
	if len(element) == 4 {
		binary.LittleEndian.PutUint32(element, math.Float32bits(float32(value)))
	} else {
		binary.LittleEndian.PutUint64(element, math.Float64bits(value))
	}
}

func putInteger(element []byte, value int64) {
	for i := range element {
		element[i] = byte(value >> (8 * i))
	}
}

// integerOf returns the bits of an integer, extended to 64 by its sign if it has one.
func integerOf(t meta.DataType, element []byte) int64 {
	var word [8]byte
	copy(word[8-len(element):], element)
	high, unused := binary.LittleEndian.Uint64(word[:]), 64-8*len(element)
	if t.Kind == meta.Uint {
		return int64(high >> unused)
	}
	return int64(high) >> unused
}

var errInexact = errors.New("it has an integer too large for a float to hold exactly, and the sources can be joined only as floats")

func numberConverter(from cf.Meaning, to meta.DataType) converter {
	if to.Kind != meta.Float {
		return eachElement(from.Type.Size, to.Size, func(dst, src []byte) error {
			putInteger(dst, integerOf(from.Type, src))
			return nil
		})
	}
	markers, nan, packed := from.Markers(), nanOf(to), from.Packed()
	mayRound := from.Type.Kind != meta.Float && from.Type.Size == 8 && !packed
	return eachElement(from.Type.Size, to.Size, func(dst, src []byte) error {
		if cf.Contains(markers, src) {
			copy(dst, nan)
			return nil
		}
		value := cf.Float64(from.Type, src)
		if mayRound && math.Abs(value) >= 1<<53 {
			return errInexact
		}
		if packed {
			value = float64(value*from.Scale) + from.Offset // as [cf.Meaning.Unpack], without its copy of from
		}
		putFloat(dst, value)
		return nil
	})
}

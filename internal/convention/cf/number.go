package cf

import (
	"encoding/binary"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Float64 returns the value of a little-endian integer, float or time of type t.
func Float64(t meta.DataType, element []byte) float64 {
	t, element = t.Widened(), t.ToWidened(element)
	if t.Kind == meta.Float {
		return floatOf(element)
	}
	var word [8]byte
	copy(word[8-len(element):], element)
	high, unused := binary.LittleEndian.Uint64(word[:]), 64-8*len(element)
	if t.Kind == meta.Int || t.Kind == meta.Datetime || t.Kind == meta.Timedelta {
		return float64(int64(high) >> unused)
	}
	return float64(high >> unused)
}

// FormatNumber spells an integer or a float exactly, as C's strtod reads it.
func FormatNumber(t meta.DataType, element []byte) string {
	if t.Kind != meta.Float {
		return string(t.FormatScalar(element, 3))
	}
	return strings.TrimPrefix(strings.ToLower(strconv.FormatFloat(floatOf(element), 'g', -1, 64)), "+")
}

// HasExact reports whether an element stands for a number: it is not missing, infinite or
// NumPy's NaT. The type must be real, or one of NumPy's times.
//
// Zero is not taken as missing: it is the default fill value of v2 arrays, and also a
// valid coordinate, such as the equator or the first time.
func (m Meaning) HasExact(element []byte) bool {
	switch {
	case m.IsMissing(element) && !IsZero(element):
		return false
	case m.Type.Kind == meta.Float:
		return math.Abs(floatOf(element)) <= math.MaxFloat64
	}
	return m.Type.Kind == meta.Uint || len(element) < 8 || binary.LittleEndian.Uint64(element) != 1<<63
}

// Exact returns the number that an element stands for, after unpacking. It returns nil for
// one that has none: see [Meaning.HasExact].
func (m Meaning) Exact(element []byte) *big.Rat {
	switch {
	case !m.HasExact(element):
		return nil
	case m.Type.Kind == meta.Float || m.Packed():
		return new(big.Rat).SetFloat64(m.Unpack(element))
	case len(element) < 8:
		return big.NewRat(int64(Float64(m.Type, element)), 1)
	case m.Type.Kind != meta.Uint:
		return big.NewRat(int64(binary.LittleEndian.Uint64(element)), 1)
	}
	return new(big.Rat).SetUint64(binary.LittleEndian.Uint64(element))
}

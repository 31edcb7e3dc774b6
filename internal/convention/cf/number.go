package cf

import (
	"encoding/binary"
	"math/big"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Float64 returns the value of a little-endian integer or float of type t.
func Float64(t meta.DataType, element []byte) float64 {
	if t.Kind == meta.Float {
		return floatOf(element)
	}
	var word [8]byte
	copy(word[8-len(element):], element)
	high, unused := binary.LittleEndian.Uint64(word[:]), 64-8*len(element)
	if t.Kind == meta.Int {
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

// Exact returns the number that an element stands for, after unpacking. It returns nil for
// one that is missing, infinite or NumPy's NaT. The type must be real, or one of NumPy's times.
//
// Zero is not taken as missing: it is the default fill value of v2 arrays, and also a
// valid coordinate, such as the equator or the first time.
func (m Meaning) Exact(element []byte) *big.Rat {
	isInteger := m.Type.Kind != meta.Float && m.Type.Kind != meta.Uint
	switch {
	case !IsZero(element) && m.IsMissing(element), isInteger && len(element) == 8 && binary.LittleEndian.Uint64(element) == 1<<63:
		return nil
	case m.Type.Kind == meta.Float || m.Packed():
		return new(big.Rat).SetFloat64(m.Unpack(element))
	case len(element) < 8:
		return big.NewRat(int64(Float64(m.Type, element)), 1)
	case isInteger:
		return big.NewRat(int64(binary.LittleEndian.Uint64(element)), 1)
	}
	return new(big.Rat).SetUint64(binary.LittleEndian.Uint64(element))
}

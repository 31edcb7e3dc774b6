package cf

import (
	"encoding/binary"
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

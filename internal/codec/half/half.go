// Package half converts between float64 and the bits of a float16 as NumPy does.
package half

import (
	"encoding/binary"
	"math"

	"github.com/x448/float16"
)

// Float64 returns the value of a float16.
func Float64(bits uint16) float64 { return float64(float16.Frombits(bits).Float32()) }

// Widen fills dst with the little-endian float32 of each float16 in src.
func Widen(dst, src []byte) {
	for i := range len(src) / 2 {
		value := float16.Frombits(binary.LittleEndian.Uint16(src[2*i:])).Float32()
		binary.LittleEndian.PutUint32(dst[4*i:], math.Float32bits(value))
	}
}

// Bits returns the nearest float16, with ties to even.
func Bits(value float64) uint16 {
	// The library starts from float32. Rounding to odd on the way there keeps
	// the second rounding from seeing a tie that the first one made.
	single := float32(value)
	bits := math.Float32bits(single)
	if float64(single) != value && !math.IsNaN(value) {
		if math.Abs(float64(single)) > math.Abs(value) {
			bits--
		}
		bits |= 1
	}
	return float16.Fromfloat32(math.Float32frombits(bits)).Bits()
}

package small

import (
	"math"
	"sort"
)

// A float's bits are its sign and then its magnitude, and a larger magnitude is a larger number.

// sign returns the sign bit, or 0 if there is none.
func (f *Format) sign() uint16 {
	if f.specials == exponentOnly {
		return 0
	}
	return 1 << (f.Bits - 1)
}

// largest returns the magnitude of the largest finite number.
func (f *Format) largest() uint16 {
	ones := f.mask() &^ f.sign()
	switch f.specials {
	case ieee:
		return ones - 1<<f.mantissa
	case onesAreNaN, exponentOnly:
		return ones - 1
	}
	return ones
}

// number returns the value of a magnitude, as if none stood for infinity or NaN.
func (f *Format) number(magnitude int) float64 {
	exponent, significand := magnitude>>f.mantissa, magnitude&(1<<f.mantissa-1)
	if exponent == 0 && f.specials != exponentOnly { // it is subnormal
		exponent = 1
	} else {
		significand += 1 << f.mantissa
	}
	return math.Ldexp(float64(significand), exponent-f.bias-f.mantissa)
}

// float32Bits widens an element. A NaN keeps its sign bit and no payload, as in ml_dtypes.
func (f *Format) float32Bits(bits uint16) uint32 {
	const signBit, infinity, quietNaN = 1 << 31, 0x7f800000, 0x7fc00000
	var sign uint32
	if bits&f.sign() != 0 {
		sign = signBit
	}
	switch magnitude := bits &^ f.sign(); {
	case f.specials == ieee && magnitude == f.largest()+1:
		return sign | infinity
	case magnitude > f.largest() || f.specials == minusZeroIsNaN && bits == f.sign():
		return sign | quietNaN
	default:
		return sign | math.Float32bits(float32(f.number(int(magnitude))))
	}
}

// nan returns what the fill value "NaN" means.
func (f *Format) nan() (bits uint16, exists bool) {
	switch f.specials {
	case ieee:
		return f.largest() + 1 + 1<<(f.mantissa-1), true
	case minusZeroIsNaN:
		return f.sign(), true
	}
	return f.largest() + 1, f.specials != allFinite
}

// round returns the bits of the nearest float. What is too large becomes infinite, if it can.
func (f *Format) round(value float64) (bits uint16, ok bool) {
	if math.IsNaN(value) {
		return f.nan()
	}
	if value < 0 && f.sign() == 0 {
		return 0, false
	}
	size, beyond := math.Abs(value), int(f.largest())+1
	magnitude := sort.Search(beyond, func(m int) bool {
		halfway := (f.number(m) + f.number(m+1)) / 2
		return size < halfway || size == halfway && m%2 == 0
	})
	bits = uint16(magnitude)
	if math.Signbit(value) && (magnitude > 0 || f.specials != minusZeroIsNaN) {
		bits |= f.sign()
	}
	return bits, magnitude < beyond || f.specials == ieee
}

// Package small knows the number types of machine learning that NumPy lacks: bfloat16,
// floats of 8, 6 and 4 bits, and integers of 4 and 2 bits. Their names and bits are those
// of the registry at https://github.com/zarr-developers/zarr-extensions.
//
// An element takes a byte, or two for bfloat16. A type of fewer than 8 bits has the low ones.
package small

import (
	"encoding/binary"
	"math"
	"sync"
)

// A Format is one of the types.
type Format struct {
	// Bits is how many bits of an element count.
	Bits int
	// Integer is false for a float. Only integers are ever Signed in two's complement.
	Integer, Signed bool

	mantissa, bias int
	specials       specials
	// table has the bits of the float32 for each byte. It is nil for bfloat16 and integers.
	table func() *[256]uint32
}

// specials says which bit patterns of a float are no numbers.
type specials int

const (
	// ieee gives the largest exponent to the infinities and NaNs.
	ieee specials = iota
	// onesAreNaN has no infinity. All bits set, with either sign, are NaN.
	onesAreNaN
	// minusZeroIsNaN has no infinity, and one zero.
	minusZeroIsNaN
	// allFinite has neither infinity nor NaN.
	allFinite
	// exponentOnly has no sign, mantissa, zero or infinity. All bits set are NaN.
	exponentOnly
)

var formats = map[string]*Format{
	"bfloat16":           {Bits: 16, mantissa: 7, bias: 127, specials: ieee},
	"float8_e3m4":        newFloat(8, 4, 3, ieee),
	"float8_e4m3":        newFloat(8, 3, 7, ieee),
	"float8_e4m3fn":      newFloat(8, 3, 7, onesAreNaN), // not registered, but TensorStore writes it
	"float8_e4m3fnuz":    newFloat(8, 3, 8, minusZeroIsNaN),
	"float8_e4m3b11fnuz": newFloat(8, 3, 11, minusZeroIsNaN),
	"float8_e5m2":        newFloat(8, 2, 15, ieee),
	"float8_e5m2fnuz":    newFloat(8, 2, 16, minusZeroIsNaN),
	"float8_e8m0fnu":     newFloat(8, 0, 127, exponentOnly),
	"float6_e2m3fn":      newFloat(6, 3, 1, allFinite),
	"float6_e3m2fn":      newFloat(6, 2, 3, allFinite),
	"float4_e2m1fn":      newFloat(4, 1, 1, allFinite),
	"int4":               {Bits: 4, Integer: true, Signed: true},
	"int2":               {Bits: 2, Integer: true, Signed: true},
	"uint4":              {Bits: 4, Integer: true},
	"uint2":              {Bits: 2, Integer: true},
}

func newFloat(bits, mantissa, bias int, specials specials) *Format {
	f := &Format{Bits: bits, mantissa: mantissa, bias: bias, specials: specials}
	f.table = sync.OnceValue(func() *[256]uint32 {
		var table [256]uint32
		for i := range table {
			table[i] = f.float32Bits(uint16(i) & f.mask())
		}
		return &table
	})
	return f
}

// Named returns the format that Zarr calls name, or nil.
func Named(name string) *Format { return formats[name] }

// Size returns the size of an element in bytes.
func (f *Format) Size() int { return (f.Bits + 7) / 8 }

func (f *Format) mask() uint16 { return uint16(1<<f.Bits - 1) }

// Normalize sets the unused bits of each element in place, so that equal values have equal
// bytes. They repeat the sign of a signed integer, and are otherwise zero.
func (f *Format) Normalize(elements []byte) {
	unused := 8 - f.Bits
	switch {
	case unused <= 0:
	case f.Signed:
		for i, element := range elements {
			elements[i] = byte(int8(element<<unused) >> unused)
		}
	default:
		for i, element := range elements {
			elements[i] = element << unused >> unused
		}
	}
}

// Widen fills dst with the little-endian float32, int8 or uint8 of each element in src.
// The two may start at the same byte.
func (f *Format) Widen(dst, src []byte) {
	switch {
	case f.Integer:
		f.Normalize(dst[:copy(dst, src)])
	case f.table == nil: // a bfloat16 is the upper half of a float32
		for i := len(src)/2 - 1; i >= 0; i-- {
			binary.LittleEndian.PutUint32(dst[4*i:], uint32(binary.LittleEndian.Uint16(src[2*i:]))<<16)
		}
	default:
		table := f.table()
		for i := len(src) - 1; i >= 0; i-- {
			binary.LittleEndian.PutUint32(dst[4*i:], table[src[i]])
		}
	}
}

// Float64 returns the value of an element.
func (f *Format) Float64(element []byte) float64 {
	var wide [4]byte
	f.Widen(wide[:], element)
	switch {
	case f.Signed:
		return float64(int8(wide[0]))
	case f.Integer:
		return float64(wide[0])
	}
	return float64(math.Float32frombits(binary.LittleEndian.Uint32(wide[:])))
}

// Element returns the element for a value, or false if the type has none. An integer must
// fit exactly. A float is rounded to the nearest, with ties to even.
func (f *Format) Element(value float64) (element []byte, ok bool) {
	if f.Integer {
		element = []byte{byte(int64(value))}
		return element, f.Float64(element) == value
	}
	bits, ok := f.round(value)
	return binary.LittleEndian.AppendUint16(nil, bits)[:f.Size()], ok
}

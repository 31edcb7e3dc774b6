// Package numeric is the arithmetic of the codecs that change values, with the
// same roundings as NumPy.
//
// Elements of every width are worked on as 64-bit words: the bits of an int64,
// a uint64 or a float64. A sum or quotient of narrow floats that is computed in
// float64 and then rounded equals the one computed in the narrow type.
package numeric

import (
	"encoding/binary"
	"fmt"
	"math"
	"sync"

	"github.com/zarrfs/zarrfs/internal/codec/half"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Func converts the elements of src into as many in dst. All are little-endian.
type Func func(dst, src []byte) error

// A number is a type of kind Bool, Int, Uint or Float.
type number struct {
	kind meta.Kind
	size int
}

func (n number) String() string { return meta.DataType{Kind: n.kind, Size: n.size}.String() }

// numbers returns the types that two data types compute in. Times count as
// integers, and complex numbers as twice as many floats.
func numbers(a, b meta.DataType) (number, number, error) {
	x, y := numberOf(a), numberOf(b)
	if x.size == 0 || y.size == 0 || (a.Kind == meta.Complex) != (b.Kind == meta.Complex) ||
		isTime(a) && isTime(b) && a.Unit != b.Unit {
		return x, y, fmt.Errorf("cannot compute %s from %s", b, a)
	}
	return x, y, nil
}

func isTime(t meta.DataType) bool { return t.Kind == meta.Datetime || t.Kind == meta.Timedelta }

func numberOf(t meta.DataType) number {
	switch t.Kind {
	case meta.Bool, meta.Int, meta.Uint, meta.Float:
		return number{t.Kind, t.Size}
	case meta.Datetime, meta.Timedelta:
		return number{meta.Int, t.Size}
	case meta.Complex:
		return number{meta.Float, t.Size / 2}
	}
	return number{}
}

type batch [512]uint64

var batches = sync.Pool{New: func() any { return new(batch) }}

// transform loads src a batch at a time, lets change turn words of type from
// into words of type to, and stores them in dst.
func transform(dst, src []byte, from, to number, change func(words []uint64) error) error {
	buffer := batches.Get().(*batch)
	defer batches.Put(buffer)
	for len(src) >= from.size {
		words := buffer[:min(len(buffer), len(src)/from.size)]
		from.load(words, src)
		if err := change(words); err != nil {
			return err
		}
		to.store(dst, words)
		src, dst = src[len(words)*from.size:], dst[len(words)*to.size:]
	}
	return nil
}

func (n number) load(words []uint64, src []byte) {
	switch n.size {
	case 1:
		for i := range words {
			words[i] = uint64(src[i])
		}
	case 2:
		for i := range words {
			words[i] = uint64(binary.LittleEndian.Uint16(src[2*i:]))
		}
	case 4:
		for i := range words {
			words[i] = uint64(binary.LittleEndian.Uint32(src[4*i:]))
		}
	default:
		for i := range words {
			words[i] = binary.LittleEndian.Uint64(src[8*i:])
		}
	}
	switch n {
	case number{meta.Float, 2}:
		for i, word := range words {
			words[i] = math.Float64bits(half.Float64(uint16(word)))
		}
	case number{meta.Float, 4}:
		for i, word := range words {
			words[i] = math.Float64bits(float64(math.Float32frombits(uint32(word))))
		}
	default:
		n.narrow(words)
	}
}

// store rounds or wraps words to the type. It changes words.
func (n number) store(dst []byte, words []uint64) {
	switch n {
	case number{meta.Float, 2}:
		for i, word := range words {
			words[i] = uint64(half.Bits(math.Float64frombits(word)))
		}
	case number{meta.Float, 4}:
		for i, word := range words {
			words[i] = uint64(math.Float32bits(float32(math.Float64frombits(word))))
		}
	}
	switch n.size {
	case 1:
		for i, word := range words {
			dst[i] = byte(word)
		}
	case 2:
		for i, word := range words {
			binary.LittleEndian.PutUint16(dst[2*i:], uint16(word))
		}
	case 4:
		for i, word := range words {
			binary.LittleEndian.PutUint32(dst[4*i:], uint32(word))
		}
	default:
		for i, word := range words {
			binary.LittleEndian.PutUint64(dst[8*i:], word)
		}
	}
}

// word loads a single element.
func (n number) word(element []byte) uint64 {
	var words [1]uint64
	n.load(words[:], element)
	return words[0]
}

// narrow rounds or wraps words of the type's kind to values that it can hold.
func (n number) narrow(words []uint64) {
	switch {
	case n.size == 8:
	case n.kind == meta.Float:
		for i, word := range words {
			words[i] = math.Float64bits(n.round(math.Float64frombits(word)))
		}
	case n.kind == meta.Bool:
		for i, word := range words {
			words[i] = min(word, 1)
		}
	default:
		for i, word := range words {
			words[i] = n.wrap(word)
		}
	}
}

// wrap reduces an integer modulo the type's range.
func (n number) wrap(word uint64) uint64 {
	unused := uint(64-8*n.size) & 63
	if n.kind == meta.Int {
		return uint64(int64(word<<unused) >> unused)
	}
	return word << unused >> unused
}

// round returns the nearest value of a float type.
func (n number) round(value float64) float64 {
	switch n.size {
	case 2:
		return half.Float64(half.Bits(value))
	case 4:
		return float64(float32(value))
	}
	return value
}

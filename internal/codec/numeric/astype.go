package numeric

import (
	"errors"
	"math"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// AsType is NumPy's astype.
func AsType(from, to meta.DataType) (Func, error) {
	source, target, err := numbers(from, to)
	return func(dst, src []byte) error {
		if source == target {
			copy(dst, src)
			return nil
		}
		return transform(dst, src, source, target, func(words []uint64) error {
			convert(words, source, target)
			return nil
		})
	}, err
}

// convert casts words as C does, but leaves the last rounding or wrapping to
// store or narrow.
func convert(words []uint64, from, to number) {
	switch {
	case from.kind == meta.Float && to.kind == meta.Bool:
		for i, word := range words {
			words[i] = min(word<<1, 1) // -0.0 is false too
		}
	case to.kind == meta.Bool:
		to.narrow(words)
	case from.kind == meta.Float && to.kind != meta.Float:
		for i, word := range words {
			words[i] = truncate(math.Float64frombits(word), to)
		}
	case from.kind != meta.Float && to.kind == meta.Float:
		for i, word := range words {
			words[i] = math.Float64bits(toFloat(word, from, to))
		}
	}
}

// truncate gives what x86 gives where C leaves the result open, so that a chunk
// reads the same on every machine.
func truncate(value float64, to number) uint64 {
	const indefinite = 1 << 63
	viaInt32 := to.size < 4 || to == number{meta.Int, 4}
	switch {
	case viaInt32 && !(math.Abs(value) < 1<<31):
		return 1 << 31
	case to == number{meta.Uint, 8} && value >= 1<<63 && value < 1<<64:
		return uint64(value)
	case !(math.Abs(value) < 1<<63):
		return indefinite
	}
	return uint64(int64(value))
}

// toFloat goes to float32 directly, as going through float64 would round twice.
func toFloat(word uint64, from, to number) float64 {
	switch {
	case from.kind == meta.Int && to.size == 4:
		return float64(float32(int64(word)))
	case from.kind == meta.Int:
		return float64(int64(word))
	case to.size == 4:
		return float64(float32(word))
	}
	return float64(word)
}

// Unscale undoes numcodecs' FixedScaleOffset: (stored/scale + offset).astype(to).
func Unscale(from, to meta.DataType, scale, offset float64) (Func, error) {
	source, target, err := numbers(from, to)
	if err == nil && from.Kind == meta.Complex {
		err = errors.New("complex numbers are not supported")
	}
	working := number{meta.Float, 8}
	if source.kind == meta.Float {
		working = source
	}
	return func(dst, src []byte) error {
		return transform(dst, src, source, target, func(words []uint64) error {
			convert(words, source, working)
			working.unscale(words, scale, offset)
			convert(words, working, target)
			return nil
		})
	}, err
}

// unscale computes word/scale + offset in a float type.
func (n number) unscale(words []uint64, scale, offset float64) {
	scale, offset = n.round(scale), n.round(offset)
	for i, word := range words {
		words[i] = math.Float64bits(math.Float64frombits(word) / scale)
	}
	n.narrow(words)
	for i, word := range words {
		words[i] = math.Float64bits(math.Float64frombits(word) + offset)
	}
	n.narrow(words)
}

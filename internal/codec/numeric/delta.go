package numeric

import (
	"bytes"
	"fmt"
	"math"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// notATime is NumPy's NaT, which spreads through sums like a NaN.
const notATime = 1 << 63

// promote is NumPy's result_type.
func promote(a, b number) number {
	if a.kind > b.kind {
		a, b = b, a // the kinds run Bool, Int, Uint, Float
	}
	switch {
	case a.kind == meta.Bool:
		return b
	case a.kind == b.kind:
		return number{a.kind, max(a.size, b.size)}
	case b.kind == meta.Float:
		return number{meta.Float, min(max(2*a.size, b.size), 8)}
	case b.size == 8:
		return number{meta.Float, 8}
	}
	return number{meta.Int, max(a.size, 2*b.size)}
}

// lanes is how many floats make one element.
func lanes(t meta.DataType) int {
	if t.Kind == meta.Complex {
		return 2
	}
	return 1
}

// Sum undoes numcodecs' Delta: a running sum, in the type that holds both from
// and to.
func Sum(from, to meta.DataType) (Func, error) {
	source, target, err := numbers(from, to)
	working, lane := promote(source, target), lanes(to)-1
	timed := isTime(from) || isTime(to)
	return func(dst, src []byte) error {
		var sum uint64
		negativeZero := math.Copysign(0, -1) // which leaves every first term as it is
		sums := [2]float64{negativeZero, negativeZero}
		return transform(dst, src, source, target, func(words []uint64) error {
			convert(words, source, working)
			if working.kind == meta.Float {
				for i, word := range words {
					sums[i&lane] = working.round(sums[i&lane] + math.Float64frombits(word))
					words[i] = math.Float64bits(sums[i&lane])
				}
			} else {
				sum = sumIntegers(words, sum, timed)
				working.narrow(words)
			}
			convert(words, working, target)
			return nil
		})
	}, err
}

func sumIntegers(words []uint64, sum uint64, timed bool) uint64 {
	for i, word := range words {
		if timed && (sum == notATime || word == notATime) {
			sum, word = notATime, 0
		}
		sum += word
		words[i] = sum
	}
	return sum
}

// Difference is numcodecs' Delta. Where numcodecs would silently store integers
// that do not read back, it fails. Floats are rounded, as they are there.
func Difference(from, to meta.DataType) (Func, error) {
	source, target, _ := numbers(from, to)
	undo, err := Sum(to, from)
	lane := lanes(from) - 1
	alwaysExact := source == target && !isTime(from) && source.kind != meta.Bool
	return func(dst, src []byte) error {
		var previous [2]uint64
		err := transform(dst, src, source, target, func(words []uint64) error {
			for i, word := range words {
				if source.kind == meta.Float {
					words[i] = math.Float64bits(math.Float64frombits(word) - math.Float64frombits(previous[i&lane]))
				} else {
					words[i] -= previous[i&lane]
				}
				previous[i&lane] = word
			}
			source.narrow(words)
			convert(words, source, target)
			return nil
		})
		if err != nil || alwaysExact || source.kind == meta.Float {
			return err
		}
		back := make([]byte, len(src))
		if err := undo(back, dst); err != nil || bytes.Equal(back, src) {
			return err
		}
		return fmt.Errorf("these %s values would not read back from differences of type %s", from, to)
	}, err
}

package numeric

import (
	"errors"
	"fmt"
	"math"
	"math/big"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// realNumber returns t, if it is an integer or float type.
func realNumber(t meta.DataType) (number, error) {
	if t.Kind != meta.Int && t.Kind != meta.Uint && t.Kind != meta.Float {
		return number{}, fmt.Errorf("it needs an integer or float type, not %s", t)
	}
	return numberOf(t), nil
}

// ScaleOffset returns the two directions of the codec scale_offset, whose scale
// and offset are elements of type t. An integer that does not fit is an error.
func ScaleOffset(t meta.DataType, scaleElement, offsetElement []byte) (decode, encode Func, err error) {
	n, err := realNumber(t)
	if err != nil {
		return nil, nil, err
	}
	s := scaling{n, n.word(scaleElement), n.word(offsetElement)}
	if s.scale == 0 || n.kind == meta.Float && math.Float64frombits(s.scale) == 0 {
		return nil, nil, errors.New("the scale is zero")
	}
	decode = func(dst, src []byte) error { return transform(dst, src, n, n, s.decode) }
	encode = func(dst, src []byte) error { return transform(dst, src, n, n, s.encode) }
	return decode, encode, nil
}

type scaling struct {
	number
	scale, offset uint64
}

func (s scaling) decode(words []uint64) error {
	if s.kind == meta.Float {
		s.unscale(words, math.Float64frombits(s.scale), math.Float64frombits(s.offset))
		return nil
	}
	for i, word := range words {
		var exact bool
		if s.kind == meta.Uint {
			words[i] = word/s.scale + s.offset
			exact = word%s.scale == 0 && words[i] >= s.offset
		} else {
			value, scale, offset := int64(word), int64(s.scale), int64(s.offset)
			quotient := value / scale
			words[i] = uint64(quotient + offset)
			overflows := value == math.MinInt64 && scale == -1 || quotient+offset < quotient != (offset < 0)
			exact = value%scale == 0 && !overflows
		}
		if !exact || s.wrap(words[i]) != words[i] {
			return fmt.Errorf("%v / %v + %v is not a value of type %s", s.integer(word), s.integer(s.scale), s.integer(s.offset), s.number)
		}
	}
	return nil
}

// encode is only used for fill values, so it need not be fast.
func (s scaling) encode(words []uint64) error {
	for i, word := range words {
		if s.kind == meta.Float {
			difference := s.round(math.Float64frombits(word) - math.Float64frombits(s.offset))
			words[i] = math.Float64bits(difference * math.Float64frombits(s.scale))
			continue
		}
		exact := s.integer(word)
		exact.Mul(exact.Sub(exact, s.integer(s.offset)), s.integer(s.scale))
		words[i] = s.wrap((word - s.offset) * s.scale)
		if exact.Cmp(s.integer(words[i])) != 0 {
			return fmt.Errorf("%v is not a value of type %s", exact, s.number)
		}
	}
	return nil
}

// integer returns the value of a word of an integer type.
func (n number) integer(word uint64) *big.Int {
	if n.kind == meta.Int {
		return big.NewInt(int64(word))
	}
	return new(big.Int).SetUint64(word)
}

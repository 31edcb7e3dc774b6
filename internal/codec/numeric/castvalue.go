package numeric

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// CastRules are the settings of one direction of the codec cast_value.
type CastRules struct {
	Rounding   string // "" means "nearest-even"
	OutOfRange string // "clamp", "wrap", or "" for an error
	// Map holds pairs of elements that bypass the rules. The first match wins.
	Map [][2][]byte
}

type caster struct {
	from, to    number
	mode        big.RoundingMode
	roundWhole  func(float64) float64
	clamp, wrap bool
	mapped      map[uint64]uint64
}

// CastValue converts numbers by value, as the codec cast_value specifies.
func CastValue(from, to meta.DataType, rules CastRules) (Func, error) {
	source, sourceErr := realNumber(from)
	target, targetErr := realNumber(to)
	c := &caster{from: source, to: target, clamp: rules.OutOfRange == "clamp", wrap: rules.OutOfRange == "wrap"}
	if err := cmp.Or(sourceErr, targetErr, c.setRounding(rules.Rounding)); err != nil {
		return nil, err
	}
	if !c.clamp && !c.wrap && rules.OutOfRange != "" {
		return nil, fmt.Errorf(`"out_of_range" is %q, want "clamp" or "wrap"`, rules.OutOfRange)
	}
	c.mapped = map[uint64]uint64{}
	for _, pair := range slices.Backward(rules.Map) {
		c.mapped[c.key(source.word(pair[0]))] = target.word(pair[1])
	}
	return func(dst, src []byte) error { return transform(dst, src, source, target, c.castAll) }, nil
}

func (c *caster) setRounding(name string) error {
	switch name {
	case "", "nearest-even":
		c.mode, c.roundWhole = big.ToNearestEven, math.RoundToEven
	case "nearest-away":
		c.mode, c.roundWhole = big.ToNearestAway, math.Round
	case "towards-zero":
		c.mode, c.roundWhole = big.ToZero, math.Trunc
	case "towards-positive":
		c.mode, c.roundWhole = big.ToPositiveInf, math.Ceil
	case "towards-negative":
		c.mode, c.roundWhole = big.ToNegativeInf, math.Floor
	default:
		return fmt.Errorf("unknown rounding %q", name)
	}
	return nil
}

// key gives all NaNs one word, and both zeros another.
func (c *caster) key(word uint64) uint64 {
	switch value := math.Float64frombits(word); {
	case c.from.kind != meta.Float:
	case math.IsNaN(value):
		return math.MaxUint64
	case value == 0:
		return 0
	}
	return word
}

func (c *caster) castAll(words []uint64) error {
	for i, word := range words {
		if mapped, found := c.mapped[c.key(word)]; found {
			words[i] = mapped
			continue
		}
		var ok bool
		switch {
		case c.to.kind == meta.Float:
			words[i], ok = c.toFloat(word)
		case c.from.kind == meta.Float:
			words[i], ok = c.floatToInteger(math.Float64frombits(word))
		default:
			negative := c.from.kind == meta.Int && int64(word) < 0
			fits := c.to.wrap(word) == word && negative == (c.to.kind == meta.Int && int64(word) < 0)
			words[i], ok = c.inRange(word, fits, negative)
		}
		if !ok && c.from.kind == meta.Float {
			return fmt.Errorf("%v is not a value of type %s", math.Float64frombits(word), c.to)
		}
		if !ok {
			return fmt.Errorf("%v is not a value of type %s", c.from.integer(word), c.to)
		}
	}
	return nil
}

// inRange applies the out-of-range rule to the low 64 bits of an integer.
func (c *caster) inRange(word uint64, fits, negative bool) (uint64, bool) {
	if fits || !c.clamp {
		return word, fits || c.wrap
	}
	limit := uint64(math.MaxUint64)
	if c.to.kind == meta.Int {
		limit >>= 65 - 8*c.to.size
	}
	if negative {
		limit = ^limit
	}
	return limit, true
}

func (c *caster) floatToInteger(value float64) (uint64, bool) {
	if math.IsNaN(value) || math.IsInf(value, 0) {
		return 0, false
	}
	value = c.roundWhole(value)
	low, high := 0.0, math.Ldexp(1, 8*c.to.size)
	if c.to.kind == meta.Int {
		low, high = -high/2, high/2
	}
	word := uint64(math.Mod(math.Abs(value), 1<<64))
	if value < 0 {
		word = -word
	}
	return c.inRange(word, low <= value && value < high, value < 0)
}

func (c *caster) toFloat(word uint64) (uint64, bool) {
	// The bits of precision, and the exponent of the smallest subnormal.
	precision, tiniest := 53, -1074
	switch c.to.size {
	case 2:
		precision, tiniest = 11, -24
	case 4:
		precision, tiniest = 24, -149
	}
	value := math.Float64frombits(word)
	if c.from.kind != meta.Float {
		value = toFloat(word, c.from, number{meta.Float, 8})
		if math.Abs(value) >= 1<<53 {
			value, _ = new(big.Float).SetMode(c.mode).SetPrec(uint(precision)).SetInt(c.from.integer(word)).Float64()
		}
	}
	if math.IsNaN(value) || c.to.round(value) == value {
		return math.Float64bits(value), true
	}
	_, exponent := math.Frexp(value)
	step := max(exponent-precision, tiniest)
	value = c.to.round(math.Ldexp(c.roundWhole(math.Ldexp(value, -step)), step))
	return math.Float64bits(value), c.clamp || !math.IsInf(value, 0)
}

package concat

import (
	"errors"
	"math"
	"math/big"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// notATime is NumPy's NaT, which xarray also stores as it is.
const notATime = math.MinInt64

var errTimeTooLarge = errors.New("a time does not fit its type when counted from the first source's date")

// timescales returns those of the pieces. It fails unless all hold times that can be converted
// to one another.
func timescales(pieces []Piece) ([]*cf.Timescale, error) {
	scales := make([]*cf.Timescale, len(pieces))
	differing := pieces[max(slices.IndexFunc(pieces, func(p Piece) bool { return !sameUnits(p.Form, pieces[0].Form) }), 0)]
	for i, piece := range pieces {
		var err error
		scales[i], err = cf.TimescaleOf(piece.Form.Type, piece.Form.Attributes)
		switch {
		case err != nil:
			return nil, piece.Source.Errorf("its times cannot be converted to those of the other sources: %w; %s", err, mendAdvice)
		case scales[i] == nil && cf.Calendar(differing.Form.Attributes) == cf.Calendar(pieces[0].Form.Attributes):
			return nil, errAttribute(pieces[0], differing, "units")
		case scales[i] == nil:
			return nil, errAttribute(pieces[0], differing, "calendar")
		case !isNumPyTime(piece) && !cf.Interpret(piece.Form.Array).IsReal():
			return nil, errType(pieces[0], piece)
		case (scales[i].Calendar == "") != (scales[0].Calendar == ""):
			return nil, errAttribute(pieces[0], piece, "units")
		case !scales[i].Compatible(scales[0]):
			return nil, errAttribute(pieces[0], piece, "calendar")
		}
	}
	return scales, nil
}

func isNumPyTime(p Piece) bool {
	return p.Form.Type.Kind == meta.Datetime || p.Form.Type.Kind == meta.Timedelta
}

// A clock is how one piece counts time: a number of it times factor, plus offset, is one of
// the joined array.
type clock struct {
	cf.Meaning
	factor, offset *big.Rat
	// markers leave out zero, which v2 arrays get by default and is also the first time.
	markers [][]byte
}

func clocksOf(pieces []Piece, scales []*cf.Timescale, joined *cf.Timescale) []clock {
	clocks := make([]clock, len(pieces))
	for i, piece := range pieces {
		c := clock{Meaning: cf.Interpret(piece.Form.Array)}
		c.factor, c.offset = scales[i].To(joined)
		c.markers = slices.DeleteFunc(c.Markers(), cf.IsZero)
		clocks[i] = c
	}
	return clocks
}

// isWhole reports whether the piece's times become integers.
func (c clock) isWhole() bool {
	fits := func(r *big.Rat) bool { return r.IsInt() && r.Num().IsInt64() }
	return c.Type.Kind != meta.Float && !c.Packed() && fits(c.factor) && fits(c.offset)
}

// joinTimes counts all times from the first piece's date, in a unit that keeps them exact.
func joinTimes(joined *meta.Array, pieces []Piece, scales []*cf.Timescale) (map[*Form]converter, error) {
	clocks := asNumPyTimes(joined, pieces, scales)
	if clocks == nil {
		common := cf.CommonTimescale(scales)
		clocks = clocksOf(pieces, scales, common)
		asCounts(joined, clocks, common)
	}
	dropValidRange(joined)
	converters := map[*Form]converter{}
	for i, piece := range pieces {
		converters[piece.Form] = clocks[i].converter(joined)
	}
	return converters, nil
}

// asNumPyTimes gives the joined array the finest of the pieces' types, if they are all NumPy's.
// Otherwise it returns nil.
func asNumPyTimes(joined *meta.Array, pieces []Piece, scales []*cf.Timescale) []clock {
	if slices.ContainsFunc(pieces, func(p Piece) bool { return !isNumPyTime(p) }) {
		return nil
	}
	for i, piece := range pieces {
		clocks := clocksOf(pieces, scales, scales[i])
		if !slices.ContainsFunc(clocks, func(c clock) bool { return !c.isWhole() }) {
			retype(joined, piece.Form.Type.Little(), integer(notATime, 8))
			return clocks
		}
	}
	return nil
}

// asCounts gives the joined array CF's units, and a type that holds all times in them.
func asCounts(joined *meta.Array, clocks []clock, scale *cf.Timescale) {
	// An int32 stays one while the times have as much room left as they are moved by.
	const smallShift = 1 << 30
	first := clocks[0]
	staysSmall := func(c clock) bool {
		return c.Type.Kind == meta.Int && c.Type.Size == 4 && c.factor.Cmp(big.NewRat(1, 1)) == 0 &&
			c.offset.Num().CmpAbs(big.NewInt(smallShift)) < 0
	}
	all := func(holds func(clock) bool) bool {
		return !slices.ContainsFunc(clocks, func(c clock) bool { return !holds(c) })
	}
	t, missing := int64Type, integer(notATime, 8)
	if all(staysSmall) {
		t, missing = first.Type, integer(math.MinInt32, 4)
	}
	switch {
	case !all(clock.isWhole):
		t, missing = float64Type, nanOf(float64Type)
	case all(func(c clock) bool { return len(c.markers) == 0 }):
		missing = nil
	case t.Equal(first.Type) && all(func(c clock) bool { return len(c.markers) == 1 && cf.Contains(first.markers, c.markers[0]) }):
		missing = first.markers[0]
	}
	retype(joined, t, missing)
	joined.Attributes.Set("units", scale.Units())
	if scale.Calendar != "" && cf.Calendar(joined.Attributes) != scale.Calendar {
		joined.Attributes.Set("calendar", scale.Calendar)
	}
}

func integer(value int64, size int) []byte {
	element := make([]byte, size)
	putInteger(element, value)
	return element
}

func (c clock) converter(joined *meta.Array) converter {
	to, missing := joined.Type, joined.Fill
	if joined.NullFill {
		missing = integer(notATime, to.Size)
	}
	isMissing := func(src []byte) bool {
		return cf.Contains(c.markers, src) || c.Type.Kind != meta.Float && c.Type.Kind != meta.Uint && integerOf(c.Type, src) == notATime
	}
	factor, _ := c.factor.Float64()
	offset, _ := c.offset.Float64()
	return eachElement(c.Type.Size, to.Size, func(dst, src []byte) error {
		switch {
		case isMissing(src):
			copy(dst, missing)
		case to.Kind == meta.Float && c.IsReal():
			putFloat(dst, float64(c.Unpack(src)*factor)+offset)
		case to.Kind == meta.Float:
			putFloat(dst, float64(float64(integerOf(c.Type, src))*factor)+offset)
		default:
			return c.putWhole(dst, src, missing)
		}
		return nil
	})
}

// putWhole converts an integer, and fails if the result has no room or would pass for missing.
func (c clock) putWhole(dst, src, missing []byte) error {
	stored := integerOf(c.Type, src)
	time := big.NewInt(stored)
	time.Add(time.Mul(time, c.factor.Num()), c.offset.Num())
	putInteger(dst, time.Int64())
	if c.Type.Kind == meta.Uint && stored < 0 || !time.IsInt64() || integerOf(int64Type, dst) != time.Int64() ||
		!cf.IsZero(missing) && slices.Equal(dst, missing) {
		return errTimeTooLarge
	}
	return nil
}

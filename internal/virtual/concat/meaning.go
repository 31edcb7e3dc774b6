package concat

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// fit checks that a piece can be joined to the first. If its times count from
// another date, it returns a function that shifts them.
func fit(first, piece Piece, axis int) (shift func([]byte) error, _ error) {
	shape, names, firstNames := slices.Clone(piece.Shape()), piece.DimensionNames(), first.DimensionNames()
	if len(shape) == len(first.Shape()) {
		shape[axis] = first.Shape()[axis]
	}
	switch {
	case !slices.Equal(shape, first.Shape()):
		return nil, fmt.Errorf("its shape is %v and the first source's is %v, but only axis %d may differ", piece.Shape(), first.Shape(), axis)
	case names != nil && firstNames != nil && !slices.Equal(names, firstNames):
		return nil, fmt.Errorf("its dimensions are %q, but the first source's are %q", names, firstNames)
	case !piece.Type().Equal(first.Type()):
		return nil, fmt.Errorf("its type is %s, but the first source's is %s", piece.Type(), first.Type())
	}
	differs := func(key string, own, wanted meta.Object) error {
		return fmt.Errorf("its attribute %q is %s, but the first source's is %s, so their numbers mean different things",
			key, spelling(own, key), spelling(wanted, key))
	}
	if key := cf.Interpret(piece.Metadata()).Disagreement(cf.Interpret(first.Metadata())); key != "" {
		return nil, differs(key, piece.Metadata().Attributes, first.Metadata().Attributes)
	}
	if cf.Calendar(piece.Encoding) != cf.Calendar(first.Encoding) {
		return nil, differs("calendar", piece.Encoding, first.Encoding)
	}
	if spelling(piece.Encoding, "units") != spelling(first.Encoding, "units") {
		shift = epochShift(first, piece)
		if shift == nil {
			return nil, differs("units", piece.Encoding, first.Encoding)
		}
	}
	return shift, nil
}

// spelling spells an attribute so that 1 and 1.0 are the same.
func spelling(attributes meta.Object, key string) string {
	switch value := attributes.Value(key).(type) {
	case nil:
		return "absent"
	case json.Number:
		number, _ := value.Float64()
		return fmt.Sprint(number)
	default:
		return string(meta.Marshal(value))
	}
}

// epochShift returns what makes a piece's times count from the first one's date,
// or nil if that cannot be done exactly.
func epochShift(first, piece Piece) func([]byte) error {
	from, _ := cf.TimescaleOf(piece.Type(), piece.Encoding)
	to, _ := cf.TimescaleOf(first.Type(), first.Encoding)
	if from == nil || to == nil || !from.Compatible(to) {
		return nil
	}
	factor, offset := from.To(to)
	meaning := cf.Interpret(piece.Metadata())
	if factor.Cmp(big.NewRat(1, 1)) != 0 || meaning.Scale != 1 {
		return nil
	}
	missing := slices.DeleteFunc(meaning.Markers(), cf.IsZero)
	add := adder(meaning.Type, offset)
	if add == nil {
		return nil
	}
	return func(data []byte) error {
		for element := range slices.Chunk(data, piece.Type().Size) {
			if !cf.Contains(missing, element) && !add(element) {
				return errors.New("a time does not fit its type when counted from the first source's date")
			}
		}
		return nil
	}
}

// adder returns a function that adds offset to an element and reports whether the
// sum fits, or nil for a type that it does not suit.
func adder(t meta.DataType, offset *big.Rat) func([]byte) bool {
	order, whole := binary.LittleEndian, offset.Num().Int64()
	fraction, _ := offset.Float64()
	switch name := t.String(); {
	case name == "float64":
		return func(element []byte) bool {
			order.PutUint64(element, math.Float64bits(math.Float64frombits(order.Uint64(element))+fraction))
			return true
		}
	case !offset.IsInt() || !offset.Num().IsInt64():
	case name == "int64":
		return func(element []byte) bool {
			old := int64(order.Uint64(element))
			if old == math.MinInt64 { // xarray's NaT
				return true
			}
			order.PutUint64(element, uint64(old+whole))
			return (old+whole < old) == (whole < 0)
		}
	case name == "int32":
		return func(element []byte) bool {
			sum := int64(int32(order.Uint32(element))) + whole
			order.PutUint32(element, uint32(sum))
			return sum == int64(int32(sum))
		}
	}
	return nil
}

// reconcileMissing removes the joined array's missing value unless all pieces have the same
// one. It returns an error if a piece thereby loses a value that matters. NaN does not
// matter, since it is missing anyway, nor does zero, which v2 arrays get by default.
func reconcileMissing(joined *meta.Array, pieces []Piece) error {
	spell := func(p Piece) (text string, matters bool) {
		missing, found := cf.Missing(p.Metadata())
		if !found { // a fill value such as -9999 counts too
			missing, found = cf.Interpret(p.Metadata()).FillValue()
		}
		if !found {
			return "none", false
		}
		text = string(p.Type().FormatScalar(missing, 2))
		return text, text != `"NaN"` && !cf.IsZero(missing) && p.DimensionNames() != nil
	}
	wanted, firstMatters := spell(pieces[0])
	var err error
	for _, piece := range pieces {
		own, matters := spell(piece)
		if own == wanted {
			continue
		}
		joined.Attributes.Delete(cf.FillValueKey)
		joined.NullFill, joined.Fill = true, make([]byte, joined.Type.Size)
		if err == nil && (matters || firstMatters) {
			err = piece.Errorf("its missing value is %s, but the first source's is %s; give a fill_value to join them all the same", own, wanted)
		}
	}
	return err
}

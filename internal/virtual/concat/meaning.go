package concat

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A converter turns the elements of a piece into those of the joined array.
type converter func(dst, src []byte) error

// harmonise gives the joined array a type and attributes under which the values of all pieces
// keep their meaning, as xarray decodes them. It returns the converters that this takes.
func harmonise(joined *meta.Array, all []Piece, ownMissing bool) (map[*Form]converter, error) {
	pieces := distinct(all)
	first := pieces[0].Form
	for _, piece := range pieces {
		if err := checkFit(first, piece.Form); err != nil {
			return nil, piece.Source.Errorf("%w", err)
		}
	}
	differ := func(same func(a, b *Form) bool) bool {
		return slices.ContainsFunc(pieces, func(p Piece) bool { return !same(first, p.Form) })
	}
	if differ(sameValidRange) {
		dropValidRange(joined)
	}
	sameNumbers := func(a, b *Form) bool {
		return a.Type.Little().Equal(b.Type.Little()) && cf.Interpret(a.Array).Disagreement(cf.Interpret(b.Array)) == "" &&
			(ownMissing || sameMissing(a, b))
	}
	if !differ(sameUnits) && !differ(sameNumbers) {
		if differ(func(a, b *Form) bool { return a.inherits == b.inherits }) {
			copyAttributes(joined, first, timeKeys)
		}
		dropDisputedFill(joined, pieces)
		return nil, nil
	}

	scales, err := timescales(pieces)
	switch {
	case err != nil && differ(sameUnits):
		return nil, err
	case err == nil && (differ(sameUnits) || scales[0].Calendar != "" || !cf.Interpret(first.Array).IsReal()):
		return joinTimes(joined, pieces, scales)
	case isText(first.Type):
		return joinTexts(joined, pieces)
	}
	return joinNumbers(joined, pieces)
}

// distinct returns the first piece of each form.
func distinct(all []Piece) (pieces []Piece) {
	seen := map[*Form]bool{}
	for _, piece := range all {
		if !seen[piece.Form] {
			pieces = append(pieces, piece)
		}
		seen[piece.Form] = true
	}
	return pieces
}

func checkFit(first, other *Form) error {
	switch names, firstNames := other.DimensionNames, first.DimensionNames; {
	case len(names) > 0 && len(firstNames) > 0 && !slices.Equal(names, firstNames):
		return fmt.Errorf("its dimensions are %q, but the first source's are %q", names, firstNames)
	case first.isScalar() && other.isVector(), first.isVector() && other.isScalar():
		// A label such as ERA5's expver is one value in a file that has only one.
	case other.Axis != first.Axis || !slices.Equal(other.Shape, first.Shape):
		return fmt.Errorf("its shape is %s and the first source's is %s, but only the joined axis may differ", other.spellShape(), first.spellShape())
	}
	for _, key := range bandKeys {
		if own, firsts := spelling(other.Attributes, key), spelling(first.Attributes, key); own != firsts {
			return fmt.Errorf("its bands have the %s %s, but those of the first source %s", key, own, firsts)
		}
	}
	return nil
}

func (f *Form) isScalar() bool { return len(f.Shape) == 0 }

// isVector reports whether the joined axis is the only one.
func (f *Form) isVector() bool { return len(f.Shape) == 1 && f.Axis == 0 }

func (f *Form) spellShape() string {
	lengths := make([]any, len(f.Shape))
	for axis, length := range f.Shape {
		lengths[axis] = length
	}
	if f.Axis != NoAxis {
		lengths[f.Axis] = "*"
	}
	return fmt.Sprint(lengths)
}

func sameUnits(a, b *Form) bool {
	unitsOf := func(f *Form) string {
		// Case counts in other units, as in mW and MW.
		if text, _ := f.Attributes.Value("units").(string); slices.Contains([]string{"degree", "m", "hpa"}, plainUnit(text)) {
			return plainUnit(text)
		}
		return spelling(f.Attributes, "units")
	}
	return unitsOf(a) == unitsOf(b) && cf.Calendar(a.Attributes) == cf.Calendar(b.Attributes)
}

// sameMissing reports whether the same elements are missing. The fill value of an array
// without dimension names marks nothing to xarray, which cannot open it.
func sameMissing(a, b *Form) bool {
	if a.DimensionNames == nil && b.DimensionNames == nil {
		return true
	}
	own, others := cf.Interpret(a.Array).Markers(), cf.Interpret(b.Array).Markers()
	return len(own) == len(others) && !slices.ContainsFunc(own, func(marker []byte) bool { return !cf.Contains(others, marker) })
}

// dropDisputedFill removes the joined array's missing value unless it is that of all pieces.
// A NaN may stay, since it is missing anyway.
func dropDisputedFill(joined *meta.Array, pieces []Piece) {
	meaning := cf.Interpret(pieces[0].Form.Array)
	missing, found := meaning.FillValue()
	if !found || !cf.Contains(meaning.Markers(), missing) {
		return
	}
	if slices.ContainsFunc(pieces, func(p Piece) bool { return !cf.Interpret(p.Form.Array).IsMissing(missing) }) {
		joined.Attributes.Delete(cf.FillValueKey)
		joined.NullFill, joined.Fill = true, make([]byte, joined.Type.Size)
	}
}

func copyAttributes(joined *meta.Array, from *Form, keys []string) {
	for _, key := range keys {
		if value, found := from.Attributes.Get(key); found {
			joined.Attributes.Set(key, value)
		}
	}
}

// retype gives the joined array a type whose numbers stand for themselves. If missing is not
// nil, that element marks what is missing.
func retype(joined *meta.Array, t meta.DataType, missing []byte) {
	for _, key := range cf.MeaningKeys() {
		joined.Attributes.Delete(key)
	}
	joined.Type, joined.Fill, joined.NullFill = t, missing, missing == nil
	if missing == nil {
		joined.Fill = make([]byte, t.Size)
		return
	}
	if spelled, ok := cf.FillValueAttribute(t, missing); ok && joined.Format == 3 {
		joined.Attributes.Set(cf.FillValueKey, spelled)
	}
}

// validKeys are the attributes outside of which netCDF's readers take a value for missing.
var validKeys = []string{"valid_range", "valid_min", "valid_max"}

// sameValidRange reports whether other has each limit that first has.
func sameValidRange(first, other *Form) bool {
	return !slices.ContainsFunc(validKeys, func(key string) bool {
		return first.Attributes.Has(key) && spelling(first.Attributes, key) != spelling(other.Attributes, key)
	})
}

// dropValidRange removes the attributes that are in the numbers which the first piece stores.
func dropValidRange(joined *meta.Array) {
	for _, key := range validKeys {
		joined.Attributes.Delete(key)
	}
}

// unbounded has the kind of variable length for each kind of text.
var unbounded = map[meta.Kind]meta.Kind{
	meta.FixedText: meta.VarText, meta.VarText: meta.VarText, meta.FixedBytes: meta.VarBytes, meta.VarBytes: meta.VarBytes,
}

// joinTexts pads text of fixed width to the widest. If any has variable length, all gets that
// instead, through [unpadded].
func joinTexts(joined *meta.Array, pieces []Piece) (map[*Form]converter, error) {
	widest := joined.Type.Little()
	for _, piece := range pieces {
		if !isText(piece.Form.Type) || unbounded[piece.Form.Type.Kind] != unbounded[widest.Kind] {
			return nil, errType(pieces[0], piece)
		}
		widest.Size = max(widest.Size, piece.Form.Type.Size)
	}
	if slices.ContainsFunc(pieces, func(p Piece) bool { return p.Form.Type.Variable() }) {
		retype(joined, meta.DataType{Kind: unbounded[widest.Kind]}, nil)
		return nil, nil
	}
	retype(joined, widest, nil)
	converters := map[*Form]converter{}
	for _, piece := range pieces {
		converters[piece.Form] = eachElement(piece.Form.Type.Size, widest.Size, func(dst, src []byte) error {
			copy(dst, src)
			return nil
		})
	}
	return converters, nil
}

// unpadded returns text of a fixed width as elements of variable length.
func unpadded(t meta.DataType, data []byte) (elements [][]byte) {
	for element := range slices.Chunk(data, t.Size) {
		if t.Kind == meta.FixedText {
			var text []byte
			for character := range slices.Chunk(element, 4) {
				text = utf8.AppendRune(text, rune(binary.LittleEndian.Uint32(character)))
			}
			element = text
		}
		elements = append(elements, bytes.TrimRight(element, "\x00"))
	}
	return elements
}

// eachElement returns a converter of elements of from bytes into zeroed ones of to bytes.
func eachElement(from, to int, convert converter) converter {
	return func(dst, src []byte) error {
		for ; len(src) > 0; dst, src = dst[to:], src[from:] {
			if err := convert(dst[:to], src[:from]); err != nil {
				return err
			}
		}
		return nil
	}
}

func errType(first, other Piece) error {
	if first.Form.Type.Little().Equal(other.Form.Type.Little()) {
		return other.Source.Errorf("it marks other values as missing than the first source does, and a %s has no NaN; %s", other.Form.Type, mendAdvice)
	}
	return other.Source.Errorf("its type is %s, but the first source's is %s, and no type holds both", other.Form.Type, first.Form.Type)
}

const mendAdvice = `if that is only a mistake in its attributes, mend them with "attrs" in a layout file`

func errAttribute(first, other Piece, key string) error {
	return other.Source.Errorf("its attribute %q is %s, but the first source's is %s, so their numbers mean different things; %s",
		key, spelling(other.Form.Attributes, key), spelling(first.Form.Attributes, key), mendAdvice)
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

package concat

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/geo"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	// comparedSize is how many bytes of a coordinate are compared at a time.
	comparedSize = 1 << 20
	// noise is the relative error that computing a float64 in another way can leave.
	noise = 1e-13
)

// FirstDifference describes how two arrays differ in what they stand for, or
// returns "" if they do not. Their types, packing and chunks need not be the same.
func FirstDifference(ctx context.Context, own, other *engine.Array) (string, error) {
	if !slices.Equal(own.Shape(), other.Shape()) {
		return fmt.Sprintf("its shape is %v, not %v", own.Shape(), other.Shape()), nil
	}
	a, b := newDecoder(own), newDecoder(other)
	if difference := a.align(b); difference != "" {
		return difference, nil
	}
	storedAlike := !own.Type().Variable() && own.Type().Equal(other.Type()) && cf.SameMeaning(own.Metadata(), other.Metadata())
	whole, slab := grid.Whole(own.Shape()), virtual.Slabs(own.Shape(), own.Type(), comparedSize)
	for index := range whole.Chunks(slab).Points() {
		box := grid.Cell(index, slab).Intersect(whole)
		ownBlock, err := virtual.Read(ctx, own, box)
		if err != nil {
			return "", err
		}
		otherBlock, err := virtual.Read(ctx, other, box)
		if err != nil {
			return "", err
		}
		if storedAlike && bytes.Equal(ownBlock.Bytes, otherBlock.Bytes) {
			continue
		}
		got, wanted := slices.Collect(ownBlock.Widened(own.Type())), slices.Collect(otherBlock.Widened(other.Type()))
		if at := a.firstUnequal(got, b, wanted); at >= 0 {
			index := grid.Unravel(grid.Ravel(box.Start, own.Shape())+int64(at), own.Shape())
			return fmt.Sprintf("at %v it is %s, not %s", grid.Single(index).Shift(own.Origin()).Start, a.spell(got[at]), b.spell(wanted[at])), nil
		}
	}
	return "", nil
}

// A decoder turns the elements of a coordinate into what can be compared.
type decoder struct {
	cf.Meaning
	attributes meta.Object
	// shift makes times count from the date of the other coordinate.
	shift float64
}

func newDecoder(array *engine.Array) *decoder {
	return &decoder{Meaning: cf.Interpret(array.Metadata().Widened()), attributes: array.Metadata().Attributes}
}

// align sets d's shift, so that its values can be compared with other's. If their types,
// calendars or units rule that out, it describes the difference.
func (d *decoder) align(other *decoder) (difference string) {
	if !d.Type.Equal(other.Type) && (!d.IsReal() || !other.IsReal()) && (!isText(d.Type) || !isText(other.Type)) {
		return fmt.Sprintf("its type is %s, not %s", d.Type, other.Type)
	}
	own, _ := d.attributes.Value("units").(string)
	wanted, _ := other.attributes.Value("units").(string)
	calendar, wantedCalendar := cf.Calendar(d.attributes), cf.Calendar(other.attributes)
	if cf.IsTime(d.attributes) && calendar != wantedCalendar && (!isGregorian(calendar) || !isGregorian(wantedCalendar)) {
		return fmt.Sprintf("its calendar is %q, not %q", calendar, wantedCalendar)
	}
	if own == "" || wanted == "" || plainUnit(own) == plainUnit(wanted) {
		return ""
	}
	from, _ := cf.TimescaleOf(d.Type, d.attributes) // dates that cannot be worked out differ
	to, _ := cf.TimescaleOf(other.Type, other.attributes)
	if from == nil || to == nil || !from.Compatible(to) {
		return fmt.Sprintf("its units are %q, not %q", own, wanted)
	}
	factor, offset := from.To(to)
	scale, _ := factor.Float64()
	d.Scale, d.Offset = d.Scale*scale, d.Offset*scale
	d.shift, _ = offset.Float64()
	return ""
}

// isGregorian reports whether a calendar is today's. The two differ only before 1583.
func isGregorian(calendar string) bool {
	return calendar == "standard" || calendar == "proleptic_gregorian"
}

// anAngle matches the spellings of degrees of arc, but not those of temperature.
var anAngle = regexp.MustCompile(`^deg(ree)?s?[ _]?(n|e|north|east)?$`)

// plainUnit gives one spelling to the units that writers spell in several ways.
func plainUnit(unit string) string {
	unit = strings.ToLower(unit)
	if len(unit) > len("ms") {
		unit = strings.TrimSuffix(unit, "s")
	}
	switch {
	case anAngle.MatchString(unit):
		return "degree"
	case unit == "meter" || unit == "metre":
		return "m"
	case unit == "millibar" || unit == "mbar" || unit == "mb":
		return "hpa"
	}
	return unit
}

func isText(t meta.DataType) bool {
	return t.Kind == meta.FixedText || t.Kind == meta.VarText || t.Kind == meta.FixedBytes || t.Kind == meta.VarBytes
}

// firstUnequal returns the first index at which two lists of elements differ, or -1.
func (d *decoder) firstUnequal(own [][]byte, other *decoder, wanted [][]byte) int {
	equal := func(i int) bool { return d.spell(own[i]) == other.spell(wanted[i]) }
	// Integers are compared by their spelling, since a float64 cannot hold all of them.
	if d.IsReal() && (!d.isPlainInteger() || !other.isPlainInteger()) {
		got, want := d.numbers(own), other.numbers(wanted)
		tolerance := noise * largest(want)
		equal = func(i int) bool { return sameNumber(got[i], want[i], tolerance) }
	}
	for i := range own {
		if !equal(i) {
			return i
		}
	}
	return -1
}

func (d *decoder) isPlainInteger() bool {
	return d.Type.Kind != meta.Float && !d.Packed() && d.shift == 0
}

// numbers returns what real elements stand for, with NaN for those that are missing.
func (d *decoder) numbers(elements [][]byte) []float64 {
	// Zero does not count as missing: it is the default fill value of v2 arrays, and also a
	// valid coordinate, such as the equator.
	missing := slices.DeleteFunc(d.Markers(), cf.IsZero)
	numbers := make([]float64, len(elements))
	for i, element := range elements {
		numbers[i] = d.Unpack(element) + d.shift
		if cf.Contains(missing, element) {
			numbers[i] = math.NaN()
		}
	}
	return numbers
}

func (d *decoder) spell(element []byte) string {
	if d.IsReal() && !d.isPlainInteger() {
		return fmt.Sprint(d.Unpack(element) + d.shift)
	}
	return Spell(d.Type, element)
}

// Spell returns an element as JSON. Equal texts are spelled alike, whatever their type.
func Spell(t meta.DataType, element []byte) string {
	if t.Kind == meta.FixedBytes || t.Kind == meta.VarBytes {
		return string(meta.Marshal(string(bytes.TrimRight(element, "\x00"))))
	}
	return string(t.FormatScalar(element, 3))
}

// largest returns the greatest finite magnitude.
func largest(numbers []float64) float64 {
	most := 0.0
	for _, number := range numbers {
		if magnitude := math.Abs(number); magnitude > most && magnitude <= math.MaxFloat64 {
			most = magnitude
		}
	}
	return most
}

// sameNumber also accepts a number that is the other one rounded to a float32.
func sameNumber(a, b, tolerance float64) bool {
	return a == b || math.Abs(a-b) <= tolerance || math.IsNaN(a) && math.IsNaN(b) || a == float64(float32(b)) || b == float64(float32(a))
}

func sameTransform(a, b geo.Transform) bool {
	own, wanted := []float64{a.A, a.B, a.C, a.D, a.E, a.F}, []float64{b.A, b.B, b.C, b.D, b.E, b.F}
	tolerance := noise * largest(wanted)
	return slices.EqualFunc(own, wanted, func(x, y float64) bool { return math.Abs(x-y) <= tolerance })
}

package cf

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Meaning says what the stored elements of an array stand for. Whatever shows,
// joins or compares values asks it, so that all formats agree with each other and
// with xarray.
//
// Elements are little-endian. They have the same bytes in Type as in the stored type.
type Meaning struct {
	// Type is the stored type, with the signedness that _Unsigned gives it.
	Type meta.DataType
	// Scale and Offset unpack a number, which stands for number*Scale + Offset.
	Scale, Offset float64
	// FillIsData says that absent chunks hold a number other than zero, and that nothing
	// is marked as missing. The writer may have meant that number to be.
	FillIsData bool
	// Notes say, a sentence each, which attributes could not be used.
	Notes []string

	// fillValue holds the result of [Missing] or, without one, a fill value such as -9999.
	fillValue [][]byte
	// missingValues and noData hold the attributes missing_value and nodata.
	missingValues, noData [][]byte
	// defaultFill says that fillValue is zero in a v2 array, which writers store by default
	// and so may not be meant to mark anything.
	defaultFill bool
}

// The attributes that give numbers their meaning, besides [FillValueKey].
const (
	unsignedKey     = "_Unsigned"
	missingValueKey = "missing_value"
	noDataKey       = "nodata" // of the Open Data Cube and odc-stac
	scaleKey        = "scale_factor"
	offsetKey       = "add_offset"
)

// MeaningKeys returns the attributes that [Interpret] heeds.
func MeaningKeys() []string {
	return []string{FillValueKey, unsignedKey, missingValueKey, noDataKey, scaleKey, offsetKey}
}

// Interpret returns the meaning of an array's elements.
func Interpret(array *meta.Array) Meaning {
	m := interpretMarked(array)
	if m.FillIsData && !array.Attributes.Has(FillValueKey) && isSentinel(Float64(m.Type, array.Fill)) {
		m.fillValue, m.FillIsData = [][]byte{array.Fill}, false
	}
	return m
}

// isSentinel reports whether a number is -999, -9999 or a longer row of nines.
// Nobody chooses such a fill value except to say that data is missing.
func isSentinel(number float64) bool {
	digits, negative := strings.CutPrefix(strconv.FormatFloat(number, 'f', -1, 64), "-")
	return negative && len(digits) >= 3 && strings.Trim(digits, "9") == ""
}

// interpretMarked takes as missing only what the metadata marks as such.
func interpretMarked(array *meta.Array) Meaning {
	m := Meaning{Type: effectiveType(array), Scale: 1}
	if element, found := Missing(array); found {
		m.fillValue = [][]byte{element}
		m.defaultFill = array.Format == 2 && IsZero(element) && !array.Attributes.Has(FillValueKey)
	}
	if array.Unsupported != nil {
		return m
	}
	if array.Type.Kind != meta.Bool {
		m.missingValues, m.noData = attributeElements(array, missingValueKey), attributeElements(array, noDataKey)
	}
	_, hasNoData := m.NoData()
	m.FillIsData = m.IsReal() && !hasNoData && !IsZero(array.Fill)
	m.readNumber(array.Attributes, scaleKey, &m.Scale)
	m.readNumber(array.Attributes, offsetKey, &m.Offset)
	return m
}

// InterpretImage is [Interpret] for a level of an OME image, whose fill value is
// the background and not missing, even in Zarr v2.
func InterpretImage(array *meta.Array) Meaning {
	image := *array
	image.Format = 3 // where only attributes mark numbers as missing
	m := interpretMarked(&image)
	m.FillIsData = false
	return m
}

// effectiveType applies _Unsigned, with which netCDF-3 data says that its integers
// have the other signedness. NCZarr stores the text "true" as a JSON boolean.
func effectiveType(array *meta.Array) meta.DataType {
	t := array.Type.Little()
	switch unsigned := strings.ToLower(fmt.Sprint(array.Attributes.Value(unsignedKey))); {
	case t.Kind == meta.Int && unsigned == "true":
		t.Kind = meta.Uint
	case t.Kind == meta.Uint && unsigned == "false":
		t.Kind = meta.Int
	}
	return t
}

// readNumber sets target to an attribute, if the attribute is there and is one number.
func (m *Meaning) readNumber(attributes meta.Object, key string, target *float64) {
	value := attributes.Value(key)
	if list, _ := value.([]any); len(list) == 1 {
		value = list[0]
	}
	if value == nil {
		return
	}
	number, err := strconv.ParseFloat(fmt.Sprint(value), 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		m.Notes = append(m.Notes, fmt.Sprintf("its %s is left out: it is not one number", key))
		return
	}
	*target = number
}

// IsReal reports whether the elements are integers or floats.
func (m Meaning) IsReal() bool {
	return m.Type.Kind == meta.Int || m.Type.Kind == meta.Uint || m.Type.Kind == meta.Float
}

// Packed reports whether unpacking changes the numbers.
func (m Meaning) Packed() bool { return m.Scale != 1 || m.Offset != 0 }

// Unpack returns the number that a real element stands for, if it is not missing.
func (m Meaning) Unpack(element []byte) float64 {
	// The conversion forbids a fused multiply-add, so all machines agree to the bit.
	return float64(Float64(m.Type, element)*m.Scale) + m.Offset
}

// Markers returns the distinct elements that mean "missing". NaN is not among
// them: it is missing whatever the metadata says.
func (m Meaning) Markers() [][]byte {
	if m.defaultFill && len(m.noData) > 0 {
		return m.distinct(m.noData, m.missingValues)
	}
	return m.distinct(m.fillValue, m.missingValues, m.noData)
}

// IsMissing reports whether an element is among the [Meaning.Markers], or a NaN that is named
// as one. It allocates nothing.
func (m Meaning) IsMissing(element []byte) bool {
	usesFill := !m.defaultFill || len(m.noData) == 0
	return usesFill && Contains(m.fillValue, element) || Contains(m.missingValues, element) || Contains(m.noData, element)
}

// distinct returns the elements of the lists once each, without NaN.
func (m Meaning) distinct(lists ...[][]byte) [][]byte {
	var elements [][]byte
	seen := map[string]bool{}
	for _, element := range slices.Concat(lists...) {
		if !seen[string(element)] && !isNaN(m.Type, element) {
			elements = append(elements, element)
		}
		seen[string(element)] = true
	}
	return elements
}

// NoData returns the one element by which a format such as TIFF marks missing data.
// That is NaN only if there is no marker, because readers skip NaN without being told.
func (m Meaning) NoData() (element []byte, found bool) {
	return first(m.Markers(), m.fillValue, m.missingValues, m.noData)
}

// FillValue returns netCDF's _FillValue. It is the array's own, except that
// a missing_value replaces NaN: CDO and GDAL ignore missing_value beside a _FillValue.
func (m Meaning) FillValue() (element []byte, found bool) {
	if len(m.fillValue) == 0 {
		return nil, false
	}
	return first(m.distinct(m.fillValue, m.missingValues), m.fillValue)
}

func first(lists ...[][]byte) (element []byte, found bool) {
	for _, list := range lists {
		if len(list) > 0 {
			return list[0], true
		}
	}
	return nil, false
}

// Unifier returns a function that copies real elements and replaces every marker by
// [Meaning.NoData]. It returns nil if that would change nothing.
func (m Meaning) Unifier() func(dst, src []byte) {
	markers := m.Markers()
	if len(markers) < 2 || !m.IsReal() {
		return nil
	}
	noData, others := markers[0], markers[1:]
	for _, marker := range markers[1:] {
		// Readers compare numbers, to which the two zeros are equal.
		if m.Type.Kind == meta.Float && floatOf(marker) == 0 {
			otherZero := slices.Clone(marker)
			otherZero[len(otherZero)-1] ^= 0x80
			others = append(others, otherZero)
		}
	}
	return func(dst, src []byte) {
		copy(dst, src)
		for element := range slices.Chunk(dst, len(noData)) {
			if Contains(others, element) {
				copy(element, noData)
			}
		}
	}
}

// Disagreement returns the name of an attribute by which the same element stands
// for different things in two arrays of one stored type, or "" if there is none.
// It does not compare the results of [Missing].
func (m Meaning) Disagreement(other Meaning) string {
	// A value that only repeats an array's fill value says nothing more.
	adds := func(a Meaning, own, others [][]byte) bool {
		return slices.ContainsFunc(a.distinct(own), func(element []byte) bool {
			return !Contains(others, element) && (!Contains(m.fillValue, element) || !Contains(other.fillValue, element))
		})
	}
	switch {
	case m.Type.Kind != other.Type.Kind:
		return unsignedKey
	case m.Scale != other.Scale:
		return scaleKey
	case m.Offset != other.Offset:
		return offsetKey
	case adds(m, m.missingValues, other.missingValues) || adds(other, other.missingValues, m.missingValues):
		return missingValueKey
	case adds(m, m.noData, other.noData) || adds(other, other.noData, m.noData):
		return noDataKey
	}
	return ""
}

// SameMeaning reports whether each element stands for the same in two arrays of
// one stored type: the same number, in the same units, or a missing value.
func SameMeaning(a, b *meta.Array) bool {
	for _, key := range []string{"units", "calendar"} {
		if !bytes.Equal(meta.Marshal(a.Attributes.Value(key)), meta.Marshal(b.Attributes.Value(key))) {
			return false
		}
	}
	first, second := Interpret(a), Interpret(b)
	return first.Disagreement(second) == "" && slices.EqualFunc(first.fillValue, second.fillValue, bytes.Equal)
}

// Contains reports whether an element is in a list.
func Contains(elements [][]byte, element []byte) bool {
	return slices.ContainsFunc(elements, func(other []byte) bool { return bytes.Equal(other, element) })
}

// IsZero reports whether all bytes of an element are zero.
func IsZero(element []byte) bool { return len(bytes.Trim(element, "\x00")) == 0 }

func isNaN(t meta.DataType, element []byte) bool {
	return t.Widened().Kind == meta.Float && math.IsNaN(Float64(t, element))
}

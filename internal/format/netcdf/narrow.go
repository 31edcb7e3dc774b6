package netcdf

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

var (
	int32Type   = meta.DataType{Kind: meta.Int, Size: 4}
	float64Type = meta.DataType{Kind: meta.Float, Size: 8}
)

// lacks reports whether t is a type of integers that a netCDF-3 file cannot hold.
func (f *file) lacks(t meta.DataType) bool {
	_, exists := f.version.TypeOf(t)
	return !exists && (t.Kind == meta.Int || t.Kind == meta.Uint)
}

// substitutes returns the types that can stand for integers which netCDF-3 lacks. The
// first is xarray's choice, which refuses values that do not fit. The second holds all
// of them, except 64-bit integers with more than 53 significant bits.
func substitutes(t meta.DataType) [2]meta.DataType {
	if t.Size >= 4 {
		return [2]meta.DataType{int32Type, float64Type}
	}
	return [2]meta.DataType{{Kind: meta.Int, Size: t.Size}, {Kind: meta.Int, Size: 2 * t.Size}}
}

// A narrowing turns integers into another type without changing their value.
type narrowing struct {
	from, to meta.DataType
	// stored is from with the signedness that it has without _Unsigned.
	stored meta.DataType
	// missing are the elements that become NaN in a double, which has no better way to say them.
	missing [][]byte
}

// narrow chooses the type of a variable whose own the file lacks. Only values that have
// been inspected get xarray's type, so that reading them does not fail halfway.
func (f *file) narrow(v *variable) (*narrowing, error) {
	n := &narrowing{from: v.encoding.number, stored: v.encoding.number}
	if isNumber(v.source.Type().Kind) {
		n.from = v.meaning.Type
	}
	var known []byte
	for _, marker := range v.meaning.Markers() {
		known = append(known, v.encoding.apply(marker)...)
	}
	n.missing, known = n.withoutInexpressible(v, known)
	candidates := substitutes(n.from)
	if !v.inspected() {
		n.to = candidates[1]
		return n, nil
	}
	if v.encoding.convert != nil {
		v.encoding.convert(v.loaded.bytes, v.loaded.bytes)
	}
	known = append(known, v.loaded.bytes...)
	var err error
	for _, n.to = range candidates {
		if err = n.convert(make([]byte, len(known)/n.from.Size*n.to.Size), known); err == nil {
			return n, nil
		}
	}
	return nil, err
}

// withoutInexpressible parts the markers of missing data into those that must become NaN,
// and the rest. NumPy's NaT is among the first for any variable of times, as in xarray.
func (n *narrowing) withoutInexpressible(v *variable, markers []byte) (missing [][]byte, rest []byte) {
	scale, _ := cf.TimescaleOf(v.source.Type(), v.attributes) // units that are not understood make no time
	if n.from.Kind == meta.Int && n.from.Size == 8 && (scale != nil || isNumPyTime(v.source.Type().Kind)) {
		missing = append(missing, binary.LittleEndian.AppendUint64(nil, 1<<63))
	}
	for marker := range slices.Chunk(markers, n.from.Size) {
		switch magnitude, _ := n.read(marker); {
		case !fitsDouble(magnitude):
			missing = append(missing, marker)
		case !cf.Contains(missing, marker):
			rest = append(rest, marker...)
		}
	}
	return missing, rest
}

// read returns the absolute value and the sign of an element.
func (n *narrowing) read(element []byte) (magnitude uint64, negative bool) {
	var word [8]byte
	copy(word[8-len(element):], element)
	high, unused := binary.LittleEndian.Uint64(word[:]), 64-8*len(element)
	if n.from.Kind == meta.Int && int64(high) < 0 {
		return -uint64(int64(high) >> unused), true
	}
	return high >> unused, false
}

func fitsDouble(magnitude uint64) bool {
	const significand = 53
	return bits.Len64(magnitude)-bits.TrailingZeros64(magnitude) <= significand
}

// convert fills dst with the elements of src, and fails if one of them would change.
func (n *narrowing) convert(dst, src []byte) error {
	var word [8]byte
	for ; len(src) > 0; dst, src = dst[n.to.Size:], src[n.from.Size:] {
		element := src[:n.from.Size]
		converted, fits := n.bitsOf(element)
		if !fits {
			return fmt.Errorf("netCDF-3 cannot hold the value %s exactly; dataset.nc can", cf.FormatNumber(n.from, element))
		}
		binary.LittleEndian.PutUint64(word[:], converted)
		copy(dst[:n.to.Size], word[:])
	}
	return nil
}

// bitsOf returns an element in the new type, if it fits.
func (n *narrowing) bitsOf(element []byte) (converted uint64, fits bool) {
	magnitude, negative := n.read(element)
	limit := uint64(1) << (8*n.to.Size - 1)
	switch {
	case n.to.Kind == meta.Int && negative:
		return -magnitude, magnitude <= limit
	case n.to.Kind == meta.Int:
		return magnitude, magnitude < limit
	case cf.Contains(n.missing, element):
		return math.Float64bits(math.NaN()), true
	case negative:
		return math.Float64bits(-float64(magnitude)), fitsDouble(magnitude)
	}
	return math.Float64bits(float64(magnitude)), fitsDouble(magnitude)
}

// value converts the numbers of an attribute, if they all fit.
func (n *narrowing) value(v value) (_ value, fits bool) {
	elements := make([]byte, len(v.elements)/n.from.Size*n.to.Size)
	err := n.convert(elements, v.elements)
	return value{number: n.to, elements: elements}, err == nil
}

// follow gives the new type to the attributes that have the variable's, such as
// _FillValue and flag_values. A nil narrowing changes nothing.
func (n *narrowing) follow(attributes []attribute) []attribute {
	if n == nil {
		return attributes
	}
	var followed []attribute
	for _, a := range attributes {
		fits := true
		if a.value.number.Equal(n.stored) {
			var narrowed value
			if narrowed, fits = n.value(a.value); fits {
				a.value = narrowed
			}
		}
		// The new type has the right sign already. A _FillValue that does not fit marks
		// no value, since they all do.
		if a.name != "_Unsigned" && (fits || a.name != cf.FillValueKey) {
			followed = append(followed, a)
		}
	}
	return followed
}

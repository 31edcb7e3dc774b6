package layout

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/big"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Range is numbers or times that are evenly spaced.
type Range struct {
	t meta.DataType
	// Integers and times use first and stride, which are exact modulo 2^64. Floats use
	// start and step.
	first, stride uint64
	start, step   float64
}

// Append appends the element at an index.
func (r *Range) Append(dst []byte, index int64) []byte {
	word := r.first + uint64(index)*r.stride
	if r.t.Kind == meta.Float {
		// The float64 conversion keeps the compiler from fusing the multiplication and the
		// addition, so that the result is rounded as in NumPy.
		switch number := r.start + float64(float64(index)*r.step); r.t.Size {
		case 8:
			word = math.Float64bits(number)
		case 4:
			word = uint64(math.Float32bits(float32(number)))
		default:
			element, _ := r.t.ParseScalar(meta.Marshal(number)) // every number can be rounded to a float16
			return append(dst, element...)
		}
	}
	var element [8]byte
	binary.LittleEndian.PutUint64(element[:], word)
	return append(dst, element[:r.t.Size]...)
}

func (a *arrayReader) valueRange(v value) error {
	literal := func(text string) value {
		return value{node: &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!int", Value: text}, origin: v.origin}
	}
	start, step := literal("0"), literal("1")
	var count []int64
	if v.node.Kind == yaml.MappingNode {
		if err := v.fields(fields{
			{"start", func(v value) error { start = v; return nil }},
			{"step", func(v value) error { step = v; return nil }},
			{"count", func(v value) (err error) {
				count, err = v.lengths(func(n int64) bool { return n >= 0 }, "the number of elements")
				return err
			}},
		}); err != nil {
			return err
		}
	}
	if len(count) != 1 {
		return v.origin.Errorf("this needs a count, as in {start: -179.5, step: 1, count: 360}")
	} else if a.Shape != nil && !slices.Equal(a.Shape, count) {
		return v.origin.Errorf("the count is %d, but the array's shape is %v", count[0], a.Shape)
	}
	typical := []value{start, step}
	if start.node.Tag == "!!timestamp" && a.Type.Kind == meta.Unknown {
		return v.origin.Errorf("a range of times needs a dtype such as datetime64[D], whose unit is that of the step")
	} else if err := a.inferType(v, typical); err != nil {
		return err
	}
	a.Shape, a.Range = count, &Range{t: a.Type}
	switch a.Type.Kind {
	case meta.Float:
		var startErr, stepErr error
		a.Range.start, startErr = start.finite()
		a.Range.step, stepErr = step.finite()
		return cmp.Or(startErr, stepErr)
	case meta.Int, meta.Uint, meta.Datetime, meta.Timedelta:
		return a.Range.setIntegers(start, step, count[0])
	}
	return v.origin.Errorf("a range is of numbers or times, not of %s", a.Type)
}

func (v value) finite() (float64, error) {
	number, err := strconv.ParseFloat(numeral(v.node.Value), 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return 0, v.origin.Errorf("this needs a number, not %.40q", v.node.Value)
	}
	return number, nil
}

func (r *Range) setIntegers(start, step value, count int64) error {
	first, err := start.element(r.t)
	if err != nil {
		return err
	}
	stride, err := step.element(meta.DataType{Kind: meta.Int, Size: 8})
	if err != nil {
		return err
	}
	r.first, r.stride = binary.LittleEndian.Uint64(append(first, make([]byte, 8)...)), binary.LittleEndian.Uint64(stride)
	last, _ := new(big.Int).SetString(string(r.t.FormatScalar(first, 3)), 10)
	last.Add(last, new(big.Int).Mul(big.NewInt(int64(r.stride)), big.NewInt(max(count-1, 0))))
	if _, err := r.t.ParseScalar([]byte(last.String())); err != nil {
		return start.origin.Errorf("the range ends at %s, which the type %s cannot hold", last, r.t)
	}
	return nil
}

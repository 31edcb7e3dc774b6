package layout

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// An Array is generated from exactly one of Values, Range, Constant, NPY and Concat.
// Type and Shape are known for the first three, and optional for the others.
type Array struct {
	Path       string
	Origin     Origin
	Dimensions []string
	Type       meta.DataType
	Shape      []int64
	// Chunks may have -1 for a whole axis.
	Chunks []int64
	// Fill, unless nil, returns the fill value as an element of the given type.
	Fill       func(meta.DataType) ([]byte, error)
	Attributes meta.Object
	// Keys says where each key of the array was written.
	Keys map[string]Origin

	// Values are the little-endian elements in C order. Constant is the one element,
	// likewise encoded, that fills the whole array.
	Values   [][]byte
	Range    *Range
	Constant []byte
	NPY      *Part
	Concat   *Concat

	written *yaml.Node
}

// A Concat joins arrays or whole stores along a Dimension, which is a name or an axis number.
type Concat struct {
	Dimension string
	// Pieces may have patterns as their locations.
	Pieces []Piece
	// Arrays chooses among the arrays of whole stores, as --array does.
	Arrays []string
	Origin Origin
}

// A Piece is one input of a [Concat]: the array at the path Array in a part. If Array
// is empty, the piece is the part itself if that is an array, and otherwise the array
// in it that has the same path as the result.
type Piece struct {
	Part
	Array string
}

func (r *reader) array(v value) error {
	path, err := r.arrayPaths.claim(v.name, v.origin)
	if err != nil {
		return err
	} else if path == "" {
		return v.origin.Errorf("an array needs a name")
	}
	a := &arrayReader{reader: r, Array: Array{Path: path, Origin: v.origin, Keys: map[string]Origin{}, written: v.node}}
	// The key that supplies the values is read last, once the type and the shape are
	// known.
	var readValues func() error
	last := func(read func(value) error) func(value) error {
		return func(v value) error {
			if readValues != nil {
				return v.origin.Errorf("an array has only one of values, range, constant, npy and concat")
			}
			readValues = func() error { return read(v) }
			return nil
		}
	}
	if err := v.fields(fields{
		{"dims", a.dims}, {"dtype", a.dtype}, {"shape", a.shape}, {"chunks", a.chunks}, {"fill_value", a.fill}, {"attrs", a.attrs},
		{"values", last(a.values)}, {"range", last(a.valueRange)}, {"constant", last(a.constant)}, {"npy", last(a.npy)}, {"concat", last(a.concat)},
	}); err != nil {
		return err
	} else if readValues == nil {
		return v.origin.Errorf("this needs one of values, range, constant, npy and concat")
	}
	err = readValues()
	r.layout.Arrays = append(r.layout.Arrays, a.Array)
	return err
}

// An arrayReader fills in one Array from the keys of its entry.
type arrayReader struct {
	*reader
	Array
}

// items returns the entries of a list, or the value itself as the only one.
func (v value) items() []value {
	if v.node.Kind != yaml.SequenceNode {
		return []value{v}
	}
	items := make([]value, len(v.node.Content))
	for i, node := range v.node.Content {
		items[i] = value{target(node), v.name, v.origin, v.depth}
		items[i].origin.Line = node.Line
	}
	return items
}

func (a *arrayReader) dims(v value) error {
	a.Dimensions, a.Keys[v.name] = []string{}, v.origin
	for _, item := range v.items() {
		name, err := item.text()
		if err != nil {
			return err
		} else if name == "" {
			return item.origin.Errorf("a dimension needs a name")
		}
		a.Dimensions = append(a.Dimensions, name)
	}
	return nil
}

func (a *arrayReader) dtype(v value) error {
	name, err := v.text()
	if err != nil {
		return err
	}
	if a.Type, err = meta.ParseType(name); err != nil {
		return v.origin.Errorf("%w; write NumPy's name, such as int32, float64, datetime64[s] or str", err)
	}
	a.Type, a.Keys[v.name] = a.Type.Little(), v.origin
	return nil
}

func (v value) lengths(valid func(int64) bool, want string) ([]int64, error) {
	lengths := []int64{}
	for _, item := range v.items() {
		length, err := strconv.ParseInt(strings.TrimSuffix(numeral(item.node.Value), ".0"), 10, 64)
		if err != nil || !valid(length) {
			return nil, item.origin.Errorf("this needs %s", want)
		}
		lengths = append(lengths, length)
	}
	return lengths, nil
}

func (a *arrayReader) shape(v value) (err error) {
	a.Keys[v.name] = v.origin
	a.Shape, err = v.lengths(func(n int64) bool { return n >= 0 }, "a list of lengths, such as [180, 360]")
	return err
}

func (a *arrayReader) chunks(v value) (err error) {
	a.Keys[v.name] = v.origin
	a.Chunks, err = v.lengths(func(n int64) bool { return n > 0 || n == -1 }, "a list of lengths, such as [1, 512], with -1 for a whole axis")
	return err
}

func (a *arrayReader) fill(v value) error {
	if v.node.Tag == "!!null" {
		return nil
	}
	a.Fill = v.element
	_, err := v.text()
	return err
}

func (a *arrayReader) attrs(v value) error {
	return v.each(func(entry value) error {
		text, err := a.json(entry, 1)
		if err == nil {
			a.Attributes.Set(entry.name, json.RawMessage(text))
		}
		return err
	})
}

func (a *arrayReader) values(v value) error {
	var shape []int64
	for level := v; level.node.Kind == yaml.SequenceNode; level = level.items()[0] {
		shape = append(shape, int64(len(level.node.Content)))
		if len(shape) > maxDims {
			return v.origin.Errorf("the lists nest deeper than the limit of %d", maxDims)
		} else if len(level.node.Content) == 0 {
			break
		}
	}
	if err := a.spend(v, grid.Product(shape...)); err != nil {
		return err
	}
	scalars, err := a.flatten(nil, v, shape)
	if err != nil {
		return err
	}
	if a.Shape == nil {
		a.Shape = append([]int64{}, shape...)
	} else if count := grid.Product(a.Shape...); count != int64(len(scalars)) || len(shape) > 1 && !slices.Equal(shape, a.Shape) {
		return v.origin.Errorf("there are %d values in the shape %v, but the array's shape %v has %d", len(scalars), shape, a.Shape, count)
	}
	if err := a.inferType(v, scalars); err != nil {
		return err
	}
	a.Values = make([][]byte, len(scalars))
	for i, scalar := range scalars {
		switch {
		case scalar.node.Tag != "!!null":
			a.Values[i], err = scalar.element(a.Type)
		case a.Fill != nil:
			a.Values[i], err = a.Fill(a.Type)
		default:
			err = scalar.origin.Errorf("the value is missing; give the array a fill_value for null to stand for")
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// flatten appends the scalars of nested lists in C order, and checks that the lists
// have the given shape.
func (a *arrayReader) flatten(scalars []value, v value, shape []int64) (_ []value, err error) {
	isList := v.node.Kind == yaml.SequenceNode
	if isList != (len(shape) > 0) || isList && int64(len(v.node.Content)) != shape[0] {
		return nil, v.origin.Errorf("the lists are uneven; those at one depth must all be as long as the first")
	} else if !isList {
		return append(scalars, v), nil
	}
	if err := a.spend(v, 1); err != nil {
		return nil, err
	}
	for _, item := range v.items() {
		if scalars, err = a.flatten(scalars, item, shape[1:]); err != nil {
			return nil, err
		}
	}
	return scalars, nil
}

// inferType infers the type from the values unless a dtype was given, and checks that
// they fit the size limit.
func (a *arrayReader) inferType(v value, scalars []value) (err error) {
	const maxBytes = 256 << 20
	if a.Type.Kind == meta.Unknown {
		a.Type, err = commonType(scalars)
	}
	if err == nil && len(scalars)*a.Type.Size > maxBytes {
		err = v.origin.Errorf("the values take more than the limit of %d MiB; save them as a .npy file", maxBytes>>20)
	}
	return err
}

func (a *arrayReader) constant(v value) (err error) {
	if a.Shape == nil && len(a.Dimensions) > 0 {
		return v.origin.Errorf("a constant with dims needs a shape")
	} else if a.Shape == nil {
		a.Shape = []int64{}
	}
	if err := a.inferType(v, []value{v}); err != nil {
		return err
	}
	element, err := v.element(a.Type)
	a.Constant = append([]byte{}, element...)
	return err
}

func (a *arrayReader) npy(v value) error {
	part, err := v.location()
	a.NPY = &part
	return err
}

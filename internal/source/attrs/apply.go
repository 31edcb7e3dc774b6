package attrs

import (
	"bytes"
	"fmt"
	"math"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// fillField is the field of a .zarray that stands for _FillValue.
const fillField = "fill_value"

func (t *Tree) changesFillValue(at string) bool {
	_, found := t.changes[at].Get(cf.FillValueKey)
	return found
}

// apply returns a stored node as it is shown. It is a [meta.ListedEdit].
func (t *Tree) apply(at string, stored meta.Node) (shown meta.Node, changed bool, err error) {
	changes := t.changes[at]
	if changes.Len() == 0 {
		return stored, false, nil
	}
	attributes := stored.Attributes().Clone()
	for name, value := range changes.All() {
		if changes.Has(name) {
			attributes.Set(name, value)
		} else {
			attributes.Delete(name)
		}
	}
	shown = withAttributes(stored, attributes)
	switch {
	case shown.Array == nil || !t.changesFillValue(at):
	case changes.Has(cf.FillValueKey):
		err = setMissing(shown.Array)
	case shown.Array.Format == 2 && canBeMissing(shown.Array):
		setFill(shown.Array, nil)
	}
	return shown, true, err
}

// withAttributes returns a copy of a node that has other attributes.
func withAttributes(node meta.Node, attributes meta.Object) meta.Node {
	if node.Array != nil {
		array := *node.Array
		array.Attributes = attributes
		return meta.Node{Array: &array}
	}
	group := *node.Group
	group.Attributes = attributes
	return meta.Node{Group: &group}
}

// canBeMissing reports whether a v2 array's fill value marks missing data.
func canBeMissing(array *meta.Array) bool {
	return array.Unsupported == nil && array.Type.Kind != meta.Bool && !array.Type.Variable()
}

// setMissing puts the array's _FillValue attribute, which is as a user wrote it, where and
// how xarray keeps the missing value: in v2 as the fill value, and in v3 in its own spelling.
func setMissing(array *meta.Array) error {
	byAttribute := *array
	byAttribute.NullFill = true
	element, fits := cf.Missing(&byAttribute)
	if !fits {
		written, _ := array.Attributes.Get(cf.FillValueKey)
		return fmt.Errorf("the %s %.40s cannot mark a missing %s", cf.FillValueKey, written, array.Type)
	}
	t := array.Type
	if t.Kind == meta.Uint && array.Attributes.Value("_Unsigned") == "false" {
		t.Kind = meta.Int // as xarray takes the attribute
	}
	spelled, hasSpelling := cf.FillValueAttribute(t, element)
	switch {
	case array.Format == 2 && canBeMissing(array):
		array.Attributes.Delete(cf.FillValueKey)
		setFill(array, element)
	case hasSpelling && !t.Variable():
		array.Attributes.Set(cf.FillValueKey, spelled)
	default:
		return fmt.Errorf("readers take no %s for the type %s; give a missing_value", cf.FillValueKey, array.Type)
	}
	return nil
}

// setFill sets the fill value of a v2 array, to null if element is nil.
func setFill(array *meta.Array, element []byte) {
	array.Document = array.Document.Clone()
	array.Fill, array.NullFill = element, element == nil
	if array.NullFill {
		array.Fill = make([]byte, array.Type.Size)
		array.Document.Set(fillField, nil)
	} else {
		array.Document.Set(fillField, array.Type.FormatScalar(element, 2))
	}
}

func sameFill(a, b *meta.Array) bool { return a.NullFill == b.NullFill && bytes.Equal(a.Fill, b.Fill) }

// hidesFill reports whether readers of shown would take an absent chunk for something else
// than readers of stored do. NaN is missing to all of them, so the new missing value may
// replace it.
func hidesFill(stored, shown meta.Node) bool {
	if stored.Array == nil || sameFill(stored.Array, shown.Array) {
		return false
	}
	wasNaN := stored.Array.Type.Widened().Kind == meta.Float && math.IsNaN(cf.Float64(stored.Array.Type, stored.Array.Fill))
	return !wasNaN || shown.Array.NullFill
}

package hdf5

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/format/hdf5/h5read"
	"github.com/zarrfs/zarrfs/internal/source/netcdf"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// attributes returns those of an object that are the user's. The notes name any of a type that is not understood.
func (f *file) attributes(ctx context.Context, o *object) (attributes []netcdf.Attribute, notes []string, _ error) {
	header, err := f.reader.Object(ctx, o.address)
	if err != nil {
		return nil, nil, err
	}
	stored, err := f.reader.Attributes(ctx, header)
	if err != nil {
		return nil, nil, err
	}
	r := &attributeReader{file: f, heap: f.reader.NewHeapReader(), left: meta.MaxAttributesSize}
	for _, a := range stored {
		if o.marks.hides(a.Name) {
			continue
		}
		attribute, err := r.attribute(ctx, a)
		fault, isFault := errors.AsType[*h5read.Fault](err)
		switch {
		case err == nil:
			attributes = append(attributes, attribute)
		case isFault && fault.Feature != "" && r.left >= 0:
			attributes = append(attributes, netcdf.Other(cf.DecodeText([]byte(a.Name)), base64.StdEncoding.EncodeToString(a.Data)))
			notes = append(notes, fmt.Sprintf("its attribute %q is shown as its stored bytes in base64, because %v", a.Name, err))
		default:
			return nil, nil, fmt.Errorf("the attribute %q: %w", a.Name, err)
		}
	}
	return attributes, notes, nil
}

// An attributeReader converts the attributes of one object.
type attributeReader struct {
	*file
	heap *h5read.HeapReader
	// left is how many more bytes they may take. Many elements can share one object of the heap.
	left int
}

func (r *attributeReader) take(size int) error {
	r.left -= size
	if r.left < 0 {
		return h5read.Unsupported("an object with more than %d MiB of attributes", meta.MaxAttributesSize>>20)
	}
	return nil
}

// attribute gives numbers and text their netCDF types, if they have at most one axis.
func (r *attributeReader) attribute(ctx context.Context, a h5read.Attribute) (netcdf.Attribute, error) {
	name := cf.DecodeText([]byte(a.Name))
	t, inner := unwrapArrays(a.Type)
	shape := slices.Concat(a.Space.Shape, inner)
	if a.Space.Null || a.Space.Len() == 0 {
		shape = []int64{0}
	}
	if err := r.take(len(a.Data)); err != nil {
		return netcdf.Attribute{}, err
	}
	element, err := elementTypeOf(t)
	switch {
	case len(shape) > 1 || err != nil:
	case isNumber(element.Kind):
		return netcdf.Numbers(name, element.DataType, a.Data), nil
	case t.Class == h5read.FixedString && (len(shape) == 0 || len(a.Data) == 0):
		if r.isNetCDF { // its text is a list of chars, which may have NULs anywhere
			return netcdf.Text(name, a.Data), nil
		}
		return netcdf.Text(name, unpadded(t, a.Data)), nil
	case t.Class == h5read.FixedString || t.Class == h5read.String:
		texts := [][]byte{}
		for stored := range slices.Chunk(a.Data, t.Size) {
			text, err := r.text(ctx, t, stored)
			if err != nil {
				return netcdf.Attribute{}, err
			}
			texts = append(texts, text)
		}
		return netcdf.Strings(name, texts), nil
	}
	if slices.Equal(shape, []int64{1}) { // netCDF has only lists, so one value is none
		shape = nil
	}
	value, err := r.nested(ctx, t, shape, a.Data)
	if err != nil {
		return netcdf.Attribute{}, err
	}
	return netcdf.Other(name, value), nil
}

func isNumber(kind meta.Kind) bool {
	return kind == meta.Bool || kind == meta.Int || kind == meta.Uint || kind == meta.Float
}

func (r *attributeReader) text(ctx context.Context, t *h5read.Type, stored []byte) ([]byte, error) {
	if t.Class == h5read.FixedString {
		return unpadded(t, stored), nil
	}
	text, err := r.heap.Text(ctx, stored)
	if err != nil {
		return nil, err
	}
	return text, r.take(len(text))
}

// nested returns elements as lists of lists.
func (r *attributeReader) nested(ctx context.Context, t *h5read.Type, shape []int64, data []byte) (json.RawMessage, error) {
	if len(shape) == 0 {
		value, err := r.value(ctx, t, data)
		if err != nil {
			return nil, err
		}
		return meta.Marshal(value), nil
	}
	list := json.RawMessage("[")
	for part := range slices.Chunk(data, max(len(data)/int(max(shape[0], 1)), 1)) {
		item, err := r.nested(ctx, t, shape[1:], part)
		if err != nil {
			return nil, err
		}
		if len(list) > 1 {
			list = append(list, ',')
		}
		list = append(list, item...)
	}
	return append(list, ']'), nil
}

// value returns one element. A compound is an object, a complex number a pair, a reference
// the path of its target, and opaque bytes are base64.
func (r *attributeReader) value(ctx context.Context, t *h5read.Type, stored []byte) (any, error) {
	if err := r.take(2); err != nil {
		return nil, err
	}
	switch {
	case t.Class == h5read.FixedString || t.Class == h5read.String:
		text, err := r.text(ctx, t, stored)
		return cf.DecodeText(text), err
	case t.Class == h5read.Array:
		return r.nested(ctx, t.Base, t.Shape, stored)
	case t.Class == h5read.Sequence:
		items, err := r.heap.Sequence(ctx, stored, t.Base.Size)
		if err != nil {
			return nil, err
		}
		return r.nested(ctx, t.Base, []int64{int64(len(items) / t.Base.Size)}, items)
	case t.Class == h5read.Reference:
		target := r.objects[r.reader.Referenced(stored)]
		if target == nil {
			return nil, nil
		}
		path := "/" + target.path()
		return path, r.take(len(path))
	case t.Class == h5read.Compound && !isComplex(t):
		return r.compound(ctx, t, stored)
	}
	element, err := elementTypeOf(t)
	if err != nil {
		return nil, err
	}
	little := make([]byte, element.Size)
	element.littleEndian(little, stored)
	if element.Kind == meta.Float {
		return cf.Float64(element.Little(), little), nil
	}
	return element.Little().FormatScalar(little, 3), r.take(len(stored))
}

func (r *attributeReader) compound(ctx context.Context, t *h5read.Type, stored []byte) (members meta.Object, _ error) {
	for _, m := range t.Members {
		value, err := r.value(ctx, m.Type, stored[m.Offset:][:m.Type.Size])
		if err != nil {
			return members, err
		}
		if err := r.take(len(m.Name)); err != nil {
			return members, err
		}
		members.Set(cf.DecodeText([]byte(m.Name)), value)
	}
	return members, nil
}

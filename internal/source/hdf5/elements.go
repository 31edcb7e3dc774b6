package hdf5

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/format/hdf5/h5read"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// An elementType is what an HDF5 datatype is in Zarr, as h5py reads it.
type elementType struct {
	// DataType has the file's byte order if convert is nil, and is little-endian otherwise.
	meta.DataType
	storedSize int
	// convert fills dst with one stored element. It is nil if the bytes are right as they are,
	// and for strings of variable length.
	convert func(dst, src []byte)
}

// littleEndian fills dst with the stored elements in src, which must have a fixed size.
func (e elementType) littleEndian(dst, src []byte) {
	if e.convert == nil {
		e.Swap(dst[:copy(dst, src)])
		return
	}
	for element := range slices.Chunk(src, e.storedSize) {
		e.convert(dst[:e.Size], element)
		dst = dst[e.Size:]
	}
}

func elementTypeOf(t *h5read.Type) (elementType, error) {
	e := elementType{DataType: meta.DataType{Size: t.Size, BigEndian: t.BigEndian && t.Size > 1}, storedSize: t.Size}
	if t.Size > meta.MaxElementSize {
		return e, h5read.Unsupported("an element of more than %d MiB", meta.MaxElementSize>>20)
	}
	switch t.Class {
	case h5read.Integer:
		e.Kind = meta.Uint
		if t.Signed {
			e.Kind = meta.Int
		}
	case h5read.Float:
		e.Kind = meta.Float
	case h5read.Opaque:
		e.DataType = opaqueType(t)
	case h5read.String:
		e.DataType = meta.DataType{Kind: meta.VarText}
	case h5read.FixedString:
		e.Kind, e.convert = meta.FixedBytes, paddingConverter(t)
	case h5read.Enum:
		if !isBool(t) {
			return elementTypeOf(t.Base)
		}
		e.Kind = meta.Bool
	case h5read.Complex:
		if !isComplexPart(t.Base) {
			return e, h5read.Unsupported("a complex number of the type %s", t.Base.Name)
		}
		e.Kind, e.BigEndian = meta.Complex, t.Base.BigEndian
	case h5read.Compound:
		if !isComplex(t) {
			return recordType(t)
		}
		e.Kind, e.BigEndian = meta.Complex, t.Members[0].Type.BigEndian
	case h5read.Array:
		// netCDF has no other way to put text in a compound.
		if len(t.Shape) != 1 || t.Base.Class != h5read.FixedString || t.Base.Size != 1 {
			return e, h5read.Unsupported("an array within a compound")
		}
		e.Kind = meta.FixedBytes
	default:
		return e, h5read.Unsupported("the HDF5 type %s", t.Name)
	}
	return e, nil
}

// opaqueType recognises the tag under which h5py stores NumPy's dates and durations.
func opaqueType(t *h5read.Type) meta.DataType {
	name, isTagged := strings.CutPrefix(t.Tag, "NUMPY:")
	tagged, err := meta.ParseType(name)
	if isTagged && err == nil && tagged.Size == t.Size && tagged.Kind != meta.Record {
		return tagged
	}
	return meta.DataType{Kind: meta.Raw, Size: t.Size}
}

// paddingConverter returns what pads a string with NULs, or nil if it is padded so already.
func paddingConverter(t *h5read.Type) func(dst, src []byte) {
	if t.Padding == h5read.NULPadded || t.Padding == h5read.NULTerminated && t.Size == 1 {
		return nil
	}
	return func(dst, src []byte) { clear(dst[copy(dst, unpadded(t, src)):]) }
}

// unpadded returns the text of a string of fixed length.
func unpadded(t *h5read.Type, element []byte) []byte {
	switch t.Padding {
	case h5read.SpacePadded:
		return bytes.TrimRight(element, " ")
	case h5read.NULTerminated:
		element, _, _ = bytes.Cut(element, []byte{0})
	}
	return bytes.TrimRight(element, "\x00")
}

// isBool recognises the enum that h5py writes for booleans.
func isBool(t *h5read.Type) bool {
	has := func(name string, value byte) bool {
		return slices.ContainsFunc(t.Labels, func(l h5read.Label) bool { return l.Name == name && l.Value[0] == value })
	}
	return t.Size == 1 && len(t.Labels) == 2 && has("FALSE", 0) && has("TRUE", 1)
}

// labelsOf returns the names that an enum gives its numbers. It is empty for any other type.
func labelsOf(t *h5read.Type) (labels []cf.SchemaLabel) {
	e, err := elementTypeOf(t)
	if err != nil || e.Kind != meta.Int && e.Kind != meta.Uint {
		return nil
	}
	for _, label := range t.Labels {
		value := make([]byte, e.Size)
		e.littleEndian(value, label.Value)
		labels = append(labels, cf.SchemaLabel{Name: cf.DecodeText([]byte(label.Name)), Value: json.Number(e.Little().FormatScalar(value, 3))})
	}
	return labels
}

// isComplex recognises the compound that h5py and netCDF4-python write for complex numbers.
func isComplex(t *h5read.Type) bool {
	if len(t.Members) != 2 {
		return false
	}
	re, im, half := t.Members[0], t.Members[1], t.Size/2
	return re.Name == "r" && im.Name == "i" && re.Offset == 0 && im.Offset == half && re.Type.Size == half && im.Type.Size == half &&
		isComplexPart(re.Type) && isComplexPart(im.Type) && re.Type.BigEndian == im.Type.BigEndian
}

func isComplexPart(t *h5read.Type) bool { return t.Class == h5read.Float && t.Size >= 4 }

// recordType maps a compound. Zarr's records have no gaps, and one byte order.
func recordType(t *h5read.Type) (elementType, error) {
	record := elementType{DataType: meta.DataType{Kind: meta.Record}, storedSize: t.Size}
	fields := make([]elementType, len(t.Members))
	names := map[string]bool{"": true}
	isPacked := true
	for i, m := range t.Members {
		field, err := elementTypeOf(m.Type)
		name := string(bytes.ToValidUTF8([]byte(m.Name), []byte("\uFFFD")))
		switch {
		case err != nil:
			return record, err
		case field.Variable():
			return record, h5read.Unsupported("a string of variable length within a compound")
		case names[name] || record.Size+field.Size > t.Size:
			return record, h5read.Unsupported("a compound whose members overlap or lack names of their own")
		}
		isPacked = isPacked && m.Offset == record.Size && field.convert == nil && !field.NeedsSwap()
		record.Fields = append(record.Fields, meta.Field{Name: name, Type: field.Little()})
		record.Size += field.Size
		fields[i], names[name] = field, true
	}
	if len(fields) == 0 {
		return record, h5read.Unsupported("a compound without members")
	}
	if !isPacked || record.Size != t.Size {
		record.convert = func(dst, src []byte) {
			for i, field := range fields {
				field.littleEndian(dst[:field.Size], src[t.Members[i].Offset:][:field.storedSize])
				dst = dst[field.Size:]
			}
		}
	}
	return record, nil
}

// unwrapArrays returns the type of the innermost elements of an array type, and their shape.
// Like h5py, a dataset or an attribute of such a type gets further axes.
func unwrapArrays(t *h5read.Type) (base *h5read.Type, shape []int64) {
	for t.Class == h5read.Array {
		t, shape = t.Base, append(shape, t.Shape...)
	}
	return t, shape
}

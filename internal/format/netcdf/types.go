package netcdf

import (
	"encoding/binary"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/zarrfs/zarrfs/internal/codec/half"
	"github.com/zarrfs/zarrfs/internal/format/hdf5"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A converter fills dst with what stands for the whole elements in src.
type converter = func(dst, src []byte)

// An encoding is how the elements of a Zarr type appear in netCDF.
type encoding struct {
	Type hdf5.Type
	// number is Type in Zarr's terms, if each element is one number.
	number meta.DataType
	// length, if not 0, makes each element that many of Type, along a last
	// dimension whose name starts with axis.
	length int64
	axis   string
	// convert is nil if the bytes stay as they are.
	convert converter
	// attributes tell readers what the values mean.
	attributes []attribute
}

func (e encoding) elementSize() int { return e.Type.Size() * int(max(e.length, 1)) }

// apply returns what stands for one element.
func (e encoding) apply(element []byte) []byte {
	if e.convert == nil {
		return element
	}
	converted := make([]byte, e.elementSize())
	e.convert(converted, element)
	return converted
}

// each makes a converter out of a function for one element.
func each(from, to int, convert converter) converter {
	return func(dst, src []byte) {
		for ; len(src) > 0; dst, src = dst[to:], src[from:] {
			convert(dst[:to], src[:from])
		}
	}
}

// encodingOf maps a type of fixed size, as xarray does where it does.
func (f *file) encodingOf(path string, t meta.DataType) encoding {
	switch t.Kind {
	case meta.Bool:
		e := numberEncoding(meta.DataType{Kind: meta.Int, Size: 1})
		e.attributes = []attribute{textAttribute("dtype", "bool")}
		return e
	case meta.Int, meta.Uint, meta.Float:
		return numberEncoding(t)
	case meta.Datetime, meta.Timedelta:
		return timeEncoding(t)
	case meta.Complex:
		part := hdf5.Float(t.Size / 2)
		return encoding{Type: f.compound(t.String(), hdf5.Member{Name: "r", Type: part}, hdf5.Member{Name: "i", Type: part})}
	case meta.Record:
		return f.recordEncoding(path, t)
	case meta.FixedBytes:
		return charEncoding(t.Size)
	case meta.FixedText:
		e := charEncoding(t.Size)
		e.convert = each(t.Size, t.Size, toUTF8)
		return e
	}
	return encoding{Type: hdf5.Uint(1), length: int64(t.Size), axis: "bytes"}
}

func numberEncoding(t meta.DataType) encoding {
	switch {
	case t.Kind == meta.Int:
		return encoding{Type: hdf5.Int(t.Size), number: t}
	case t.Kind == meta.Uint:
		return encoding{Type: hdf5.Uint(t.Size), number: t}
	case t.Size == 2:
		return encoding{Type: hdf5.Float(4), number: meta.DataType{Kind: meta.Float, Size: 4}, convert: half.Widen}
	}
	return encoding{Type: hdf5.Float(t.Size), number: t}
}

func charEncoding(length int) encoding {
	if length == 1 {
		return encoding{Type: hdf5.Chars(1)}
	}
	return paddedEncoding(length)
}

// toUTF8 converts UTF-32 into room of the same size, padded with NULs.
func toUTF8(dst, src []byte) {
	for unit := range slices.Chunk(src, 4) {
		dst = dst[utf8.EncodeRune(dst, rune(binary.LittleEndian.Uint32(unit))):]
	}
	clear(dst)
}

func (f *file) recordEncoding(path string, t meta.DataType) encoding {
	wanted := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		wanted[i] = field.Name
	}
	names := newNamespace(wanted, isReservedMember)
	members, converters := make([]hdf5.Member, len(t.Fields)), make([]converter, len(t.Fields))
	for i, field := range t.Fields {
		e, shape := f.encodingOf(path, field.Type), slices.Clone(field.Shape)
		if isNumPyTime(field.Type.Kind) {
			e.convert = nil
			f.note(path, "the field %q is a plain integer, because a field cannot have units: it was %s", field.Name, field.Type)
		}
		if e.length > 0 {
			shape = append(shape, e.length)
		}
		if len(shape) > 0 {
			e.Type = hdf5.Array(e.Type, shape)
		}
		members[i], converters[i] = hdf5.Member{Name: names.safe(field.Name), Type: e.Type}, e.convert
		if members[i].Name != field.Name {
			f.note(path, "the field %q is shown as %q, because netCDF does not allow that name", field.Name, members[i].Name)
		}
	}
	record := encoding{Type: f.compound(fmt.Sprint("record", len(f.types)), members...)}
	if slices.ContainsFunc(converters, func(c converter) bool { return c != nil }) {
		record.convert = each(t.Size, record.Type.Size(), func(dst, src []byte) {
			for i, field := range t.Fields {
				from, to := field.Size(), members[i].Type.Size()
				if converters[i] == nil {
					copy(dst, src[:from])
				} else {
					converters[i](dst[:to], src[:from])
				}
				dst, src = dst[to:], src[from:]
			}
		})
	}
	return record
}

// compound returns a compound type and declares it in the root group. netCDF-C
// hides a variable whose type has no name.
func (f *file) compound(name string, members ...hdf5.Member) hdf5.Type {
	t := hdf5.Compound(members...)
	if t.Fits() && !slices.ContainsFunc(f.types, func(l hdf5.Link) bool { return l.Object.(*hdf5.NamedType).Type == t }) {
		f.types = append(f.types, hdf5.Link{Name: f.names.invent(name), Object: &hdf5.NamedType{Type: t}})
	}
	return t
}

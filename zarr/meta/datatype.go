package meta

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A Kind is a family of data types.
type Kind int

// The kinds of data type.
const (
	Unknown    Kind = iota
	Bool            // one byte
	Int             // 1, 2, 4 or 8 bytes
	Uint            // 1, 2, 4 or 8 bytes
	Float           // 2, 4 or 8 bytes
	Complex         // 8 or 16 bytes
	Datetime        // an int64 count of Unit since 1970
	Timedelta       // an int64 count of Unit
	FixedBytes      // NumPy's S: padded with NUL
	FixedText       // NumPy's U: UTF-32, padded with NUL
	Raw             // NumPy's V, v3's r*
	Record          // packed Fields
	VarText         // UTF-8 of any length
	VarBytes        // bytes of any length
	// Small is a number that NumPy lacks, named by its Spelling: bfloat16, a float of 8, 6
	// or 4 bits, or an integer of 4 or 2. One of fewer than 8 bits has the low bits of a
	// byte. [DataType.Widen] turns such elements into ordinary numbers.
	Small
)

// A DataType describes one element of an array.
type DataType struct {
	Kind Kind
	// Size is the element's size in bytes, or 0 if that varies or is unknown.
	Size int
	// BigEndian is set only by v2 and NumPy types. In v3, the byte order
	// belongs to the "bytes" codec.
	BigEndian bool
	// Unit is a time type's unit as NumPy writes it, such as "ns" or "10s".
	// It is empty for the generic unit.
	Unit string
	// Fields are a record's parts, in order and without gaps.
	Fields []Field
	// Spelling is what the metadata calls an Unknown or a Small type.
	Spelling string
}

// A Field is one part of a record.
type Field struct {
	Name  string
	Type  DataType
	Shape []int64 // empty unless the field is itself an array
}

// Size returns the number of bytes that the field takes in a record.
func (f Field) Size() int { return f.Type.Size * int(grid.Product(f.Shape...)) }

// Variable reports whether elements differ in length.
func (t DataType) Variable() bool { return t.Kind == VarText || t.Kind == VarBytes }

// Equal reports whether the types are the same, byte order included.
func (t DataType) Equal(other DataType) bool {
	return t.Kind == other.Kind && t.Size == other.Size && t.BigEndian == other.BigEndian &&
		t.Unit == other.Unit && t.Spelling == other.Spelling &&
		slices.EqualFunc(t.Fields, other.Fields, func(a, b Field) bool {
			return a.Name == b.Name && a.Type.Equal(b.Type) && slices.Equal(a.Shape, b.Shape)
		})
}

// String returns NumPy's name without a byte order: "float32", "datetime64[ns]",
// "S5", "U6", "V13" (records too), or "str" and "bytes" for variable lengths.
func (t DataType) String() string {
	switch t.Kind {
	case Bool:
		return "bool"
	case Int:
		return fmt.Sprint("int", 8*t.Size)
	case Uint:
		return fmt.Sprint("uint", 8*t.Size)
	case Float:
		return fmt.Sprint("float", 8*t.Size)
	case Complex:
		return fmt.Sprint("complex", 8*t.Size)
	case Datetime:
		return "datetime64" + t.bracketedUnit()
	case Timedelta:
		return "timedelta64" + t.bracketedUnit()
	case FixedBytes, FixedText, Raw, Record:
		return t.TypeString()[1:]
	case VarText:
		return "str"
	case VarBytes:
		return "bytes"
	}
	return t.Spelling
}

func (t DataType) bracketedUnit() string {
	if t.Unit == "" {
		return ""
	}
	return "[" + t.Unit + "]"
}

// kindLetters holds NumPy's letter for each Kind, in order.
const kindLetters = "?biufcMmSUVVOO"

// TypeString returns NumPy's dtype.str, such as "<f4", "|S5" or ">M8[ns]". For a
// [Small] type, which has none, it returns the name.
func (t DataType) TypeString() string {
	order, count := '<', t.Size
	switch {
	case t.Variable():
		return "|O"
	case t.Kind == Small:
		return t.Spelling
	case t.wordSize() == 1:
		order = '|'
	case t.BigEndian:
		order = '>'
	}
	if t.Kind == FixedText {
		count /= 4
	}
	return fmt.Sprintf("%c%c%d%s", order, kindLetters[t.Kind], count, t.bracketedUnit())
}

// Descr returns the type as the Python literal in the header of a .npy file,
// in ASCII: '<f4' with its quotes, or a list of tuples for a record.
func (t DataType) Descr() string {
	if t.Kind != Record {
		return "'" + t.TypeString() + "'"
	}
	fields := make([]string, len(t.Fields))
	for i, field := range t.Fields {
		var shape string
		for _, length := range field.Shape {
			shape += fmt.Sprint(length, ",")
		}
		if shape != "" {
			shape = ", (" + shape + ")"
		}
		// Python reads every escape that Go writes.
		fields[i] = fmt.Sprintf("(%+q, %s%s)", field.Name, field.Type.Descr(), shape)
	}
	return "[" + strings.Join(fields, ", ") + "]"
}

// wordSize returns the size of the units that byte order applies to.
func (t DataType) wordSize() int {
	switch t.Kind {
	case Int, Uint, Float, Datetime, Timedelta, Small:
		return t.Size
	case Complex:
		return t.Size / 2
	case FixedText:
		return 4
	}
	return 1
}

// Little returns the type with all its parts little-endian.
func (t DataType) Little() DataType { return t.withOrder(false) }

// Big returns the type with all its parts big-endian.
func (t DataType) Big() DataType { return t.withOrder(true) }

func (t DataType) withOrder(big bool) DataType {
	t.BigEndian = big && t.wordSize() > 1
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = t.Fields[i].Type.withOrder(big)
	}
	return t
}

// NeedsSwap reports whether any part of the type is big-endian.
func (t DataType) NeedsSwap() bool {
	return t.BigEndian || slices.ContainsFunc(t.Fields, func(f Field) bool { return f.Type.NeedsSwap() })
}

// Swap converts whole elements in place from the type's byte order to
// little-endian, or back.
func (t DataType) Swap(data []byte) {
	switch {
	case !t.NeedsSwap():
	case t.Kind == Record:
		for len(data) >= t.Size {
			for _, field := range t.Fields {
				size := field.Size()
				field.Type.Swap(data[:size])
				data = data[size:]
			}
		}
	default:
		swapWords(data, t.wordSize())
	}
}

func swapWords(data []byte, size int) {
	const evenBytes = 0x00ff00ff00ff00ff
	for ; size > 1 && len(data) >= 8; data = data[8:] {
		word := binary.LittleEndian.Uint64(data)
		if size == 2 {
			word = word&evenBytes<<8 | word>>8&evenBytes
		} else {
			word = bits.RotateLeft64(bits.ReverseBytes64(word), 8*size)
		}
		binary.LittleEndian.PutUint64(data, word)
	}
	for word := range slices.Chunk(data, size) {
		slices.Reverse(word)
	}
}

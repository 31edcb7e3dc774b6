// Package cdf reads and lays out files in netCDF's classic formats, as "The NetCDF Classic Format
// Specification" and PnetCDF's "CDF-5 file format specification" define them.
//
// A file is a header, the values of each fixed variable, and then the records. A record
// holds one step of every variable whose first dimension is the record dimension.
// All numbers are big-endian.
package cdf

import (
	"math"
	"slices"
	"sync"

	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Version is the last byte of a file's signature.
type Version byte

const (
	// Classic is CDF-1, which has 32-bit offsets. It is only read.
	Classic Version = 1
	// Offset64 is CDF-2, which has 64-bit offsets and 32-bit sizes.
	Offset64 Version = 2
	// Data64 is CDF-5, which has 64-bit sizes too, and more types.
	Data64 Version = 5
)

// A Type is the type of a variable or an attribute.
type Type int

// Char is the type of text.
const Char Type = 2

// numberTypes has the specification's tag for each of NumPy's names.
var numberTypes = map[string]Type{
	"int8": 1, "int16": 3, "int32": 4, "float32": 5, "float64": 6,
	"uint8": 7, "uint16": 8, "uint32": 9, "int64": 10, "uint64": 11,
}

// TypeOf returns the type of such numbers, if the version has one.
func (v Version) TypeOf(number meta.DataType) (t Type, exists bool) {
	t, exists = numberTypes[number.String()]
	return t, exists && (v == Data64 || t <= numberTypes["float64"])
}

// DataType returns the type of the elements as they are stored. It is the zero value if
// there is no such type.
func (t Type) DataType() meta.DataType { return dataTypes()[t] }

var dataTypes = sync.OnceValue(func() map[Type]meta.DataType {
	types := map[Type]meta.DataType{Char: {Kind: meta.FixedBytes, Size: 1}}
	for name, t := range numberTypes {
		number, _ := meta.ParseType(name) // all of them are NumPy's
		types[t] = number.Big()
	}
	return types
})

// A File is the content of a netCDF-3 file.
type File struct {
	Version    Version
	Dimensions []Dimension
	Attributes []Attribute
	Variables  []Variable
}

// A Dimension is an axis that variables share.
type Dimension struct {
	Name   string
	Length int64
	// IsRecord is set for at most one dimension, which must come first in each
	// variable that has it. No other may have the length 0.
	IsRecord bool
}

// An Attribute has Count elements in Values.
type Attribute struct {
	Name   string
	Type   Type
	Count  int
	Values []byte
}

// A Variable is an array.
type Variable struct {
	Name string
	// Dimensions are indices into those of the file.
	Dimensions []int
	Attributes []Attribute
	Type       Type
	// ElementSize is the size in bytes of one value of Type.
	ElementSize int
	// Values are in C order, without padding.
	Values filemap.Part
}

// word is what names, attributes and variables are padded to.
const word = 4

func roundUp(size, unit int64) int64 { return grid.Product(grid.CeilDiv(size, unit), unit) }

// IsRecord reports whether a variable has the record dimension.
func (f *File) IsRecord(v Variable) bool {
	return len(v.Dimensions) > 0 && f.Dimensions[v.Dimensions[0]].IsRecord
}

// size is that of a fixed variable, or of one record's share of a record variable.
func (f *File) size(v Variable) int64 {
	size := int64(v.ElementSize)
	for _, id := range v.Dimensions {
		if d := f.Dimensions[id]; !d.IsRecord {
			size = grid.Product(size, d.Length)
		}
	}
	return size
}

// paddedSize is the specification's vsize.
func (f *File) paddedSize(v Variable) int64 { return roundUp(f.size(v), word) }

func (f *File) recordCount() int64 {
	for _, d := range f.Dimensions {
		if d.IsRecord {
			return d.Length
		}
	}
	return 0
}

// Fits reports whether the file's version can express its sizes.
func (f *File) Fits() bool {
	tooLong := func(d Dimension) bool { return d.Length > math.MaxInt32 }
	tooLarge := func(v Variable) bool { return f.paddedSize(v) > math.MaxUint32 }
	return f.Version == Data64 || !slices.ContainsFunc(f.Dimensions, tooLong) && !slices.ContainsFunc(f.Variables, tooLarge)
}

// Map lays the file out. No values lie before dataStart. Each fixed variable, and the
// first record, starts at a multiple of alignment, which is itself a multiple of 4.
func (f *File) Map(dataStart, alignment int64) *filemap.Map {
	begins := make([]int64, len(f.Variables))
	header := f.header(begins) // its size does not depend on the offsets
	m := filemap.New(filemap.Bytes(header))
	skipToData := func() { m.Append(filemap.Zeros(roundUp(max(m.Size(), dataStart), alignment) - m.Size())) }

	for i, v := range f.Variables {
		if !f.IsRecord(v) {
			skipToData()
			begins[i] = m.Size()
			m.Append(v.Values, filemap.Zeros(f.paddedSize(v)-v.Values.Size()))
		}
	}
	if slices.ContainsFunc(f.Variables, f.IsRecord) {
		skipToData()
		m.Append(f.records(m.Size(), begins))
	}
	copy(header, f.header(begins))
	return m
}

// records returns the records, which start at an offset, and notes where each record
// variable begins.
func (f *File) records(offset int64, begins []int64) filemap.Part {
	var columns []filemap.Part
	for i, v := range f.Variables {
		if f.IsRecord(v) {
			columns, begins[i] = append(columns, v.Values), offset
			offset += f.paddedSize(v)
		}
	}
	if len(columns) == 1 {
		return columns[0] // the records of a lone variable are not padded
	}
	return filemap.Records(f.recordCount(), word, columns...)
}

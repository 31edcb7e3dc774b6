package ifd

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// Values reads the fields of a directory for one goroutine. After a failure its methods
// return zero values, so a caller can read all it needs and then check Err.
type Values struct {
	*Directory
	Err error
}

// Values returns a new reader of the directory's fields.
func (d *Directory) Values() *Values { return &Values{Directory: d} }

// read returns count values of a field from the one at first on, or nil.
func (v *Values) read(ctx context.Context, e storedField, first, count int64) []byte {
	size := valueSize(e.kind)
	switch {
	case v.Err != nil || count == 0:
	case size == 0:
		v.Err = Damaged("its field %d has the unknown type %d", e.tag, e.kind)
	case first+count > e.count:
		v.Err = Damaged("its field %d has %d values, but needs at least %d", e.tag, e.count, first+count)
	default:
		v.Err = v.Reader.CheckRange(e.offset, (first+count)*size)
	}
	if v.Err == nil && count*size > MaxValuesSize {
		v.Err = fmt.Errorf("the TIFF's field %d has %d bytes, more than the limit of %d", e.tag, count*size, MaxValuesSize)
	}
	if v.Err != nil || count == 0 {
		return nil
	}
	data, err := v.Reader.read(ctx, e.offset+first*size, count*size)
	if err != nil {
		v.Err = err
		return nil
	}
	return data
}

// integer returns the value of a field that must be a count or an offset.
func (v *Values) integer(e storedField, data []byte) int64 {
	value := v.Reader.unsigned(data)
	isSigned := e.kind == typeSByte || e.kind == typeSShort || e.kind == typeSLong
	isFraction := e.kind == typeRational || e.kind == typeSRational || e.kind == typeFloat || e.kind == typeDouble
	if isFraction || value > math.MaxInt64 || isSigned && value>>(8*len(data)-1) == 1 {
		v.Err = cmp.Or(v.Err, Damaged("its field %d is no count or offset", e.tag))
		return 0
	}
	return int64(value)
}

// IntAt returns one value of a field, which is never negative, and reads no other.
func (v *Values) IntAt(ctx context.Context, tag Tag, index int64) int64 {
	e := v.find(tag)
	if e.count == 0 {
		v.Err = cmp.Or(v.Err, Damaged("the directory at offset %d lacks the field %d", v.Offset, tag))
	}
	data := v.read(ctx, e, index, 1)
	if data == nil {
		return 0
	}
	return v.integer(e, data)
}

// Int returns the first value of a field, or otherwise if there is none.
func (v *Values) Int(ctx context.Context, tag Tag, otherwise int64) int64 {
	if !v.Has(tag) {
		return otherwise
	}
	return v.IntAt(ctx, tag, 0)
}

// Ints returns the values of a field that has at most limit, or else the first so many.
func (v *Values) Ints(ctx context.Context, tag Tag, limit int64) (values []int64) {
	e := v.find(tag)
	for data := range slices.Chunk(v.read(ctx, e, 0, min(e.count, limit)), max(int(valueSize(e.kind)), 1)) {
		values = append(values, v.integer(e, data))
	}
	return values
}

// Floats is [Values.Ints] for numbers of any kind.
func (v *Values) Floats(ctx context.Context, tag Tag, limit int64) (values []float64) {
	e, unsigned := v.find(tag), v.Reader.unsigned
	for data := range slices.Chunk(v.read(ctx, e, 0, min(e.count, limit)), max(int(valueSize(e.kind)), 1)) {
		value := float64(unsigned(data))
		switch e.kind {
		case typeFloat:
			value = float64(math.Float32frombits(uint32(unsigned(data))))
		case typeDouble:
			value = math.Float64frombits(unsigned(data))
		case typeRational:
			value = float64(unsigned(data[:4])) / float64(unsigned(data[4:]))
		case typeSRational:
			value = float64(int32(unsigned(data[:4]))) / float64(int32(unsigned(data[4:])))
		case typeSByte, typeSShort, typeSLong, typeSLong8:
			unused := 64 - 8*len(data)
			value = float64(int64(unsigned(data)<<unused) >> unused)
		}
		values = append(values, value)
	}
	return values
}

// Bytes returns the values of a field as they are stored. They must not be changed.
func (v *Values) Bytes(ctx context.Context, tag Tag) []byte {
	e := v.find(tag)
	return v.read(ctx, e, 0, e.count)
}

// Text returns a field of text, or "" if it is absent or holds numbers.
func (v *Values) Text(ctx context.Context, tag Tag) string {
	if valueSize(v.find(tag).kind) != 1 {
		return ""
	}
	return DecodeText(v.Bytes(ctx, tag))
}

// DecodeText returns the strings in data as lines. TIFF allows only ASCII, but programs
// write UTF-8 or Latin-1.
func DecodeText(data []byte) string {
	data = bytes.TrimRight(data, "\x00")
	if !utf8.Valid(data) {
		data, _ = charmap.ISO8859_1.NewDecoder().Bytes(data) // every byte is a character
	}
	return strings.ReplaceAll(string(data), "\x00", "\n")
}

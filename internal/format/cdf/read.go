package cdf

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// The limits of [ReadHeader].
const (
	maxHeaderSize = 32 << 20
	// maxEntries counts dimensions, variables, their axes and attributes together.
	maxEntries = 1 << 20
)

// streaming stands for the number of records in a file that was written to a pipe.
const streaming = -1

var errCutShort = errors.New("the file is cut short within its header")

// A Header is a file without its values, and where those lie.
type Header struct {
	File
	// Begins has the offset of each variable, or of its share of the first record.
	Begins []int64
	// RecordSize is the distance from one record to the next.
	RecordSize int64
}

// HasSignature reports whether a file that starts with these bytes is netCDF-3.
func HasSignature(start []byte) bool {
	return len(start) >= 4 && string(start[:3]) == "CDF" && slices.Contains([]Version{Classic, Offset64, Data64}, Version(start[3]))
}

// ReadHeader parses the header of a file. It does not check that the file is long enough
// for its values.
func ReadHeader(ctx context.Context, file store.File) (*Header, error) {
	r := &reader{source: bufio.NewReaderSize(store.NewReader(ctx, file), 8<<10), fileSize: file.Info().Size}
	signature := r.bytes(4)
	if r.err == nil && !HasSignature(signature) {
		r.err = errors.New("it is no netCDF-3 file")
	}
	if r.err != nil {
		return nil, r.err
	}
	r.version = Version(signature[3])
	h := &Header{File: File{Version: r.version}}
	records := r.recordCount()
	r.list(dimensionTag, func() { h.Dimensions = append(h.Dimensions, r.dimension()) })
	h.Attributes = r.attributes()
	r.list(variableTag, func() {
		h.Variables = append(h.Variables, r.variable(h.Dimensions))
		h.Begins = append(h.Begins, r.unsigned(r.version != Classic))
	})
	if r.err != nil {
		return nil, r.err
	}
	if err := h.place(records, r.position, r.fileSize); err != nil {
		return nil, fmt.Errorf("its header is damaged: %w", err)
	}
	return h, nil
}

// place sets the size and the number of the records, and checks that no values lie within
// the header or among those of another variable.
func (h *Header) place(records, headerSize, fileSize int64) error {
	recordDimension := slices.IndexFunc(h.Dimensions, func(d Dimension) bool { return d.IsRecord })
	if recordDimension >= 0 && slices.ContainsFunc(h.Dimensions[recordDimension+1:], func(d Dimension) bool { return d.IsRecord }) {
		return errors.New("it has two record dimensions")
	}
	var fixed, inRecords []int
	for i, v := range h.Variables {
		if h.IsRecord(v) {
			inRecords = append(inRecords, i)
		} else {
			fixed = append(fixed, i)
		}
	}
	if records == 0 {
		inRecords = nil // SciPy then gives them all one offset
	}
	end := headerSize
	for _, i := range slices.Concat(fixed, inRecords) {
		v := h.Variables[i]
		// The stored size is not used, because it overflows in large files.
		size := h.paddedSize(v)
		if h.Begins[i] < end || size > math.MaxInt64-h.Begins[i] {
			return fmt.Errorf("%q cannot have %d bytes at offset %d", v.Name, size, h.Begins[i])
		}
		end = h.Begins[i] + size
		if h.IsRecord(v) {
			h.RecordSize += size
		}
	}
	switch {
	case len(inRecords) == 1:
		h.RecordSize = h.size(h.Variables[inRecords[0]]) // the records of a lone variable are not padded
	case len(inRecords) > 1 && end-h.Begins[inRecords[0]] > h.RecordSize:
		return errors.New("its records overlap")
	}
	if records == streaming {
		records = 0
		if len(inRecords) > 0 {
			// A part of a record counts, so that reading it fails.
			records = grid.CeilDiv(max(fileSize-h.Begins[inRecords[0]], 0), h.RecordSize)
		}
	}
	if recordDimension >= 0 {
		h.Dimensions[recordDimension].Length = records
	}
	return nil
}

// A reader reads the fields of a header. After its first error it returns zero values.
type reader struct {
	source             io.Reader
	version            Version
	position, fileSize int64
	entries            int
	err                error
}

func (r *reader) damaged(format string, args ...any) {
	if r.err == nil {
		r.err = fmt.Errorf("its header is damaged before byte %d: %s", r.position, fmt.Sprintf(format, args...))
	}
}

// bytes reads a field and the padding that follows it.
func (r *reader) bytes(size int64) []byte {
	padded := roundUp(size, word)
	switch {
	case r.err != nil:
	case padded > r.fileSize-r.position:
		r.err = errCutShort
	case padded > maxHeaderSize-r.position:
		r.err = fmt.Errorf("its header is larger than the limit of %d MiB", maxHeaderSize>>20)
	}
	if r.err != nil {
		return nil
	}
	data := make([]byte, padded)
	if _, err := io.ReadFull(r.source, data); err != nil {
		r.err = err
		return nil
	}
	r.position += padded
	return data[:size]
}

// bits reads a field of 64 bits if it is wide, and else of 32.
func (r *reader) bits(wide bool) uint64 {
	var field [8]byte
	size := int64(4)
	if wide {
		size = 8
	}
	copy(field[8-size:], r.bytes(size))
	return binary.BigEndian.Uint64(field[:])
}

func (r *reader) unsigned(wide bool) int64 {
	n := r.bits(wide)
	if n > math.MaxInt64 {
		r.damaged("a number is negative")
		return 0
	}
	return int64(n)
}

func (r *reader) tag() int64 { return r.unsigned(false) }

// size reads a count, a length or an index, whose width depends on the version.
func (r *reader) size() int64 { return r.unsigned(r.version == Data64) }

func (r *reader) recordCount() int64 {
	wide := r.version == Data64
	switch n := r.bits(wide); {
	case n == math.MaxUint64 || n == math.MaxUint32 && !wide:
		return streaming
	case n <= math.MaxInt64:
		return int64(n)
	}
	r.damaged("the number of records is negative")
	return 0
}

func (r *reader) name() string {
	name := r.bytes(r.size())
	if len(name) == 0 {
		r.damaged("a name is empty")
	}
	return string(name)
}

// repeat calls readEntry count times, or until there is an error.
func (r *reader) repeat(count int64, readEntry func()) {
	for ; count > 0 && r.err == nil; count-- {
		r.entries++
		if r.entries > maxEntries {
			r.err = fmt.Errorf("its header has more entries than the limit of %d", maxEntries)
			return
		}
		readEntry()
	}
}

// list reads a list. An empty one need not have its tag.
func (r *reader) list(wanted int64, readEntry func()) {
	tag, count := r.tag(), r.size()
	if tag != wanted && (tag != 0 || count != 0) {
		r.damaged("a list has the tag %#x, want %#x", tag, wanted)
	}
	r.repeat(count, readEntry)
}

func (r *reader) dimension() Dimension {
	name, length := r.name(), r.size()
	return Dimension{Name: name, Length: length, IsRecord: length == 0}
}

func (r *reader) elementType() Type {
	t := Type(r.tag())
	if t.DataType().Size == 0 {
		r.damaged("%d is no type", t)
	}
	return t
}

func (r *reader) attributes() (attributes []Attribute) {
	r.list(attributeTag, func() {
		name, t, count := r.name(), r.elementType(), r.size()
		values := r.bytes(grid.Product(count, int64(t.DataType().Size)))
		attributes = append(attributes, Attribute{Name: name, Type: t, Count: int(count), Values: values})
	})
	return attributes
}

// variable reads all of a variable's entry but its offset.
func (r *reader) variable(dimensions []Dimension) Variable {
	v := Variable{Name: r.name()}
	r.repeat(r.size(), func() {
		switch id := r.size(); {
		case id >= int64(len(dimensions)):
			r.damaged("%q has the dimension %d, but there are only %d", v.Name, id, len(dimensions))
		case dimensions[id].IsRecord && len(v.Dimensions) > 0:
			r.damaged("the record dimension is not the first of %q", v.Name)
		default:
			v.Dimensions = append(v.Dimensions, int(id))
		}
	})
	v.Attributes = r.attributes()
	v.Type = r.elementType()
	v.ElementSize = v.Type.DataType().Size
	r.bits(r.version == Data64) // its size
	return v
}

// Package parquet reads flat columns of integers and byte strings from a Parquet file in
// memory, as pyarrow and fastparquet write them: plain or with a dictionary, in data pages of
// either version.
//
// That is all that Kerchunk's references need. The libraries that read all of Parquet would
// link a query engine into the program, and allocate what a file declares before they check it.
//
// The format is specified at https://github.com/apache/parquet-format.
package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// Limits on a file. Anything beyond them is refused.
const (
	// MaxRows is the most rows.
	MaxRows = 1 << 24
	// MaxColumnSize is the size in bytes of the largest column, once it is uncompressed.
	MaxColumnSize = 256 << 20
	// maxFooterSize bounds the metadata, which takes many times its size in memory.
	maxFooterSize = 1 << 20
)

const magic = "PAR1"

var errCutShort = errors.New("the data is cut short")

// The fields of parquet.thrift that are read, by structure.
const (
	fileSchema, fileRows, fileRowGroups                        = 2, 3, 4
	elementType, elementRepetition, elementName, elementFields = 1, 3, 4, 5
	groupColumns, groupRows                                    = 1, 3
	chunkMetadata                                              = 3
	columnCodec, columnDataOffset, columnDictionaryOffset      = 4, 9, 11
)

// Physical types, and how often a field occurs in a row.
const (
	typeInt32, typeInt64, typeByteArray = 1, 2, 6
	required, optional                  = 0, 1
)

// A File is a parsed footer, with the bytes that it describes.
type File struct {
	// Rows is the number of rows.
	Rows int

	data           []byte
	fields, groups []any
}

// Parse reads the footer of a file. The file and its columns refer to data, which must not change.
func Parse(data []byte) (*File, error) {
	const trailerSize = 4 + len(magic)
	end := len(data) - trailerSize
	if end < len(magic) || !bytes.HasPrefix(data, []byte(magic)) || !bytes.HasSuffix(data, []byte(magic)) {
		return nil, errors.New("this is no Parquet file, or its end is missing")
	}
	size := int(binary.LittleEndian.Uint32(data[end:]))
	if size > min(end-len(magic), maxFooterSize) {
		return nil, fmt.Errorf("the footer claims %d bytes, more than the file has or the limit of %d", size, maxFooterSize)
	}
	footer, _, err := readStruct(data[end-size : end])
	if err != nil {
		return nil, fmt.Errorf("the footer is damaged: %w", err)
	}
	schema, rows := field[[]any](footer, fileSchema), field[int64](footer, fileRows)
	if len(schema) == 0 {
		return nil, errors.New("the footer has no schema")
	}
	if rows < 0 || rows > MaxRows {
		return nil, fmt.Errorf("the file has %d rows, and the limit is %d", rows, MaxRows)
	}
	return &File{Rows: int(rows), data: data[:end-size], fields: schema[1:], groups: field[[]any](footer, fileRowGroups)}, nil
}

// A Column has a value, or null, for each row. A value is stored once for all rows that take
// it from a dictionary.
type Column[T any] struct {
	Values []T
	// places has for each row one more than its place in Values, or 0 for null.
	places []uint32
}

// At returns the value of a row, and whether it has one. The zero Column is all null.
func (c Column[T]) At(row int) (value T, present bool) {
	if row >= len(c.places) || c.places[row] == 0 {
		return value, false
	}
	return c.Values[c.places[row]-1], true
}

// Has reports whether the file has a column of that name.
func (f *File) Has(name string) bool {
	position, _, _ := f.find(name)
	return position >= 0
}

// Integers returns a column of integers. One that the file lacks is all null.
func (f *File) Integers(name string) (Column[int64], error) { return readColumn(f, name, plainInteger) }

// Bytes returns a column of text or bytes. One that the file lacks is all null.
func (f *File) Bytes(name string) (Column[[]byte], error) { return readColumn(f, name, plainBytes) }

// find returns the position of a column, or -1.
func (f *File) find(name string) (position int, element thriftStruct, _ error) {
	for i, item := range f.fields {
		element, _ = item.(thriftStruct)
		if field[int64](element, elementFields) > 0 || field[int64](element, elementRepetition) > optional {
			return -1, nil, errors.New("nested columns are not supported")
		}
		if string(field[[]byte](element, elementName)) == name {
			return i, element, nil
		}
	}
	return -1, nil, nil
}

func readColumn[T any](f *File, name string, plain plainDecoder[T]) (Column[T], error) {
	position, element, err := f.find(name)
	if position < 0 {
		return Column[T]{}, err
	}
	r := &columnReader[T]{
		plain: plain, physicalType: field[int64](element, elementType),
		nullable: field[int64](element, elementRepetition) != required, room: MaxColumnSize,
	}
	for _, item := range f.groups {
		group, _ := item.(thriftStruct)
		chunks, rows := field[[]any](group, groupColumns), field[int64](group, groupRows)
		if position >= len(chunks) || rows < 0 || rows > int64(f.Rows-len(r.places)) {
			return Column[T]{}, errors.New("a row group does not fit the file")
		}
		chunk, _ := chunks[position].(thriftStruct)
		if err := r.readChunk(f.data, field[thriftStruct](chunk, chunkMetadata), int(rows)); err != nil {
			return Column[T]{}, fmt.Errorf("column %q: %w", name, err)
		}
	}
	if len(r.places) != f.Rows {
		return Column[T]{}, fmt.Errorf("column %q has %d rows, but the file has %d", name, len(r.places), f.Rows)
	}
	return r.Column, nil
}

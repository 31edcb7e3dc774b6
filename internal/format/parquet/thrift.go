package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
)

// A thriftStruct holds the fields of a structure by their ids. A field is a bool, an int64, a
// []byte, a []any or a thriftStruct.
type thriftStruct map[int64]any

// field returns the zero value for a field that is absent or of another type.
func field[T any](s thriftStruct, id int64) T {
	value, _ := s[id].(T)
	return value
}

// The types of Thrift's compact protocol.
const (
	thriftStop = iota
	thriftTrue
	thriftFalse
	thriftByte
	thriftInt16
	thriftInt32
	thriftInt64
	thriftDouble
	thriftBinary
	thriftList
	thriftSet
	_ // a map, which Parquet does not use
	thriftStructure
)

const (
	maxThriftDepth  = 16
	maxThriftValues = 1 << 18
)

// A thriftReader reads the compact protocol. After its first error it gives only zeros.
type thriftReader struct {
	data   []byte
	values int
	err    error
}

// readStruct returns the structure at the start of data, and what follows it.
func readStruct(data []byte) (_ thriftStruct, rest []byte, _ error) {
	r := &thriftReader{data: data}
	s := r.structure(0)
	return s, r.data, r.err
}

func (r *thriftReader) fail(err error) {
	if r.err == nil {
		r.data, r.err = nil, err
	}
}

func (r *thriftReader) take(n uint64) []byte {
	if n > uint64(len(r.data)) {
		r.fail(errCutShort)
		return nil
	}
	taken := r.data[:n]
	r.data = r.data[n:]
	return taken
}

func (r *thriftReader) byte() byte {
	if taken := r.take(1); taken != nil {
		return taken[0]
	}
	return 0
}

func (r *thriftReader) unsigned() uint64 {
	value, n := binary.Uvarint(r.data)
	if n <= 0 {
		r.fail(errCutShort)
		return 0
	}
	r.data = r.data[n:]
	return value
}

func (r *thriftReader) signed() int64 {
	zigzag := r.unsigned()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

func (r *thriftReader) structure(depth int) thriftStruct {
	s := thriftStruct{}
	var id int64
	for header := r.byte(); header != thriftStop; header = r.byte() {
		if step := header >> 4; step != 0 {
			id += int64(step)
		} else {
			id = r.signed()
		}
		s[id] = r.value(header&0xf, depth)
	}
	return s
}

func (r *thriftReader) value(kind byte, depth int) any {
	r.values++
	if depth > maxThriftDepth || r.values > maxThriftValues {
		r.fail(errors.New("the metadata is too deep or too long"))
		return nil
	}
	switch kind {
	case thriftTrue, thriftFalse:
		return kind == thriftTrue
	case thriftByte:
		return int64(int8(r.byte()))
	case thriftInt16, thriftInt32, thriftInt64:
		return r.signed()
	case thriftDouble:
		return r.take(8)
	case thriftBinary:
		return r.take(r.unsigned())
	case thriftList, thriftSet:
		return r.list(depth + 1)
	case thriftStructure:
		return r.structure(depth + 1)
	}
	r.fail(fmt.Errorf("the metadata has a field of the unknown type %d", kind))
	return nil
}

func (r *thriftReader) list(depth int) (items []any) {
	const longList = 0xf
	header := r.byte()
	count, kind := uint64(header>>4), header&0xf
	if count == longList {
		count = r.unsigned()
	}
	if kind == thriftTrue || kind == thriftFalse {
		kind = thriftByte // only a field has its truth in its type
	}
	for ; count > 0 && r.err == nil; count-- {
		items = append(items, r.value(kind, depth))
	}
	return items
}

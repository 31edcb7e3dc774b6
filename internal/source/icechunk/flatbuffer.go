package icechunk

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/zarrfs/zarrfs/store"
)

// offsetSize is the size of an element in a vector of tables.
const offsetSize = 4

const (
	windowSize = 8 << 10
	// maxWindows allows for a vector, its tables and their vtables, which lie far apart.
	maxWindows = 8
)

// A buffer reads a flatbuffer (https://flatbuffers.dev/internals/) that may be too large for
// memory, and trusts none of its offsets. FlatBuffers' own library does neither.
//
// After the first failure, which is kept in err, everything reads as zero or absent. So a parser
// checks err once, before it uses what it has read. A buffer serves one goroutine.
type buffer struct {
	source io.ReaderAt
	size   int64
	err    error
	// windows are the pieces of source that were read last, the latest first.
	windows []window
	// copied counts the bytes that were handed out. Many fields can point to the same
	// bytes, so without a bound a small buffer could fill any memory.
	copied int64
}

type window struct {
	start int64
	data  []byte
}

func newBuffer(ctx context.Context, file store.File) *buffer {
	return &buffer{source: store.NewReader(ctx, file), size: file.Info().Size}
}

func bufferOf(data []byte) *buffer {
	return &buffer{source: bytes.NewReader(data), size: int64(len(data))}
}

// fail records that the buffer is damaged.
func (b *buffer) fail(format string, args ...any) {
	if b.err == nil {
		b.err = fmt.Errorf("it is damaged: "+format, args...)
	}
}

// atMost returns count, or fails and returns 0 if that is above limit.
func (b *buffer) atMost(count, limit int64, what string) int64 {
	if count > limit && b.err == nil {
		b.err = fmt.Errorf("it has %d %s, and the limit is %d", count, what, limit)
	}
	if b.err != nil {
		return 0
	}
	return count
}

// has reports whether a range lies in the buffer, and fails if not.
func (b *buffer) has(at, length int64) bool {
	if at < 0 || length > b.size-at {
		b.fail("%d bytes at offset %d lie outside its %d", length, at, b.size)
	}
	return b.err == nil
}

func (b *buffer) read(p []byte, at int64) {
	if !b.has(at, int64(len(p))) {
		return
	}
	if len(p) >= windowSize {
		_, b.err = io.ReadFull(io.NewSectionReader(b.source, at, int64(len(p))), p)
		return
	}
	for len(p) > 0 && b.err == nil {
		n := copy(p, b.windowFrom(at))
		p, at = p[n:], at+int64(n)
	}
}

// windowFrom returns some bytes from an offset in the buffer. They last until the next call.
func (b *buffer) windowFrom(at int64) []byte {
	start, found := at-at%windowSize, 0
	for found < len(b.windows) && b.windows[found].start != start {
		found++
	}
	if found == len(b.windows) {
		if found < maxWindows {
			b.windows = append(b.windows, window{data: make([]byte, min(windowSize, b.size))})
		}
		found = len(b.windows) - 1
		w := &b.windows[found]
		w.start, w.data = start, w.data[:min(windowSize, b.size-start)]
		if n, err := b.source.ReadAt(w.data, start); n < len(w.data) {
			b.err = err
		}
	}
	w := b.windows[found]
	copy(b.windows[1:], b.windows[:found])
	b.windows[0] = w
	return w.data[at-start:]
}

// number reads an unsigned integer of up to 8 bytes.
func (b *buffer) number(at, size int64) uint64 {
	if !b.has(at, size) {
		return 0
	}
	var raw [8]byte
	for filled := int64(0); filled < size; {
		filled += int64(copy(raw[filled:size], b.windowFrom(at+filled)))
	}
	if b.err != nil {
		return 0
	}
	return binary.LittleEndian.Uint64(raw[:])
}

// follow returns where the offset at a position leads.
func (b *buffer) follow(at int64) int64 { return at + int64(b.number(at, offsetSize)) }

func (b *buffer) root() table { return b.tableAt(b.follow(0)) }

// A table has numbered fields, which its vtable locates.
type table struct {
	*buffer
	at, vtable int64
	fields     int
}

func (b *buffer) tableAt(at int64) table {
	const vtableHeader = 4
	vtable := at - int64(int32(b.number(at, 4)))
	size := int(b.number(vtable, 2))
	if size < vtableHeader {
		b.fail("there is no table at offset %d", at)
	}
	return table{b, at, vtable + vtableHeader, (size - vtableHeader) / 2}
}

// field returns the position of a field, or 0 if it is absent.
func (t table) field(number int) int64 {
	if number >= t.fields {
		return 0
	}
	if offset := t.number(t.vtable+2*int64(number), 2); offset != 0 {
		return t.at + int64(offset)
	}
	return 0
}

func (t table) scalar(field int, size int64, byDefault uint64) uint64 {
	if at := t.field(field); at != 0 {
		return t.number(at, size)
	}
	return byDefault
}

func (t table) uint8(field int, byDefault uint8) uint8 {
	return uint8(t.scalar(field, 1, uint64(byDefault)))
}

func (t table) uint32(field int) uint32 { return uint32(t.scalar(field, 4, 0)) }

func (t table) uint64(field int) uint64 { return t.scalar(field, 8, 0) }

// required is field for one that must be present.
func (t table) required(field int) int64 {
	at := t.field(field)
	if at == 0 {
		t.fail("the table at offset %d lacks field %d", t.at, field)
	}
	return at
}

// require reads a struct that must be present.
func (t table) require(field int, into []byte) { t.read(into, t.required(field)) }

// table returns a table that must be present.
func (t table) table(field int) table { return t.tableAt(t.follow(t.required(field))) }

// A vector has length elements, the first of them at a position.
type vector struct {
	*buffer
	at, length int64
}

// vector returns a vector that must be present.
func (t table) vector(field int, elementSize int64) vector {
	at := t.follow(t.required(field))
	length := int64(t.number(at, 4))
	if !t.has(at+4, length*elementSize) {
		length = 0
	}
	return vector{t.buffer, at + 4, length}
}

// bytes returns a copy of a string or a vector of bytes, or nil if that is absent.
func (t table) bytes(field int, limit int64) []byte {
	if t.field(field) == 0 {
		return nil
	}
	const allowance = 1 << 20 // for writers that share equal strings
	v := t.vector(field, 1)
	t.copied += v.length
	t.atMost(t.copied, t.size+allowance, "bytes in its fields")
	data := make([]byte, t.atMost(v.length, limit, "bytes in one field"))
	t.read(data, v.at)
	return data
}

func (v vector) table(i int64) table {
	if i >= v.length {
		v.fail("element %d of %d is named", i, v.length)
	}
	return v.tableAt(v.follow(v.at + i*offsetSize))
}

// uint32 returns a number from a vector of numbers, or of structs that are made of them.
func (v vector) uint32(i int64) int64 { return int64(v.number(v.at+4*i, 4)) }

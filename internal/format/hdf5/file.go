// Package hdf5 encodes the metadata of an HDF5 file, for a caller who supplies
// the bulk data behind it. It does no I/O.
//
// It follows the HDF5 File Format Specification 3.0 and needs HDF5 1.10 to read.
// The key structure is the implicit chunk index: chunk i of a dataset lies at its
// address plus i times the size of a chunk, so the metadata does not grow with
// the data.
package hdf5

import (
	"encoding/binary"
	"math/bits"

	"github.com/zarrfs/zarrfs/internal/codec/checksum"
)

// undefined is the address of what does not exist, and the unlimited length.
const undefined = -1

// An Object is a [*Group], a [*Dataset] or a [*NamedType].
type Object interface {
	// messages writes whatever the object's header points to, and returns the
	// header's content.
	messages(w *writer) []message
}

// A Header is all the metadata of a file, which comes before the data.
type Header struct {
	root      *Group
	size      int64
	addresses map[Object]int64
}

// NewHeader lays out the metadata below root. From then on, only the Address of
// datasets may change.
func NewHeader(root *Group) *Header {
	// No size depends on an address, so a dry run finds where everything goes.
	h := &Header{root: root, addresses: map[Object]int64{}}
	h.size = int64(len(h.Encode(0)))
	return h
}

// Size returns the length of what [Header.Encode] returns.
func (h *Header) Size() int64 { return h.size }

// Encode returns the first bytes of a file of fileSize bytes.
func (h *Header) Encode(fileSize int64) []byte {
	const superblockSize = 48
	w := &writer{file: make([]byte, superblockSize, max(h.size, superblockSize)), addresses: h.addresses}
	root := w.object(h.root)
	superblock := fields("\x89HDF\r\n\x1a\n").u8(3, 8, 8, 0).u64(0, undefined, fileSize, root)
	copy(w.file, superblock.checksummed())
	return w.file
}

// A writer appends structures to a file.
type writer struct {
	file      []byte
	addresses map[Object]int64
	heap      collection
}

// put appends a structure and returns its address.
func (w *writer) put(structure []byte) int64 {
	w.file = append(w.file, structure...)
	return int64(len(w.file) - len(structure))
}

// The types of header message.
const (
	dataspaceMessage     = 0x01
	linkInfoMessage      = 0x02
	datatypeMessage      = 0x03
	fillValueMessage     = 0x05
	linkMessage          = 0x06
	layoutMessage        = 0x08
	groupInfoMessage     = 0x0a
	attributeMessage     = 0x0c
	attributeInfoMessage = 0x15
)

// maxMessageSize is the most that an object header can hold in one message.
const maxMessageSize = 1<<16 - 1

type message struct {
	kind  int
	body  fields
	order int // of creation, for an attribute
}

// object writes an object header of version 2 and returns its address.
func (w *writer) object(o Object) int64 {
	var body fields
	for _, m := range o.messages(w) {
		body = body.u8(m.kind).u16(len(m.body)).u8(0).u16(m.order).bytes(m.body)
	}
	const fourByteSize, attributeOrderTracked = 0x02, 0x04
	header := fields("OHDR").u8(2, fourByteSize|attributeOrderTracked).u32(len(body)).bytes(body)
	w.addresses[o] = w.put(header.checksummed())
	return w.addresses[o]
}

// fields builds a structure from little-endian fields.
type fields []byte

func (f fields) bytes(data []byte) fields { return append(f, data...) }
func (f fields) name(name string) fields  { return append(append(f, name...), 0) }
func (f fields) u8(values ...int) fields  { return appendEach(f, 1, values) }
func (f fields) u16(values ...int) fields { return appendEach(f, 2, values) }
func (f fields) u32(values ...int) fields { return appendEach(f, 4, values) }

func (f fields) u64(values ...int64) fields { return appendEach(f, 8, values) }

// sized appends values of width bytes each.
func (f fields) sized(width int, values ...int64) fields { return appendEach(f, width, values) }

func appendEach[T int | int64](f fields, width int, values []T) fields {
	for _, value := range values {
		f = binary.LittleEndian.AppendUint64(f, uint64(value))[:len(f)+width]
	}
	return f
}

func (f fields) checksummed() fields {
	return binary.LittleEndian.AppendUint32(f, checksum.Lookup3(f, 0))
}

func (f fields) paddedTo(size int) fields { return append(f, make([]byte, size-len(f))...) }

// widthOf returns how many bytes a field needs to hold values up to limit.
func widthOf(limit int64) int { return max(bits.Len64(uint64(limit))+7, 8) / 8 }

package ifd

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/format/paged"
	"github.com/zarrfs/zarrfs/store"
)

// MaxValuesSize is the size in bytes of the largest field that is read whole. Tables of
// offsets are read an entry at a time, and have no limit.
const MaxValuesSize = 32 << 20

// maxEntries is how many fields a directory may have: one for every tag.
const maxEntries = 1 << 16

// SignatureSize is how many bytes [HasSignature] needs.
const SignatureSize = 4

// HasSignature reports whether a file that starts like that is a TIFF or a BigTIFF.
func HasSignature(start []byte) bool {
	return len(start) >= SignatureSize && slices.Contains([]string{"II*\x00", "MM\x00*", "II+\x00", "MM\x00+"}, string(start[:SignatureSize]))
}

// Damaged returns the error for a file that contradicts the format or itself.
func Damaged(format string, args ...any) error {
	return fmt.Errorf("the TIFF is damaged: %w", fmt.Errorf(format, args...))
}

// A Reader reads the directories of one version of a file. It keeps nothing outside the
// cache, and is safe for concurrent use.
type Reader struct {
	File store.File
	// BigEndian is the byte order of the fields, and of the samples.
	BigEndian bool
	// First is the offset of the first directory.
	First int64

	pages *paged.Reader
	info  store.Info
	// wordSize is that of offsets: 4, or 8 in a BigTIFF.
	wordSize int64
}

// IsTIFF reports whether a file has the signature. What it reads for that serves [NewReader] too.
func IsTIFF(ctx context.Context, file store.File, c *cache.Cache) (bool, error) {
	r := &Reader{File: file, pages: paged.NewReader(file, c, cache.Index), info: file.Info()}
	start, err := r.read(ctx, 0, min(SignatureSize, r.info.Size))
	return HasSignature(start), err
}

// NewReader reads the header.
func NewReader(ctx context.Context, file store.File, c *cache.Cache) (*Reader, error) {
	r := &Reader{File: file, pages: paged.NewReader(file, c, cache.Index), info: file.Info(), wordSize: 4}
	header, err := r.read(ctx, 0, 8)
	if err != nil {
		return nil, err
	}
	if !HasSignature(header) {
		return nil, errors.New("it is not a TIFF")
	}
	r.BigEndian = header[0] == 'M'
	const bigVersion = '+'
	if r.unsigned(header[2:4]) == bigVersion {
		r.wordSize = 8
		if size := r.unsigned(header[4:6]); size != 8 {
			return nil, Damaged("its offsets have %d bytes", size)
		}
	}
	first, err := r.read(ctx, r.wordSize, r.wordSize)
	if err != nil {
		return nil, err
	}
	r.First = int64(r.unsigned(first))
	if r.First == 0 {
		return nil, errors.New("the TIFF has no image; its writer may not have finished")
	}
	return r, nil
}

// ExceedsOffsets reports whether the file is longer than its offsets can reach.
func (r *Reader) ExceedsOffsets() bool { return r.wordSize == 4 && r.info.Size > 1<<32 }

// CheckRange fails unless the file has those bytes.
func (r *Reader) CheckRange(offset, length int64) error {
	if offset < 0 || length < 0 || length > r.info.Size-offset {
		return fmt.Errorf("the TIFF is cut short or damaged: it has %d bytes, but refers to %d at offset %d", r.info.Size, uint64(length), uint64(offset))
	}
	return nil
}

// read returns bytes that must not be changed.
func (r *Reader) read(ctx context.Context, offset, length int64) ([]byte, error) {
	if err := r.CheckRange(offset, length); err != nil || length == 0 {
		return nil, err
	}
	return r.pages.Read(ctx, offset, length)
}

// unsigned returns the number in up to eight bytes.
func (r *Reader) unsigned(data []byte) uint64 {
	var word [8]byte
	if r.BigEndian {
		copy(word[8-len(data):], data)
		return binary.BigEndian.Uint64(word[:])
	}
	copy(word[:], data)
	return binary.LittleEndian.Uint64(word[:])
}

// A Directory is an IFD: the fields of one image. It does not change.
type Directory struct {
	Reader *Reader
	// Offset is where it is, and Next where the next one is, or 0.
	Offset, Next int64
	entries      []storedField
}

// A storedField says where the values of a field are.
type storedField struct {
	tag           Tag
	kind          uint16
	count, offset int64
}

// Directory reads the directory at an offset, but none of its values.
func (r *Reader) Directory(ctx context.Context, offset int64) (*Directory, error) {
	countSize, entrySize := int64(2), 4+2*r.wordSize
	if r.wordSize == 8 {
		countSize = 8
	}
	data, err := r.read(ctx, offset, countSize)
	if err != nil {
		return nil, err
	}
	count := r.unsigned(data)
	if offset < 2*r.wordSize || count == 0 || count > maxEntries {
		return nil, Damaged("there is no directory at offset %d", offset)
	}
	start, size := offset+countSize, int64(count)*entrySize
	data, err = r.read(ctx, start, size+r.wordSize)
	if err != nil {
		return nil, err
	}
	d := &Directory{Reader: r, Offset: offset, Next: int64(r.unsigned(data[size:])), entries: make([]storedField, 0, count)}
	for at := int64(0); at < size; at += entrySize {
		valueAt := at + 4 + r.wordSize
		e := storedField{
			tag: Tag(r.unsigned(data[at : at+2])), kind: uint16(r.unsigned(data[at+2 : at+4])),
			// A count that no file can hold is cut, so that sizes do not overflow.
			count: int64(min(r.unsigned(data[at+4:valueAt]), 1<<56)), offset: start + valueAt,
		}
		if e.count*valueSize(e.kind) > r.wordSize {
			e.offset = int64(r.unsigned(data[valueAt : at+entrySize]))
		}
		d.entries = append(d.entries, e)
	}
	return d, nil
}

// valueSize returns 0 for a type that TIFF does not have.
func valueSize(kind uint16) int64 {
	switch kind {
	case typeByte, typeASCII, typeSByte, typeUndefined:
		return 1
	case typeShort, typeSShort:
		return 2
	case typeLong, typeSLong, typeFloat, typeIFD:
		return 4
	case typeRational, typeSRational, typeDouble, typeLong8, typeSLong8, typeIFD8:
		return 8
	}
	return 0
}

// find returns the zero value if there is no such field.
func (d *Directory) find(tag Tag) storedField {
	for _, e := range d.entries {
		if e.tag == tag {
			return e
		}
	}
	return storedField{}
}

// Count returns how many values a field has, which is 0 if it is absent.
func (d *Directory) Count(tag Tag) int64 { return d.find(tag).count }

// Has reports whether a field has any values.
func (d *Directory) Has(tag Tag) bool { return d.Count(tag) > 0 }

// Cost returns the memory that the directory holds.
func (d *Directory) Cost() int64 { return 64 + 24*int64(len(d.entries)) }

// StoredSize returns about how many bytes of the file are the directory and its values.
func (d *Directory) StoredSize() (size int64) {
	wordSize := d.Reader.wordSize
	for _, e := range d.entries {
		size += 4 + 2*wordSize
		if values := e.count * valueSize(e.kind); values > wordSize && values < d.Reader.info.Size {
			size += values
		}
	}
	return size + 2*wordSize
}

// LiesIn reports whether the directory or any of its values starts in a range of the file.
func (d *Directory) LiesIn(offset, length int64) bool {
	within := func(at int64) bool { return at >= offset && at-offset < length }
	return within(d.Offset) || slices.ContainsFunc(d.entries, func(e storedField) bool { return within(e.offset) })
}

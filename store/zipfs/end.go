package zipfs

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/zarrfs/zarrfs/store"
)

// The records of a zip, as PKWARE's APPNOTE.TXT lays them out. Sizes are those
// of their fixed parts.
const (
	localSignature, localSize     = "PK\x03\x04", 30
	centralSignature, centralSize = "PK\x01\x02", 46
	endSignature, endSize         = "PK\x05\x06", 22
	end64Signature, end64Size     = "PK\x06\x06", 56
	locatorSignature, locatorSize = "PK\x06\x07", 20
)

func u16(b []byte, at int) uint16 { return binary.LittleEndian.Uint16(b[at:]) }
func u32(b []byte, at int) uint32 { return binary.LittleEndian.Uint32(b[at:]) }

// i64 saturates far above any file's size, so that sums cannot overflow.
func i64(b []byte, at int) int64 {
	return int64(min(binary.LittleEndian.Uint64(b[at:]), math.MaxInt64/4))
}

func signed(record []byte, signature string) bool {
	return len(record) >= len(signature) && string(record[:len(signature)]) == signature
}

// A directory says where an archive's central directory is.
type directory struct {
	start, size int64
	count       int64 // of entries; some writers let it wrap at 65,536
	shift       int64 // the bytes before the archive that its offsets leave out
}

// A tail is a file whose last bytes are at hand.
type tail struct {
	file  store.File
	start int64
	data  []byte
}

func readTail(ctx context.Context, file store.File) (*tail, error) {
	const longest = end64Size + locatorSize + endSize + math.MaxUint16
	data, err := store.ReadRange(ctx, file, store.Range{Suffix: true, Length: longest})
	return &tail{file, file.Info().Size - int64(len(data)), data}, err
}

func (t *tail) reader(ctx context.Context, offset, length int64) io.Reader {
	if offset >= t.start {
		return io.NewSectionReader(bytes.NewReader(t.data), offset-t.start, length)
	}
	return io.NewSectionReader(store.NewReader(ctx, t.file), offset, length)
}

// record returns the record of that kind at offset, or nil if there is none.
func (t *tail) record(ctx context.Context, offset int64, signature string, size int64) ([]byte, error) {
	if offset < 0 || offset+size > t.start+int64(len(t.data)) {
		return nil, nil
	}
	record := make([]byte, size)
	if _, err := io.ReadFull(t.reader(ctx, offset, size), record); err != nil || !signed(record, signature) {
		return nil, err
	}
	return record, nil
}

// directory looks backwards for the end record. A comment or a stored entry may hold
// something that looks like one, so each candidate must lead to a central directory.
func (t *tail) directory(ctx context.Context) (directory, error) {
	const maxCandidates = 16
	at := len(t.data)
	for range maxCandidates {
		at = bytes.LastIndex(t.data[:at], []byte(endSignature))
		if at < 0 {
			break
		}
		if found, err := t.follow(ctx, at); !errors.Is(err, ErrNotZip) {
			return found, err
		}
	}
	return directory{}, ErrNotZip
}

// follow returns what the end record at t.data[at:] points to.
func (t *tail) follow(ctx context.Context, at int) (directory, error) {
	end := t.data[at:]
	if len(end) < endSize || len(end) < endSize+int(u16(end, 20)) {
		return directory{}, ErrNotZip
	}
	stated := directory{count: int64(u16(end, 10)), size: int64(u32(end, 12)), start: int64(u32(end, 16))}
	disk, position := uint32(u16(end, 4)), t.start+int64(at)
	if at >= locatorSize && signed(t.data[at-locatorSize:], locatorSignature) {
		// The locator's own pointer is off when data was put before the archive.
		for _, offset := range []int64{position - locatorSize - end64Size, i64(t.data, at-locatorSize+8)} {
			end64, err := t.record(ctx, offset, end64Signature, end64Size)
			if err != nil {
				return directory{}, err
			}
			if end64 != nil {
				stated = directory{count: i64(end64, 32), size: i64(end64, 40), start: i64(end64, 48)}
				disk, position = u32(end64, 16), offset
				break
			}
		}
	}
	trailed := len(bytes.TrimLeft(end[endSize+int(u16(end, 20)):], "\x00\r\n")) > 0
	found, err := t.place(ctx, stated, position, trailed)
	if err == nil && disk != 0 {
		err = fmt.Errorf("this is part %d of a split archive; join the parts with \"zip -s 0\"", int64(disk)+1)
	}
	return found, err
}

// place finds the stated directory, which ends at or before position. trailed says
// that other data follows the end record.
func (t *tail) place(ctx context.Context, d directory, position int64, trailed bool) (directory, error) {
	shift := position - d.size - d.start
	if shift == 0 && (d.size > 0 || position == 0) {
		return d, nil
	}
	if shift < 0 || d.size == 0 {
		return directory{}, ErrNotZip
	}
	// An archive with data on both sides is an entry of one that was cut short.
	shifts := []int64{shift, 0}
	if trailed {
		shifts = shifts[1:]
	}
	for _, d.shift = range shifts {
		if first, err := t.record(ctx, d.start+d.shift, centralSignature, centralSize); first != nil || err != nil {
			d.start += d.shift
			return d, err
		}
	}
	return directory{}, ErrNotZip
}

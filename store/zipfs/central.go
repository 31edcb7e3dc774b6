package zipfs

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/zarrfs/zarrfs/store"
)

// Limits on an archive.
const (
	maxNodes         = 64_000_000    // files and folders; one more entry must still fit in idMask
	maxDirectorySize = 4_000_000_000 // so that 32 bits can point into the names
)

var errDamaged = errors.New("the archive's central directory is damaged")

// A header is what the central directory says about a file.
type header struct {
	offset           int64 // of its local header
	compressed, size int64
	crc              uint32
	modified         uint32
	method           uint16
	flags            flags
}

type flags uint8

const (
	isFile flags = 1 << iota
	isEncrypted
	isLink
	hasUnixTime // otherwise the time is MS-DOS's
	isLarge     // its sizes are in index.large
)

const (
	methodStored    = 0
	methodDeflated  = 8
	methodDeflate64 = 9
)

func (h *header) isDeflated() bool { return h.method == methodDeflated || h.method == methodDeflate64 }

// unreadable says why the entry's content cannot be had, or returns "".
func (h *header) unreadable() string {
	bestRatio := int64(1032) // 258 bytes in two bits
	if h.method == methodDeflate64 {
		bestRatio = 29128 // 65,538 bytes in 18 bits
	}
	switch {
	case h.flags&isEncrypted != 0:
		return "it is encrypted"
	case h.flags&isLink != 0:
		return "it is a symbolic link"
	case h.method != methodStored && !h.isDeflated():
		return fmt.Sprintf("it is compressed by method %d, and only stored, deflated and Deflate64 entries are supported", h.method)
	case h.method == methodStored && h.size != h.compressed, h.size/bestRatio > h.compressed:
		return fmt.Sprintf("its size of %d bytes does not go with the %d that it takes up", h.size, h.compressed)
	}
	return ""
}

func (h *header) modTime() time.Time {
	if h.flags&hasUnixTime != 0 {
		return time.Unix(int64(h.modified), 0)
	}
	t := int(h.modified)
	return time.Date(1980+t>>25, time.Month(t>>21&15), t>>16&31, t>>11&31, t>>5&63, t&31*2, 0, time.Local)
}

func readIndex(ctx context.Context, file store.File) (*index, error) {
	end, err := readTail(ctx, file)
	if err != nil {
		return nil, err
	}
	d, err := end.directory(ctx)
	switch {
	case err != nil:
		return nil, err
	case d.count > d.size/centralSize:
		return nil, fmt.Errorf("%w: %d entries cannot fit in %d bytes", errDamaged, d.count, d.size)
	case d.count > maxNodes || d.size > maxDirectorySize:
		return nil, fmt.Errorf("it lists %d entries in %d bytes, above the limit of %d in %d; split it into several archives",
			d.count, d.size, maxNodes, int64(maxDirectorySize))
	}
	// A few large reads suit a remote archive, and need no copy of the whole.
	window := d.size
	if window > 4<<20 {
		window = min(max(d.size/8, 2<<20), 64<<20)
	}
	records := bufio.NewReaderSize(end.reader(ctx, d.start, d.size), int(window))
	b := newBuilder(int(d.count))
	count := int64(0)
	for left := d.size; left > 0; count++ {
		record, err := nextRecord(records)
		if err != nil {
			return nil, fmt.Errorf("entry %d: %w", count+1, err)
		}
		left -= int64(len(record))
		name, h := parseRecord(record)
		h.offset += d.shift
		b.add(name, &h)
		if len(b.nodes) > maxNodes || int64(len(b.names)) > maxDirectorySize {
			return nil, fmt.Errorf("it has more than %d files and folders; split it into several archives", maxNodes)
		}
	}
	if uint16(count) != uint16(d.count) {
		return nil, fmt.Errorf("%w: it holds %d entries instead of %d", errDamaged, count, d.count)
	}
	return b.finish(file.Info().Version, d.start), nil
}

// nextRecord returns bytes that are valid until the next call.
func nextRecord(records *bufio.Reader) ([]byte, error) {
	record, err := records.Peek(centralSize)
	if err == nil {
		if !signed(record, centralSignature) {
			return nil, errDamaged
		}
		record, err = records.Peek(centralSize + int(u16(record, 28)) + int(u16(record, 30)) + int(u16(record, 32)))
	}
	if errors.Is(err, io.EOF) || errors.Is(err, bufio.ErrBufferFull) {
		return nil, errDamaged
	} else if err != nil {
		return nil, err
	}
	_, err = records.Discard(len(record))
	return record, err
}

// parseRecord returns an entry's name in UTF-8, and its header.
func parseRecord(record []byte) ([]byte, header) {
	const unixHost, typeMask, typeLink, typeFolder = 3, 0o170000, 0o120000, 0o040000
	h := header{
		method: u16(record, 10), modified: u32(record, 12), crc: u32(record, 16),
		compressed: int64(u32(record, 20)), size: int64(u32(record, 24)), offset: int64(u32(record, 42)),
		flags: isFile,
	}
	if u16(record, 8)&1 != 0 {
		h.flags |= isEncrypted
	}
	nameEnd := centralSize + int(u16(record, 28))
	name := h.readExtra(record[nameEnd:nameEnd+int(u16(record, 30))], record[centralSize:nameEnd])
	if kind := u16(record, 40) & typeMask; record[5] == unixHost && kind == typeLink {
		h.flags |= isLink
	} else if record[5] == unixHost && kind == typeFolder && h.size == 0 {
		h.flags &^= isFile
	}
	// Info-ZIP writes UTF-8 without saying so, so the flag for it is no guide.
	if !utf8.Valid(name) {
		name, _ = charmap.CodePage437.NewDecoder().Bytes(name) // every byte has a meaning
	}
	return name, h
}

// readExtra applies an entry's extra fields, and returns its name.
func (h *header) readExtra(extra, name []byte) []byte {
	const zip64, unixTime, unicodePath = 0x0001, 0x5455, 0x7075
	for len(extra) >= 4 && len(extra) >= 4+int(u16(extra, 2)) {
		tag, field := u16(extra, 0), extra[4:4+int(u16(extra, 2))]
		extra = extra[4+len(field):]
		switch {
		case tag == zip64:
			for _, value := range [...]*int64{&h.size, &h.compressed, &h.offset} {
				if *value == math.MaxUint32 && len(field) >= 8 {
					*value, field = i64(field, 0), field[8:]
				}
			}
		case tag == unixTime && len(field) >= 5 && field[0]&1 != 0:
			h.modified, h.flags = u32(field, 1), h.flags|hasUnixTime
		case tag == unicodePath && len(field) > 5 && u32(field, 1) == crc32.ChecksumIEEE(name):
			name = field[5:]
		}
	}
	return name
}

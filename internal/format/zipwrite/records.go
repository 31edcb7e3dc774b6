package zipwrite

import (
	"encoding/binary"
	"io/fs"
	"math"
	"time"
)

// The records are those of PKWARE's APPNOTE.TXT, sections 4.3 and 4.5.3.
const (
	localSignature      = 0x04034b50
	descriptorSignature = 0x08074b50
	centralSignature    = 0x02014b50
	end64Signature      = 0x06064b50
	locatorSignature    = 0x07064b50
	endSignature        = 0x06054b50

	zip64Version = 45
	madeOnUnix   = 3 << 8
	regularFile  = 0o100000

	sumFollowsData = 1 << 3
	nameIsUTF8     = 1 << 11

	// Where a local header has its time, and its CRC-32 after that.
	timeOffset = 10
	sumOffset  = 14
)

// A record is little-endian fields.
type record []byte

func (r record) u16(n int) record    { return binary.LittleEndian.AppendUint16(r, uint16(n)) }
func (r record) u32(n uint32) record { return binary.LittleEndian.AppendUint32(r, n) }
func (r record) u64(n int64) record  { return binary.LittleEndian.AppendUint64(r, uint64(n)) }

// An entry is a file in the archive.
type entry struct {
	name         string
	flags        int
	modified     uint32
	sum          uint32
	size, offset int64
}

func dosTime(t time.Time) uint32 {
	t = t.Local()
	if t.Year() < 1980 || t.Year() > 2107 {
		t = time.Date(1980, 1, 1, 0, 0, 0, 0, time.UTC)
	}
	date := (t.Year()-1980)<<9 | int(t.Month())<<5 | t.Day()
	return uint32(date)<<16 | uint32(t.Hour()<<11|t.Minute()<<5|t.Second()/2)
}

func saturate(n int64) uint32 { return uint32(min(n, math.MaxUint32)) }

// shared appends what the local and the central header have in common, and
// returns the ZIP64 extra field for those of numbers that need one.
func (e *entry) shared(r record, size uint32, numbers ...int64) (_, extra record) {
	for _, n := range numbers {
		if n >= math.MaxUint32 {
			extra = extra.u64(n)
		}
	}
	if extra != nil {
		extra = append(record{}.u16(1).u16(len(extra)), extra...)
	}
	const stored = 0
	return r.u16(zip64Version).u16(e.flags).u16(stored).u32(e.modified).u32(e.sum).u32(size).u32(size).u16(len(e.name)).u16(len(extra)), extra
}

func (e *entry) local(r record) record {
	r, extra := e.shared(r.u32(localSignature), saturate(e.size), e.size, e.size)
	return append(append(r, e.name...), extra...)
}

func (e *entry) descriptor(r record) record {
	r = r.u32(descriptorSignature).u32(e.sum)
	if e.size >= math.MaxUint32 {
		return r.u64(e.size).u64(e.size)
	}
	return r.u32(uint32(e.size)).u32(uint32(e.size))
}

func (e *entry) central(r record, mode fs.FileMode) record {
	r, extra := e.shared(r.u32(centralSignature).u16(madeOnUnix|zip64Version), saturate(e.size), e.size, e.size, e.offset)
	r = r.u16(0).u16(0).u16(0).u32((regularFile | uint32(mode)) << 16).u32(saturate(e.offset))
	return append(append(r, e.name...), extra...)
}

// ending returns the records that follow the central directory. It includes the ZIP64
// records whatever the archive's size.
func ending(entries, start, size int64, comment string) record {
	const restOfEnd64 = 44
	few := int(min(entries, math.MaxUint16))
	r := record{}.u32(end64Signature).u64(restOfEnd64).u16(madeOnUnix | zip64Version).u16(zip64Version).u32(0).u32(0)
	r = r.u64(entries).u64(entries).u64(size).u64(start)
	r = r.u32(locatorSignature).u32(0).u64(start + size).u32(1)
	r = r.u32(endSignature).u16(0).u16(0).u16(few).u16(few).u32(saturate(size)).u32(saturate(start))
	return append(r.u16(len(comment)), comment...)
}

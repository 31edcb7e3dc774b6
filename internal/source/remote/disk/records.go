package disk

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"sync"
)

// Format 1. All numbers are little-endian, and missing bytes count as zeros.
//
//	counter  8 bytes in a page of their own: how much the ring has ever taken
//	table    buckets of 32 slots: 8 bytes of ID, position 8, start 4, length 4
//	ring     records: ID 32, start 4, length 4, data, CRC-32C 4, CRC-32 4
//
// An ID stands for one page of one version of a file, and a record holds a
// part of that page. A position is a value of the counter.
const (
	pageSize       = 128 << 10
	tableStart     = 4096
	slotSize       = 24
	slotsPerBucket = 32
	bucketSize     = slotSize * slotsPerBucket
	// tableShare of the file gives a slot for every 3 KiB of the ring.
	tableShare = 128
	headerSize = sha256.Size + 8
	overhead   = headerSize + 8
)

var order = binary.LittleEndian

type layout struct{ buckets, ringStart, ringSize uint64 }

func newLayout(size int64) layout {
	buckets := uint64(size) / tableShare / bucketSize
	ringStart := tableStart + buckets*bucketSize
	return layout{buckets, ringStart, uint64(size) - ringStart}
}

type pageID [sha256.Size]byte

func idOf(name string, page int64) pageID {
	return sha256.Sum256(order.AppendUint64([]byte(name), uint64(page)))
}

type slot struct {
	id, position  uint64
	start, length uint32
}

type bucket struct {
	offset int64
	slots  [slotsPerBucket]slot
}

func (c *Cache) readBucket(id pageID) bucket {
	b := bucket{offset: int64(tableStart + order.Uint64(id[8:])%c.buckets*bucketSize)}
	var raw [bucketSize]byte
	_, _ = c.file.ReadAt(raw[:], b.offset) // what cannot be read is empty
	for i := range b.slots {
		s := raw[i*slotSize:]
		b.slots[i] = slot{order.Uint64(s), order.Uint64(s[8:]), order.Uint32(s[16:]), order.Uint32(s[20:])}
	}
	return b
}

func appendHeader(record []byte, id pageID, start, length uint32) []byte {
	return order.AppendUint32(order.AppendUint32(append(record, id[:]...), start), length)
}

// checksum joins two CRCs that processors compute quickly into 64 bits.
func checksum(data []byte) uint64 {
	return uint64(crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli))) | uint64(crc32.ChecksumIEEE(data))<<32
}

type recordBuffer [pageSize + overhead]byte

var recordBuffers = sync.Pool{New: func() any { return new(recordBuffer) }}

// get fills p from start within a page, if one intact record holds all of it.
func (c *Cache) get(id pageID, p []byte, start int) bool {
	buffer := recordBuffers.Get().(*recordBuffer)
	defer recordBuffers.Put(buffer)
	for _, s := range c.readBucket(id).slots {
		if s.id != order.Uint64(id[:]) || s.length > pageSize || start < int(s.start) || start+len(p) > int(s.start)+int(s.length) {
			continue
		}
		record := buffer[:s.length+overhead]
		if _, err := c.file.ReadAt(record, int64(c.ringStart+s.position%c.ringSize)); err != nil {
			continue
		}
		body, sum := record[:headerSize+s.length], record[headerSize+s.length:]
		if bytes.HasPrefix(body, appendHeader(nil, id, s.start, s.length)) && checksum(body) == order.Uint64(sum) {
			copy(p, body[headerSize+start-int(s.start):])
			return true
		}
	}
	return false
}

// put stores data as the bytes from start within a page.
func (c *Cache) put(id pageID, data []byte, start int) {
	if uint64(len(data)+overhead) > c.usableRing() {
		return
	}
	buffer := recordBuffers.Get().(*recordBuffer)
	defer recordBuffers.Put(buffer)
	s := slot{id: order.Uint64(id[:]), start: uint32(start), length: uint32(len(data))}
	record := append(appendHeader(buffer[:0], id, s.start, s.length), data...)
	record = order.AppendUint64(record, checksum(record))
	var err error
	if s.position, err = c.allocate(uint64(len(record))); err == nil {
		_, err = c.file.WriteAt(record, int64(c.ringStart+s.position%c.ringSize))
	}
	if err == nil {
		err = c.link(id, s)
	}
	if err != nil && !errors.Is(err, os.ErrClosed) {
		c.warn.Do(func() { c.log.Warn("cannot write to the disk cache; reads go on without it", "error", err) })
	}
}

func (c *Cache) usableRing() uint64 { return c.ringSize - c.lent.Load() }

// allocate takes room in the ring. Two processes may rarely get the same room,
// which costs one of them its record.
func (c *Cache) allocate(length uint64) (position uint64, err error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	var counter [8]byte
	if _, err := c.file.ReadAt(counter[:], 0); err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	position = order.Uint64(counter[:]) % (1 << 62) // so that a damaged counter cannot overflow
	if offset := position % c.ringSize; offset+length > c.usableRing() {
		position += c.ringSize - offset
	}
	_, err = c.file.WriteAt(order.AppendUint64(nil, position+length), 0)
	return position, err
}

// link enters a record in the table. It takes an empty slot, that of a record whose
// bytes the new one covers, or else that of the oldest.
func (c *Cache) link(id pageID, s slot) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	b := c.readBucket(id)
	victim, oldest := 0, uint64(0)
	for i, old := range b.slots {
		if old.length == 0 || old.id == s.id && old.start >= s.start && old.start+old.length <= s.start+s.length {
			victim = i
			break
		}
		// A position just ahead of s is that of a later record, and counts as young. One far
		// ahead is damaged, and wraps around to count as very old.
		if age := s.position + c.ringSize - old.position; age > oldest {
			victim, oldest = i, age
		}
	}
	raw := order.AppendUint64(order.AppendUint64(make([]byte, 0, slotSize), s.id), s.position)
	_, err := c.file.WriteAt(order.AppendUint32(order.AppendUint32(raw, s.start), s.length), b.offset+int64(victim)*slotSize)
	return err
}

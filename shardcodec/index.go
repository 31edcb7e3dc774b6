package shardcodec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"math"
)

const (
	wordSize     = 8
	checksumSize = 4
	// absent is the offset and the length of a chunk that is not stored.
	absent = math.MaxUint64
)

// An Index says where the chunks of one shard lie.
type Index struct {
	level *Level
	words []byte
}

// ParseIndex checks and adopts the first or last [Level.IndexSize] bytes of a
// shard, or the whole shard if it is shorter.
func (l *Level) ParseIndex(encoded []byte, shardSize int64) (Index, error) {
	size := l.IndexSize()
	if int64(len(encoded)) != size || shardSize < size {
		return Index{}, fmt.Errorf("it has %d bytes, too few for its index of %d", shardSize, size)
	}
	for range l.checksums {
		end := len(encoded) - checksumSize
		if checksum(encoded[:end]) != binary.LittleEndian.Uint32(encoded[end:]) {
			return Index{}, errors.New("its index does not match its crc32c checksum")
		}
		encoded = encoded[:end]
	}
	first, end := uint64(0), uint64(shardSize-size)
	if l.IndexAtStart {
		first, end = uint64(size), uint64(shardSize)
	}
	index := Index{l, encoded}
	for slot := range index.slots() {
		offset, length := index.entry(slot)
		if offset == absent && length == absent {
			continue
		}
		if offset < first || offset > end || length > end-offset {
			return Index{}, fmt.Errorf("its index puts %d bytes at offset %d, but chunks can lie only from %d to %d",
				length, offset, first, end)
		}
	}
	return index, nil
}

// Find returns the bytes of the shard that hold a slot's chunk, if it is stored.
func (x Index) Find(slot Slot) (offset, length int64, stored bool) {
	start, size := x.entry(slot)
	return int64(start), int64(size), start != absent
}

func (x Index) entry(slot Slot) (offset, length uint64) {
	order := x.level.byteOrder
	return order.Uint64(x.words[slot*wordSize:]), order.Uint64(x.words[(slot+x.level.toLength())*wordSize:])
}

func (x Index) slots() iter.Seq[Slot] {
	return func(yield func(Slot) bool) {
		run := x.level.toLength() // this many offsets, then as many lengths
		for start := Slot(0); start < Slot(len(x.words)/wordSize); start += 2 * run {
			for slot := start; slot < start+run; slot++ {
				if !yield(slot) {
					return
				}
			}
		}
	}
}

// toLength returns the distance in the index from a chunk's offset to its length.
func (l *Level) toLength() Slot { return Slot(l.strides[len(l.strides)-1]) }

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

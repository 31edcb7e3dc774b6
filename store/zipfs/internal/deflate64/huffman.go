package deflate64

import (
	"bytes"
	"io"
	"math/bits"
	"slices"
	"sync"
)

// A bitReader gives the bits of a stream, lowest first. Past the end, or after a
// failure, it gives zeros, so that a short code can be looked up there.
type bitReader struct {
	source io.ByteReader
	held   uint64
	count  int
	// err is why the source has no more, and overrun is set once bits were
	// consumed that it did not give.
	err     error
	overrun bool
}

func (b *bitReader) peek(n int) int {
	for b.count < n && b.err == nil {
		var next byte
		next, b.err = b.source.ReadByte()
		if b.err == nil {
			b.held |= uint64(next) << b.count
			b.count += 8
		}
	}
	return int(b.held & (1<<n - 1))
}

func (b *bitReader) skip(n int) {
	if n > b.count {
		b.overrun, n = true, b.count
	}
	b.held >>= n
	b.count -= n
}

func (b *bitReader) take(n int) int {
	value := b.peek(n)
	b.skip(n)
	return value
}

func (b *bitReader) alignToByte() { b.skip(b.count % 8) }

const (
	maxCodeLength = 15
	// tableBits is the length up to which a code is found by one look-up.
	tableBits = 10
)

// A code is a canonical Huffman code: codes of one length are consecutive numbers
// in the order of their symbols, and follow the shorter codes.
type code struct {
	// counts are the numbers of codes by length, and symbols are in the order of their codes.
	counts  [maxCodeLength + 1]int
	symbols []uint16
	// table gives the short codes by the next bits. Its other entries have length 0.
	table [1 << tableBits]struct {
		symbol uint16
		length uint8
	}
}

// newCode takes the length of each symbol's code, which is 0 if it has none.
func newCode(lengths []uint8) (*code, error) {
	c := &code{symbols: make([]uint16, 0, len(lengths))}
	next := 0
	for length := 1; length <= maxCodeLength; length++ {
		next <<= 1
		for symbol, own := range lengths {
			if int(own) != length {
				continue
			}
			if next >= 1<<length {
				return nil, corrupt("a Huffman code has too many symbols")
			}
			c.add(uint16(symbol), next, length)
			next++
		}
	}
	return c, nil
}

func (c *code) add(symbol uint16, value, length int) {
	c.counts[length]++
	c.symbols = append(c.symbols, symbol)
	if length > tableBits {
		return
	}
	// A code is sent highest bit first, and any bits may follow it.
	for i := int(bits.Reverse16(uint16(value)) >> (16 - length)); i < len(c.table); i += 1 << length {
		c.table[i].symbol, c.table[i].length = symbol, uint8(length)
	}
}

func (c *code) decode(b *bitReader) (int, error) {
	if entry := c.table[b.peek(tableBits)]; entry.length > 0 {
		b.skip(int(entry.length))
		return int(entry.symbol), nil
	}
	// first is the lowest code of each length, and shorter counts the codes before it.
	value, first, shorter := 0, 0, 0
	for _, count := range c.counts[1:] {
		value = value<<1 | b.take(1)
		if value-first < count {
			return int(c.symbols[shorter+value-first]), nil
		}
		shorter += count
		first = (first + count) << 1
	}
	return 0, corrupt("a Huffman code is unknown")
}

// fixedCodes returns the codes for literals and distances that the format defines.
var fixedCodes = sync.OnceValues(func() (literals, distances *code) {
	run := func(length uint8, count int) []uint8 { return bytes.Repeat([]uint8{length}, count) }
	// Neither can fail, since both codes are complete.
	literals, _ = newCode(slices.Concat(run(8, 144), run(9, 112), run(7, 24), run(8, 8)))
	distances, _ = newCode(run(5, maxDistanceCodes))
	return literals, distances
})

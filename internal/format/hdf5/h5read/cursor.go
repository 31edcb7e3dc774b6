package h5read

import (
	"bytes"
	"math/bits"
)

const (
	// Undefined is the address of what does not exist.
	Undefined = -1
	// Unlimited is the maximum length of an axis that has none.
	Unlimited = -1
	// maxNumber keeps sums of a few numbers from the file within an int64.
	maxNumber = 1 << 60
)

// widths are how many bytes a file's addresses and lengths take.
type widths struct{ addressSize, lengthSize int }

// A cursor takes little-endian fields from the start of a structure. After a field that is
// missing or too large it returns zeros, so a parser need only call check at the end.
type cursor struct {
	widths
	data   []byte
	failed bool
}

func (w widths) cursor(data []byte) *cursor { return &cursor{widths: w, data: data} }

func (c *cursor) fail() { c.data, c.failed = nil, true }

// check returns an error if any field of the named structure could not be read.
func (c *cursor) check(what string) error {
	if c.failed {
		return damaged("%s is invalid", what)
	}
	return nil
}

// require fails the cursor unless a field has a valid value.
func (c *cursor) require(valid bool) {
	if !valid {
		c.fail()
	}
}

func (c *cursor) bytes(n int) []byte {
	if n < 0 || n > len(c.data) {
		c.fail()
		return nil
	}
	taken := c.data[:n:n]
	c.data = c.data[n:]
	return taken
}

func (c *cursor) skip(n int) { c.bytes(n) }

// word reads a field of n bytes, and reports whether all its bits are set.
func (c *cursor) word(n int) (value uint64, allOnes bool) {
	field := c.bytes(n)
	allOnes = len(field) > 0
	for i, b := range field {
		allOnes = allOnes && b == 0xff
		if i < 8 {
			value |= uint64(b) << (8 * i)
		} else if b != 0 {
			value = 1<<64 - 1
		}
	}
	return value, allOnes
}

func (c *cursor) number(n int) int64 {
	value, _ := c.word(n)
	if value > maxNumber {
		c.fail()
		return 0
	}
	return int64(value)
}

func (c *cursor) u8() int       { return int(c.number(1)) }
func (c *cursor) u16() int      { return int(c.number(2)) }
func (c *cursor) u32() int      { return int(c.number(4)) }
func (c *cursor) length() int64 { return c.number(c.lengthSize) }

func (c *cursor) numbers(count, size int) []int64 {
	values := make([]int64, count)
	for i := range values {
		values[i] = c.number(size)
	}
	return values
}

// optional reads a field in which all ones stand for [Undefined] or [Unlimited].
func (c *cursor) optional(n int) int64 {
	value, allOnes := c.word(n)
	if allOnes {
		return Undefined
	}
	return int64(min(value, maxNumber))
}

func (c *cursor) address() int64 { return c.optional(c.addressSize) }

// name reads text that ends in a NUL, and is padded to a multiple of alignment.
func (c *cursor) name(alignment int) string {
	end := bytes.IndexByte(c.data, 0)
	if end < 0 {
		c.fail()
		return ""
	}
	return string(untilNUL(c.bytes(alignUp(end+1, alignment))))
}

func untilNUL(text []byte) []byte {
	text, _, _ = bytes.Cut(text, []byte{0})
	return text
}

func alignUp(n, alignment int) int { return (n + alignment - 1) / alignment * alignment }

// widthOf returns how many bytes a field needs to hold values up to limit.
func widthOf(limit int64) int { return log2(limit)/8 + 1 }

// log2 rounds down, and is 0 for 0.
func log2(n int64) int { return max(bits.Len64(uint64(n))-1, 0) }

func isPowerOfTwo(n int64) bool { return n > 0 && n&(n-1) == 0 }

// Package deflate64 decompresses Deflate64, which is method 9 of the zip format
// and what Windows uses for large archives.
//
// It is Deflate (RFC 1951) with three changes: the window has 64 KiB, the distance
// codes 30 and 31 reach its far half, and the length code 285 has 16 extra bits.
package deflate64

import (
	"errors"
	"fmt"
	"io"
)

const (
	windowSize = 64 << 10
	// batchSize is about how much is decoded at a time.
	batchSize = 128 << 10

	endOfBlock       = 256
	maxLiteralCodes  = 286
	maxDistanceCodes = 32
)

// The kinds of block.
const (
	storedBlock = iota
	fixedBlock
	dynamicBlock
)

func corrupt(why string) error { return fmt.Errorf("corrupt Deflate64 data: %s", why) }

// A Reader gives the decompressed content of a stream.
type Reader struct {
	bits bitReader
	// history holds the window, and then from unread on what Read has yet to give.
	history []byte
	unread  int
	err     error

	inBlock, isLast bool
	// storedLeft is how many bytes a stored block still has. The codes are nil in one.
	storedLeft          int
	literals, distances *code
}

// NewReader returns a reader of the stream in source.
func NewReader(source io.ByteReader) *Reader {
	return &Reader{bits: bitReader{source: source}}
}

func (r *Reader) Read(p []byte) (int, error) {
	for r.unread == len(r.history) {
		if r.err != nil {
			return 0, r.err
		}
		r.err = r.decodeBatch()
	}
	n := copy(p, r.history[r.unread:])
	r.unread += n
	return n, nil
}

func (r *Reader) decodeBatch() error {
	if excess := len(r.history) - windowSize; excess > 0 {
		r.history = r.history[:copy(r.history, r.history[excess:])]
	}
	r.unread = len(r.history)
	for len(r.history)-r.unread < batchSize {
		var err error
		switch {
		case !r.inBlock && r.isLast:
			return io.EOF
		case !r.inBlock:
			err = r.startBlock()
		case r.literals == nil:
			r.copyStored()
		default:
			err = r.decodeSymbol()
		}
		// What was decoded from bits that are not there is of no use.
		if r.bits.overrun {
			r.history = r.history[:r.unread]
			if errors.Is(r.bits.err, io.EOF) {
				return io.ErrUnexpectedEOF
			}
			return r.bits.err
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) startBlock() error {
	r.inBlock, r.isLast = true, r.bits.take(1) == 1
	switch r.bits.take(2) {
	case storedBlock:
		r.bits.alignToByte()
		r.literals, r.distances = nil, nil
		r.storedLeft = r.bits.take(16)
		if r.bits.take(16) != r.storedLeft^0xffff {
			return corrupt("the length of a stored block does not match its complement")
		}
		return nil
	case fixedBlock:
		r.literals, r.distances = fixedCodes()
		return nil
	case dynamicBlock:
		return r.readCodes()
	}
	return corrupt("a block is of an unknown kind")
}

func (r *Reader) copyStored() {
	for ; r.storedLeft > 0 && !r.bits.overrun; r.storedLeft-- {
		r.history = append(r.history, byte(r.bits.take(8)))
	}
	r.inBlock = false
}

// readCodes reads the two codes of a dynamic block, which are given by their
// lengths, and those in a third code.
func (r *Reader) readCodes() error {
	literalCount := r.bits.take(5) + 257
	distanceCount := r.bits.take(5) + 1
	lengthCount := r.bits.take(4) + 4
	if literalCount > maxLiteralCodes {
		return corrupt("a block has too many codes")
	}
	order := [...]int{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}
	var lengthLengths [len(order)]uint8
	for _, symbol := range order[:lengthCount] {
		lengthLengths[symbol] = uint8(r.bits.take(3))
	}
	lengthCode, err := newCode(lengthLengths[:])
	if err != nil {
		return err
	}
	lengths, err := r.readLengths(lengthCode, literalCount+distanceCount)
	if err != nil {
		return err
	}
	if r.literals, err = newCode(lengths[:literalCount]); err != nil {
		return err
	}
	r.distances, err = newCode(lengths[literalCount:])
	return err
}

func (r *Reader) readLengths(lengthCode *code, count int) ([]uint8, error) {
	lengths := make([]uint8, 0, count)
	for len(lengths) < count {
		symbol, err := lengthCode.decode(&r.bits)
		if err != nil {
			return nil, err
		}
		length, repeats := uint8(symbol), 1
		switch symbol {
		case 16:
			if len(lengths) == 0 {
				return nil, corrupt("a code length is repeated before there is one")
			}
			length, repeats = lengths[len(lengths)-1], 3+r.bits.take(2)
		case 17:
			length, repeats = 0, 3+r.bits.take(3)
		case 18:
			length, repeats = 0, 11+r.bits.take(7)
		}
		if len(lengths)+repeats > count {
			return nil, corrupt("a block has too many code lengths")
		}
		for range repeats {
			lengths = append(lengths, length)
		}
	}
	return lengths, nil
}

// decodeSymbol decodes a literal, a match or the end of the block.
func (r *Reader) decodeSymbol() error {
	symbol, err := r.literals.decode(&r.bits)
	switch {
	case err != nil:
		return err
	case symbol < endOfBlock:
		r.history = append(r.history, byte(symbol))
		return nil
	case symbol == endOfBlock:
		r.inBlock = false
		return nil
	case symbol >= maxLiteralCodes:
		return corrupt("a length code is unknown")
	}
	length := r.matchLength(symbol)
	if symbol, err = r.distances.decode(&r.bits); err != nil {
		return err
	}
	distance := r.matchDistance(symbol)
	if distance > len(r.history) {
		return corrupt("a match starts before the data")
	}
	// A match may overlap its own output, so that each pass has more to copy from.
	start := len(r.history) - distance
	for length > 0 {
		n := min(length, len(r.history)-start)
		r.history = append(r.history, r.history[start:start+n]...)
		length -= n
	}
	return nil
}

// matchLength reads the extra bits of a length. From the ninth code on, every
// four codes have one more.
func (r *Reader) matchLength(symbol int) int {
	n := symbol - endOfBlock - 1
	switch {
	case symbol == maxLiteralCodes-1:
		return 3 + r.bits.take(16)
	case n < 8:
		return 3 + n
	}
	extra := n/4 - 1
	return 3 + (4+n%4)<<extra + r.bits.take(extra)
}

// matchDistance reads the extra bits of a distance. From the fifth code on, every
// two codes have one more.
func (r *Reader) matchDistance(symbol int) int {
	if symbol < 4 {
		return 1 + symbol
	}
	extra := symbol/2 - 1
	return 1 + (2+symbol%2)<<extra + r.bits.take(extra)
}

package pco

import (
	"encoding/binary"
	"errors"
	"fmt"
)

var errCutShort = errors.New("it is cut short")

// A bitReader reads the lowest bits of each byte first. Past the end it reads zeros, so
// that loops need not check, and the next call of align or end fails.
type bitReader struct {
	data     []byte
	position uint // in bits
}

// peekBits is how many bits of a peek are certain to be data.
const peekBits = 57

func (r *bitReader) peek() uint64 {
	at := r.position / 8
	if at+8 <= uint(len(r.data)) {
		return binary.LittleEndian.Uint64(r.data[at:]) >> (r.position % 8)
	}
	return r.peekAtEnd()
}

func (r *bitReader) peekAtEnd() uint64 {
	var padded [8]byte
	copy(padded[:], r.data[min(r.position/8, uint(len(r.data))):])
	return binary.LittleEndian.Uint64(padded[:]) >> (r.position % 8)
}

// read returns the next n bits, at most 64.
func (r *bitReader) read(n uint) uint64 {
	if n > peekBits {
		low := r.read(32)
		return low | r.read(n-32)<<32
	}
	value := r.peek() & maskOf(n)
	r.position += n
	return value
}

func maskOf(bits uint) uint64 { return 1<<bits - 1 }

func (r *bitReader) left() int { return 8*len(r.data) - int(r.position) }

func (r *bitReader) overran() bool { return r.left() < 0 }

// explain prefers the end of the data, as a cause, to whatever the zeros after it led to.
func (r *bitReader) explain(err error) error {
	if r.overran() {
		return errCutShort
	}
	return err
}

// align skips the zeros up to the next whole byte.
func (r *bitReader) align() error {
	if r.read(-r.position%8) != 0 {
		return errors.New("its padding is not zero")
	}
	return r.explain(nil)
}

func (r *bitReader) end() error {
	if r.left() > 0 {
		return fmt.Errorf("%d bytes follow its end", r.left()/8)
	}
	return r.explain(nil)
}

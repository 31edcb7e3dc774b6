package pco

import (
	"errors"
	"fmt"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// The modes, as the format numbers them.
const (
	classic    = iota // a number is its latent
	intMult           // a multiple of a base, and a remainder
	floatMult         // a multiple of a base, and a correction in its last places
	floatQuant        // the high bits, and the low ones
	dictionary        // an index
)

// A mode says how the latents of a chunk make its numbers.
type mode struct {
	kind    uint64
	numbers number
	base    uint64 // as a latent
	lowBits uint
	entries []uint64
}

func readMode(r *bitReader, format uint64, numbers number) (mode, error) {
	m := mode{kind: r.read(4), numbers: numbers}
	isFloat := numbers.kind == meta.Float
	valid := true
	switch m.kind {
	case classic:
	case intMult:
		m.base = r.read(numbers.bits)
		valid = !isFloat && m.base != 0 && format > 0 // version 0 meant something else by it
	case floatMult:
		m.base = r.read(numbers.bits)
		valid = isFloat
	case floatQuant:
		m.lowBits = uint(r.read(8))
		valid = isFloat && m.lowBits > 0 && m.lowBits < numbers.precision()
	case dictionary:
		count := int(r.read(25))
		if err := r.align(); err != nil {
			return m, err
		}
		if count*int(numbers.bits) > r.left() {
			return m, errCutShort
		}
		m.entries = make([]uint64, count)
		for i := range m.entries {
			m.entries[i] = r.read(numbers.bits)
		}
	default:
		return m, fmt.Errorf("unknown mode %d", m.kind)
	}
	if !valid {
		return m, fmt.Errorf("mode %d does not fit its numbers or its settings", m.kind)
	}
	return m, nil
}

func (m mode) primaryBits() uint {
	if m.kind == dictionary {
		return 32
	}
	return m.numbers.bits
}

func (m mode) hasSecondary() bool { return m.kind != classic && m.kind != dictionary }

// join replaces each primary latent with the latent of its number.
func (m mode) join(primary, secondary []uint64) error {
	n := m.numbers
	mask, middle := maskOf(n.bits), middleOf(n.bits)
	switch m.kind {
	case intMult:
		for i, multiple := range primary {
			primary[i] = (multiple*m.base + secondary[i]) & mask
		}
	case floatMult:
		base := n.float(n.fromLatent(m.base))
		for i, multiple := range primary {
			product := n.floatBits(n.wholeFloat(multiple) * base)
			primary[i] = (n.latentOfFloat(product) + secondary[i] + middle) & mask
		}
	case floatQuant:
		for i, high := range primary {
			low := secondary[i]
			if high < middle>>m.lowBits { // the number is negative, and its latent has all bits flipped
				low = maskOf(m.lowBits) - low
			}
			primary[i] = (high<<m.lowBits + low) & mask
		}
	case dictionary:
		for i, index := range primary {
			if index >= uint64(len(m.entries)) {
				return errors.New("an index is outside its dictionary")
			}
			primary[i] = m.entries[index]
		}
	}
	return nil
}

package pco

import (
	"errors"
	"fmt"
	"math/bits"
)

const (
	maxTableLog = 14
	// lanes is how many tANS decoders take turns.
	lanes = 4
)

// A series is one latent variable of a chunk: a latent for each number.
type series struct {
	bits uint
	// The first latents are not in the batches. Those that are kept are stored plainly, as
	// the state of a delta encoding. Those that are skipped do not exist.
	kept, skipped int

	table    []tableEntry // by the state of a tANS decoder
	tableLog uint
	states   [lanes]uint
	latents  []uint64
}

// A tableEntry has the bin that a state stands for, and the way to the next state.
type tableEntry struct {
	lower      uint64
	offsetBits uint8
	stateBits  uint8
	nextState  uint16
}

// readBins reads the bins, and spreads each over as many states as its weight says.
func (s *series) readBins(r *bitReader, count int) error {
	s.tableLog = uint(r.read(4))
	binCount := int(r.read(15))
	size := 1 << s.tableLog
	switch {
	case s.tableLog > maxTableLog:
		return fmt.Errorf("a table has 2^%d states", s.tableLog)
	case binCount == 0 && count > s.kept+s.skipped:
		return errors.New("there are numbers, but no bins")
	case binCount == 0:
		return nil
	}
	s.table = make([]tableEntry, size)
	binOf, weights := make([]int, size), make([]int, binCount)
	stride, taken := 3*size/5|1, 0
	for bin := range binCount {
		weights[bin] = int(r.read(s.tableLog)) + 1
		lower := r.read(s.bits)
		offsetBits := r.read(uint(bits.Len(s.bits)))
		if offsetBits > uint64(s.bits) || taken+weights[bin] > size {
			return errors.New("a bin is too wide or too heavy")
		}
		for range weights[bin] {
			state := stride * taken % size
			s.table[state], binOf[state] = tableEntry{lower: lower, offsetBits: uint8(offsetBits)}, bin
			taken++
		}
	}
	if taken != size {
		return fmt.Errorf("the weights of the bins add up to %d, not %d", taken, size)
	}
	for state, bin := range binOf {
		shift := bits.Len(uint(size)) - bits.Len(uint(weights[bin]))
		s.table[state].stateBits, s.table[state].nextState = uint8(shift), uint16(weights[bin]<<shift-size)
		weights[bin]++
	}
	return nil
}

// readState reads what a page says of the series before its batches.
func (s *series) readState(r *bitReader, count int) {
	s.latents = make([]uint64, max(count, s.kept))
	for i := range s.kept {
		s.latents[i] = r.read(s.bits)
	}
	for lane := range s.states {
		s.states[lane] = uint(r.read(s.tableLog))
	}
}

// readBatch reads the batch that follows start stored latents: all bins, then all offsets.
func (s *series) readBatch(r *bitReader, start, count int) {
	start += s.kept + s.skipped
	if start >= count {
		return
	}
	batch := s.latents[start:min(start+batchSize, count)]
	var offsetBits [batchSize]uint8
	for i := range batch {
		state := &s.states[uint(i)%lanes]
		entry := &s.table[*state]
		batch[i], offsetBits[i] = entry.lower, entry.offsetBits
		*state = uint(entry.nextState) + uint(r.peek()&maskOf(uint(entry.stateBits)))
		r.position += uint(entry.stateBits)
	}
	mask := maskOf(s.bits)
	for i := range batch {
		batch[i] = (batch[i] + r.read(uint(offsetBits[i]))) & mask
	}
}

package pco

import (
	"errors"
	"fmt"
)

// The kinds of delta encoding, as the format numbers them.
const (
	noDelta     = iota
	consecutive // differences of some order between neighbours
	lookback    // differences from an earlier latent, whose distance is a series of its own
	convolution // differences from a weighted sum of the latents before
)

// A delta is a chunk's delta encoding.
type delta struct {
	kind uint64
	// stateSize is how many latents are stored plainly at the start.
	stateSize int
	// ofSecondary says that the secondary latents are encoded too.
	ofSecondary bool

	window uint64 // the longest lookback

	weights []int64
	bias    int64
	shift   uint64
}

func readDelta(r *bitReader, format uint64, latentBits uint) (delta, error) {
	if format < 3 {
		return delta{kind: consecutive, stateSize: int(r.read(3))}, nil
	}
	d := delta{kind: r.read(4)}
	switch d.kind {
	case noDelta:
	case consecutive:
		d.stateSize = int(r.read(3))
		d.ofSecondary = r.read(1) == 1
		if d.stateSize == 0 {
			return d, errors.New("its differences have the order 0")
		}
	case lookback:
		d.window = 2 << r.read(5)
		d.stateSize = 1 << r.read(4)
		d.ofSecondary = r.read(1) == 1
	case convolution:
		d.shift = r.read(5)
		d.bias = int64(r.read(64) ^ middleOf(64))
		d.stateSize = int(r.read(5)) + 1
		for range d.stateSize {
			d.weights = append(d.weights, int64(r.read(32))-int64(middleOf(32)))
		}
		if latentBits > 32 {
			return d, errors.New("it has a convolution of 64-bit numbers")
		}
	default:
		return d, fmt.Errorf("unknown delta encoding %d", d.kind)
	}
	return d, nil
}

// middleOf returns the latent that stands for zero among signed values.
func middleOf(bits uint) uint64 { return 1 << (bits - 1) }

// undo turns the differences of a series, which follow its state, into latents.
func (d delta) undo(s *series, lookbacks []uint64) error {
	latents, mask := s.latents, maskOf(s.bits)
	for i := d.stateSize; i < len(latents); i++ {
		latents[i] ^= middleOf(s.bits)
	}
	switch d.kind {
	case consecutive:
		for first := d.stateSize; first > 0; first-- {
			for i := first; i < len(latents); i++ {
				latents[i] = (latents[i] + latents[i-1]) & mask
			}
		}
	case lookback:
		for i := d.stateSize; i < len(latents); i++ {
			distance := lookbacks[i]
			if distance == 0 || distance > d.window {
				return fmt.Errorf("a lookback of %d is outside its window of %d", distance, d.window)
			}
			if distance <= uint64(i) { // before the start there are zeros
				latents[i] = (latents[i] + latents[uint64(i)-distance]) & mask
			}
		}
	case convolution:
		for i := d.stateSize; i < len(latents); i++ {
			sum := d.bias
			for j, earlier := range latents[i-d.stateSize : i] {
				sum += d.weights[j] * int64(earlier)
			}
			latents[i] = (latents[i] + uint64(max(sum, 0)>>d.shift)) & mask
		}
	}
	return nil
}

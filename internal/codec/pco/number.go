package pco

import (
	"encoding/binary"
	"math"

	"github.com/zarrfs/zarrfs/internal/codec/half"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A number is a type of numbers. Each has a latent of as many bits, and those sort as
// the numbers do.
type number struct {
	kind meta.Kind
	bits uint
}

// fromLatent returns the bits of the number that a latent stands for.
func (n number) fromLatent(latent uint64) uint64 {
	middle := middleOf(n.bits)
	switch {
	case n.kind == meta.Uint:
		return latent
	case n.kind == meta.Int || latent >= middle:
		return latent ^ middle
	}
	return latent ^ maskOf(n.bits)
}

func (n number) latentOfFloat(bits uint64) uint64 {
	if middle := middleOf(n.bits); bits < middle {
		return bits ^ middle
	}
	return bits ^ maskOf(n.bits)
}

// put writes the numbers that latents stand for.
func (n number) put(dst []byte, latents []uint64) {
	for i, latent := range latents {
		switch bits := n.fromLatent(latent); n.bits {
		case 8:
			dst[i] = byte(bits)
		case 16:
			binary.LittleEndian.PutUint16(dst[2*i:], uint16(bits))
		case 32:
			binary.LittleEndian.PutUint32(dst[4*i:], uint32(bits))
		default:
			binary.LittleEndian.PutUint64(dst[8*i:], bits)
		}
	}
}

// precision returns the binary digits of a float, with the leading one that is not stored.
func (n number) precision() uint {
	switch n.bits {
	case 16:
		return 11
	case 32:
		return 24
	}
	return 53
}

func (n number) float(bits uint64) float64 {
	switch n.bits {
	case 16:
		return half.Float64(uint16(bits))
	case 32:
		return float64(math.Float32frombits(uint32(bits)))
	}
	return math.Float64frombits(bits)
}

// floatBits rounds a value. The product of two narrow floats is exact as a
// float64, so it is rounded only once here, as it is by the encoder.
func (n number) floatBits(value float64) uint64 {
	switch n.bits {
	case 16:
		return uint64(half.Bits(value))
	case 32:
		return uint64(math.Float32bits(float32(value)))
	}
	return math.Float64bits(value)
}

// wholeFloat returns the whole number that a latent stands for. Beyond the integers that
// the type has without gaps, latents count floats, up to infinity and the NaNs.
func (n number) wholeFloat(latent uint64) float64 {
	middle, gapless := middleOf(n.bits), uint64(1)<<n.precision()
	magnitude := latent - middle
	if latent < middle {
		magnitude = middle - 1 - latent
	}
	value := float64(magnitude)
	if magnitude >= gapless {
		value = n.float((n.floatBits(float64(gapless)) + magnitude - gapless) & maskOf(n.bits))
	}
	if latent < middle {
		return -value
	}
	return value
}

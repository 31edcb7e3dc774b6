// Package checksum has the two checksums of HDF5, which Go's library lacks.
package checksum

import (
	"encoding/binary"
	"math/bits"
)

// Fletcher32 sums big-endian 16-bit words, padding an odd last byte with zero.
func Fletcher32(data []byte) uint32 {
	// HDF5 folds carries back in, so that only a sum of zeros is 0.
	fold := func(sum uint64) uint64 {
		if sum == 0 {
			return 0
		}
		return (sum-1)%0xffff + 1
	}
	var low, high uint64
	for len(data) > 0 {
		part := data[:min(len(data), 1<<20)] // too short to overflow the sums
		data = data[len(part):]
		for ; len(part) >= 2; part = part[2:] {
			low += uint64(binary.BigEndian.Uint16(part))
			high += low
		}
		if len(part) == 1 {
			low += uint64(part[0]) << 8
			high += low
		}
		low, high = fold(low), fold(high)
	}
	return uint32(high<<16 | low)
}

// Lookup3 is Bob Jenkins's hashlittle.
func Lookup3(data []byte, seed uint32) uint32 {
	a := 0xdeadbeef + uint32(len(data)) + seed
	b, c := a, a
	if len(data) == 0 {
		return c
	}
	for {
		var group [12]byte
		data = data[copy(group[:], data):]
		a += binary.LittleEndian.Uint32(group[0:])
		b += binary.LittleEndian.Uint32(group[4:])
		c += binary.LittleEndian.Uint32(group[8:])
		if len(data) == 0 {
			break
		}
		for _, turn := range [...]int{4, 6, 8, 16, 19, 4} {
			a, b, c = b, c+b, (a-c)^bits.RotateLeft32(c, turn)
		}
	}
	for _, turn := range [...]int{14, 11, 25, 16, 4, 14, 24} {
		a, b, c = b, (c^b)-bits.RotateLeft32(b, turn), a
	}
	return b
}

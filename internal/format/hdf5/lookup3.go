package hdf5

import (
	"encoding/binary"
	"math/bits"
)

// lookup3 is Bob Jenkins's hashlittle with a seed of 0, which HDF5 uses for
// checksums and to index names.
func lookup3(data []byte) uint32 {
	start := 0xdeadbeef + uint32(len(data))
	state := [3]uint32{start, start, start}
	for len(data) > 0 {
		var block [12]byte
		data = data[copy(block[:], data):]
		for i := range state {
			state[i] += binary.LittleEndian.Uint32(block[4*i:])
		}
		a, b, c := state[0], state[1], state[2]
		if len(data) == 0 {
			for _, turn := range [...]int{14, 11, 25, 16, 4, 14, 24} {
				a, b, c = b, (c^b)-bits.RotateLeft32(b, turn), a
			}
			return b
		}
		for _, turn := range [...]int{4, 6, 8, 16, 19, 4} {
			a, b, c = b, c+b, (a-c)^bits.RotateLeft32(c, turn)
		}
		state = [3]uint32{a, b, c}
	}
	return start
}

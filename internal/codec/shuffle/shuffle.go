// Package shuffle regroups the bytes or bits of fixed-size elements into planes,
// in the layouts of HDF5, numcodecs and Blosc.
//
// In every function dst and src have the same length and do not overlap. Bytes
// after the last whole element are copied as they are.
package shuffle

import "encoding/binary"

// MaxPlanes is the most planes that [Interleave] takes.
const MaxPlanes = 16

// Bytes puts byte 0 of every element first, then byte 1, and so on.
func Bytes(dst, src []byte, size int) {
	count := len(src) / size
	for b := range min(size, len(src)) {
		plane := dst[b*count:][:count]
		for i := range plane {
			plane[i] = src[i*size+b]
		}
	}
	copy(dst[count*size:], src[count*size:])
}

// UndoBytes is the inverse of [Bytes].
func UndoBytes(dst, src []byte, size int) {
	count := len(src) / size
	if size <= MaxPlanes {
		var planes [MaxPlanes][]byte
		for b := range size {
			planes[b] = src[b*count:][:count]
		}
		Interleave(dst, planes[:size])
	} else {
		for i := range count {
			for b := range size {
				dst[i*size+b] = src[b*count+i]
			}
		}
	}
	copy(dst[count*size:], src[count*size:])
}

// Interleave is [UndoBytes] for planes of equal length that lie apart.
func Interleave(dst []byte, planes [][]byte) {
	interleavePortable(dst, planes, interleaveVector(dst, planes))
}

// interleavePortable handles the elements from start on.
func interleavePortable(dst []byte, planes [][]byte, start int) {
	size, count := len(planes), len(planes[0])
	switch size {
	case 1:
		copy(dst[start:], planes[0][start:])
	case 2:
		low, high := planes[0], planes[1][:count]
		for i := start; i < count; i++ {
			binary.LittleEndian.PutUint16(dst[2*i:], uint16(low[i])|uint16(high[i])<<8)
		}
	default:
		b := 0
		for ; b+4 <= size; b += 4 {
			p0, p1, p2, p3 := planes[b][:count], planes[b+1][:count], planes[b+2][:count], planes[b+3][:count]
			for i := start; i < count; i++ {
				binary.LittleEndian.PutUint32(dst[i*size+b:], uint32(p0[i])|uint32(p1[i])<<8|uint32(p2[i])<<16|uint32(p3[i])<<24)
			}
		}
		for ; b < size; b++ {
			for i := start; i < count; i++ {
				dst[i*size+b] = planes[b][i]
			}
		}
	}
}

// Bits puts bit 0 of every element first, then bit 1, and so on. As in Blosc,
// nothing moves unless the number of elements is a multiple of 8. It uses
// scratch, which is as long as src.
func Bits(dst, src, scratch []byte, size int) {
	count := len(src) / size
	if count%8 != 0 {
		copy(dst, src)
		return
	}
	Bytes(scratch, src, size)
	transposeBits(scratch[:count*size])
	for b := range size {
		Bytes(dst[b*count:][:count], scratch[b*count:][:count], 8)
	}
	copy(dst[count*size:], src[count*size:])
}

// UndoBits is the inverse of [Bits].
func UndoBits(dst, src, scratch []byte, size int) {
	count := len(src) / size
	if count%8 != 0 {
		copy(dst, src)
		return
	}
	// The eight bit planes of one byte give, a byte from each, a matrix of bits
	// whose transposition is that byte of eight elements.
	for b := range size {
		plane := scratch[b*count:][:count]
		UndoBytes(plane, src[b*count:][:count], 8)
		transposeBits(plane)
	}
	UndoBytes(dst[:count*size], scratch[:count*size], size)
	copy(dst[count*size:], src[count*size:])
}

// transposeBits transposes each eight bytes as a matrix of 8 by 8 bits.
func transposeBits(data []byte) { transposeBitsPortable(data[transposeBitsVector(data):]) }

func transposeBitsPortable(data []byte) {
	for ; len(data) >= 8; data = data[8:] {
		// Exchange the off-diagonal quarters of blocks of side 2, 4 and 8.
		matrix := binary.LittleEndian.Uint64(data)
		differ := (matrix ^ matrix>>7) & 0x00aa00aa00aa00aa
		matrix ^= differ ^ differ<<7
		differ = (matrix ^ matrix>>14) & 0x0000cccc0000cccc
		matrix ^= differ ^ differ<<14
		differ = (matrix ^ matrix>>28) & 0x00000000f0f0f0f0
		matrix ^= differ ^ differ<<28
		binary.LittleEndian.PutUint64(data, matrix)
	}
}

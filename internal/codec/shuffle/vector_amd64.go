//go:build !purego

package shuffle

import "golang.org/x/sys/cpu"

// vectorSize is the size in bytes of an AVX2 register.
const vectorSize = 32

// interleaveVector does what it can of [Interleave], and returns how many
// elements that was.
func interleaveVector(dst []byte, planes [][]byte) int {
	count := len(planes[0]) &^ (vectorSize - 1)
	if !cpu.X86.HasAVX2 || count == 0 {
		return 0
	}
	// The assembly checks no bounds.
	_ = dst[count*len(planes)-1]
	for _, plane := range planes {
		_ = plane[count-1]
	}
	switch len(planes) {
	case 2:
		interleave2(&dst[0], &planes[0], count)
	case 4:
		interleave4(&dst[0], &planes[0], count)
	case 8:
		interleave8(&dst[0], &planes[0], count)
	default:
		return 0
	}
	return count
}

// transposeBitsVector does what it can of [transposeBits], and returns how many
// bytes that was.
func transposeBitsVector(data []byte) int {
	size := len(data) &^ (vectorSize - 1)
	if !cpu.X86.HasAVX2 || size == 0 {
		return 0
	}
	transposeMatrices(&data[0], size)
	return size
}

//go:noescape
func interleave2(dst *byte, planes *[]byte, count int)

//go:noescape
func interleave4(dst *byte, planes *[]byte, count int)

//go:noescape
func interleave8(dst *byte, planes *[]byte, count int)

//go:noescape
func transposeMatrices(data *byte, size int)

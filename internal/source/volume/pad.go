package volume

import (
	"slices"

	"github.com/zarrfs/zarrfs/internal/engine/strided"
)

// Pad turns a chunk that was cut short into a whole one, in place. Its elements, of size
// bytes each, are at the start of chunk in the C order of the shape stored. Afterwards they are
// in that of the shape whole, with zeros between them.
func Pad(chunk []byte, stored, whole []int64, size int) {
	if slices.Equal(stored, whole) {
		return
	}
	storedStrides, wholeStrides := strided.Strides(stored, size), strided.Strides(whole, size)
	// Rows only move towards the end, so going backwards overwrites none that has yet to move.
	var move func(axis int, to, from int64)
	move = func(axis int, to, from int64) {
		clear(chunk[to+stored[axis]*wholeStrides[axis] : to+whole[axis]*wholeStrides[axis]])
		if axis == len(whole)-1 {
			copy(chunk[to:], chunk[from:from+stored[axis]*int64(size)])
			return
		}
		for i := stored[axis] - 1; i >= 0; i-- {
			move(axis+1, to+i*wholeStrides[axis], from+i*storedStrides[axis])
		}
	}
	move(0, 0, 0)
}

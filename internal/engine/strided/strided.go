// Package strided places the elements of arrays in memory or in a file, and
// copies boxes of them from one placement to another.
package strided

import (
	"bytes"
	"encoding/binary"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A Layout places elements in memory: the one at index starts at byte
// Offset + sum(index[axis] * Strides[axis]) of Data. Strides may be negative.
type Layout struct {
	Data    []byte
	Offset  int64
	Strides []int64
}

// Strides returns the strides of C order for elements of size bytes.
func Strides(shape []int64, size int) []int64 {
	strides := make([]int64, len(shape))
	stride := int64(size)
	for axis := len(shape) - 1; axis >= 0; axis-- {
		strides[axis] = stride
		stride *= shape[axis]
	}
	return strides
}

// Dense places the elements of box in data, in C order.
func Dense(data []byte, box grid.Box, size int) Layout {
	s := Layout{Data: data, Strides: Strides(box.Shape(), size)}
	s.Offset = -s.At(box.Start)
	return s
}

// At returns where the element at index starts in Data.
func (s Layout) At(index []int64) int64 {
	offset := s.Offset
	for axis, i := range index {
		offset += i * s.Strides[axis]
	}
	return offset
}

// A loop is one axis of a copy.
type loop struct{ count, dstStride, srcStride int64 }

// usualRank is how many loops fit on the stack.
const usualRank = 8

// Copy copies the elements in box, of size bytes each, from src to dst.
func Copy(dst, src Layout, box grid.Box, size int) {
	if box.Empty() {
		return
	}
	loops, run := plan(make([]loop, 0, usualRank), dst.Strides, src.Strides, box, int64(size))
	copyRuns(dst.Data, src.Data, dst.At(box.Start), src.At(box.Start), loops, run)
}

// plan returns the loops of a copy, the innermost first, and the length of the
// runs of bytes that are contiguous on both sides.
func plan(loops []loop, dstStrides, srcStrides []int64, box grid.Box, run int64) ([]loop, int64) {
	for axis := len(box.Start) - 1; axis >= 0; axis-- {
		next := loop{box.Stop[axis] - box.Start[axis], dstStrides[axis], srcStrides[axis]}
		switch {
		case next.count == 1:
		case len(loops) == 0 && next.dstStride == run && next.srcStride == run:
			run *= next.count
		default:
			loops = append(loops, next)
		}
	}
	if len(loops) == 0 {
		loops = append(loops, loop{count: 1})
	}
	return loops, run
}

func copyRuns(dst, src []byte, to, from int64, loops []loop, run int64) {
	outer, inner := loops[len(loops)-1], loops[:len(loops)-1]
	if len(inner) == 0 && copyRows(dst, src, to, from, outer, run) {
		return
	}
	for range outer.count {
		switch {
		case len(inner) > 0:
			copyRuns(dst, src, to, from, inner, run)
		case run > 8:
			copy(dst[to:to+run], src[from:from+run])
		case run == 4: // single elements, as in a transposition, are not worth a call
			binary.LittleEndian.PutUint32(dst[to:], binary.LittleEndian.Uint32(src[from:]))
		case run == 2:
			binary.LittleEndian.PutUint16(dst[to:], binary.LittleEndian.Uint16(src[from:]))
		case run == 1:
			dst[to] = src[from]
		default:
			copy(dst[to:to+run], src[from:from+run])
		}
		to, from = to+outer.dstStride, from+outer.srcStride
	}
}

// Fill sets the elements in box to element.
func Fill(dst Layout, box grid.Box, element []byte) {
	if box.Empty() {
		return
	}
	loops, run := plan(make([]loop, 0, usualRank), dst.Strides, dst.Strides, box, int64(len(element)))
	start := dst.At(box.Start)
	Repeat(dst.Data[start:start+run], element)
	for i := range loops {
		loops[i].srcStride = 0 // every run is a copy of the first
	}
	copyRuns(dst.Data, dst.Data, start, start, loops, run)
}

// Repeat fills dst with copies of element.
func Repeat(dst, element []byte) {
	for done := copy(dst, element); 0 < done && done < len(dst); {
		done += copy(dst[done:], dst[:done])
	}
}

// Repeats reports whether values holds nothing but element.
func Repeats(values, element []byte) bool {
	return bytes.HasPrefix(values, element) && bytes.HasPrefix(values, values[len(element):])
}

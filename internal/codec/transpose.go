package codec

import (
	"slices"

	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func (b *builder) addTranspose(config meta.Object) error {
	order, err := meta.TransposeOrder(config, len(b.shape))
	if err != nil {
		return err
	}
	stored, inverse := make([]int64, len(order)), make([]int, len(order))
	for i, axis := range order {
		stored[i], inverse[axis] = b.shape[axis], i
	}
	forth, back := newPermutation(b.shape, order), newPermutation(stored, inverse)
	b.shape = stored
	if len(forth) < 2 {
		return nil // no element moves
	}
	size := b.dtype.Size
	b.push(stage{
		decode: func(dst, src []byte, _ int) ([]byte, error) { return back.apply(dst[:0], src, size) },
		encode: func(dst, src []byte) ([]byte, error) { return forth.apply(dst, src, size) },
	}, b.extent)
	return nil
}

// A permutation lists the axes of its output, with their strides in elements.
// Axes of length 1 are left out, and neighbours that stay together are merged.
type permutation []permutedAxis

type permutedAxis struct{ length, srcStride, dstStride int }

func newPermutation(srcShape []int64, order []int) permutation {
	var p permutation
	dstStride := int(grid.Product(srcShape...))
	for _, from := range order {
		length, srcStride := int(srcShape[from]), int(grid.Product(srcShape[from+1:]...))
		dstStride /= length
		if last := len(p) - 1; last >= 0 && length > 1 && p[last].srcStride == length*srcStride {
			p[last] = permutedAxis{p[last].length * length, srcStride, dstStride}
		} else if length > 1 {
			p = append(p, permutedAxis{length, srcStride, dstStride})
		}
	}
	return p
}

// apply appends the permuted elements, which vary in length if size is 0.
func (p permutation) apply(dst, src []byte, size int) ([]byte, error) {
	if size == 0 {
		return p.applyVariable(dst, src)
	}
	out := extend(dst, len(src))
	p.copyPlanes(out[len(dst):], src, size, 0)
	return out, nil
}

func (p permutation) applyVariable(dst, src []byte) ([]byte, error) {
	elements, err := SplitElements(src, p[0].length*p[0].dstStride)
	if err != nil {
		return nil, err
	}
	permuted := make([][]byte, len(elements))
	for i := range permuted {
		from := 0
		for _, axis := range p {
			from += i / axis.dstStride % axis.length * axis.srcStride
		}
		permuted[i] = elements[from]
	}
	return AppendElements(dst, permuted), nil
}

// copyPlanes loops over all axes but the two along which src and dst are
// contiguous, starting at depth.
func (p permutation) copyPlanes(dst, src []byte, size, depth int) {
	axis := p[depth]
	switch {
	case depth < len(p)-1 && axis.srcStride == 1:
		p.copyPlanes(dst, src, size, depth+1)
	case depth < len(p)-1:
		for i := range axis.length {
			p.copyPlanes(dst[i*axis.dstStride*size:], src[i*axis.srcStride*size:], size, depth+1)
		}
	case axis.srcStride == 1:
		copy(dst[:axis.length*size], src)
	default:
		rows := p[slices.IndexFunc(p, func(a permutedAxis) bool { return a.srcStride == 1 })]
		// Narrow strips keep the cache lines of src alive from one row to the next.
		const strip = 16
		for column := 0; column < axis.length; column += strip {
			width := min(strip, axis.length-column) * size
			for row := range rows.length {
				gather(dst[(row*rows.dstStride+column)*size:][:width], src[(row+column*axis.srcStride)*size:], size, axis.srcStride*size)
			}
		}
	}
}

// gather fills dst with elements that lie stride bytes apart in src.
func gather(dst, src []byte, size, stride int) {
	switch size {
	case 1:
		for i := range dst {
			dst[i] = src[i*stride]
		}
	case 2:
		for from := 0; len(dst) >= 2; dst, from = dst[2:], from+stride {
			*(*[2]byte)(dst) = [2]byte(src[from : from+2])
		}
	case 4:
		for from := 0; len(dst) >= 4; dst, from = dst[4:], from+stride {
			*(*[4]byte)(dst) = [4]byte(src[from : from+4])
		}
	case 8:
		for from := 0; len(dst) >= 8; dst, from = dst[8:], from+stride {
			*(*[8]byte)(dst) = [8]byte(src[from : from+8])
		}
	default:
		for from := 0; len(dst) > 0; dst, from = dst[size:], from+stride {
			copy(dst[:size], src[from:])
		}
	}
}

package h5read

import (
	"slices"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A Space is the shape of a dataset or an attribute.
type Space struct {
	// Shape is empty for a scalar. MaxShape is what it may grow to, with [Unlimited] for no end.
	Shape, MaxShape []int64
	// Null is set if there are no axes and no element either.
	Null bool
}

// Len returns the number of elements.
func (s Space) Len() int64 {
	if s.Null {
		return 0
	}
	return grid.Product(s.Shape...)
}

func (f *File) parseSpace(message []byte) (s Space, err error) {
	const hasMaxShape, null = 0x01, 2
	c := f.cursor(message)
	version, rank, flags := c.u8(), c.u8(), c.u8()
	c.require((version == 1 || version == 2) && rank <= MaxRank)
	if version == 1 {
		c.skip(5)
	} else {
		s.Null = c.u8() == null
	}
	s.Shape = c.numbers(rank, f.lengthSize)
	s.MaxShape = slices.Clone(s.Shape)
	if flags&hasMaxShape != 0 {
		for axis, length := range s.Shape {
			s.MaxShape[axis] = c.optional(f.lengthSize)
			c.require(s.MaxShape[axis] == Unlimited || s.MaxShape[axis] >= length)
		}
	}
	return s, c.check("a dataspace")
}

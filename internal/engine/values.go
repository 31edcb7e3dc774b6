package engine

import (
	"github.com/zarrfs/zarrfs/internal/engine/strided"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Values are the elements of a chunk or a region, in C order.
type Values struct {
	// Bytes holds little-endian elements of a fixed size.
	Bytes []byte
	// Elements holds elements of variable length instead.
	Elements [][]byte
}

func (v Values) fits(box grid.Box, t meta.DataType) bool {
	if t.Variable() {
		return int64(len(v.Elements)) == box.Len()
	}
	return int64(len(v.Bytes)) == grid.Product(box.Len(), int64(t.Size))
}

// Copy copies the elements in part from src, which holds srcBox, to v, which holds box.
func (v Values) Copy(box grid.Box, src Values, srcBox, part grid.Box, t meta.DataType) {
	size := max(t.Size, 1)
	to, from := strided.Dense(v.Bytes, box, size), strided.Dense(src.Bytes, srcBox, size)
	if !t.Variable() {
		strided.Copy(to, from, part, size)
		return
	}
	for index := range part.Points() {
		v.Elements[to.At(index)] = src.Elements[from.At(index)]
	}
}

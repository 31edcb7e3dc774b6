package rows

import (
	"cmp"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// stringGuess stands for the size of an element of variable length.
const stringGuess = 32

// A section is a run of rows that share a grid. In the long form each array is a
// section. The wide form has a single section, whose grid is axis 0 alone.
type section struct {
	columns []column
	order   order
	overlap int64
	// unit is the bytes in all columns for one element of the grid's axes.
	unit int64

	firstRow, firstByte int64 // in the table
}

func (c column) elementSize() int64 { return int64(cmp.Or(c.values.Type().Size, stringGuess)) }

// unit returns the bytes for one element of the first rank axes.
func (c column) unit(rank int) int64 {
	return grid.Product(grid.Product(c.Shape[rank:]...), c.elementSize())
}

func longSection(c column) *section {
	s := &section{columns: []column{c}, unit: c.elementSize()}
	for i, length := range c.Shape {
		s.order = append(s.order, newAxis(length, min(c.Chunks[i], max(length, 1)), c.Origin[i], c.Objects[i]))
	}
	return s
}

// wideSection groups rows by the shards of the largest array, and by those of
// the others too unless that would leave a single group.
func wideSection(columns []column, overlap int64) *section {
	largest := slices.MaxFunc(columns, func(a, b column) int { return cmp.Compare(a.unit(1), b.unit(1)) })
	length, object := largest.Shape[0], largest.Objects[0]
	s := &section{columns: columns, overlap: min(overlap, length)}
	for _, c := range columns {
		s.unit += min(c.unit(1), maxValue+1)
		if common := selection.CommonLength(object, c.Objects[0]); common < length {
			object = common
		}
	}
	s.order = order{newAxis(length, min(largest.Chunks[0], max(length, 1)), largest.Origin[0], object)}
	return s
}

// box returns the elements of a column that the row at index holds.
func (s *section) box(c column, index []int64) grid.Box {
	box := grid.Whole(c.Shape)
	for i, a := range s.order {
		box.Start[i] = index[i] * a.chunk
		box.Stop[i] = box.Start[i] + min(a.chunk+s.overlap, a.length-box.Start[i])
	}
	return box
}

func (s *section) largestValue(c column) int64 {
	return grid.Product(s.box(c, make([]int64, len(s.order))).Len(), c.elementSize())
}

// largestRow bounds the bytes of a row's values, or else of the columns that
// describe it if those are more.
func (s *section) largestRow() (size int64) {
	for _, c := range s.columns {
		size += s.largestValue(c)
	}
	return max(size, int64(64+40*len(s.order)+len(s.columns[0].Path)))
}

// bytesBefore returns the size of the values in the rows before the given one.
func (s *section) bytesBefore(row int64) int64 {
	return (s.order.elementsBefore(row) + s.overlapsBefore(row)) * s.unit
}

// overlapsBefore adds up how far the rows before the given one are extended.
func (s *section) overlapsBefore(row int64) int64 {
	if s.overlap == 0 {
		return 0
	}
	a := s.order[0]
	full := min((a.length-s.overlap)/a.chunk, row)
	// Each further row reaches the end, which is a chunk nearer than for the last.
	clipped := max(min(row, a.rows()-1)-full, 0)
	return full*s.overlap + clipped*(a.length-(full+1)*a.chunk) - clipped*(clipped-1)/2*a.chunk
}

// sharesChunks reports whether a stored chunk of c may lie in more than one row.
func (s *section) sharesChunks(c column) bool {
	if c.values.IsRectilinear() {
		return true
	}
	for i, a := range s.order {
		if stored := c.values.ChunkShape()[i]; a.rows() > 1 && (s.overlap > 0 || a.chunk%stored != 0 || c.Origin[i]%stored != 0) {
			return true
		}
	}
	return false
}

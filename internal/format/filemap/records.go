package filemap

import (
	"context"
	"fmt"
	"iter"
	"sort"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// Records is a part that interleaves columns. Each column is cut into count equal
// pieces, and record i is piece i of one column after the other. A piece is padded
// with zeros to a multiple of alignment.
//
// A read takes one range from each column that it touches. So a reader that goes
// through the records reads each column in order, and the part's size in memory does
// not depend on count.
func Records(count, alignment int64, columns ...Part) Part {
	if count == 0 || len(columns) == 0 {
		return Part{}
	}
	r := &records{}
	for _, part := range columns {
		if part.err != nil {
			return part
		}
		if part.size%count != 0 {
			return Part{err: fmt.Errorf("%d bytes are not %d equal records", part.size, count)}
		}
		width := part.size / count
		r.columns = append(r.columns, column{part, r.size, width})
		r.size = min(r.size+grid.CeilDiv(width, alignment)*alignment, maxSize)
	}
	return Part{size: grid.Product(count, r.size), read: r.read, periods: []int64{r.size}, columns: columns}
}

type records struct {
	size    int64 // of one record
	columns []column
}

// A column has width bytes of each record, from start on.
type column struct {
	Part
	start, width int64
}

func (r *records) read(ctx context.Context, p []byte, off int64) error {
	clear(p)
	touched := r.columns
	if from, to := off%r.size, off%r.size+int64(len(p)); to <= r.size {
		first := sort.Search(len(touched), func(i int) bool { return touched[i].start+touched[i].width > from })
		end := sort.Search(len(touched), func(i int) bool { return touched[i].start >= to })
		touched = touched[first:max(first, end)]
	}
	if len(touched) == 1 {
		return r.readColumn(ctx, touched[0], p, off)
	}
	return parallel.Slice(ctx, parallel.Requests, touched, func(ctx context.Context, c column) error {
		return r.readColumn(ctx, c, p, off)
	})
}

// readColumn fills those bytes of p that belong to one column.
func (r *records) readColumn(ctx context.Context, c column, p []byte, off int64) error {
	// before returns how many of the column's bytes lie before an offset of the part.
	before := func(off int64) int64 { return off/r.size*c.width + min(max(off%r.size-c.start, 0), c.width) }
	// place returns the rest of p from a byte of the column on.
	place := func(at int64) []byte { return p[at/c.width*r.size+c.start+at%c.width-off:] }
	from, to := before(off), before(off+int64(len(p)))
	if from == to {
		return nil
	}
	if from/c.width == (to-1)/c.width {
		return c.read(ctx, place(from)[:to-from], from)
	}
	pieces := make([]byte, to-from)
	if err := c.read(ctx, pieces, from); err != nil {
		return err
	}
	for at := from; at < to; {
		end := min(at-at%c.width+c.width, to)
		copy(place(at), pieces[at-from:end-from])
		at = end
	}
	return nil
}

// withColumns yields each part, and after one of records its columns.
func withColumns(parts []Part) iter.Seq[Part] {
	return func(yield func(Part) bool) {
		for _, part := range parts {
			if !yield(part) {
				return
			}
			for _, column := range part.columns {
				if !yield(column) {
					return
				}
			}
		}
	}
}

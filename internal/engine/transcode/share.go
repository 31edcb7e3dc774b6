package transcode

import (
	"context"
	"errors"
	"iter"
	"maps"
	"math/bits"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

const (
	// Below leastListed objects, asking for each is as quick as listing them.
	leastListed = 1 << 12
	// mostListed bounds the memory that knowing a sparse array takes.
	mostListed = 1 << 19
)

// A set holds positions in the C order of a grid, 64 to a word.
type set map[int64]uint64

func (s set) add(position int64) { s[position/64] |= 1 << (position % 64) }

func (s set) has(position int64) bool { return s[position/64]&(1<<(position%64)) != 0 }

// cells yields the members in order, as indices in a grid of that shape.
func (s set) cells(shape []int64) iter.Seq[[]int64] {
	return func(yield func([]int64) bool) {
		for _, word := range slices.Sorted(maps.Keys(s)) {
			for rest := s[word]; rest != 0; rest &= rest - 1 {
				if !yield(grid.Unravel(word*64+int64(bits.TrailingZeros64(rest)), shape)) {
					return
				}
			}
		}
	}
}

func (j *job) sourceGrid() []int64 { return j.source.Grid().Counts() }

func (j *job) targetGrid() []int64 { return j.target.Grid().Counts() }

// sourceObjects returns the objects of the source that a box of the target's needs.
func (j *job) sourceObjects(objects grid.Box) grid.Box {
	return j.source.Grid().Chunks(j.elements(objects).Shift(j.window.Start))
}

// findPresent lists the objects of a source with a large grid, so that a sparse array
// needs no request for each absent one. It gives up, leaving present nil, before the
// listing costs as much as it could save.
func (j *job) findPresent(ctx context.Context) error {
	var room int64
	for _, objects := range j.share {
		room += min(j.sourceObjects(objects).Len(), 2*mostListed)
	}
	if room < leastListed {
		return nil
	}
	present, counts, room := set{}, j.sourceGrid(), min(room/2, mostListed)
	for stored, err := range catalog.StoredKeys(ctx, j.dir, j.source) {
		room--
		switch {
		case room < 0 || errors.Is(err, store.ErrUnlistable):
			return nil
		case err != nil:
			return err
		case stored.Index != nil:
			present.add(grid.Ravel(stored.Index, counts))
		}
	}
	j.present = present
	return nil
}

// mayHold reports whether the source may have a chunk for a box of the target.
func (j *job) mayHold(box grid.Box) bool {
	counts := j.sourceGrid()
	for cell := range j.source.Grid().Chunks(box.Shift(j.window.Start)).Points() {
		if j.present == nil || j.present.has(grid.Ravel(cell, counts)) {
			return true
		}
	}
	return false
}

// tasks cuts the share into boxes of at most that many objects along each axis,
// and leaves out those for which the source is known to have nothing.
func (j *job) tasks(shape []int64) iter.Seq[grid.Box] {
	return func(yield func(grid.Box) bool) {
		for _, objects := range j.share {
			for cell := range j.occupied(objects, shape) {
				if !yield(grid.Cell(cell, shape).Intersect(objects)) {
					return
				}
			}
		}
	}
}

func (j *job) occupied(objects grid.Box, shape []int64) iter.Seq[[]int64] {
	all := objects.Chunks(shape).Points()
	if j.present == nil || !j.sameFill {
		return all
	}
	found, counts, room := set{}, grid.Count(j.targetGrid(), shape), int64(8*mostListed)
	for cell := range j.present.cells(j.sourceGrid()) {
		held := j.source.Grid().Cell(cell).Intersect(j.window).RelativeTo(j.window.Start)
		touched := j.target.Grid().Chunks(held).Intersect(objects).Chunks(shape)
		room -= touched.Len()
		if room < 0 {
			return all
		}
		for task := range touched.Points() {
			found.add(grid.Ravel(task, counts))
		}
	}
	return found.cells(counts)
}

// missing returns the objects in a box that are still to be written.
func (j *job) missing(objects grid.Box) (cells [][]int64) {
	counts := j.targetGrid()
	for cell := range objects.Cloned() {
		if j.kept.has(grid.Ravel(cell, counts)) {
			j.advance(j.bytes(j.target.Grid().Clipped(cell).Len()))
		} else {
			cells = append(cells, cell)
		}
	}
	return cells
}

// Package concat joins arrays along one dimension, whatever their chunks.
package concat

import (
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Piece is one of the arrays to join.
type Piece struct {
	*engine.Array
	// Encoding has the units and the calendar of its numbers.
	Encoding meta.Object
	// Errorf returns an error that says which piece it concerns.
	Errorf func(format string, args ...any) error
}

// Axis returns the axis that a name or a number means.
func Axis(first *meta.Array, dimension string) (int, error) {
	names := cf.Dimensions(first)
	if axis := slices.Index(names, dimension); axis >= 0 {
		return axis, nil
	}
	if axis, ok := grid.ParseIndex(dimension); ok && axis < int64(len(first.Shape)) {
		return int(axis), nil
	}
	return 0, fmt.Errorf("the first source has no dimension %q; give one of %q, or an axis number below %d", dimension, names, len(first.Shape))
}

// Join returns the pieces as one array, with the first one's metadata and inner
// chunks. It refuses pieces whose numbers mean different things, except for times
// that count from different dates, which it shifts. They must also agree on their missing
// value, unless ownMissing says that the caller gives the array one of its own.
func Join(pieces []Piece, axis int, ownMissing bool, options engine.Options) (*engine.Array, error) {
	first := pieces[0]
	metadata := *first.Metadata()
	metadata.Shape, metadata.Chunks, metadata.Type = slices.Clone(first.Shape()), slices.Clone(first.ChunkShape()), first.Type()
	metadata.Attributes = metadata.Attributes.Clone()
	metadata.Attributes.Delete("actual_range")
	j := &joined{metadata: &metadata, axis: axis}
	metadata.Shape[axis] = 0
	for _, piece := range pieces {
		shift, err := fit(first, piece, axis)
		if err != nil {
			return nil, piece.Errorf("%w", err)
		}
		corner := make([]int64, len(metadata.Shape))
		corner[axis] = metadata.Shape[axis]
		j.pieces = append(j.pieces, placed{piece, grid.Whole(piece.Shape()).Shift(corner), shift})
		metadata.Shape[axis] += piece.Shape()[axis]
		if metadata.Shape[axis] < 0 {
			return nil, piece.Errorf("the joined array is too long")
		}
	}
	if err := reconcileMissing(&metadata, pieces); err != nil && !ownMissing {
		return nil, err
	}
	j.arrangement = describeArrangement(j.pieces, axis)
	return engine.New(&metadata, j, options)
}

type joined struct {
	metadata    *meta.Array
	axis        int
	pieces      []placed
	arrangement string
}

// A placed piece knows its box in the joined array.
type placed struct {
	Piece
	box   grid.Box
	shift func([]byte) error // nil if its values are right as they are
}

// Arrangement implements [engine.Arranged]. It is where the pieces start, and how
// each is arranged within. That stays the same only while nothing but the very end
// of the array changes its length.
func (j *joined) Arrangement() string { return j.arrangement }

func describeArrangement(pieces []placed, axis int) string {
	var text []byte
	for _, p := range pieces {
		text = fmt.Appendf(text, "%d(%s)", p.box.Start[axis], p.Arrangement())
	}
	return string(text)
}

// each visits the pieces that a chunk has a part of, with that part's box in the piece.
func (j *joined) each(index []int64, visit func(p placed, local grid.Box) error) error {
	cell := j.metadata.Grid().Cell(index)
	first := sort.Search(len(j.pieces), func(i int) bool { return j.pieces[i].box.Stop[j.axis] > cell.Start[j.axis] })
	for _, p := range j.pieces[first:] {
		if p.box.Start[j.axis] >= cell.Stop[j.axis] {
			break
		}
		if local := cell.Intersect(p.box).RelativeTo(p.box.Start); !local.Empty() {
			if err := visit(p, local); err != nil {
				return p.Errorf("%w", err)
			}
		}
	}
	return nil
}

func (j *joined) ReadChunk(ctx context.Context, index []int64, dst engine.Values) error {
	chunk := virtual.Block{Values: dst, Box: j.metadata.Grid().Cell(index)}
	return j.each(index, func(p placed, local grid.Box) error {
		if p.shift == nil && dst.Bytes != nil && local.Len() == chunk.Box.Len() {
			// A chunk of the piece that is also ours is cached once, as ours.
			sameChunk := slices.Equal(p.ChunkShape(), j.metadata.Chunks) && p.box.Start[j.axis]%j.metadata.Chunks[j.axis] == 0
			return p.ReadBoxes(ctx, dst.Bytes, []grid.Box{local}, !sameChunk)
		}
		part, err := virtual.Read(ctx, p.Array, local)
		if err == nil && p.shift != nil {
			err = p.shift(part.Bytes)
		}
		part.Box = local.Shift(p.box.Start)
		if err == nil {
			chunk.CopyFrom(part, j.metadata.Type)
		}
		return err
	})
}

func (j *joined) Version(ctx context.Context, index []int64) (all string, _ error) {
	err := j.each(index, func(p placed, local grid.Box) error {
		version, err := p.Version(ctx, local)
		all += version
		return err
	})
	return all, err
}

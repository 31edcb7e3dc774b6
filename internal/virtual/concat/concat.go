// Package concat joins arrays along one dimension, whatever their chunks, and gives their
// numbers one meaning.
package concat

import (
	"context"
	"slices"
	"sort"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Piece is one of the arrays to join. If its form lacks the joined axis, that becomes the
// first, and the piece's values are repeated along it.
type Piece struct {
	Form *Form
	// Length is along the joined axis.
	Length int64
	Source Source
}

// A Source has the values of a [Piece].
type Source interface {
	// Open returns the values. It is called for each chunk, so that an array of very many
	// pieces need not keep them open. They have the piece's form, and at least its length.
	Open(ctx context.Context) (*engine.Array, error)
	// Errorf returns an error that says which piece it concerns.
	Errorf(format string, args ...any) error
}

// A Plan says how pieces are joined.
type Plan struct {
	// Dimension names the joined axis, where the pieces lack it.
	Dimension string
	// Attributes are all those of the first piece.
	Attributes meta.Object
	// OwnMissing says that the caller gives the array a missing value, so that those of the
	// pieces need not agree.
	OwnMissing bool
	// MinChunk is the least length of a chunk along the joined axis.
	MinChunk int64
	// Arrangement is what [engine.Arranged] returns.
	Arrangement string
}

// Axis returns the axis that a name means, or else a number. It returns [NoAxis] if the
// array has no such axis.
func Axis(array *meta.Array, dimension string) int {
	if axis := slices.Index(cf.Dimensions(array), dimension); axis >= 0 {
		return axis
	}
	if axis, ok := grid.ParseIndex(dimension); ok && axis < int64(len(array.Shape)) {
		return int(axis)
	}
	return NoAxis
}

// A Joined is pieces as one array. Its metadata has the first piece's chunks and codecs.
type Joined struct {
	*engine.Array
	// LinesUp says that each chunk is a stored chunk of one piece, and that all of those
	// are encoded as the metadata says: see [Joined.Locate].
	LinesUp bool
	source  *joinedSource
}

// Join returns the pieces as one array. It opens none of them.
func Join(pieces []Piece, plan Plan, options engine.Options) (*Joined, error) {
	first := pieces[0].Form
	metadata := outline(first, plan)
	converters, err := harmonise(metadata, pieces, plan.OwnMissing)
	if err != nil {
		return nil, err
	}
	s := &joinedSource{
		metadata: metadata, axis: max(first.Axis, 0), pieces: pieces, converters: converters, arrangement: plan.Arrangement,
		starts: make([]int64, len(pieces)+1),
	}
	for i, piece := range pieces {
		s.starts[i+1] = s.starts[i] + piece.Length
		if s.starts[i+1] < 0 {
			return nil, piece.Source.Errorf("the joined array is too long")
		}
	}
	metadata.Shape[s.axis] = s.starts[len(pieces)]
	linesUp := s.linesUp() && metadata.Chunks[s.axis] >= plan.MinChunk
	metadata.Chunks[s.axis] = max(metadata.Chunks[s.axis], plan.MinChunk)
	array, err := engine.New(metadata, s, options)
	return &Joined{Array: array, LinesUp: linesUp, source: s}, err
}

// Check returns the error that [Join] would for the forms of the pieces.
func Check(pieces []Piece) error {
	_, err := harmonise(outline(pieces[0].Form, Plan{}), pieces, false)
	return err
}

// outline returns the metadata of the joined array as far as the first piece gives it.
func outline(first *Form, plan Plan) *meta.Array {
	metadata := *first.Array
	metadata.Shape, metadata.Chunks, metadata.Attributes = slices.Clone(first.Shape), slices.Clone(first.Chunks), plan.Attributes.Clone()
	metadata.Attributes.Delete("actual_range")
	if first.Axis == NoAxis {
		names := make([]string, len(first.Shape))
		copy(names, first.DimensionNames)
		metadata.Shape, metadata.Chunks = slices.Insert(metadata.Shape, 0, 0), slices.Insert(metadata.Chunks, 0, 1)
		metadata.DimensionNames = slices.Insert(names, 0, plan.Dimension)
	}
	return &metadata
}

// Locate returns which piece has the chunk at index, and its index there. The chunks must line up.
func (j *Joined) Locate(index []int64) (piece int, inPiece []int64) {
	s := j.source
	length := s.metadata.Chunks[s.axis]
	piece = s.pieceAt(index[s.axis] * length)
	if s.pieces[piece].Form.Axis == NoAxis {
		return piece, index[1:]
	}
	inPiece = slices.Clone(index)
	inPiece[s.axis] -= s.starts[piece] / length
	return piece, inPiece
}

// A joinedSource is the [engine.Source] of a joined array.
type joinedSource struct {
	metadata *meta.Array
	axis     int
	pieces   []Piece
	// starts has where each piece starts along the axis, and then where the last one ends.
	starts []int64
	// converters has one for each form whose values are not right as they are.
	converters  map[*Form]converter
	arrangement string
}

// Arrangement implements [engine.Arranged].
func (s *joinedSource) Arrangement() string { return s.arrangement }

func (s *joinedSource) linesUp() bool {
	first := s.pieces[0].Form
	if len(s.converters) > 0 || !first.HasChunkFiles() || !slices.Equal(first.Fill, s.metadata.Fill) || first.NullFill != s.metadata.NullFill {
		return false
	}
	// A new axis of length 1 leaves a chunk's bytes alone, but not the order that a transposition gives.
	if first.Axis == NoAxis && slices.ContainsFunc(first.Codecs, func(c meta.Codec) bool { return c.Name == "transpose" || c.Name == "sharding_indexed" }) {
		return false
	}
	for i, piece := range s.pieces {
		if piece.Form.storage != first.storage || s.starts[i]%s.metadata.Chunks[s.axis] != 0 || first.Axis == NoAxis && piece.Length != 1 {
			return false
		}
	}
	return true
}

// pieceAt returns the piece that has an index along the axis.
func (s *joinedSource) pieceAt(index int64) int {
	return sort.Search(len(s.pieces), func(i int) bool { return s.starts[i+1] > index })
}

// A share is the part of a chunk that one piece has.
type share struct {
	Piece
	values *engine.Array
	// box is in the joined array, and own is the same elements in values.
	box, own grid.Box
}

// each visits the shares of a chunk.
func (s *joinedSource) each(ctx context.Context, index []int64, visit func(share) error) error {
	cell := s.metadata.Grid().Clipped(index)
	for i := s.pieceAt(cell.Start[s.axis]); i < len(s.pieces) && s.starts[i] < cell.Stop[s.axis]; i++ {
		part := share{Piece: s.pieces[i], box: grid.Box{Start: slices.Clone(cell.Start), Stop: slices.Clone(cell.Stop)}}
		part.box.Start[s.axis], part.box.Stop[s.axis] = max(cell.Start[s.axis], s.starts[i]), min(cell.Stop[s.axis], s.starts[i+1])
		if part.box.Empty() {
			continue
		}
		corner := make([]int64, len(index))
		corner[s.axis] = s.starts[i]
		part.own = part.box.RelativeTo(corner)
		if part.Form.Axis == NoAxis {
			part.own = grid.Box{Start: part.own.Start[1:], Stop: part.own.Stop[1:]}
		}
		var err error
		if part.values, err = part.Source.Open(ctx); err == nil {
			err = visit(part)
		}
		if err != nil {
			return part.Source.Errorf("%w", err)
		}
	}
	return nil
}

func (s *joinedSource) ReadChunk(ctx context.Context, index []int64, dst engine.Values) error {
	chunk := virtual.Block{Values: dst, Box: s.metadata.Grid().Cell(index)}
	return s.each(ctx, index, func(part share) error {
		convert := s.converters[part.Form]
		if convert == nil && dst.Bytes != nil && part.own.Len() == chunk.Box.Len() {
			// A chunk of the piece that is also ours is cached once, as ours.
			sameChunk := part.own.Chunks(part.values.ChunkShape()).Len() == 1 && grid.Product(part.values.ChunkShape()...) == chunk.Box.Len()
			return part.values.ReadBoxes(ctx, dst.Bytes, []grid.Box{part.own}, !sameChunk || part.values.IsRectilinear())
		}
		block, err := virtual.Read(ctx, part.values, part.own)
		if err == nil && convert != nil {
			stored := block.Bytes
			block.Bytes = make([]byte, part.own.Len()*int64(s.metadata.Type.Size))
			err = convert(block.Bytes, stored)
		}
		if err == nil && s.metadata.Type.Variable() && !part.Form.Type.Variable() {
			block.Values = engine.Values{Elements: unpadded(part.Form.Type, block.Bytes)}
		}
		if err == nil {
			s.place(chunk, block.Values, part)
		}
		return err
	})
}

// place copies the values of a share into its chunk.
func (s *joinedSource) place(chunk virtual.Block, values engine.Values, part share) {
	if part.Form.Axis != NoAxis {
		chunk.CopyFrom(virtual.Block{Values: values, Box: part.box}, s.metadata.Type)
		return
	}
	layer := grid.Box{Start: slices.Clone(part.box.Start), Stop: slices.Clone(part.box.Stop)}
	for i := part.box.Start[0]; i < part.box.Stop[0]; i++ {
		layer.Start[0], layer.Stop[0] = i, i+1
		chunk.CopyFrom(virtual.Block{Values: values, Box: layer}, s.metadata.Type)
	}
}

func (s *joinedSource) Version(ctx context.Context, index []int64) (string, error) {
	var all []string
	err := s.each(ctx, index, func(part share) error {
		version, err := part.values.Version(ctx, part.own)
		all = append(all, part.Form.ID, version)
		return err
	})
	return virtual.Digest(all), err
}

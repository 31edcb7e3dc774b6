package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/concat"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A joiner supplies the values of a concat, and joins its pieces again when their
// metadata changes. Its calls must not overlap.
type joiner struct {
	*generated
	inputs *inputList
	pieces []*piece
	forms  concat.Forms
	// axis is the joined one of the pieces, as of the last join.
	axis int
}

// A piece is the array that an input gives.
type piece struct {
	*input

	key  string // of the array
	node *catalog.Node
	// coordinate is the node beside it that is named after the joined dimension.
	coordinate *catalog.Node
	// others are its other coordinates, once they have been looked for.
	others *concat.Coordinates
}

// An openPiece is a [concat.Source] that keeps its array open.
type openPiece struct {
	*input
	array *engine.Array
}

func (p openPiece) Open(context.Context) (*engine.Array, error) { return p.array, nil }

func (p openPiece) Errorf(format string, args ...any) error { return p.errorf(format, args...) }

// refresh reads the piece's metadata again.
func (j *joiner) refresh(ctx context.Context, p *piece) error {
	if p.node == nil {
		top, err := catalog.Read(ctx, p.top)
		if err != nil {
			return err
		} else if top.Array == nil && top.Invalid == nil {
			p.key = cmp.Or(p.Array, j.Path)
		}
	}
	node, err := catalog.Refresh(ctx, store.Sub(p.top, p.key), p.node)
	if err == nil && node.Array == nil {
		err = cmp.Or(node.Invalid, errors.New("there is no such array; name it with \"array:\""))
	}
	if err != nil {
		return p.errorf("%s: %w", cmp.Or(p.key, "/"), err)
	}
	p.node = node
	if p.key != "" && store.ValidName(j.Concat.Dimension) {
		p.coordinate, err = catalog.Refresh(ctx, store.Sub(p.top, path.Join(path.Dir(p.key), j.Concat.Dimension)), p.coordinate)
	}
	return err
}

// bounded returns the attributes of the coordinate whose bounds the piece holds, if any.
func (p *piece) bounded() meta.Object {
	if c := p.coordinate; c != nil && c.Array != nil && c.Attributes().Value("bounds") == path.Base(p.key) {
		return c.Attributes()
	}
	return meta.Object{}
}

// listPieces gives the joiner a piece for each input that there is now.
func (j *joiner) listPieces(ctx context.Context) ([]*input, error) {
	inputs, err := j.inputs.current(ctx)
	if err != nil {
		return nil, err
	}
	known := map[*input]*piece{}
	for _, p := range j.pieces {
		known[p.input] = p
	}
	j.pieces = make([]*piece, len(inputs))
	for i, in := range inputs {
		j.pieces[i] = cmp.Or(known[in], &piece{input: in})
		delete(known, in) // one that is listed twice is refused later
	}
	return inputs, parallel.Slice(ctx, parallel.Requests, j.pieces, j.refresh)
}

func (j *joiner) values(ctx context.Context, known string) (next generation, _ error) {
	inputs, err := j.listPieces(ctx)
	if err != nil {
		return next, err
	}
	var versions []string
	for _, p := range j.pieces {
		versions = append(versions, string(p.Location), p.node.Version, cmp.Or(p.coordinate, p.node).Version)
		info := p.node.File.Info()
		next.documentTime = slices.MaxFunc([]time.Time{next.documentTime, info.ModTime, info.ChangeTime}, time.Time.Compare)
	}
	// No stored time tells when the chunks last changed, and rsync must not skip them.
	next.version, next.modTime = virtual.Digest(versions), time.Now()
	if next.version == known {
		return next, j.compareCoordinates(ctx)
	}
	if err := refuseRepeats(inputs, func(i int) string { return j.pieces[i].key }); err != nil {
		return next, err
	}
	if err := j.join(&next); err != nil {
		return next, err
	}
	return next, j.compareCoordinates(ctx)
}

// join sets the values of next.
func (j *joiner) join(next *generation) error {
	first := j.pieces[0].node.Array
	axis := concat.Axis(first, j.Concat.Dimension)
	if named := slices.Index(j.Dimensions, j.Concat.Dimension); named >= 0 && len(j.Dimensions) == len(first.Shape) {
		axis = named
	}
	if _, isNumber := grid.ParseIndex(j.Concat.Dimension); isNumber && axis == concat.NoAxis {
		return j.Concat.Origin.Errorf("the first source has no axis %s; give a number below %d, or a name", j.Concat.Dimension, len(first.Shape))
	}
	plan := concat.Plan{Dimension: j.Concat.Dimension, Attributes: first.Attributes, OwnMissing: j.Fill != nil}
	pieces, start := make([]concat.Piece, len(j.pieces)), int64(0)
	for i, p := range j.pieces {
		array, err := engine.OpenNode(store.Sub(p.top, p.key), p.node, j.pieceOptions)
		if err == nil && axis >= len(array.Shape()) {
			err = fmt.Errorf("its shape is %v and the first source's is %v, but only axis %d may differ", array.Shape(), first.Shape, axis)
		}
		if err == nil {
			pieces[i] = concat.Piece{Length: 1, Source: openPiece{p.input, array}}
			pieces[i].Form, err = j.forms.Of(p.node.Array, axis, p.bounded())
		}
		if err != nil {
			return p.errorf("%w", err)
		}
		if axis != concat.NoAxis {
			pieces[i].Length = array.Shape()[axis]
		}
		// That stays the same only while nothing but the very end of the array changes its length.
		plan.Arrangement = virtual.Digest(plan.Arrangement, p.Location.String(), start, array.Arrangement())
		start += pieces[i].Length
	}
	joined, err := concat.Join(pieces, plan, j.options)
	if err != nil {
		return err
	}
	j.axis, next.values, next.madeFrom = axis, joined.Array, pieces[0].Form.Array
	next.imported = j.pieces[0].node.File.Info().Imported
	return nil
}

// compareCoordinates checks that the pieces agree in their other coordinates. It runs
// at every refresh, since the values of a coordinate can change while all metadata
// stays the same.
func (j *joiner) compareCoordinates(ctx context.Context) error {
	if len(j.pieces) == 1 {
		return nil
	}
	if err := parallel.Slice(ctx, parallel.Requests, j.pieces, j.findHierarchy); err != nil {
		return err
	}
	all := make([]*concat.Coordinates, len(j.pieces))
	for i, p := range j.pieces {
		all[i] = p.others
	}
	return concat.CompareCoordinates(ctx, all, j.axis)
}

// findHierarchy finds the groups that can hold a piece's coordinates. For a source such
// as 2020.zarr/rain they lie above it, and the search ends at the top of its store.
func (j *joiner) findHierarchy(ctx context.Context, p *piece) error {
	if p.others != nil {
		return nil
	}
	others := &concat.Coordinates{Root: p.top, Key: p.key, Options: j.pieceOptions, Name: p.Location.String(), Errorf: p.errorf}
	hasOthers := len(p.node.Array.Shape) > 1 || p.node.Attributes().Has("coordinates")
	for at := p.Location.Canonical(); hasOthers && p.Inline == nil && !at.IsZarr() && !NamesFile(at); {
		above := at.Join("..")
		if above == at {
			break
		}
		group, err := j.opener.findGroup(ctx, above)
		if err != nil {
			return p.errorf("cannot look for its coordinates in %s: %w", above, err)
		}
		// A file in a group's folder is no part of the group.
		if group == nil || !at.IsURL() && !isDir(ctx, group, at.Base()) {
			break
		}
		others.Root, others.Key = group, store.Join(at.Base(), others.Key)
		at = above
	}
	p.others = others
	return nil
}

func isDir(ctx context.Context, parent store.Dir, name string) bool {
	_, err := store.ResolveDir(ctx, parent, name)
	return err == nil
}

// findGroup returns the Zarr group at a location, or nil if there is none that may be read.
func (o *opener) findGroup(ctx context.Context, at location.Location) (store.Dir, error) {
	found, err := o.find(ctx, at.AsFolder())
	if dir, ok := found.(store.Dir); ok && err == nil {
		var node *catalog.Node
		if node, err = catalog.Read(ctx, dir); err == nil && node.Group != nil {
			return dir, nil
		}
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	}
	return nil, err
}

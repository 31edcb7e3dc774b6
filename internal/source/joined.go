package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/backend"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/virtual/concat"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A joiner supplies the values of a concat, and joins its pieces again when their
// metadata changes. Its calls must not overlap.
type joiner struct {
	*generated
	pieces []*piece
	// axis is the joined one, as of the last join.
	axis int
}

type piece struct {
	layout.Piece
	top store.Dir

	key  string // of the array
	node *catalog.Node
	// coordinate is the node beside it that is named after the joined dimension.
	coordinate *catalog.Node
	// others are its other coordinates, once they have been looked for.
	others *concat.Coordinates
}

func (p *piece) errorf(format string, args ...any) error {
	return p.Origin.Errorf("%s: %w", p.Location, fmt.Errorf(format, args...))
}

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

// encoding returns the attributes that give the units of the piece's values. The
// bounds of a coordinate use those of the coordinate, unless they have their own.
func (p *piece) encoding() meta.Object {
	own := p.node.Attributes()
	if c := p.coordinate; c != nil && c.Array != nil && !own.Has("units") && c.Attributes().Value("bounds") == path.Base(p.key) {
		return c.Attributes()
	}
	return own
}

func (j *joiner) values(ctx context.Context, known string) (next generation, err error) {
	if err := parallel.Slice(ctx, parallel.Requests, j.pieces, j.refresh); err != nil {
		return next, err
	}
	var versions []byte
	for _, p := range j.pieces {
		versions = strconv.AppendQuote(versions, p.node.Version+cmp.Or(p.coordinate, p.node).Version)
	}
	// No stored time tells when the chunks last changed, and rsync must not skip them.
	next.version, next.modTime = string(versions), time.Now()
	if next.version == known {
		return next, j.compareCoordinates(ctx)
	}
	if err := j.refuseRepeats(); err != nil {
		return next, err
	}
	pieces := make([]concat.Piece, len(j.pieces))
	for i, p := range j.pieces {
		pieces[i] = concat.Piece{Encoding: p.encoding(), Errorf: p.errorf}
		if pieces[i].Array, err = engine.OpenNode(store.Sub(p.top, p.key), p.node, j.pieceOptions); err != nil {
			return next, p.errorf("%w", err)
		}
	}
	axis := slices.Index(j.Dimensions, j.Concat.Dimension)
	if axis < 0 || axis >= len(pieces[0].Shape()) {
		if axis, err = concat.Axis(pieces[0].Metadata(), j.Concat.Dimension); err != nil {
			return next, j.Concat.Origin.Errorf("%w", err)
		}
	}
	if next.values, err = concat.Join(pieces, axis, j.Fill != nil, j.options); err != nil {
		return next, err
	}
	j.axis = axis
	return next, j.compareCoordinates(ctx)
}

// refuseRepeats refuses an array that is listed twice, by whatever path.
func (j *joiner) refuseRepeats() error {
	seen := map[location.Location]*piece{}
	for _, p := range j.pieces {
		at := backend.Canonical(p.Location).Join(p.key).Canonical()
		if earlier := seen[at]; earlier != nil {
			return p.errorf("it is listed twice: %s is the same array", earlier.Location)
		}
		seen[at] = p
	}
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
	for at := p.Location.Canonical(); hasOthers && !at.IsZarr() && !NamesFile(at); {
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

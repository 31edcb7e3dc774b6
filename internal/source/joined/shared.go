package joined

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/concat"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// compareWatched compares the variables that lack the joined dimension with the first. Those
// that are not watched are compared only in their shape.
func compareWatched(ctx context.Context, variables []*variable) (disagreement, err error) {
	first := variables[0]
	err = parallel.Slice(ctx, concat.MaxComparisons, variables[1:], func(ctx context.Context, v *variable) (err error) {
		switch {
		case !slices.Equal(v.form.Shape, first.form.Shape):
			v.difference = fmt.Sprintf("its shape is %v, not %v", v.form.Shape, first.form.Shape)
		case v.version == "" || first.version == "":
			v.difference = ""
		case v.comparedWith == first.version:
			return nil
		default:
			v.difference, err = v.differenceIn(ctx, grid.Whole(v.form.Shape), first)
		}
		v.comparedWith = ""
		if err == nil {
			v.comparedWith = first.version
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, v := range variables[1:] {
		if v.difference != "" {
			return v.errDiffers(first, v.difference), nil
		}
	}
	return nil, nil
}

// differenceIn is [concat.FirstDifference] for a box of two variables.
func (v *variable) differenceIn(ctx context.Context, box grid.Box, other *variable) (string, error) {
	own, ownErr := v.Open(ctx)
	others, otherErr := other.Open(ctx)
	difference, err := "", errors.Join(ownErr, otherErr)
	if err == nil {
		difference, err = concat.FirstDifference(ctx, own.Window(box), others.Window(box))
	}
	if err != nil {
		return "", v.Errorf("cannot compare it with that of %s: %w", other.store.Location, err)
	}
	return difference, nil
}

func (v *variable) errDiffers(first *variable, difference string) error {
	wayOut := option.Errorf("choose the other arrays with --array")
	if v.role != data {
		wayOut = errors.New("put the sources on one grid, or leave that one out")
	}
	return v.store.errorf("%q differs from that of %s: %s; an array without the dimension %q must be the same in all sources, so %w",
		v.path, first.store.Location, difference, v.store.dataset.Dimension, wayOut)
}

// sharedArray takes the variables once.
func (h *hierarchy) sharedArray(variables []*variable, attributes meta.Object) (*virtual.Array, error) {
	first := variables[0]
	metadata := *first.form.Array
	metadata.Attributes = attributes
	source := &sharedSource{chunks: metadata.Grid(), first: first}
	if slices.ContainsFunc(variables, func(v *variable) bool { return v.version == "" }) {
		source.others = variables[1:]
	}
	values, err := engine.New(&metadata, source, h.dataset.arrayOptions)
	if err != nil {
		return nil, first.Errorf("%w", err)
	}
	if len(source.others) > 0 || !first.form.HasChunkFiles() {
		return h.show(first, values, nil)
	}
	return h.show(first, values, first.storedChunk)
}

// A sharedSource gives the values of first, for each chunk in which the others have the same.
type sharedSource struct {
	chunks grid.Grid
	first  *variable
	others []*variable
}

func (s *sharedSource) ReadChunk(ctx context.Context, index []int64, dst engine.Values) error {
	box := s.chunks.Clipped(index)
	values, err := s.first.Open(ctx)
	if err != nil {
		return s.first.Errorf("%w", err)
	}
	block, err := virtual.Read(ctx, values, box)
	if err != nil {
		return s.first.Errorf("%w", err)
	}
	virtual.Block{Values: dst, Box: s.chunks.Cell(index)}.CopyFrom(block, values.Type())
	return parallel.Slice(ctx, concat.MaxComparisons, s.others, func(ctx context.Context, v *variable) error {
		difference, err := v.differenceIn(ctx, box, s.first)
		if difference != "" {
			return v.errDiffers(s.first, difference)
		}
		return err
	})
}

func (s *sharedSource) Version(ctx context.Context, index []int64) (string, error) {
	type answer struct {
		*variable
		version string
	}
	answers := []*answer{{variable: s.first}}
	for _, v := range s.others {
		answers = append(answers, &answer{variable: v})
	}
	err := parallel.Slice(ctx, parallel.Requests, answers, func(ctx context.Context, a *answer) error {
		values, err := a.Open(ctx)
		if err == nil {
			a.version, err = values.Version(ctx, s.chunks.Clipped(index))
		}
		if err != nil {
			return a.Errorf("%w", err)
		}
		return nil
	})
	var versions []string
	for _, a := range answers {
		versions = append(versions, a.form.ID, a.version)
	}
	return virtual.Digest(versions), err
}

package tiff

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxLevels limits the levels of a pyramid. No image can be halved that often.
const maxLevels = 64

// reducedImage is the NewSubfileType of every level but the first.
const reducedImage = 1

// A pyramid is an OME image that is being laid out as an OME-TIFF.
type pyramid struct {
	ome.Image
	hyperstack
	// base is the first level that --array selects, and lower are the levels after it.
	base  level
	lower []ome.Level
	notes notes
}

type level struct {
	ome.Level
	*filemap.Array
}

func (l level) meaning() cf.Meaning { return cf.InterpretImage(l.Metadata()) }

func checkPyramid(ctx context.Context, group filemap.Group) error {
	_, err := openPyramid(ctx, group)
	return err
}

// openPyramid parses the image and opens its base level. The others are opened later.
func openPyramid(ctx context.Context, group filemap.Group) (*pyramid, error) {
	images, err := ome.Parse(group.Attributes())
	if err != nil {
		return nil, err
	}
	if len(images) == 0 {
		return nil, filemap.ErrNotApplicable
	}
	p := &pyramid{Image: images[0]}
	if len(images) > 1 {
		p.notes.add("it shows the first of %d multiscales", len(images))
	}
	if len(p.Levels) > maxLevels {
		return nil, fmt.Errorf("the image has %d levels, more than the limit of %d", len(p.Levels), maxLevels)
	}
	for i, described := range p.Levels {
		base, unusable, err := p.openLevel(ctx, group, described)
		switch {
		case err != nil:
			return nil, err
		case unusable != nil:
			return nil, fmt.Errorf("level %q: %w", described.Path, unusable)
		case !base.Selected:
			continue
		case pixelType(base.Type()) == "":
			return nil, fmt.Errorf("OME-TIFF has no type for %s; the .tif of each level holds the values", base.Type())
		}
		p.hyperstack, p.base, p.lower = arrange(p.Axes), base, p.Levels[i+1:]
		return p, checkArray(base.Array)
	}
	return nil, filemap.ErrNotApplicable
}

// openLevel returns a level or why it cannot be shown. The error is for a store that failed.
func (p *pyramid) openLevel(ctx context.Context, group filemap.Group, described ome.Level) (_ level, unusable, err error) {
	member, err := group.Member(ctx, described.Path)
	switch {
	case errors.Is(err, store.ErrNotFound):
		unusable = errors.New("the array is missing")
	case err != nil:
		return level{}, nil, err
	case member.Unusable != nil:
		unusable = member.Unusable
	case member.Array == nil: // a pyramid of xarray datasets
		unusable = filemap.ErrNotApplicable
	case len(member.Array.Shape()) != len(p.Axes) || len(p.Axes) < 2:
		unusable = fmt.Errorf("the array has %d dimensions, and the image %d axes", len(member.Array.Shape()), len(p.Axes))
	case slices.Contains(member.Array.Metadata().Shape, 0):
		unusable = errors.New("the array is empty")
	}
	return level{described, member.Array}, unusable, nil
}

func buildPyramid(ctx context.Context, group filemap.Group) (*filemap.Map, error) {
	p, err := openPyramid(ctx, group)
	if err != nil {
		return nil, err
	}
	if err := completeImage(ctx, group.Tree(), group.Path(), &p.Image, &p.notes); err != nil {
		return nil, err
	}
	rasters := []raster{p.raster(p.base, grid.Whole(p.base.Shape()).Shift(p.base.Origin()))}
	for _, described := range p.lower {
		lower, unusable, err := p.openLevel(ctx, group, described)
		if err != nil {
			return nil, err
		}
		if unusable == nil && lower.Selected {
			var r raster
			r, unusable = p.reduced(lower, rasters[len(rasters)-1])
			if unusable == nil {
				rasters = append(rasters, r)
			}
		}
		if unusable != nil {
			p.notes.add("level %q is left out: %v", described.Path, unusable)
		}
	}
	description := ifd.Text(ifd.ImageDescription, p.xml())
	return assemble(ifd.File{Big: true, Pages: rasters[0].planes(), First: []ifd.Field{description}}, p.notes, rasters...)
}

// raster arranges a box of the whole of a level.
func (p *pyramid) raster(l level, box grid.Box) raster {
	r := newRaster(l.Whole().Window(box), l.meaning(), p.planes(), p.y, p.x, nil)
	r.sample = pixelSample(r.meaning.Type, r.sample)
	r.unify = nil // OME-TIFF marks nothing as missing
	r.tileLike(l.Chunks[p.y], l.Chunks[p.x])
	return r
}

// pixelSample returns the sample type for OME-TIFF. That has a type for int8, so the
// widening that other TIFFs need is undone.
func pixelSample(stored, widened meta.DataType) meta.DataType {
	if stored.Kind == meta.Int {
		return stored
	}
	return widened
}

// reduced arranges the part of a lower level that shows what the base does. The
// indices of --slice are the base's, and mean other places in the other levels.
func (p *pyramid) reduced(l level, above raster) (raster, error) {
	if own, wanted := l.meaning().Type, p.base.meaning().Type; !own.Equal(wanted) {
		return raster{}, fmt.Errorf("its type is %s, not %s", own, wanted)
	}
	full, whole, origin := p.base.Metadata().Shape, l.Metadata().Shape, p.base.Origin()
	box, factors := grid.Whole(slices.Clone(whole)), make([]float64, len(whole))
	for axis := range whole {
		if whole[axis] > full[axis] || whole[axis] != full[axis] && slices.Contains(p.channels, axis) {
			return raster{}, fmt.Errorf("its shape %v is no reduction of %v", whole, full)
		}
		factors[axis] = p.factor(l, axis)
		box.Start[axis] = min(int64(float64(origin[axis])/factors[axis]), whole[axis]-1)
		if stop := origin[axis] + p.base.Shape()[axis]; stop < full[axis] {
			box.Stop[axis] = min(int64(math.Ceil(float64(stop)/factors[axis])), whole[axis])
		}
	}
	r := p.raster(l, box)
	if r.width() > above.width() || r.height() > above.height() || r.width() == above.width() && r.height() == above.height() {
		return raster{}, errors.New("its planes are no smaller than those of the level before")
	}
	r.fields = []ifd.Field{ifd.Long(ifd.NewSubfileType, reducedImage)}
	if lengthOf(whole, p.planes()) != lengthOf(full, p.planes()) {
		p.notes.add("level %q has fewer planes, which OME-TIFF does not allow, so each stands for all that it was made from", l.Level.Path)
		r.planeOf = nearestPlane(p.planes(), p.base.Shape(), origin, box, factors)
	}
	return r, nil
}

// factor returns how many elements of the base make one of l along an axis. The
// scales say so exactly, unless they do not fit the shapes.
func (p *pyramid) factor(l level, axis int) float64 {
	full, length := float64(p.base.Metadata().Shape[axis]), float64(l.Metadata().Shape[axis])
	if l.Scale != nil && p.base.Scale != nil && full != length {
		factor := l.Scale[axis] / p.base.Scale[axis]
		if whole := math.Round(factor); math.Abs(factor-whole) < 1e-9 {
			factor = whole
		}
		if factor > 1 && math.Abs(full/factor-length) < 1 {
			return factor
		}
	}
	return full / length
}

// nearestPlane maps the pages of a base of that shape and origin to the planes in a box of a lower level.
func nearestPlane(axes []int, shape, origin []int64, box grid.Box, factors []float64) func(page int64) int64 {
	return func(page int64) int64 {
		plane, stride := int64(0), int64(1)
		for _, axis := range slices.Backward(axes) {
			index := int64((float64(origin[axis]+page%shape[axis]) + 0.5) / factors[axis])
			plane += stride * (min(index, box.Stop[axis]-1) - box.Start[axis])
			page, stride = page/shape[axis], stride*(box.Stop[axis]-box.Start[axis])
		}
		return plane
	}
}

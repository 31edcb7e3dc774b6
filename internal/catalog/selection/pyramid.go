package selection

import (
	"cmp"
	"context"
	"slices"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/geo"
	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/store"
)

// cutLevel cuts an axis that runs along the rows or columns of a GeoZarr pyramid's level. The
// request applies to the finest chosen level, and every other level keeps the pixels that
// cover the same place. Found is false if the axis is not to be cut in this way.
func (s *Selection) cutLevel(ctx context.Context, a arrayAxis) (_ axisPart, found bool, _ error) {
	if s.request.literal {
		return axisPart{}, false, nil
	}
	for group := range catalog.Above(a.path) {
		levels, err := s.levels(ctx, group)
		if err != nil {
			return axisPart{}, false, err
		}
		if level, direction, found := geo.LevelOf(levels, a.path, a.array, a.axis); found {
			return s.cutLike(ctx, s.finestChosen(levels), level, direction)
		}
	}
	return axisPart{}, false, nil
}

func (s *Selection) finestChosen(levels []geo.Level) geo.Level {
	chosen := slices.DeleteFunc(slices.Clone(levels), func(level geo.Level) bool { return !s.Enters(level.Path) })
	if len(chosen) == 0 {
		chosen = levels
	}
	return slices.MaxFunc(chosen, func(a, b geo.Level) int { return cmp.Compare(a.Pixels(), b.Pixels()) })
}

// cutLike cuts one direction of a level to the place that remains of base.
func (s *Selection) cutLike(ctx context.Context, base, level geo.Level, direction geo.Direction) (_ axisPart, found bool, _ error) {
	a := arrayAxis{base.ArrayPath, base.Array, base.Axes[direction]}
	if !s.isCut(a) {
		return axisPart{}, false, nil
	}
	part, err := s.cutAlone(ctx, a)
	if err != nil || level.Path == base.Path {
		return part, true, err
	}
	if base, err = s.placed(ctx, base); err != nil {
		return part, true, err
	}
	if level, err = s.placed(ctx, level); err != nil {
		return part, true, err
	}
	part.start, part.stop = level.Cover(base, direction, part.start, part.stop)
	return part, true, nil
}

func (s *Selection) isCut(a arrayAxis) bool {
	_, byValues := s.request.rangeOf(a.name())
	_, byIndex := s.cutOf(a.array, a.axis)
	return byValues || byIndex
}

// cutImageLevel is cutLevel for a level of an OME image.
func (s *Selection) cutImageLevel(ctx context.Context, a arrayAxis) (_ axisPart, found bool, _ error) {
	if s.request.literal || !s.isCut(a) {
		return axisPart{}, false, nil
	}
	image, err := ome.FindImage(ctx, s.catalog.Tree(), a.path)
	if image == nil {
		return axisPart{}, false, err
	}
	first := slices.IndexFunc(image.Levels, func(level ome.Level) bool { return s.Includes(store.Join(image.Group, level.Path)) })
	base, rank := image.Levels[max(first, 0)], len(a.array.Shape)
	if base.Path == image.Level.Path || len(base.Scale) != rank || len(image.Level.Scale) != rank || min(base.Scale[a.axis], image.Level.Scale[a.axis]) <= 0 {
		return axisPart{}, false, nil
	}
	basePath := store.Join(image.Group, base.Path)
	node, err := s.catalog.Node(ctx, basePath)
	if err != nil || node.Array == nil || len(node.Array.Shape) != rank {
		return axisPart{}, false, err
	}
	part, err := s.cutAlone(ctx, arrayAxis{basePath, node.Array, a.axis})
	if err != nil {
		return axisPart{}, false, err
	}
	if part.start == 0 && part.stop == node.Array.Shape[a.axis] {
		part.stop = a.length()
	} else {
		part.start, part.stop = image.Level.Cover(base, a.axis, a.length(), part.start, part.stop)
	}
	return part, true, nil
}

type (
	levelsKey pathKey
	placedKey pathKey
)

const levelCost = 1 << 10

// levels returns the levels of the group at path, which has none unless it is a pyramid.
func (s *Selection) levels(ctx context.Context, path string) ([]geo.Level, error) {
	return cache.Fresh(ctx, s.source.Cache, levelsKey{s, path}, s.source.TTL, func(ctx context.Context, _ []geo.Level) ([]geo.Level, int64, error) {
		levels, err := geo.Levels(ctx, namedTree{s.catalog.Tree(), s}, path)
		return levels, levelCost * int64(len(levels)), err
	})
}

// placed is [geo.Level.Placed], once in a TTL.
func (s *Selection) placed(ctx context.Context, level geo.Level) (geo.Level, error) {
	return cache.Fresh(ctx, s.source.Cache, placedKey{s, level.Path}, s.source.TTL, func(ctx context.Context, _ geo.Level) (geo.Level, int64, error) {
		placed, err := level.Placed(ctx, wholeArrays{s.catalog.Tree(), s})
		return placed, levelCost, err
	})
}

// wholeArrays is the source as a [geo.Source], without any window.
type wholeArrays struct {
	catalog.Tree
	selection *Selection
}

func (w wholeArrays) Open(ctx context.Context, path string) (*engine.Array, error) {
	array, err := w.selection.open(ctx, path)
	return array.Array, err
}

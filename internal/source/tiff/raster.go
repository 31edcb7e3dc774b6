package tiff

import (
	"context"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/geo"
	tiffformat "github.com/zarrfs/zarrfs/internal/format/tiff"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	pageDimension = "page"
	// seriesDimension counts arrays of one shape that tifffile wrote one after the other.
	seriesDimension = "series"
)

// rasters returns the images of a file that says nothing of their axes, except as tifffile does.
func (f *file) rasters(ctx context.Context, g grouping) (*contents, error) {
	runs, err := f.scan(ctx, g)
	if err != nil {
		return nil, err
	}
	return f.rastersOf(runs), nil
}

func (f *file) rastersOf(runs []*run) *contents {
	found := &contents{}
	for _, r := range runs {
		found.cost += r.cost()
		found.images = append(found.images, func(ctx context.Context) (*group, error) {
			axes, err := f.planeAxes(ctx, r, runs)
			if err != nil {
				return nil, err
			}
			m, err := f.imageOf(ctx, r, planesOf(axes))
			if err != nil {
				return nil, err
			}
			return f.showRaster(ctx, m, axes)
		})
	}
	return found
}

// planeAxes returns the axes that count the planes of one of the file's runs.
func (f *file) planeAxes(ctx context.Context, r *run, runs []*run) ([]axis, error) {
	var described []axis
	if shape := parseShaped(r.description); shape != nil {
		described = shape.planeAxes(r.first.Shape)
	} else if count := r.first.Directory.Count(ifd.MetaMorphPlanes); count > 1 {
		described = []axis{{name: pageDimension, planes: count, stride: 1}}
	}
	switch count := planesOf(described); {
	case len(described) == 0:
	case count == r.count():
		return described, nil
	case count > r.count():
		if has, err := f.hasPlanes(ctx, r, count, runs); has || err != nil {
			return described, err
		}
	case r.count()%count == 0:
		return append([]axis{{name: seriesDimension, planes: r.count() / count, stride: count}}, described...), nil
	}
	if r.count() == 1 {
		return nil, nil
	}
	return []axis{{name: pageDimension, planes: r.count(), stride: 1}}, nil
}

// showRaster returns the group of an image whose planes are counted by some axes.
func (f *file) showRaster(ctx context.Context, m *image, planeAxes []axis) (*group, error) {
	first := m.levels[0].first
	place, err := f.placeOf(ctx, first)
	if err != nil {
		return nil, err
	}
	g, meaning, err := f.newGroup(ctx, m, place)
	if err != nil {
		return nil, err
	}
	isMap := f.isMap(first)
	axes := planeAxes
	if isMap || tiffformat.HasGDAL(first.Directory) || f.sidecarsOf(first).aux.DescribesValues() || first.Samples > 1 {
		axes = append(slices.Clip(axes), axis{name: geo.BandDimension, planes: 1, hasSamples: true})
	}
	if isMap {
		f.describePlace(g, place, first)
	}
	levels := make([]geo.PyramidLevel, len(m.levels))
	placing := make([]meta.Object, len(m.levels)) // the attributes that put a level's arrays on the map
	for i, l := range m.levels {
		levels[i] = levelOf(m, i, place.Transform)
		if isMap {
			placing[i] = f.addCoordinates(g, place.Keys, levels[i], suffixOf(i))
		}
		f.addArray(g, array{layer: l, axes: axes, rowsAndColumns: levels[i].Dimensions, fill: meaning.fill, attributes: merged(meaning.attributes, placing[i])})
	}
	place.Keys.DescribeGroup(&g.attributes, levels)
	for _, l := range m.companions {
		a := companionArray(l, planeAxes)
		if i := slices.IndexFunc(m.levels, l.hasSizeOf); i >= 0 {
			a.rowsAndColumns, a.attributes = levels[i].Dimensions, placing[i].Clone()
		}
		if isMap && l.first.IsMask {
			tiffformat.MarkAsMask(&a.attributes)
		}
		f.addArray(g, a)
	}
	return g, nil
}

// companionArray returns the array of a mask or of some other image beside each plane. Its
// rows, columns and bands have names of their own.
func companionArray(l *layer, planeAxes []axis) array {
	a := array{layer: l, axes: slices.Clone(planeAxes), rowsAndColumns: []string{"y_" + l.name, "x_" + l.name}}
	for i := range a.axes {
		a.axes[i].hasSamples = false
	}
	if l.first.Samples > 1 {
		a.axes = append(a.axes, axis{name: fmt.Sprint(geo.BandDimension, "_", l.name), planes: 1, hasSamples: true})
	}
	return a
}

func merged(objects ...meta.Object) (all meta.Object) {
	for _, object := range objects {
		for key, value := range object.All() {
			all.Set(key, value)
		}
	}
	return all
}

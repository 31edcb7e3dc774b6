package n5

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/ome"
)

// A level is a dataset that may be part of an image.
type level struct {
	name string
	rank int
	placement
}

// imageOf returns the image of these levels, which begin with the finest. If that has
// none or only the first few of them, the error says why.
func imageOf(name string, levels []level) (ome.Image, error) {
	finest := levels[0]
	axes, err := axesOf(finest)
	if err != nil {
		return ome.Image{}, err
	}
	image := ome.Image{Name: name, Axes: axes}
	for i, l := range levels {
		if l.rank != finest.rank || !slices.Equal(l.names(l.rank), finest.names(l.rank)) && l.names(l.rank) != nil {
			return image, fmt.Errorf("%q has other axes than %q", l.name, finest.name)
		}
		placed, err := l.place(i, finest)
		if err != nil {
			return image, fmt.Errorf("%q: %w", l.name, err)
		}
		image.Levels = append(image.Levels, placed)
	}
	return image, nil
}

// place returns the scale and translation of the level with that number.
func (l level) place(number int, finest level) (ome.Level, error) {
	factors := l.factors
	if len(factors) == 0 && number < len(l.levelFactors) {
		factors = l.levelFactors[number]
	}
	if !l.isAbsolute { // some writers say these only in the finest level
		l.resolution, l.offset = or(l.resolution, finest.resolution), or(l.offset, finest.offset)
	}
	// Some writers give each level the finest resolution and its factors, and some its own resolution.
	if l.isAbsolute || !slices.Equal(l.resolution, finest.resolution) {
		factors = nil
	} else if len(factors) == 0 && number > 0 {
		return ome.Level{}, errors.New(`it has neither "downsamplingFactors" nor a resolution of its own`)
	}
	if max(len(l.resolution), len(l.offset), len(factors)) > l.rank {
		return ome.Level{}, errors.New("its resolution, offset or factors have more entries than it has dimensions")
	}
	// Lists may leave out the last axes, which are channels or time.
	entry := func(values []float64, axis int, otherwise float64) float64 {
		if axis < len(values) {
			return values[axis]
		}
		return otherwise
	}
	placed := ome.Level{Path: l.name}
	for axis := l.rank - 1; axis >= 0; axis-- {
		resolution, factor := entry(l.resolution, axis, 1), entry(factors, axis, 1)
		// A voxel that averages several has its centre between theirs.
		scale, translation := resolution*factor, entry(l.offset, axis, 0)+resolution*(factor-1)/2
		if scale <= 0 || math.IsInf(scale+math.Abs(translation), 0) {
			return ome.Level{}, fmt.Errorf("its voxels have the size %v", scale)
		}
		placed.Scale, placed.Translation = append(placed.Scale, scale), append(placed.Translation, translation)
	}
	return placed, nil
}

// axesOf returns the axes of an image in Zarr's order, if OME allows them.
func axesOf(l level) ([]ome.Axis, error) {
	const leastRank, mostRank = 2, 5
	if l.rank < leastRank || l.rank > mostRank {
		return nil, fmt.Errorf("OME has no images of %d dimensions", l.rank)
	}
	names := or(l.names(l.rank), []string{"x", "y", "z", "c", "t"}[:l.rank])
	var axes []ome.Axis
	var order string
	for i, name := range slices.Backward(names) {
		axis := ome.Axis{Name: name, Type: axisType(name, i)}
		switch {
		case axis.Type == "channel":
		case len(l.units) == 1 && axis.Type == "space":
			axis.Unit = unitName(l.units[0])
		case len(l.units) > 1 && i < len(l.units):
			axis.Unit = unitName(l.units[i])
		}
		axes, order = append(axes, axis), order+axis.Type[:1]
	}
	if space := strings.TrimPrefix(strings.TrimPrefix(order, "t"), "c"); space != "ss" && space != "sss" {
		return nil, fmt.Errorf("OME wants time, channels and then two or three axes of space, but the axes are %q", reversed(names))
	}
	return axes, nil
}

// axisType returns OME's type for the axis of that name, which N5 has at that place.
func axisType(name string, place int) string {
	switch strings.ToLower(strings.TrimRight(name, "^'")) { // Neuroglancer marks channels and local axes
	case "t", "time":
		return "time"
	case "c", "ch", "channel", "channels":
		return "channel"
	case "x", "y", "z":
		return "space"
	}
	if place < 3 {
		return "space"
	}
	return "channel"
}

// unitName returns OME's name of a unit. One that it does not know stays as it is.
func unitName(unit string) string {
	if unit == "pixel" || unit == "pixels" || unit == "px" {
		return ""
	}
	return cmp.Or(ome.UnitName(unit, false), ome.UnitName(unit, true), unit)
}

package n5

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A placement is what attributes say about where voxels are. N5 itself leaves that to
// conventions: those of n5-viewer, BigDataViewer, Paintera, Neuroglancer, COSEM and OME.
// Every list is in N5's order, and is nil if nothing is said.
type placement struct {
	axes []string
	// units has one for each axis, or one for all.
	units []string
	// resolution and offset are those of the finest level, unless isAbsolute is set.
	resolution, offset []float64
	isAbsolute         bool
	// factors say how many voxels of the finest level make one of this dataset.
	// levelFactors has them for s0, s1 and so on.
	factors      []float64
	levelFactors [][]float64
}

// attribute returns the value of a key, or the zero value if that is no T. Names such as
// "offset" may mean anything, so a strange value is no error.
func attribute[T any](attributes meta.Object, key string) (value T) {
	if attributes.Decode(key, &value) != nil {
		var zero T
		return zero
	}
	return value
}

// or returns the first list that has anything in it.
func or[T any](lists ...[]T) []T {
	for _, list := range lists {
		if len(list) > 0 {
			return list
		}
	}
	return nil
}

func parsePlacement(attributes meta.Object) placement {
	if p, found := parseTransform(attributes); found {
		return p
	}
	pixel := attribute[meta.Object](attributes, "pixelResolution")
	p := placement{
		axes:  attribute[[]string](attributes, "axes"),
		units: attribute[[]string](attributes, "units"),
		resolution: or(attribute[[]float64](pixel, "dimensions"), attribute[[]float64](attributes, "pixelResolution"),
			attribute[[]float64](attributes, "resolution")),
		offset:       attribute[[]float64](attributes, "offset"),
		factors:      attribute[[]float64](attributes, "downsamplingFactors"),
		levelFactors: or(attribute[[][]float64](attributes, "scales"), attribute[[][]float64](attributes, "downsamplingFactors")),
	}
	for _, unit := range []string{attribute[string](attributes, "unit"), attribute[string](pixel, "unit")} {
		if unit != "" {
			p.units = []string{unit}
		}
	}
	return p
}

// parseTransform parses COSEM's "transform", whose lists are in C order unless it says otherwise.
func parseTransform(attributes meta.Object) (_ placement, found bool) {
	transform := attribute[meta.Object](attributes, "transform")
	p := placement{
		axes: attribute[[]string](transform, "axes"), units: attribute[[]string](transform, "units"),
		resolution: attribute[[]float64](transform, "scale"), offset: attribute[[]float64](transform, "translate"), isAbsolute: true,
	}
	if transform.Value("ordering") != "F" && transform.Value("order") != "F" {
		p = p.reversed()
	}
	return p, len(p.resolution) > 0
}

func (p placement) reversed() placement {
	p.axes, p.units, p.resolution, p.offset = reversed(p.axes), reversed(p.units), reversed(p.resolution), reversed(p.offset)
	return p
}

// within completes p with what the groups above say.
func (p placement) within(above placement) placement {
	p.axes, p.units, p.levelFactors = or(p.axes, above.axes), or(p.units, above.units), or(p.levelFactors, above.levelFactors)
	p.resolution, p.offset = or(p.resolution, above.resolution), or(p.offset, above.offset)
	return p
}

// parseMultiscales returns the levels that a group's "multiscales" names among its own
// members, and what it says of each. That is COSEM's attribute, or OME's.
func parseMultiscales(attributes meta.Object) (names []string, placements []placement) {
	images, _ := ome.Parse(attributes) // what is invalid names nothing
	if len(images) == 0 {
		return nil, nil
	}
	var first meta.Object
	if list := attribute[[]json.RawMessage](attributes, "multiscales"); len(list) > 0 {
		_ = meta.Unmarshal(list[0], &first) // it has just been parsed as an image
	}
	image, datasets := images[0], attribute[[]meta.Object](first, "datasets")
	for i, level := range image.Levels {
		if !store.ValidName(level.Path) {
			return nil, nil
		}
		var p placement
		switch {
		case i < len(datasets) && datasets[i].Has("transform"):
			p, _ = parseTransform(datasets[i])
		case first.Has("axes") || attributes.Has("ome"):
			p = placementInImage(image.Axes, level)
		}
		names, placements = append(names, level.Path), append(placements, p)
	}
	return names, placements
}

// placementInImage converts a level of OME metadata. Writers differ in whether they put
// that in N5's order, so the place of x decides.
func placementInImage(axes []ome.Axis, level ome.Level) placement {
	p := placement{resolution: level.Scale, offset: level.Translation, isAbsolute: level.Scale != nil}
	for _, axis := range axes {
		p.axes, p.units = append(p.axes, axis.Name), append(p.units, axis.Unit)
	}
	if len(axes) > 0 && strings.EqualFold(axes[0].Name, "x") {
		return p
	}
	return p.reversed()
}

// names returns the axes of a dataset of that rank, or nil unless each has a name of its own.
func (p placement) names(rank int) []string {
	if len(p.axes) != rank || slices.Contains(p.axes, "") || len(slices.Compact(slices.Sorted(slices.Values(p.axes)))) != rank {
		return nil
	}
	return p.axes
}

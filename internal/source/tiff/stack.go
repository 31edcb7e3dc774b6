package tiff

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/ome"
	tiffformat "github.com/zarrfs/zarrfs/internal/format/tiff"
	"github.com/zarrfs/zarrfs/internal/format/tiff/page"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxChannels is the most channels that are described one by one.
const maxChannels = 1 << 12

// A stack is what OME-XML or ImageJ says of an image.
type stack struct {
	name          string
	t, c, z, y, x stackAxis
	// channels describe the planes along c, or only the first of them.
	channels []channel
	// unsupported, unless empty, names why none of its arrays can be read.
	unsupported string
	// describe, unless nil, adds what only one of the formats has.
	describe func(*group, *meaning)
}

// A stackAxis has its planes and stride if it counts any.
type stackAxis struct {
	axis
	kind string
	// step, unless 0, is the distance between elements. origin is where the first one is.
	step, origin float64
	// unit is OME-NGFF's name, or "".
	unit string
}

// A channel has zero values for what is not known.
type channel struct {
	label string
	// color is red, green and blue.
	color []byte
	// shown has the values that are shown as black and at full brightness.
	shown []float64
}

func (s *stack) planes() int64 { return grid.Product(s.t.planes, s.c.planes, s.z.planes) }

// planeAxis returns the axis t, c or z that a dimension stands for, or nil.
func (s *stack) planeAxis(dimension string) *stackAxis {
	return map[string]*stackAxis{"t": &s.t, "time": &s.t, "c": &s.c, "channel": &s.c, "z": &s.z}[dimension]
}

// axesToShow returns the axes of the stack's arrays, in OME-NGFF's order. Those of length 1 are
// left out, unless files are to be joined along one. It reports whether the join will add an axis.
func (s stack) axesToShow(samples int64, joinedAlong string) (axes []stackAxis, gainsAxis bool) {
	s.t.name, s.c.name, s.z.name, s.y.name, s.x.name = "t", "c", "z", "y", "x"
	s.t.kind, s.c.kind, s.z.kind, s.y.kind, s.x.kind = "time", "channel", "space", "space", "space"
	s.c.hasSamples = true
	joined := s.planeAxis(joinedAlong)
	if joined != nil {
		joined.name = joinedAlong
	}
	for _, a := range []*stackAxis{&s.t, &s.c, &s.z} {
		if a == joined || a.planes > 1 || a.hasSamples && samples > 1 {
			axes = append(axes, *a)
		}
	}
	return append(axes, s.y, s.x), joined == nil && !slices.Contains([]string{"", "y", "x"}, joinedAlong)
}

// showStack returns an image as a group of OME-Zarr 0.5.
func (f *file) showStack(ctx context.Context, m *image, s stack) (*group, error) {
	g, values, err := f.newGroup(ctx, m, &tiffformat.Place{})
	if err != nil {
		return nil, err
	}
	if s.describe != nil {
		s.describe(g, values)
	}
	first := m.levels[0].first
	described, gainsAxis := s.axesToShow(first.Samples, f.JoinedAlong)
	var axes []axis
	for _, a := range described[:len(described)-2] {
		axes = append(axes, a.axis)
	}
	for _, l := range m.levels {
		f.addArray(g, array{
			layer: l, axes: axes, rowsAndColumns: []string{"y", "x"}, attributes: values.attributes, fill: values.fill, unsupported: s.unsupported,
		})
	}
	for _, l := range m.companions {
		f.addArray(g, companionArray(l, axes))
	}
	if gainsAxis {
		described = slices.Insert(described, 0, stackAxis{axis: axis{name: f.JoinedAlong}})
	}
	namespace := ome.Namespace(multiscale(s.name, described, m.levels))
	if channels := s.omeroChannels(first); channels != nil {
		namespace.Set("omero", map[string]any{"channels": channels})
	}
	g.attributes.Set("ome", namespace)
	return g, nil
}

func multiscale(name string, axes []stackAxis, levels []*layer) ome.Image {
	described := ome.Image{Name: name}
	var steps, origin []float64
	for _, a := range axes {
		if a.step == 0 {
			a.unit = ""
		}
		described.Axes = append(described.Axes, ome.Axis{Name: a.name, Type: a.kind, Unit: a.unit})
		steps, origin = append(steps, cmp.Or(a.step, 1)), append(origin, a.origin)
	}
	full := levels[0].first
	for _, l := range levels {
		scale := slices.Clone(steps)
		scale[len(scale)-2] *= reduction(full.Height, l.first.Height)
		scale[len(scale)-1] *= reduction(full.Width, l.first.Width)
		described.Levels = append(described.Levels, ome.Level{Path: l.name, Scale: scale, Translation: origin})
	}
	return described
}

// reduction returns by what factor a length was reduced. A power of two is the likeliest, and
// then another whole number, with the last pixel dropped or padded.
func reduction(full, reduced int64) float64 {
	factor := float64(full) / float64(reduced)
	for _, likely := range []float64{math.Exp2(math.Round(math.Log2(factor))), math.Round(factor)} {
		if math.Abs(float64(full)/likely-float64(reduced)) < 1 {
			return likely
		}
	}
	return factor
}

// omeroChannels returns an entry for each sample of each channel. It returns nil if there are
// too many, or only one of which nothing is known.
func (s stack) omeroChannels(p *page.Page) (entries []meta.Object) {
	count := s.c.planes * p.Samples
	isKnown := func(c channel) bool { return c.label != "" || c.color != nil || c.shown != nil }
	if count > maxChannels || count == 1 && !slices.ContainsFunc(s.channels, isKnown) {
		return nil
	}
	low, high := valueRange(p)
	for index := range count {
		var c channel
		if plane := index / p.Samples; plane < int64(len(s.channels)) {
			c = s.channels[plane]
		}
		if sample := index % p.Samples; p.Samples >= 3 && sample < 3 {
			c.color = make([]byte, 3)
			c.color[sample] = 0xff
		}
		if c.color == nil {
			c.color = []byte{0xff, 0xff, 0xff}
		}
		if c.shown == nil {
			c.shown = []float64{low, high}
		}
		var entry meta.Object
		if c.label != "" {
			entry.Set("label", c.label)
		}
		entry.Set("color", fmt.Sprintf("%X", c.color))
		entry.Set("window", map[string]float64{"min": min(low, c.shown[0]), "max": max(high, c.shown[1]), "start": c.shown[0], "end": c.shown[1]})
		entries = append(entries, entry)
	}
	return entries
}

// valueRange returns the least and the greatest integer, or 0 and 1 for other types.
func valueRange(p *page.Page) (low, high float64) {
	count := math.Exp2(float64(min(p.Bits, 64)))
	switch p.Type().Kind {
	case meta.Uint:
		return 0, count - 1
	case meta.Int:
		return -count / 2, count/2 - 1
	}
	return 0, 1
}

// usableStep returns 0 for a distance that cannot be one.
func usableStep(step float64) float64 {
	const largest = 1e290 // which leaves room to reduce it
	if !(step > 0 && step < largest) {
		return 0
	}
	return step
}

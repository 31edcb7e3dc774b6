package tiff

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf16"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/geo"
	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxComposite is how many channels ImageJ can overlay.
const maxComposite = 7

// A stack is an array that is being laid out for ImageJ, which reads classic TIFF
// in strips and takes the planes to be contiguous.
type stack struct {
	*filemap.Array
	// values are those of Array, flipped if it is a map.
	values  *engine.Array
	meaning cf.Meaning
	// image is nil unless the array is a level of an OME image.
	image    *ome.Found
	axes     []ome.Axis
	channels []ome.Channel
	// level gives the pixel size and position, if it has a Scale.
	level ome.Level
	// microscopic is set for an OME image, and for coordinates in millimetres or a smaller
	// unit. Its x and y are then no position on the Earth.
	microscopic bool
	// rounded makes the samples float32.
	rounded bool
	notes   notes
}

// takeAxesFrom sets the axes and the pixel size of an array that is no OME image,
// from its dimension names and coordinates.
func (s *stack) takeAxesFrom(reference *geo.Reference) {
	s.notes = slices.Clone(reference.Notes)
	for axis, name := range s.DimensionNames() {
		s.axes[axis].Name = name
	}
	if reference.X < 0 {
		return
	}
	unit := ome.UnitSymbol(reference.Unit, false)
	s.axes[reference.X], s.axes[reference.Y] = ome.Axis{Name: "x", Unit: unit}, ome.Axis{Name: "y", Unit: unit}
	if t := reference.Transform; t != nil && !t.Rotated() && slices.Contains([]string{"mm", "µm", "nm", "pm", "Å"}, unit) {
		s.microscopic = true
		s.level = ome.Level{Scale: make([]float64, len(s.axes)), Translation: make([]float64, len(s.axes))}
		centre := t.From(0.5, 0.5)
		s.level.Scale[reference.X], s.level.Translation[reference.X] = t.A, centre.C
		s.level.Scale[reference.Y], s.level.Translation[reference.Y] = t.E, centre.F
		return
	}
	s.values = northUp(s.values, reference)
}

// isRGB reports whether the last axis holds the red, green and blue of 8-bit pixels.
func (s *stack) isRGB() bool {
	shape, last := s.Shape(), len(s.axes)-1
	if last < 2 || shape[last] != 3 || s.Metadata().Shape[last] != 3 || s.meaning.Type.String() != "uint8" {
		return false
	}
	// An axis without a name counts only if the two before it are long enough for a picture.
	unnamed := s.axes[last] == ome.Axis{} && min(s.Metadata().Shape[last-1], s.Metadata().Shape[last-2]) > 4
	return unnamed || roleOf(s.axes[last]) == 'c'
}

func (s *stack) build(ctx context.Context) (_ *filemap.Map, err error) {
	var samples []int
	if s.isRGB() {
		last := len(s.axes) - 1
		s.axes, samples = s.axes[:last], []int{last}
	}
	h := arrange(s.axes)
	r := newRaster(s.values, s.meaning, h.planes(), h.y, h.x, samples)
	r.rgb = samples != nil
	if s.rounded {
		r.sample = meta.DataType{Kind: meta.Float, Size: 4}
	}
	r.fields = append(s.resolution(h), gdalFields(s.Array, r, samples, make([]string, r.samples()), &s.notes)...)
	if len(h.frames) > 1 {
		s.notes.add("its axes %v are folded into frames, in C order", h.frames)
	}
	if !r.rgb {
		if s.channels, err = s.findChannels(ctx, h); err != nil {
			return nil, err
		}
	}
	first := append(channelFields(s.channels, r.planes(), &s.notes), ifd.Text(ifd.ImageDescription, s.description(h, r)))
	file := ifd.File{Pages: r.planes(), First: first}
	if r.blockSize() > maxCount {
		s.notes.add("ImageJ cannot open planes of 2 GiB or more, so it is tiled for other readers; choose a part with --slice")
		r.tileLike(s.Chunks[h.y], s.Chunks[h.x])
		return assembleSmallest(file, s.notes, r)
	}
	switch {
	case isWideReal(r.sample):
		s.notes.add("ImageJ cannot open %s; --formats tif32 shows it rounded, as %s.float32.tif", r.sample, s.Name)
		return assembleSmallest(file, s.notes, r)
	case r.sample.Size > 4:
		s.notes.add("ImageJ cannot open %s, and no narrower type holds every value; tifffile and GDAL can open it", r.sample)
		return assembleSmallest(file, s.notes, r)
	case r.sample.Size == 4 && r.sample.Kind != meta.Float:
		s.notes.add("the file is exact, but ImageJ shows %s as float32, which is exact only up to 16777216", r.sample)
	}
	m, err := assemble(file, s.notes, r)
	if errors.Is(err, ifd.ErrTooLarge) {
		s.notes.add("above 4 GiB it has one directory for all planes, as ImageJ wants; libtiff and GDAL see only the first plane")
		file.Pages, file.Overlong = 1, true
		return assemble(file, s.notes, r)
	}
	return m, err
}

// step returns the distance between neighbours along an axis, or 0 if that is not known.
func (s *stack) step(axis int) float64 {
	if s.level.Scale == nil {
		return 0
	}
	return math.Abs(s.level.Scale[axis])
}

// resolution returns the pixel size, whose unit is in the description.
func (s *stack) resolution(h hyperstack) []ifd.Field {
	if s.step(h.x) == 0 || s.step(h.y) == 0 {
		s.level.Scale = nil
		return nil
	}
	x, okX := ifd.Rational(ifd.XResolution, 1/s.step(h.x))
	y, okY := ifd.Rational(ifd.YResolution, 1/s.step(h.y))
	if !okX || !okY {
		s.notes.add("its pixel size of %g by %g is left out: TIFF's fractions cannot hold it; use a nearer unit", s.step(h.x), s.step(h.y))
		s.level.Scale = nil
		return nil
	}
	const noUnit = 1
	return []ifd.Field{x, y, ifd.Shorts(ifd.ResolutionUnit, noUnit)}
}

// description returns the Java properties from which ImageJ learns the rest.
func (s *stack) description(h hyperstack, r raster) string {
	var text strings.Builder
	set := func(key string, value any) { fmt.Fprintf(&text, "%s=%s\n", key, escapeProperty(fmt.Sprint(value))) }
	set("ImageJ", "1.11a") // any version will do, and this one tells that ImageJ was not the writer
	set("images", r.planes())
	channels := lengthOf(s.Shape(), h.channels)
	set("channels", channels)
	set("slices", lengthOf(s.Shape(), h.slices))
	set("frames", lengthOf(s.Shape(), h.frames))
	set("hyperstack", r.planes() > 1)
	if channels > 1 && channels <= maxComposite && !r.rgb {
		set("mode", "composite")
	} else if channels > maxComposite && slices.ContainsFunc(s.channels, hasColor) {
		set("mode", "color") // one channel at a time, each in its colour
	}
	if s.level.Scale == nil {
		return text.String()
	}
	for i, axis := range append([]int{h.x, h.y}, h.slices...) {
		if s.step(axis) == 0 {
			continue
		}
		set([]string{"unit", "yunit", "zunit"}[i], cmp.Or(ome.UnitSymbol(s.axes[axis].Unit, false), s.axes[axis].Unit, "pixel"))
		// ImageJ's origin is the pixel at which the coordinate is 0.
		if origin := -s.level.Translation[axis] / s.level.Scale[axis]; origin != 0 && s.level.Scale[axis] > 0 {
			set([]string{"xorigin", "yorigin", "zorigin"}[i], origin)
		}
		if i == 2 {
			set("spacing", s.step(axis))
		}
	}
	if len(h.frames) == 1 && s.step(h.frames[0]) != 0 && s.axes[h.frames[0]].Unit != "" {
		unit := s.axes[h.frames[0]].Unit
		set("finterval", s.step(h.frames[0]))
		set("tunit", cmp.Or(ome.UnitSymbol(unit, true), unit))
	}
	return text.String()
}

// escapeProperty keeps text one value, in ASCII. ImageJ and tifffile look for
// "key=" anywhere in the description, so that sign is escaped too.
func escapeProperty(text string) string {
	var escaped strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit <= ' ' || unit > '~' || unit == '\\' || unit == '=' {
			fmt.Fprintf(&escaped, `\u%04X`, unit)
		} else {
			escaped.WriteByte(byte(unit))
		}
	}
	return escaped.String()
}

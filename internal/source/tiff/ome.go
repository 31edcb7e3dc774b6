package tiff

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/ome"
	tiffformat "github.com/zarrfs/zarrfs/internal/format/tiff"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/internal/format/tiff/page"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// This file reads OME-TIFF: see https://ome-model.readthedocs.io/en/stable/ome-tiff/specification.html.

// maxPlanes is how many planes an image may have, in all of its files.
const maxPlanes = 1 << 40

type omeDocument struct {
	UUID       string     `xml:",attr"`
	Images     []omeImage `xml:"Image"`
	BinaryOnly struct {
		MetadataFile string `xml:",attr"`
	}
}

type omeImage struct {
	Name       string `xml:",attr"`
	StageLabel struct {
		Name, X, Y, Z, XUnit, YUnit, ZUnit string `xml:",attr"`
	}
	Pixels omePixels
}

// Numbers that only describe are kept as text, so that a malformed one costs only itself.
type omePixels struct {
	DimensionOrder                                                             string `xml:",attr"`
	SizeX, SizeY, SizeZ, SizeC, SizeT                                          int64  `xml:",attr"`
	PhysicalSizeX, PhysicalSizeY, PhysicalSizeZ, TimeIncrement                 string `xml:",attr"`
	PhysicalSizeXUnit, PhysicalSizeYUnit, PhysicalSizeZUnit, TimeIncrementUnit string `xml:",attr"`

	Channels []struct {
		Name, Color string `xml:",attr"`
	} `xml:"Channel"`
	TiffData []tiffData
}

// A tiffData says which directories of which file hold some planes.
type tiffData struct {
	IFD                    *int64 `xml:",attr"`
	FirstZ, FirstT, FirstC int64  `xml:",attr"`
	// NumPlanes is what PlaneCount was called before 2009.
	PlaneCount, NumPlanes *int64 `xml:",attr"`
	UUID                  struct {
		FileName string `xml:",attr"`
		Value    string `xml:",chardata"`
	}
}

// A fileReference is how OME-XML names a file. The zero value is the file that it is in.
type fileReference struct{ uuid, name string }

func (d tiffData) file() fileReference {
	return fileReference{strings.TrimSpace(d.UUID.Value), d.UUID.FileName}
}

// statedCount returns how many planes it states, or 0.
func (d tiffData) statedCount() int64 { return *cmp.Or(d.PlaneCount, d.NumPlanes, new(int64)) }

// isEmpty recognises what Bio-Formats writes for an image without planes. With a directory, some
// writers give a count of 0 for one plane.
func (d tiffData) isEmpty() bool {
	return d.PlaneCount != nil && *d.PlaneCount == 0 && d.IFD == nil
}

func (d tiffData) directory() int64 {
	if d.IFD == nil {
		return 0
	}
	return *d.IFD
}

var omeRoot = regexp.MustCompile(`<(\w+:)?OME[\s>]`)

func isOMEXML(description string) bool {
	return strings.HasPrefix(strings.TrimLeft(description, "\ufeff \t\r\n"), "<") && omeRoot.MatchString(description)
}

// An omeFile is a file with its OME-XML. Its directories are found only when they are read.
type omeFile struct {
	*file
	chain *ifd.Chain
	// isHere reports whether planes are in this file.
	isHere func(tiffData) bool
}

// omeImages returns the images that have planes in this file.
func (f *file) omeImages(ctx context.Context, first *page.Page, description string) (*contents, error) {
	if strings.Count(description, "<Image") > maxRuns {
		return nil, errTooManyImages
	}
	var document omeDocument
	if err := tiffformat.DecodeXML(description, &document); err != nil {
		return nil, ifd.Damaged("its OME-XML: %w", err)
	}
	o := &omeFile{file: f, chain: f.reader.Chain(f.reader.First), isHere: document.recogniser(f.Name)}
	found, planes := &contents{cost: int64(2 * len(description))}, int64(0)
	if len(document.Images) > 0 && len(document.files()) == 0 {
		document.Images[0].Pixels.TiffData = []tiffData{{}} // all directories, in order
	}
	for _, described := range document.Images {
		described.Pixels.TiffData = slices.DeleteFunc(slices.Clone(described.Pixels.TiffData), tiffData.isEmpty)
		at := slices.IndexFunc(described.Pixels.TiffData, o.isHere)
		if at < 0 {
			continue
		}
		pixels := described.Pixels
		if pixels.TiffData[at].directory() == 0 && (pixels.SizeX != first.Width || pixels.SizeY != first.Height) {
			return f.withoutDescription(ctx, "its OME-XML is of an image of another size")
		}
		if count := pixels.planesIn(o.isHere, first.Samples); count > 1 && first.Directory.Next == 0 {
			if err := f.checkNothingElse(ctx, []*run{{offsets: []int64{f.reader.First}}}, 1, count); err != nil {
				return nil, err
			}
			return f.withoutDescription(ctx, "it has one, and its OME-XML is of a larger file")
		}
		planes += min(grid.Product(max(pixels.SizeZ, 1), max(pixels.SizeC, 1), max(pixels.SizeT, 1)), ifd.MaxDirectories)
		found.images = append(found.images, func(ctx context.Context) (*group, error) { return o.show(ctx, described, pixels.TiffData[at]) })
	}
	switch others := len(document.Images) - len(found.images); {
	case document.BinaryOnly.MetadataFile != "" && len(found.images) == 0:
		return f.unplacedPart(ctx, fmt.Sprintf("its OME-XML is in %q, which is not read", document.BinaryOnly.MetadataFile))
	case len(found.images) == 0 && len(document.files()) > 1:
		return f.unplacedPart(ctx, "its OME-XML names other files, but not this one")
	case len(found.images) == 0:
		return f.withoutDescription(ctx, "its OME-XML describes no image in this file")
	case others > 0:
		found.notes = append(found.notes, fmt.Sprintf("%d more images of its OME-XML are not in this file, and are not shown", others))
	}
	found.cost += 8 * min(planes, ifd.MaxDirectories) // for the chain
	return found, nil
}

// planesIn returns how many planes there are if all are in this file, and otherwise 0.
func (p omePixels) planesIn(isHere func(tiffData) bool, samples int64) int64 {
	if slices.ContainsFunc(p.TiffData, func(data tiffData) bool { return !isHere(data) }) {
		return 0
	}
	return grid.Product(max(p.SizeZ, 1), max(p.SizeC/samples, 1), max(p.SizeT, 1))
}

// withoutDescription returns the pages of a file whose description cannot be used.
func (f *file) withoutDescription(ctx context.Context, why string) (*contents, error) {
	found, err := f.rasters(ctx, byShape)
	if err != nil {
		return nil, err
	}
	found.notes = append(found.notes, "it is shown as plain pages: "+why)
	return found, nil
}

// A span is planes that lie in consecutive directories of one file.
type span struct {
	first, count int64
	tiffData
}

// show returns the group of an image, some of whose planes are where here says.
func (o *omeFile) show(ctx context.Context, described omeImage, here tiffData) (*group, error) {
	first, err := o.pageOf(ctx, here.directory())
	if err != nil {
		return nil, err
	}
	s, err := described.stack(first.Samples)
	if err != nil {
		return nil, err
	}
	spans, err := spansOf(described.Pixels.TiffData, s)
	if err != nil {
		return nil, err
	}
	start := o.keepOwnPlanes(&s, spans)
	full := &layer{first: first, find: func(ctx context.Context, plane int64) (*page.Page, error) {
		return o.find(ctx, spans, start+plane)
	}}
	m, err := o.newImage(ctx, full, nil)
	if err != nil {
		return nil, err
	}
	g, err := o.showStack(ctx, m, s)
	if err == nil && s.unsupported != "" {
		g.notes = append(g.notes, severalFilesNote)
	}
	return g, err
}

func (o *omeFile) pageOf(ctx context.Context, number int64) (*page.Page, error) {
	if number < 0 {
		return nil, ifd.Damaged("its OME-XML refers to directory %d", number)
	}
	d, err := o.chain.Directory(ctx, number)
	if err != nil {
		return nil, err
	}
	if d == nil {
		return nil, ifd.Damaged("its OME-XML refers to directory %d, but the directories end before that", number)
	}
	return page.New(ctx, d)
}

// find never takes a plane that is not there for an empty one.
func (o *omeFile) find(ctx context.Context, spans []span, plane int64) (*page.Page, error) {
	at := sort.Search(len(spans), func(i int) bool { return spans[i].first > plane }) - 1
	if at < 0 || plane-spans[at].first >= spans[at].count {
		return nil, fmt.Errorf("its OME-XML has no directory for plane %d, which may never have been acquired; leave it out with a slice", plane)
	}
	found := spans[at]
	if !o.isHere(found.tiffData) {
		return nil, fmt.Errorf("plane %d is in the file %q", plane, found.UUID.FileName)
	}
	return o.pageOf(ctx, found.directory()+plane-found.first)
}

// spansOf returns where the planes of a stack are, in their order and without overlaps.
func spansOf(all []tiffData, s stack) (spans []span, _ error) {
	planes := s.planes()
	for _, data := range all {
		count := data.statedCount()
		index := []int64{data.FirstT, data.FirstC, data.FirstZ}
		if count < 0 || slices.Min(index) < 0 || !grid.Within(index, []int64{s.t.planes, s.c.planes, s.z.planes}) {
			return nil, ifd.Damaged("its OME-XML has %d planes from t, c, z = %v on, outside the image", count, index)
		}
		if count == 0 && data.IFD != nil {
			count = 1
		}
		first := data.FirstT*s.t.stride + data.FirstC*s.c.stride + data.FirstZ*s.z.stride
		spans = append(spans, span{first, min(cmp.Or(count, planes), planes-first), data})
	}
	slices.SortStableFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	for i := range spans[1:] {
		before, room := &spans[i], spans[i+1].first-spans[i].first
		// One without a count reaches as far as the next.
		if before.count > room && (room == 0 || before.statedCount() != 0) {
			return nil, ifd.Damaged("its OME-XML has plane %d twice", spans[i+1].first)
		}
		before.count = min(before.count, room)
	}
	return spans, nil
}

// stack returns the axes of an image whose pixels have that many samples.
func (m omeImage) stack(samples int64) (stack, error) {
	p := m.Pixels
	s := stack{
		name: m.Name,
		t:    calibrated(p.TimeIncrement, cmp.Or(p.TimeIncrementUnit, "s"), true),
		z:    calibrated(p.PhysicalSizeZ, cmp.Or(p.PhysicalSizeZUnit, "µm"), false),
		y:    calibrated(p.PhysicalSizeY, cmp.Or(p.PhysicalSizeYUnit, "µm"), false),
		x:    calibrated(p.PhysicalSizeX, cmp.Or(p.PhysicalSizeXUnit, "µm"), false),
	}
	s.t.planes, s.c.planes, s.z.planes = p.SizeT, p.SizeC, p.SizeZ
	if p.SizeC%samples == 0 { // it counts each sample, unless its writer did not know that
		s.c.planes /= samples
	}
	sizes := []int64{p.SizeT, p.SizeC, p.SizeZ}
	if slices.Min(sizes) < 1 || grid.Product(sizes...) > maxPlanes {
		return s, ifd.Damaged("its OME-XML has the sizes t, c, z = %v", sizes)
	}
	if !slices.Contains([]string{"XYZCT", "XYZTC", "XYCTZ", "XYCZT", "XYTCZ", "XYTZC"}, p.DimensionOrder) {
		return s, ifd.Damaged("its OME-XML has the DimensionOrder %.20q", p.DimensionOrder)
	}
	s.setStrides(p.DimensionOrder[len("XY"):])
	for _, described := range p.Channels {
		c := channel{label: described.Name}
		if rgba, err := strconv.ParseInt(described.Color, 10, 64); err == nil {
			c.color = []byte{byte(rgba >> 24), byte(rgba >> 16), byte(rgba >> 8)}
		}
		s.channels = append(s.channels, c)
	}
	// A stage's position may be that of any point of the image, but zarrfs gives the first pixel's.
	if stage := m.StageLabel; stage.Name == "origin" {
		s.x.takeOrigin(stage.X, stage.XUnit)
		s.y.takeOrigin(stage.Y, stage.YUnit)
		s.z.takeOrigin(stage.Z, stage.ZUnit)
	}
	return s, nil
}

// setStrides takes the letters T, C and Z, the fastest first.
func (s *stack) setStrides(order string) {
	stride := int64(1)
	for _, letter := range order {
		a := map[rune]*stackAxis{'T': &s.t, 'C': &s.c, 'Z': &s.z}[letter]
		a.stride = stride
		stride *= a.planes
	}
}

func calibrated(step, unit string, isTime bool) stackAxis {
	return stackAxis{step: usableStep(parseNumber(step)), unit: ome.UnitName(unit, isTime)}
}

func (a *stackAxis) takeOrigin(place, unit string) {
	if a.step != 0 && ome.UnitName(unit, false) == a.unit {
		a.origin = parseNumber(place)
	}
}

// parseNumber returns 0 for what is no finite number.
func parseNumber(text string) float64 {
	value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err != nil || !isFinite(value) {
		return 0
	}
	return value
}

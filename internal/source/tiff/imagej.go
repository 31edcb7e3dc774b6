package tiff

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/internal/format/tiff/page"
)

func isImageJ(description string) bool {
	return strings.HasPrefix(description, "ImageJ=") || strings.HasPrefix(description, "SCIFIO=")
}

// properties are the lines of ImageJ's description.
type properties map[string]string

var unicodeEscape = regexp.MustCompile(`\\u[0-9A-Fa-f]{4}`)

func parseProperties(description string) properties {
	p := properties{}
	for line := range strings.Lines(description) {
		key, value, _ := strings.Cut(line, "=")
		p[key] = unicodeEscape.ReplaceAllStringFunc(strings.TrimSpace(value), func(escape string) string {
			character, _ := strconv.Unquote(`"` + escape + `"`) // half of a surrogate pair is left out
			return character
		})
	}
	return p
}

// count returns 1 for a key that is absent or no count.
func (p properties) count(key string) int64 {
	count, _ := strconv.ParseInt(p[key], 10, 64)
	return max(count, 1)
}

// imageJImages returns the stack that ImageJ describes, and any other pages as rasters.
func (f *file) imageJImages(ctx context.Context, description string) (*contents, error) {
	runs, err := f.scan(ctx, byShape)
	if err != nil {
		return nil, err
	}
	r, described, found := runs[0], parseProperties(description), f.rastersOf(runs)
	s, planes := described.axes(r)
	fits := planes == r.count()
	if planes > r.count() {
		if fits, err = f.hasPlanes(ctx, r, planes, runs); err != nil {
			return nil, err
		}
	}
	if !fits {
		found.notes = append(found.notes, fmt.Sprintf("it is shown as plain pages: it has %d, but its ImageJ description is of %d", r.count(), planes))
		return found, nil
	}
	found.images[0] = func(ctx context.Context) (*group, error) {
		m, err := f.imageOf(ctx, r, planes)
		if err != nil {
			return nil, err
		}
		s, err := described.complete(ctx, s, r.first)
		if err != nil {
			return nil, err
		}
		return f.showStack(ctx, m, s)
	}
	return found, nil
}

// axes returns a stack that has only its axes, and how many planes that has.
func (p properties) axes(r *run) (s stack, planes int64) {
	s.t.planes, s.c.planes, s.z.planes = p.count("frames"), p.count("channels"), p.count("slices")
	planes = p.count("images")
	if p["images"] == "" {
		planes = s.planes()
	}
	// tifffile counts the samples of a planar page as channels and as images.
	if isPlanar := r.first.ChunkShape()[0] < r.first.Samples; isPlanar && s.c.planes == r.first.Samples && s.t.planes*s.z.planes == r.count() {
		s.c.planes, planes = 1, r.count()
	}
	if s.planes() != planes { // as ImageJ does
		s.t.planes, s.c.planes, s.z.planes = 1, 1, planes
	}
	s.setStrides(p.order())
	return s, planes
}

// order returns the letters C, Z and T, the fastest first. ImageJ has only that order, but tifffile
// may state another. SCIFIO, with which ImageJ2 saves, lists the axes that it has.
func (p properties) order() string {
	order := strings.ToUpper(p["order"])
	if p["SCIFIO"] != "" {
		order = ""
		for name := range strings.SplitSeq(p["axes"], ",") {
			order += map[string]string{"Channel": "C", "Z": "Z", "Time": "T"}[name]
		}
		for _, letter := range []string{"C", "Z", "T"} {
			if !strings.Contains(order, letter) {
				order += letter
			}
		}
	}
	if !slices.Contains([]string{"CTZ", "ZCT", "ZTC", "TCZ", "TZC"}, order) {
		return "CZT"
	}
	return order
}

// complete gives a stack its sizes and channels.
func (p properties) complete(ctx context.Context, s stack, first *page.Page) (stack, error) {
	v := first.Directory.Values()
	p.calibrate(ctx, &s, v)
	blocks := readImageJBlocks(ctx, v)
	labels := blocks.texts("labl")
	s.channels = p.channels(s, blocks, labels)
	s.describe = func(g *group, values *meaning) {
		if info := blocks.texts("info"); len(info) > 0 {
			g.attributes.Set("ImageJ_Info", info[0])
		}
		if len(labels) > 0 {
			g.attributes.Set("ImageJ_Labels", labels)
		}
		// That is also how ImageJ stores signed integers.
		const straightLine = "0"
		if scale := parseNumber(p["c1"]); p["cf"] == straightLine && scale != 0 {
			values.setPacking(scale, parseNumber(p["c0"]))
			if unit := p["vunit"]; unit != "" && unit != "Gray Value" {
				values.attributes.Set("units", unit)
			}
		}
	}
	return s, v.Err
}

func (p properties) calibrate(ctx context.Context, s *stack, v *ifd.Values) {
	s.t.step, s.t.unit = usableStep(parseNumber(p["finterval"])), ome.UnitName(cmp.Or(p["tunit"], "sec"), true)
	unit := cmp.Or(p["unit"], map[int64]string{2: "inch", 3: "cm"}[v.Int(ctx, ifd.ResolutionUnit, 1)])
	stepOf := func(resolution ifd.Tag) float64 {
		if values := v.Floats(ctx, resolution, 1); len(values) == 1 {
			return usableStep(1 / values[0])
		}
		return 0
	}
	s.x.step, s.y.step, s.z.step = stepOf(ifd.XResolution), stepOf(ifd.YResolution), usableStep(parseNumber(strings.TrimPrefix(p["spacing"], "-")))
	for name, a := range map[string]*stackAxis{"x": &s.x, "y": &s.y, "z": &s.z} {
		a.unit = ome.UnitName(cmp.Or(p[name+"unit"], unit), false)
		if name == "z" && a.planes > 1 && a.step == 0 && p["unit"] != "" { // ImageJ leaves out a spacing of 1
			a.step = 1
		}
		// ImageJ's origin is the pixel at which the coordinate is 0.
		if origin := -parseNumber(p[name+"origin"]) * cmp.Or(a.step, 1); origin != 0 && isFinite(origin) {
			a.origin = origin
		}
	}
}

func (p properties) channels(s stack, blocks imageJBlocks, labels []string) []channel {
	channels := make([]channel, min(s.c.planes, maxChannels))
	tables, ranges := blocks.byKind["luts"], blocks.numbers("rang")
	if ranges == nil && p["min"] != "" && p["max"] != "" && len(channels) == 1 {
		ranges = []float64{parseNumber(p["min"]), parseNumber(p["max"])}
	}
	// Each plane has a label, which names its channel if all planes of that have the same.
	namesChannels := len(labels) >= len(channels) && s.c.stride == 1
	for plane, label := range labels {
		namesChannels = namesChannels && label == labels[plane%len(channels)]
	}
	for i := range channels {
		c := &channels[i]
		if namesChannels {
			c.label, _, _ = strings.Cut(labels[i], "\n")
		}
		const levels = 256 // of red, then of green and of blue
		if i < len(tables) && len(tables[i]) == 3*levels {
			c.color = []byte{tables[i][levels-1], tables[i][2*levels-1], tables[i][3*levels-1]}
		}
		if 2*i+1 < len(ranges) && isFinite(ranges[2*i]+ranges[2*i+1]) {
			c.shown = ranges[2*i : 2*i+2]
		}
	}
	return channels
}

// imageJBlocks are the content of ImageJ's own field.
type imageJBlocks struct {
	order  binary.ByteOrder
	byKind map[string][][]byte
}

// readImageJBlocks returns the blocks that are whole. They only describe, so no fault in them is an error.
func readImageJBlocks(ctx context.Context, v *ifd.Values) imageJBlocks {
	const maxBlocks, headerEntry = 1 << 20, 8
	b := imageJBlocks{order: binary.LittleEndian, byKind: map[string][][]byte{}}
	if v.Reader.BigEndian {
		b.order = binary.BigEndian
	}
	if v.Count(ifd.ImageJMetadata) > maxTextSize {
		return b
	}
	var blocks [][]byte
	data := v.Bytes(ctx, ifd.ImageJMetadata)
	for _, size := range v.Ints(ctx, ifd.ImageJByteCounts, maxBlocks) {
		if size > int64(len(data)) {
			break
		}
		blocks, data = append(blocks, data[:size]), data[size:]
	}
	// The first block lists the kinds of the others, as numbers that spell four letters, and their counts.
	letters := func(data []byte) string { return string(binary.BigEndian.AppendUint32(nil, b.order.Uint32(data))) }
	if len(blocks) == 0 || len(blocks[0]) < 4 || letters(blocks[0]) != "IJIJ" {
		return b
	}
	header, blocks := blocks[0][4:], blocks[1:]
	for ; len(header) >= headerEntry; header = header[headerEntry:] {
		count := min(int(b.order.Uint32(header[4:])), len(blocks))
		b.byKind[letters(header)], blocks = blocks[:count], blocks[count:]
	}
	return b
}

func (b imageJBlocks) texts(kind string) (texts []string) {
	for _, block := range b.byKind[kind] {
		units := make([]uint16, len(block)/2)
		_, _ = binary.Decode(block, b.order, units) // the block is long enough
		texts = append(texts, string(utf16.Decode(units)))
	}
	return texts
}

// numbers returns those in the first block of a kind.
func (b imageJBlocks) numbers(kind string) []float64 {
	if len(b.byKind[kind]) == 0 {
		return nil
	}
	block := b.byKind[kind][0]
	numbers := make([]float64, len(block)/8)
	_, _ = binary.Decode(block, b.order, numbers) // the block is long enough
	return numbers
}

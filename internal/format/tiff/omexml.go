package tiff

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxChannels is the most channels that are described one by one. The descriptions are
// optional, so an image with more has none.
const maxChannels = 1 << 16

// A tag is an element of OME-XML, whose schema is at
// https://www.openmicroscopy.org/Schemas/OME/2016-06/ome.xsd.
type tag struct {
	XMLName    xml.Name
	Attributes []xml.Attr `xml:",any,attr"`
	Children   []*tag
}

// newTag takes the names and values of attributes in turn.
func newTag(name string, attributes ...any) *tag {
	t := &tag{XMLName: xml.Name{Local: name}}
	t.set(attributes...)
	return t
}

// set adds the attributes that are not empty.
func (t *tag) set(attributes ...any) {
	for pair := range slices.Chunk(attributes, 2) {
		if value := fmt.Sprint(pair[1]); value != "" {
			t.Attributes = append(t.Attributes, xml.Attr{Name: xml.Name{Local: fmt.Sprint(pair[0])}, Value: value})
		}
	}
}

// pixelType returns OME's name for what a type is in the file, or "" if it has none.
func pixelType(t meta.DataType) string {
	switch name := t.String(); name {
	case "int8", "int16", "int32", "uint8", "uint16", "uint32":
		return name
	case "bool":
		return "uint8"
	}
	return map[string]string{"float16": "float", "float32": "float", "float64": "double", "complex64": "complex", "complex128": "double-complex"}[t.String()]
}

func (p *pyramid) xml() string {
	const namespace = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
	shape := p.base.Shape()
	// Pages run through channels, then slices, then frames.
	pixels := newTag("Pixels", "ID", "Pixels:0", "DimensionOrder", "XYCZT", "Type", pixelType(p.base.meaning().Type), "BigEndian", false,
		"SizeX", shape[p.x], "SizeY", shape[p.y],
		"SizeC", lengthOf(shape, p.channels), "SizeZ", lengthOf(shape, p.slices), "SizeT", lengthOf(shape, p.frames))
	pixels.Children = append(p.channelTags(), newTag("TiffData", "IFD", 0, "PlaneCount", lengthOf(shape, p.planes())))
	image := newTag("Image", "ID", "Image:0", "Name", p.Name)
	image.Children = append(p.calibrate(pixels), pixels)
	root := newTag("OME", "xmlns", namespace, "xmlns:xsi", "http://www.w3.org/2001/XMLSchema-instance",
		"xsi:schemaLocation", namespace+" "+namespace+"/ome.xsd", "Creator", "zarrfs")
	root.Children = []*tag{image}
	if len(p.frames) > 1 {
		p.notes.add("its axes %v are folded into time points, in C order", p.frames)
	}
	text, _ := xml.Marshal(root) // fails only for types that it cannot encode
	if strings.ContainsRune(string(text), '\uFFFD') {
		p.notes.add("characters in its names that XML cannot hold are replaced by U+FFFD")
	}
	return strings.TrimSpace(xml.Header) + string(text)
}

func (p *pyramid) channelTags() []*tag {
	var tags []*tag
	for i, channel := range shownChannels(p.Channels, p.base.Array, p.channels) {
		element := newTag("Channel", "ID", "Channel:0:"+strconv.Itoa(i), "SamplesPerPixel", 1, "Name", channel.Label)
		if rgb := channel.Color; rgb != nil {
			element.set("Color", int32(rgb[0])<<24|int32(rgb[1])<<16|int32(rgb[2])<<8|0xff)
		}
		tags = append(tags, element)
	}
	return tags
}

// calibrate gives pixels their physical sizes, and returns the image's position if that is not 0.
func (p *pyramid) calibrate(pixels *tag) []*tag {
	placed := p.base.From(p.base.Origin())
	if placed.Scale == nil {
		p.notes.add("its physical sizes are left out: level %q is not placed by a scale and a translation of each axis", placed.Path)
		return nil
	}
	stage, moved := newTag("StageLabel", "Name", "origin"), false
	for i, axis := range append([]int{p.x, p.y}, p.slices...) {
		// Without a unit, OME would take a size to be in micrometres.
		name, size, unit := "XYZ"[i:i+1], math.Abs(placed.Scale[axis]), p.unitOf(axis, false)
		if unit != "" && float32(size) > 0 {
			pixels.set("PhysicalSize"+name, size, "PhysicalSize"+name+"Unit", unit)
		}
		stage.set(name, placed.Translation[axis], name+"Unit", cmp.Or(unit, "reference frame"))
		moved = moved || placed.Translation[axis] != 0
	}
	if len(p.frames) == 1 {
		if unit := p.unitOf(p.frames[0], true); unit != "" {
			pixels.set("TimeIncrement", placed.Scale[p.frames[0]], "TimeIncrementUnit", unit)
		}
	}
	if !moved {
		return nil
	}
	return []*tag{stage}
}

func (p *pyramid) unitOf(axis int, time bool) string {
	described := p.Axes[axis]
	unit := ome.UnitSymbol(described.Unit, time)
	if unit == "" && described.Unit != "" {
		p.notes.add("the physical size along %q is left out: OME-XML has no unit %q for it", described.Name, described.Unit)
	}
	return unit
}

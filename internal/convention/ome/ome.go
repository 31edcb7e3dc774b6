// Package ome reads the OME-NGFF metadata of an image group, in versions 0.1 to
// 0.6, and moves it with a slice.
//
// The specification is at https://ngff.openmicroscopy.org.
package ome

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// An Image is one entry of a group's "multiscales".
type Image struct {
	Name string
	Axes []Axis
	// Levels has the full resolution first, and is never empty.
	Levels []Level
	// Channels may have fewer or more entries than the channel axis.
	Channels []Channel
}

// An Axis describes one dimension of every level.
type Axis struct {
	Name string
	// Type is "space", "time", "channel", something else or "".
	Type string
	// Unit is a name such as "micrometer", or "".
	Unit string
}

// A Level is one resolution. The centre of the element at an index lies at
// index*Scale + Translation, in the units of the axes.
type Level struct {
	// Path is the key of the array below the group.
	Path string
	// Scale and Translation are nil if the metadata maps the level in some other way.
	Scale, Translation []float64
}

// A Channel is how one channel is to be shown.
type Channel struct {
	Label string
	// Color is nil, or red, green and blue.
	Color []byte
}

type multiscale struct {
	Axes              []axisDocument
	CoordinateSystems []struct {
		Name string
		Axes []axisDocument
	}
	Datasets []struct {
		Path                      string
		CoordinateTransformations []transformation
	}
	CoordinateTransformations []transformation
}

// An axisDocument is an object, or in version 0.3 a name.
type axisDocument Axis

func (a *axisDocument) UnmarshalJSON(text []byte) error {
	if json.Unmarshal(text, &a.Name) == nil {
		return nil
	}
	return json.Unmarshal(text, (*Axis)(a))
}

// Parse returns the images that a group's attributes describe, or none if it is
// not an image group.
func Parse(attributes meta.Object) ([]Image, error) {
	root, _ := namespace(attributes)
	var images []Image
	for _, document := range multiscales(root) {
		image, err := parseImage(document)
		if err != nil {
			return nil, fmt.Errorf(`invalid OME "multiscales": %w`, err)
		}
		image.Channels = parseChannels(root)
		images = append(images, image)
	}
	return images, nil
}

// namespace returns the object that holds OME's keys, which from version 0.5
// on is nested in the attributes.
func namespace(attributes meta.Object) (root meta.Object, nested bool) {
	if attributes.Decode("ome", &root) == nil && root.Has("multiscales") {
		return root, true
	}
	return attributes, false
}

// multiscales returns nil for GeoZarr's attribute of that name, which is no list.
func multiscales(root meta.Object) []meta.Object { return objects(root, "multiscales") }

// objects returns the value of key if it is a list of objects.
func objects(parent meta.Object, key string) []meta.Object {
	var texts []json.RawMessage
	if parent.Decode(key, &texts) != nil {
		return nil
	}
	list := make([]meta.Object, len(texts))
	for i, text := range texts {
		if meta.Unmarshal(text, &list[i]) != nil {
			return nil
		}
	}
	return list
}

func parseImage(document meta.Object) (Image, error) {
	var m multiscale
	text, _ := document.MarshalJSON() // never fails
	if err := json.Unmarshal(text, &m); err != nil {
		return Image{}, err
	}
	if len(m.Datasets) == 0 {
		return Image{}, errors.New(`it has no "datasets"`)
	}
	image := Image{Axes: m.axes()}
	image.Name = nameOf(document.Value("name"))
	for _, dataset := range m.Datasets {
		steps := dataset.CoordinateTransformations
		// Before 0.6, the image's own transformations follow those of each level. From 0.6 on
		// they lead to another coordinate system than that of the axes, so they are left out.
		if len(m.CoordinateSystems) == 0 {
			steps = slices.Concat(steps, m.CoordinateTransformations)
		}
		level := Level{Path: cleanPath(dataset.Path)}
		level.Scale, level.Translation = compose(steps, len(image.Axes))
		image.Levels = append(image.Levels, level)
	}
	return image, nil
}

// nameOf returns a name, which writers leave as a number if it is one, such as a wavelength.
func nameOf(value any) string {
	switch value := value.(type) {
	case string:
		return value
	case json.Number:
		return value.String()
	}
	return ""
}

func cleanPath(key string) string { return strings.Trim(path.Clean(key), "/") }

func (m multiscale) axes() []Axis {
	documents := m.Axes
	var intrinsic systemName
	if steps := m.Datasets[0].CoordinateTransformations; len(steps) > 0 {
		intrinsic = steps[len(steps)-1].Output
	}
	for i, system := range m.CoordinateSystems {
		if i == 0 || system.Name == string(intrinsic) {
			documents = system.Axes
		}
	}
	if documents == nil { // before version 0.3
		documents = []axisDocument{{Name: "t"}, {Name: "c"}, {Name: "z"}, {Name: "y"}, {Name: "x"}}
	}
	axes := make([]Axis, len(documents))
	for i, document := range documents {
		axes[i] = Axis(document)
	}
	return axes
}

// channelAxis returns -1 if the image has none.
func (image Image) channelAxis() int {
	return slices.IndexFunc(image.Axes, func(a Axis) bool { return a.Type == "channel" || a.Type == "" && a.Name == "c" })
}

// omeroOf returns a copy of "omero", which is empty if that is no object.
func omeroOf(root meta.Object) (omero meta.Object) {
	if root.Decode("omero", &omero) != nil {
		return meta.Object{}
	}
	return omero
}

// parseChannels takes what it can: "omero" is transitional, and often loosely written.
func parseChannels(root meta.Object) []Channel {
	var channels []Channel
	for _, document := range objects(omeroOf(root), "channels") {
		var channel Channel
		channel.Label = cmp.Or(nameOf(document.Value("label")), nameOf(document.Value("name")))
		color, _ := document.Value("color").(string)
		color = strings.TrimPrefix(color, "#")
		if rgb, err := strconv.ParseUint(color, 16, 24); err == nil && len(color) == 6 {
			channel.Color = []byte{byte(rgb >> 16), byte(rgb >> 8), byte(rgb)}
		}
		channels = append(channels, channel)
	}
	return channels
}

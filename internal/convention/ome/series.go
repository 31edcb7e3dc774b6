package ome

import (
	"context"
	"encoding/xml"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Series is an image of a store that bioformats2raw wrote. One OME-XML document
// describes all images of such a store, in the order of their numbers.
type Series struct {
	// Document is the path of the OME-XML, which need not exist.
	Document string
	Number   int
}

// FindSeries returns the series of the image group at path, or nil if it is none.
// The error is for a store that failed.
func FindSeries(ctx context.Context, tree catalog.Tree, path string) (*Series, error) {
	for root, key := range catalog.Above(path) {
		node, err := tree.Node(ctx, root)
		if err != nil {
			return nil, err
		}
		if node.Group == nil || omeValue(node.Attributes(), "bioformats2raw.layout") == nil {
			continue
		}
		index, err := tree.Node(ctx, store.Join(root, "OME"))
		if err != nil {
			return nil, err
		}
		if number := seriesNumber(index, key); number >= 0 {
			return &Series{Document: store.Join(root, "OME/METADATA.ome.xml"), Number: number}, nil
		}
	}
	return nil, nil
}

// seriesNumber returns the place of an image's key in the list of the group "OME",
// or -1. Without that list, images are named by their numbers.
func seriesNumber(index meta.Node, key string) int {
	if index.Group != nil {
		if keys, listed := omeValue(index.Attributes(), "series").([]any); listed {
			return slices.IndexFunc(keys, func(listed any) bool { return cleanPath(nameOf(listed)) == key })
		}
	}
	if number, ok := grid.ParseIndex(key); ok {
		return int(number)
	}
	return -1
}

// omeValue returns an attribute, which from version 0.5 on is nested in "ome".
func omeValue(attributes meta.Object, key string) any {
	if nested, _ := attributes.Value("ome").(meta.Object); nested.Has(key) {
		return nested.Value(key)
	}
	return attributes.Value(key)
}

// Complete takes the names and colours that the image lacks from the series' OME-XML.
// It reads no further than that image's element.
func (s Series) Complete(image *Image, document io.Reader) error {
	var described struct {
		Name     string `xml:"Name,attr"`
		Channels []struct {
			Name            string `xml:"Name,attr"`
			Color           string `xml:"Color,attr"`
			SamplesPerPixel int    `xml:"SamplesPerPixel,attr"`
		} `xml:"Pixels>Channel"`
	}
	if err := decodeImage(xml.NewDecoder(document), s.Number, &described); err != nil {
		return err
	}
	if image.Name == "" {
		image.Name = described.Name
	}
	const maxSamples = 4 // red, green, blue and alpha
	var channels []Channel
	for _, element := range described.Channels {
		channel := Channel{Label: element.Name}
		samples := min(max(element.SamplesPerPixel, 1), maxSamples)
		if rgba, err := strconv.ParseInt(element.Color, 10, 64); err == nil && samples == 1 {
			channel.Color = []byte{byte(rgba >> 24), byte(rgba >> 16), byte(rgba >> 8)}
		}
		// In Zarr, each sample of a colour pixel is a channel.
		channels = append(channels, slices.Repeat([]Channel{channel}, samples)...)
	}
	image.Channels = mergeChannels(image.Channels, channels)
	return nil
}

// decodeImage decodes the Image element of that number.
func decodeImage(decoder *xml.Decoder, number int, target any) error {
	for {
		token, err := decoder.Token()
		if errors.Is(err, io.EOF) {
			return errors.New("it does not describe this image")
		}
		if err != nil {
			return err
		}
		start, isStart := token.(xml.StartElement)
		if !isStart || start.Name.Local == "OME" {
			continue
		}
		if start.Name.Local == "Image" {
			if number == 0 {
				return decoder.DecodeElement(target, &start)
			}
			number--
		}
		if err := decoder.Skip(); err != nil {
			return err
		}
	}
}

// mergeChannels returns the preferred channels, with their gaps filled from the others.
func mergeChannels(preferred, others []Channel) []Channel {
	merged := make([]Channel, max(len(preferred), len(others)))
	copy(merged, others)
	for i, channel := range preferred {
		if channel.Label != "" {
			merged[i].Label = channel.Label
		}
		if channel.Color != nil {
			merged[i].Color = channel.Color
		}
	}
	return merged
}

package tiff

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"unicode/utf16"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/format/tiff/ifd"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	// maxLabelsSize bounds the bytes of a stack's labels, of which every plane has its own.
	maxLabelsSize = 4 << 20
	// maxLUTs is how many channels can have a colour in ImageJ.
	maxLUTs = 1 << 12
)

// completeImage adds the names and colours that bioformats2raw left in its OME-XML
// for the image group at path. The error is for a store that failed.
func completeImage(ctx context.Context, tree filemap.Tree, path string, image *ome.Image, fileNotes *notes) error {
	series, err := ome.FindSeries(ctx, tree, path)
	if series == nil || err != nil {
		return err
	}
	file, err := tree.File(ctx, series.Document)
	if file == nil || err != nil {
		return err
	}
	const readSize = 256 << 10
	document := &checkedReader{Reader: store.NewReader(ctx, file)}
	if err := series.Complete(image, bufio.NewReaderSize(document, readSize)); err != nil {
		fileNotes.add("no names are taken from %q: %v", series.Document, err)
	}
	return document.failure
}

// A checkedReader records a failed read, so that it is not mistaken for a malformed
// document.
type checkedReader struct {
	io.Reader
	failure error
}

func (r *checkedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.failure = err
	}
	return n, err
}

// shownChannels returns an entry for each channel in the window on an array, or nil
// if there are too many. Axes has the channel axis, if there is one.
func shownChannels(described []ome.Channel, a *filemap.Array, axes []int) []ome.Channel {
	count, first := lengthOf(a.Shape(), axes), int64(0)
	if count > maxChannels {
		return nil
	}
	for _, axis := range axes {
		first = a.Origin()[axis]
	}
	channels := make([]ome.Channel, count)
	copy(channels, described[min(first, int64(len(described))):])
	return channels
}

// findChannels returns the channels of the stack: those of its OME image, or else
// those that a coordinate of text names.
func (s *stack) findChannels(ctx context.Context, h hyperstack) ([]ome.Channel, error) {
	if s.image != nil {
		err := completeImage(ctx, s.Parent.Tree(), s.image.Group, &s.image.Image, &s.notes)
		return shownChannels(s.image.Channels, s.Array, h.channels), err
	}
	if len(h.channels) == 0 || lengthOf(s.Shape(), h.channels) > maxChannels {
		return nil, nil
	}
	axis := h.channels[0]
	_, coordinate, err := cf.Find(ctx, s.Parent.Tree(), s.Path, s.axes[axis].Name)
	if coordinate == nil || !slices.Contains([]meta.Kind{meta.FixedText, meta.VarText, meta.FixedBytes, meta.VarBytes}, coordinate.Type.Kind) {
		return nil, err
	}
	labels, err := labelsOf(ctx, s.Array, axis, true)
	channels := make([]ome.Channel, len(labels))
	for i, label := range labels {
		channels[i].Label = label
	}
	return channels, err
}

func hasColor(channel ome.Channel) bool { return channel.Color != nil }

// channelFields returns the tags in which ImageJ keeps the label of each plane and
// the lookup table of each channel.
func channelFields(channels []ome.Channel, planes int64, fileNotes *notes) []ifd.Field {
	labels, tables := planeLabels(channels, planes, fileNotes), lookupTables(channels)
	if labels == nil && tables == nil {
		return nil
	}
	// A header lists the kinds of blocks and their counts. ImageJ reads its four-letter
	// codes as numbers, so in a little-endian file they are reversed.
	header := []byte("JIJI")
	if labels != nil {
		header = binary.LittleEndian.AppendUint32(append(header, "lbal"...), uint32(len(labels)))
	}
	if tables != nil {
		header = binary.LittleEndian.AppendUint32(append(header, "stul"...), uint32(len(tables)))
	}
	blocks := slices.Concat([][]byte{header}, labels, tables)
	sizes := make([]uint32, len(blocks))
	for i, block := range blocks {
		sizes[i] = uint32(len(block))
	}
	fields := []ifd.Field{ifd.Longs(ifd.ImageJByteCounts, sizes...), ifd.Bytes(ifd.ImageJMetadata, slices.Concat(blocks...))}
	if len(tables) == 1 && !slices.Equal(channels[0].Color, []byte{0xff, 0xff, 0xff}) {
		fields = append(fields, colorMap(tables[0]))
	}
	return fields
}

// planeLabels returns the name of each plane's channel in UTF-16, or nil if none has one.
func planeLabels(channels []ome.Channel, planes int64, fileNotes *notes) [][]byte {
	if !slices.ContainsFunc(channels, func(channel ome.Channel) bool { return channel.Label != "" }) {
		return nil
	}
	names, size := make([][]byte, len(channels)), int64(0)
	for i, channel := range channels {
		names[i], _ = binary.Append(nil, binary.LittleEndian, utf16.Encode([]rune(shorten(channel.Label)))) // fails only for other types
		size += int64(4 + len(names[i]))
	}
	// The channel varies fastest, so the names repeat.
	repeats := planes / int64(len(channels))
	if most := max(maxLabelsSize/size, 1); repeats > most {
		fileNotes.add("only its first %d planes are labelled with their channel's name", most*int64(len(channels)))
		repeats = most
	}
	return slices.Repeat(names, int(repeats))
}

// lookupTables returns a ramp from black to each channel's colour, as 256 reds, greens
// and blues. It returns nil if no channel has a colour, and the others are grey.
func lookupTables(channels []ome.Channel) [][]byte {
	if !slices.ContainsFunc(channels, hasColor) || len(channels) > maxLUTs {
		return nil
	}
	tables := make([][]byte, len(channels))
	for i, channel := range channels {
		color := channel.Color
		if color == nil {
			color = []byte{0xff, 0xff, 0xff}
		}
		for _, brightest := range color {
			for level := range 256 {
				tables[i] = append(tables[i], byte(level*int(brightest)/255))
			}
		}
	}
	return tables
}

// colorMap returns the field from which ImageJ takes the colour of a lone channel.
// It has 256 entries whatever the type of the samples, as in ImageJ's own files.
func colorMap(table []byte) ifd.Field {
	wide := make([]uint16, len(table))
	for i, level := range table {
		wide[i] = uint16(level) * 0x101
	}
	return ifd.Shorts(ifd.ColorMap, wide...)
}

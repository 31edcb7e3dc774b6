package precomputed

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/internal/source/volume"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	volumeType = "neuroglancer_multiscale_volume"
	maxScales  = 256
	// maxCoordinate bounds sizes and offsets, so that their sums cannot overflow.
	maxCoordinate = 1 << 60
)

// An info is the document of a volume.
type info struct {
	dataType meta.DataType
	channels int64
	scales   []*scale
	// rest has the keys that say nothing about the arrays.
	rest meta.Object
}

// A scale is one resolution of a volume. Its lists are in the format's order: x, y, z.
type scale struct {
	key                     string
	size, offset, chunkSize []int64
	resolution              []float64
	encoding                string
	document                meta.Object
	// path is that of its array.
	path string
}

func parseInfo(text []byte) (*info, error) {
	if bytes.HasPrefix(text, []byte(gzipSignature)) { // S3 serves an object as stored, whatever its Content-Encoding
		var err error
		if text, err = compress.Gzip(nil, text, volume.MaxDocumentSize); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNoVolume, err)
		}
	}
	document, err := meta.ParseObject(text)
	kind, _ := document.Value("@type").(string)
	switch {
	case err != nil && (bytes.Contains(text, []byte(`"data_type"`)) || bytes.Contains(text, []byte(`"scales"`))):
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrNoVolume, err)
	case kind != volumeType && strings.HasPrefix(kind, "neuroglancer_"):
		return nil, fmt.Errorf("it describes %s, and only volumes are read; give the folder of a volume", kind)
	case kind != volumeType && !document.Has("scales"):
		return nil, fmt.Errorf(`%w: it has no "scales"`, ErrNoVolume)
	case document.Has("graph"):
		return nil, errors.New(`it describes a Graphene segmentation, whose labels a server decides; give the volume that its "data_dir" names`)
	}
	return parseVolume(document)
}

func parseVolume(document meta.Object) (*info, error) {
	volume.DropZeroFractions(&document, "num_channels")
	v := &info{rest: document.Clone()}
	var typeName string
	var scales []json.RawMessage
	if err := cmp.Or(document.Require("data_type", &typeName), document.Require("num_channels", &v.channels), document.Require("scales", &scales)); err != nil {
		return nil, err
	}
	var known bool
	v.dataType, known = volume.ParseType(strings.ToLower(typeName))
	switch {
	case !known:
		return nil, fmt.Errorf("the data type %q is not supported", typeName)
	case v.channels < 1:
		return nil, fmt.Errorf(`"num_channels" is %d, want at least 1`, v.channels)
	case len(scales) == 0 || len(scales) > maxScales:
		return nil, fmt.Errorf("there are %d scales, want 1 to %d", len(scales), maxScales)
	}
	for i, text := range scales {
		s, err := parseScale(text)
		if err != nil {
			return nil, fmt.Errorf("scale %d: %w", i, err)
		}
		v.scales = append(v.scales, s)
	}
	for _, key := range []string{"@type", "data_type", "num_channels", "scales"} {
		v.rest.Delete(key)
	}
	namePaths(v.scales)
	return v, nil
}

// parseScale parses what places a scale. How its chunks are stored is left for later, so
// that trouble with that costs no other scale.
func parseScale(text []byte) (*scale, error) {
	s := &scale{offset: []int64{0, 0, 0}}
	if err := meta.Unmarshal(text, &s.document); err != nil {
		return nil, err
	}
	volume.DropZeroFractions(&s.document, "size", "voxel_offset", "chunk_sizes", "compressed_segmentation_block_size", "sharding")
	d := s.document
	var chunkSizes [][]int64
	err := cmp.Or(d.Require("key", &s.key), d.Require("size", &s.size), d.Decode("voxel_offset", &s.offset),
		d.Require("resolution", &s.resolution), d.Require("chunk_sizes", &chunkSizes), d.Require("encoding", &s.encoding))
	if err != nil {
		return nil, err
	}
	if len(chunkSizes) == 0 {
		return nil, errors.New(`"chunk_sizes" is empty`)
	}
	if len(s.resolution) != 3 || slices.Min(s.resolution) <= 0 || slices.Max(s.resolution) > maxCoordinate {
		return nil, fmt.Errorf(`"resolution" is %v, want three positive numbers`, s.resolution)
	}
	// Each chunk size is a whole copy of the scale.
	s.chunkSize, s.encoding = chunkSizes[0], strings.ToLower(s.encoding)
	return s, cmp.Or(checkTriple("size", s.size, 0), checkTriple("voxel_offset", s.offset, -maxCoordinate), checkTriple("chunk_sizes", s.chunkSize, 1))
}

func checkTriple(key string, values []int64, least int64) error {
	if len(values) != 3 || slices.Min(values) < least || slices.Max(values) > maxCoordinate {
		return fmt.Errorf("%q has %v, want three integers from %d to 2^60", key, values, least)
	}
	return nil
}

// czyx returns a value for the channels and then those of x, y and z in reverse.
func czyx[T any](c T, xyz []T) []T { return []T{c, xyz[2], xyz[1], xyz[0]} }

// metadata returns that of a scale's array. A chunk has all channels.
func (v *info) metadata(s *scale) *meta.Array {
	m := volume.Metadata(czyx(v.channels, s.size), czyx(v.channels, s.chunkSize), v.dataType)
	m.DimensionNames = []string{"c", "z", "y", "x"}
	var origin meta.Object
	origin.Set("key", s.key)
	origin.Set("resolution", s.resolution)
	origin.Set("voxel_offset", s.offset)
	m.Attributes.Set(attributeName, origin)
	return m
}

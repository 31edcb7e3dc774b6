package meta

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// dimensionsAttribute is where xarray keeps dimension names in v2.
const dimensionsAttribute = "_ARRAY_DIMENSIONS"

// An Array is the metadata of an array.
type Array struct {
	Format int // 2 or 3
	Shape  []int64
	// Chunks is the shape of a cell of the chunk grid: of a shard, if the
	// array is sharded. It is nil if the cells differ in shape, which
	// [Array.Grid] allows for.
	Chunks []int64
	// Rectilinear is the grid of a v3 array that declares a rectilinear one. It counts
	// only while Chunks is nil. So giving Chunks to a copy makes that regular, and
	// parsing sets both if the lengths within Shape do not vary.
	Rectilinear *grid.Grid
	Type        DataType
	// Fill is one little-endian element, or the bytes of a variable-length one.
	Fill []byte
	// NullFill is set if the fill value is null. Fill is then the zero value.
	NullFill bool
	Keys     grid.Keys
	// Codecs are in the order of encoding. In v2 they are [FortranOrder] if the
	// order is "F", then the filters, then the compressor.
	Codecs []Codec
	// NoCompressor is set if the last of a v2 array's Codecs is a filter.
	NoCompressor bool
	// DimensionNames is nil, or has a name for each axis, "" if it has none.
	DimensionNames []string
	Attributes     Object
	// Unsupported says why the values cannot be read, if Type or Fill was not
	// understood. Everything else is valid.
	Unsupported error
	// Document is the zarr.json or .zarray that was parsed. Encoding ignores it.
	Document Object
}

// A Group is the metadata of a group.
type Group struct {
	Format     int // 2 or 3
	Attributes Object
	// Document is the zarr.json or .zgroup that was parsed. Encoding ignores it.
	Document Object
}

// A Node is either an array or a group.
type Node struct {
	Array *Array
	Group *Group
}

// Format returns the node's Zarr format, 2 or 3.
func (n Node) Format() int {
	if n.Array != nil {
		return n.Array.Format
	}
	return n.Group.Format
}

// Attributes returns the node's attributes.
func (n Node) Attributes() Object {
	if n.Array != nil {
		return n.Array.Attributes
	}
	return n.Group.Attributes
}

// CheckShape reports whether Shape and the chunk grid agree and are within the limits.
// If they are, the size in bytes of all chunks together fits in an int64.
func (a *Array) CheckShape() error {
	switch {
	case len(a.Shape) > MaxRank:
		return fmt.Errorf("the array has %d dimensions, more than the limit of %d", len(a.Shape), MaxRank)
	case a.IsRectilinear():
		return a.checkRectilinear()
	case len(a.Chunks) != len(a.Shape):
		return fmt.Errorf("the shape has %d dimensions but the chunk shape has %d", len(a.Shape), len(a.Chunks))
	}
	size := int64(max(a.Type.Size, 1))
	for axis, length := range a.Shape {
		if length < 0 {
			return fmt.Errorf("the shape %v has a negative length", a.Shape)
		}
		if a.Chunks[axis] < 1 {
			return fmt.Errorf("the chunk shape %v has a length below 1", a.Chunks)
		}
		size = grid.Product(size, max(grid.CeilDiv(length, a.Chunks[axis]), 1), a.Chunks[axis])
	}
	if size == math.MaxInt64 {
		return fmt.Errorf("the shape %v in chunks of %v is larger than the limit of 8 EiB", a.Shape, a.Chunks)
	}
	return nil
}

// finish does the part of parsing that the formats share.
func (a *Array) finish() error {
	for axis := range min(len(a.Shape), len(a.Chunks)) {
		// zarr-python gives an empty axis chunks of length 0.
		if a.Shape[axis] == 0 && a.Chunks[axis] == 0 {
			a.Chunks[axis] = 1
		}
	}
	if a.DimensionNames == nil {
		var names []string
		if a.Attributes.Decode(dimensionsAttribute, &names) == nil && len(names) == len(a.Shape) {
			a.DimensionNames = names
		}
	}
	return a.CheckShape()
}

// parseFill reads the fill value, whose packed bytes have stored's byte order.
func (a *Array) parseFill(stored DataType) {
	text, found := a.Document.Get("fill_value")
	a.NullFill = !a.Document.Has("fill_value")
	switch {
	case a.Unsupported != nil:
	case !found && a.Format == 3:
		a.Unsupported = errors.New(`"fill_value" is missing`)
	case !found:
		a.Fill = make([]byte, a.Type.Size)
	default:
		var err error
		if a.Fill, err = stored.ParseScalar(text); err != nil {
			a.Unsupported = fmt.Errorf("fill value: %w", err)
		}
	}
}

func checkSeparator(separator string) error {
	if separator != "/" && separator != "." {
		return fmt.Errorf(`the chunk key separator is %q, want "/" or "."`, separator)
	}
	return nil
}

func checkFormat(document Object, want int) error {
	var format int
	if err := document.Require("zarr_format", &format); err != nil {
		return err
	}
	if format != want {
		return fmt.Errorf(`"zarr_format" is %d, want %d`, format, want)
	}
	return nil
}

// Documents encodes the node in its Format. The result maps keys, such as
// "zarr.json" or ".zarray" and ".zattrs", to their contents.
func (n Node) Documents() (map[string][]byte, error) {
	objects, err := n.objects()
	documents := map[string][]byte{}
	for key, object := range objects {
		documents[key] = EncodeDocument(object, n.Format())
	}
	return documents, err
}

// EncodeDocument returns the file of a document in Zarr format 2 or 3. Readers of
// v2 take only ASCII.
func EncodeDocument(document Object, format int) []byte {
	if format == 2 {
		return escapeNonASCII(document.JSON())
	}
	return document.JSON()
}

// CheckAttributesSize refuses attributes that are larger than [MaxAttributesSize].
func CheckAttributesSize(attributes Object) error {
	if size := attributes.TextSize(); size > MaxAttributesSize {
		return fmt.Errorf("the attributes have %d MiB, more than the limit of %d; store such data as an array", size>>20, MaxAttributesSize>>20)
	}
	return nil
}

func (n Node) objects() (map[string]Object, error) {
	if n.Array != nil || n.Group != nil {
		if err := CheckAttributesSize(n.Attributes()); err != nil {
			return nil, err
		}
	}
	if a := n.Array; a != nil {
		if err := cmp.Or(a.Unsupported, a.checkEncodable()); err != nil {
			return nil, err
		}
	}
	switch n.Format() {
	case 2:
		return n.v2Objects()
	case 3:
		document, err := n.v3Object()
		if err != nil {
			return nil, err
		}
		return map[string]Object{V3Key: document}, nil
	}
	return nil, fmt.Errorf("the Zarr format is %d, want 2 or 3", n.Format())
}

func (a *Array) checkEncodable() error {
	switch {
	case a.Type.Kind == Unknown:
		return errors.New("the array has no data type")
	case !a.Type.Variable() && !slices.Contains([]int{0, a.Type.Size}, len(a.Fill)):
		return fmt.Errorf("the fill value has %d bytes, but a %s has %d", len(a.Fill), a.Type, a.Type.Size)
	case len(a.DimensionNames) > 0 && len(a.DimensionNames) != len(a.Shape):
		return fmt.Errorf("there are %d dimension names for %d dimensions", len(a.DimensionNames), len(a.Shape))
	}
	return cmp.Or(a.CheckShape(), checkSeparator(a.Keys.Separator))
}

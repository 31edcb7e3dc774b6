package translate

// This file restates an array in the other format so that the same chunk files serve both.

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/codec/compressor"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// netCDF-C 4.9.0 labels its one-byte char as a character of four bytes, and crashes on the
// right label. So a v3 array of its chars keeps that one in an attribute, which xarray and
// [cf.Attributes] hide as they do NCZarr's own.
const netCDFChar, netCDFTypeKey = "<U1", "_nczarr_dtype"

// SameChunksInV3 returns the v3 array that has the chunks of a v2 array, under the same
// keys. The error says why there is none.
func SameChunksInV3(source *meta.Array) (*meta.Array, error) {
	if source.Type.Kind == meta.Small {
		return nil, errWidened(source.Type)
	}
	source = withNetCDFChars(source)
	target, err := Array(source, 3)
	if err != nil {
		return nil, err
	}
	if err := CheckMissingIsKept(source, target); err != nil {
		return nil, err
	}
	e := EncodingOf(source, source.Codecs)
	if e.RaggedShuffle() >= 0 || !e.Keep(target, false) && !e.keepFiltersInV3(target) {
		return nil, fmt.Errorf("readers of Zarr v3 cannot decode chunks of %s with %s", source.Type.TypeString(), e)
	}
	target.Keys = source.Keys
	if source.Document.Value("dtype") == netCDFChar && source.Type.Size == 1 {
		target.Attributes.Set(netCDFTypeKey, netCDFChar)
	}
	return target, nil
}

func errWidened(t meta.DataType) error {
	return fmt.Errorf("most readers of Zarr v2 do not know the type %s, and are shown %s", t, t.Widened())
}

// withNetCDFChars corrects the type of an array of netCDF's chars that is not marked as
// NCZarr's. No other writer starts a .zarray with these three fields.
func withNetCDFChars(array *meta.Array) *meta.Array {
	if !codec.MayBeNarrow(array.Format, array.Type) {
		return array
	}
	var fields []string
	for field := range array.Document.All() {
		fields = append(fields, field)
	}
	if len(fields) < 3 || !slices.Equal(fields[:3], []string{"zarr_format", "shape", "dtype"}) {
		return array
	}
	chars := *array
	chars.Type, chars.Fill = meta.DataType{Kind: meta.FixedBytes, Size: 1}, array.Fill[:1]
	return &chars
}

// SameChunksInV2 returns the v2 array that has the chunks of a v3 array without shards.
// Their keys lack the prefix "c". The error says why there is none.
//
// A v2 fill value is both the content of absent chunks and the mark of missing elements.
// Where the source has two values for that, the result has none, and an attribute says
// what is missing.
func SameChunksInV2(source *meta.Array) (*meta.Array, error) {
	switch {
	case source.IsRectilinear():
		return nil, errors.New("its chunk grid is rectilinear, which Zarr v2 cannot describe")
	case source.Type.Kind == meta.Small:
		return nil, errWidened(source.Type)
	}
	target, err := Array(source, 2)
	if err != nil {
		return nil, err
	}
	e := EncodingOf(source, slices.DeleteFunc(slices.Clone(source.Codecs), func(c meta.Codec) bool {
		order, err := meta.TransposeOrder(c.Config, len(source.Shape))
		return c.Name == "transpose" && err == nil && slices.IsSorted(order)
	}))
	if !e.Keep(target, false) && !e.keepFiltersInV2(target) {
		return nil, fmt.Errorf("readers of Zarr v2 cannot decode chunks with %s", e)
	}
	target.Keys.Separator = source.Keys.Separator
	if !SameFill(source, target) {
		target.NullFill = true
	}
	missing, found := cf.Missing(source)
	if found && source.Attributes.Has(cf.FillValueKey) && (target.NullFill || target.DimensionNames == nil) {
		spelled := source.Type.FormatScalar(missing, 2)
		if source.Type.Kind == meta.Float {
			spelled = bytes.Trim(spelled, `"`) // as an attribute, "NaN" is no number
		}
		target.Attributes.Set(cf.FillValueKey, spelled)
	}
	if _, err := SameChunksInV3(target); err != nil {
		return nil, fmt.Errorf("readers of Zarr v2 would decode chunks with %s differently", e)
	}
	if source.Attributes.Value(netCDFTypeKey) == netCDFChar && target.Type.Size == 1 {
		target.Type, target.Fill = meta.DataType{Kind: meta.FixedText, Size: 4}, []byte{target.Fill[0], 0, 0, 0}
	}
	return target, nil
}

// String names the codecs, for a message.
func (e Encoding) String() string {
	var names []string
	for _, c := range e.codecs {
		names = append(names, c.Name)
	}
	if len(names) == 0 {
		return "no codecs"
	}
	return "the codecs " + strings.Join(names, ", ")
}

// keepFiltersInV3 is [Encoding.Keep] for a v2 array with several filters, or with F order
// and a filter. Each of them must be given the type that the one before it makes.
func (e Encoding) keepFiltersInV3(target *meta.Array) bool {
	var filters []meta.Codec
	dtype := e.dtype
	for i, filter := range e.filters {
		alone := Encoding{dtype: dtype, rank: e.rank, bigEndian: e.bigEndian, filters: e.filters[i : i+1], codecs: e.codecs[i:]}
		restated, ok := alone.filtersIn(3)
		if !ok || !alone.workInV3(restated) || filter.Name == "packbits" {
			return false
		}
		filters, dtype = append(filters, restated...), typeAfter(filter, dtype)
	}
	return e.keepAfter(filters, target)
}

// keepFiltersInV2 is [Encoding.Keep] for a v3 array with filters of numcodecs.
func (e Encoding) keepFiltersInV2(target *meta.Array) bool {
	var filters []meta.Codec
	fortran := meta.FortranOrder(e.rank)
	for i, filter := range e.filters {
		isOrder := i == 0 && filter.Name == fortran.Name && filter.Config.Equal(fortran.Config)
		if !isOrder && !isFromNumcodecs(filter) {
			return false
		}
		filters = append(filters, meta.Codec{Name: compressor.BareName(filter), Config: filter.Config})
	}
	return e.keepAfter(filters, target)
}

// keepAfter is [Encoding.Keep] with filters that have been restated.
func (e Encoding) keepAfter(filters []meta.Codec, target *meta.Array) bool {
	e.filters = nil
	if e.dtype.Variable() || !e.Keep(target, false) {
		return false
	}
	SetCodecs(target, slices.Concat(filters, target.Codecs))
	return true
}

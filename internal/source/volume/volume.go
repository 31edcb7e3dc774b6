// Package volume has what Neuroglancer's precomputed format and N5 have in common. Both
// describe regular grids of chunks in JSON, leave out chunks of zeros, and cut those at the
// edge short. Such chunks are no Zarr chunks, so the arrays show them decoded.
package volume

import (
	"encoding/json"
	"log/slog"
	"regexp"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/codec/compressor"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// MaxDocumentSize is the size of the largest info or attributes.json.
const MaxDocumentSize = 16 << 20

// Options say how a volume is read.
type Options struct {
	Cache *cache.Cache
	TTL   time.Duration
	// Log may be nil.
	Log *slog.Logger
	// CompleteListings says that a chunk which a listing leaves out is absent. The
	// index pages of a web server do not promise that.
	CompleteListings bool
}

// Metadata returns that of an array whose fill value is 0, with its chunks decoded.
func Metadata(shape, chunks []int64, t meta.DataType) *meta.Array {
	return &meta.Array{
		Format: 3, Shape: shape, Chunks: chunks, Type: t, Fill: make([]byte, t.Size),
		Keys: grid.Keys{Prefixed: true, Separator: "/"}, Codecs: translate.Serializer(t.Little(), 3),
	}
}

// ParseType returns the type of that name, if it is an integer or a float that both formats may have.
func ParseType(name string) (_ meta.DataType, known bool) {
	names := []string{"uint8", "uint16", "uint32", "uint64", "int8", "int16", "int32", "int64", "float32", "float64"}
	t, err := meta.ParseType(name)
	return t, err == nil && slices.Contains(names, name)
}

var zeroFraction = regexp.MustCompile(`\.0+\b`)

// DropZeroFractions rewrites numbers such as 64.0 as integers in the values of those keys. Writers
// that compute sizes in floats leave them so, and the usual readers of both formats take them.
func DropZeroFractions(document *meta.Object, keys ...string) {
	for _, key := range keys {
		if text, found := document.Get(key); found {
			document.Set(key, json.RawMessage(zeroFraction.ReplaceAll(text, nil)))
		}
	}
}

// An Array is a scale of a precomputed volume, or a dataset of N5.
type Array struct {
	Metadata *meta.Array
	// Path tells the array from others that Document describes.
	Path     string
	Document store.Info
	Locator  engine.Locator
	Decoder  engine.Decoder
	Survey   Survey
}

// Node does no I/O.
func (a Array) Node(options Options) (*hierarchy.Node, error) {
	values, err := engine.OpenDecoded(a.Metadata, a.Decoder, a.Locator, engine.Options{Cache: options.Cache, TTL: options.TTL, Path: a.Path, Log: options.Log})
	if err != nil {
		return nil, err
	}
	// This is what `convert` compresses with, unless it is told otherwise.
	compressed := *a.Metadata
	zstd, _ := compressor.Default("zstd")
	compressed.Codecs = slices.Concat(compressed.Codecs, zstd.Codecs(compressed.Format, compressed.Type.Size))
	spec := virtual.Spec{
		Metadata: a.Metadata, Values: values, MadeFrom: &compressed,
		ID: virtual.Digest(a.Document.Version, a.Path), ModTime: a.Document.ModTime, Cache: options.Cache, TTL: options.TTL,
	}
	if counts := a.Metadata.Grid().Counts(); options.CompleteListings && grid.Product(counts...) >= leastSurveyed {
		spec.ListStored = (&inventory{Options: options, survey: a.Survey, counts: counts}).list
	}
	array, err := virtual.NewArray(spec)
	if err != nil {
		return nil, err
	}
	const valuesCost = 8 << 10
	return &hierarchy.Node{Array: array, Cost: valuesCost}, nil
}

// Package virtual makes the keys of Zarr arrays and groups on request. It is
// the mechanism of generated stores, of a layout's arrays and of the v2 view.
//
// Chunk files are for readers outside the process. The engine takes an array's
// values from its metadata file instead: see [engine.Computed].
//
// Where it can, a lookup that fails returns a file whose reads fail, because
// zarr-python 2 takes any failed stat for an absent chunk.
package virtual

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxElements is how many elements of variable length a chunk may have.
const maxElements = 1 << 26

// A Spec says how values are to appear.
type Spec struct {
	// Metadata has the shape and type of Values, and any chunk shape. Only with Stored may
	// its grid be rectilinear.
	Metadata *meta.Array
	// Values may be nil if there is Stored. The engine then decodes the stored chunks.
	Values *engine.Array
	// Documents, unless nil, are served in the place of those that Metadata would give.
	Documents Documents
	// Encode applies the metadata's codecs. It is nil if they only lay the values out
	// little-endian and in C order, or strings with their lengths.
	Encode func(engine.Values) ([]byte, error)
	// EncodedSize is the size of every result of Encode, or 0 if that varies.
	EncodedSize int64
	// Stored, unless nil, returns the file of a chunk that is stored elsewhere with the
	// metadata's codecs, or [store.ErrNotFound]. Nothing is then encoded.
	Stored func(ctx context.Context, index []int64) (store.File, error)
	// StoredVersion, unless empty, differs whenever any stored chunk may, as the version of
	// a file that holds them all does. It saves asking about each.
	StoredVersion string
	// ListStored, unless nil, yields in C order the stored chunks whose indices start with
	// leading. Of those in one subdirectory it need only yield the first.
	// Without it, a listing asks Stored about each chunk of the grid. With Values and
	// no Stored, it leaves out of listings the chunks that are all fill, and may yield nothing
	// but [store.ErrUnlistable] to have them all listed.
	ListStored func(ctx context.Context, leading []int64) iter.Seq2[[]int64, error]
	// MadeFrom, unless nil, has the codecs of the stored chunks that the values come from.
	MadeFrom *meta.Array
	// Imported is [store.Info.Imported] for the documents.
	Imported bool
	// Lossy says that decoding what Encode returns may give other values, so that
	// only the chunk files have the right ones.
	Lossy bool
	// ID tells these values and metadata from all others. Empty means a new one.
	ID      string
	ModTime time.Time
	// DocumentTime, unless zero, is the time of the documents instead of ModTime.
	DocumentTime time.Time
	Cache        *cache.Cache
	// TTL is how long an open chunk is read without a check of its version.
	TTL time.Duration
}

// An Array is the documents and chunks of an array. Every chunk that it makes itself is present.
type Array struct {
	Spec
	counts     []int64
	chunkBytes int64
	// hasOwnDocuments says that the Spec came with its Documents.
	hasOwnDocuments bool
	// storage tells how stored chunks are decoded. It is empty unless the engine decodes them.
	storage string
	// reader has all chunks one after the other. It is nil if they need encoding.
	reader *engine.Reader
}

// NewArray does no I/O.
func NewArray(spec Spec) (_ *Array, err error) {
	m := spec.Metadata
	spec.ID = cmp.Or(spec.ID, rand.Text())
	hasOwnDocuments := spec.Documents != nil
	if !hasOwnDocuments {
		spec.Documents, err = NewDocuments(meta.Node{Array: m}, cmp.Or(spec.DocumentTime, spec.ModTime))
		if err != nil {
			return nil, err
		}
	}
	elements := grid.Product(m.Chunks...)
	a := &Array{Spec: spec, hasOwnDocuments: hasOwnDocuments, counts: m.Grid().Counts(), chunkBytes: elements * int64(m.Type.Size)}
	switch {
	case a.Values == nil:
		a.storage = storageOf(m)
	case a.Stored != nil:
	case m.IsRectilinear():
		err = errors.New("chunks that are made from values need a regular grid")
	case m.Type.Variable() && elements > maxElements:
		err = fmt.Errorf("a chunk of shape %v has more strings than the limit of %d", m.Chunks, maxElements)
	case a.Encode != nil: // the caller supplied the encoder
	case m.Type.Variable():
		a.Encode = encodeElements
	default:
		a.EncodedSize = a.chunkBytes
		a.reader, err = a.Values.NewReader(m.Chunks)
	}
	return a, err
}

// Cost estimates the memory that the array holds.
func (a *Array) Cost() int64 { return 4<<10 + 2*a.Documents.Size() }

// Objects returns the array's documents, parsed.
func (a *Array) Objects() (map[string]meta.Object, error) {
	texts, err := meta.Node{Array: a.Metadata}.Documents()
	objects := map[string]meta.Object{}
	for name, text := range texts {
		objects[name], _ = meta.ParseObject(text) // it was just encoded
	}
	return objects, err
}

// encodeElements is the codec vlen-utf8, or vlen-bytes.
func encodeElements(values engine.Values) ([]byte, error) {
	return codec.AppendElements(nil, values.Elements), nil
}

// content returns one version of the bytes of the chunk at index. It makes them
// now only if their size cannot be known otherwise.
func (a *Array) content(ctx context.Context, index []int64, info store.Info) (store.File, error) {
	if a.reader != nil {
		info.Size = a.chunkBytes
		return &plainChunk{a.reader, grid.Ravel(index, a.counts) * a.chunkBytes, info}, nil
	}
	info.Size = cmp.Or(a.EncodedSize, -1)
	index = slices.Clone(index)
	return a.Cache.Inflated(ctx, info, func(ctx context.Context) (io.ReadCloser, error) {
		encoded, err := a.encode(ctx, a.Metadata.Grid().Cell(index))
		return io.NopCloser(bytes.NewReader(encoded)), err
	})
}

func (a *Array) encode(ctx context.Context, box grid.Box) ([]byte, error) {
	// Readers that hold reservations may be waiting for this load, so waiting for room in
	// the memory budget could deadlock. It reserves only if there is room now.
	if release, ok := a.Cache.TryReserve(2 * a.chunkBytes); ok {
		defer release()
	}
	block, err := Read(ctx, a.Values, box)
	if err != nil {
		return nil, err
	}
	return a.Encode(block.Values)
}

// A plainChunk is a range of the array's one reader. So the reader notices a scan
// that goes from one chunk file to the next, and reads ahead of it.
type plainChunk struct {
	reader *engine.Reader
	offset int64
	info   store.Info
}

func (c *plainChunk) Info() store.Info { return c.info }

func (c *plainChunk) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	p, end := store.Clamp(p, off, c.info.Size)
	if len(p) == 0 {
		return 0, end
	}
	if err := c.reader.ReadFull(ctx, p, c.offset+off); err != nil {
		return 0, err
	}
	return len(p), end
}

package engine

import (
	"cmp"
	"errors"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// OpenNode returns the array that a node of the catalog describes, whose directory
// is dir. It is [Open], except that a [Computed] or [Indexed] array is read without its chunk files.
func OpenNode(dir store.Dir, node *catalog.Node, options Options) (*Array, error) {
	document, computed := node.File.(Computed)
	if !computed {
		index, _ := node.File.(Indexed)
		return openStored(dir, node.Array, index, options)
	}
	array, err := openComputed(document, node.Array, options)
	if err != nil {
		return nil, err
	}
	array.chunks.dir = dir
	return array, nil
}

// Open returns the array that is stored in dir with that metadata. It does no
// I/O: an error names a codec, type or size that cannot be read.
func Open(dir store.Dir, metadata *meta.Array, options Options) (*Array, error) {
	return openStored(dir, metadata, nil, options)
}

// openStored is [Open] with an index of the chunks, which may be nil. Shards are found by
// their keys all the same, because each holds many neighbours itself.
func openStored(dir store.Dir, metadata *meta.Array, index Indexed, options Options) (*Array, error) {
	if err := cmp.Or(checkUsable(metadata), codec.CheckSupported(metadata)); err != nil {
		return nil, err
	}
	layout, err := shards.Parse(metadata)
	if err != nil && !errors.Is(err, shardcodec.ErrInseparable) { // the chain then decodes whole shards
		return nil, err
	}
	chunkDir := catalog.ChunkDir(dir, metadata)
	spec := codec.Spec{Format: metadata.Format, Codecs: metadata.Codecs, Type: metadata.Type, Shape: metadata.Chunks, Fill: metadata.Fill}
	byKey := KeyLocator{Dir: chunkDir, Key: metadata.Keys.Format, Counts: metadata.Grid().Counts(), Noun: "chunk", Path: options.Path}
	var locator Locator
	switch {
	case layout == nil && index != nil:
		locator = &indexLocator{byKey, index}
	case layout == nil:
		locator = &byKey
	default:
		for _, level := range layout.Levels {
			if err := codec.CanUnwrap(level.Wrappers); err != nil {
				return nil, err
			}
		}
		spec.Codecs, spec.Shape = layout.Codecs, layout.ChunkShape
		reader := shards.NewReader(dir, metadata, layout, options.Cache, options.TTL)
		reader.Path = options.Path
		locator = shardLocator{reader}
	}
	array, err := OpenLocated(metadata, spec, locator, options)
	if err != nil {
		return nil, err
	}
	array.chunks.dir = chunkDir
	return array, nil
}

// OpenLocated returns an array whose chunks are where locator says, and are
// encoded as spec says. The metadata's codecs and keys play no part. If the
// metadata's grid is rectilinear and spec has no Shape, each chunk has that of its cell.
func OpenLocated(metadata *meta.Array, spec codec.Spec, locator Locator, options Options) (*Array, error) {
	chunks := grid.Regular(metadata.Shape, spec.Shape)
	if metadata.IsRectilinear() && spec.Shape == nil {
		chunks = metadata.Grid()
		spec.Shape = chunks.Largest()
	}
	chain, err := codec.NewChain(spec)
	if err != nil {
		return nil, err
	}
	table, err := newChunkTable(metadata, chunks, options)
	if err != nil {
		return nil, err
	}
	decoder := &chainDecoder{table: table, spec: spec, largest: chain}
	table.loader = newStoredLoader(table, locator, limitOf(chain, metadata.Type, table.elements), decoder.decode)
	return newArray(table), nil
}

// A Decoder decodes chunks that no list of Zarr's codecs describes, such as those that are
// cut short at the array's edge. Its methods are called concurrently.
type Decoder interface {
	// Decode sets all of dst, which has a whole chunk's size, from the bytes of the chunk at
	// index. They were read from file, and must be neither changed nor kept. It may
	// overwrite the spare capacity of dst, which is at least [codec.Padding] bytes.
	Decode(dst []byte, index []int64, encoded []byte, file store.File) error
	// MaxEncodedSize returns the most bytes that a stored chunk may have.
	MaxEncodedSize() int64
}

// OpenDecoded is [OpenLocated] with a decoder for the metadata's chunks, whose elements
// must have a fixed size.
func OpenDecoded(metadata *meta.Array, decoder Decoder, locator Locator, options Options) (*Array, error) {
	if metadata.Type.Variable() {
		return nil, errVariable
	}
	table, err := newChunkTable(metadata, metadata.Grid(), options)
	if err != nil {
		return nil, err
	}
	decode := func(c *chunk, encoded []byte, file store.File) error {
		c.allocate()
		return decoder.Decode(c.storedPart(), table.index(c.position), encoded, file)
	}
	table.loader = newStoredLoader(table, locator, storedLimit(decoder.MaxEncodedSize()), decode)
	return newArray(table), nil
}

package write

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/codec/compressor"
	"github.com/zarrfs/zarrfs/internal/command/rows"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// DefaultCodec compresses new arrays.
const DefaultCodec = "zstd"

// A Template says how new arrays differ from what the stream says of them.
type Template struct {
	Shape []int64
	// Shapes has --chunks and --shards.
	Shapes    selection.Request
	ShardSize int64
	NoShards  bool
	// Format is 2 or 3, or else 0 for that of the group, or of the stream.
	Format int
	// Fill, unless empty, is the JSON of the fill value.
	Fill string
	// Codec is as for --codec, or empty for [DefaultCodec].
	Codec string
}

// metadata describes a new array, from a stream's header and its first row.
func (t Template) metadata(ctx context.Context, root store.Dir, path string, announced rows.Array, first row) (*meta.Array, error) {
	source, err := t.source(announced, first)
	if err != nil {
		return nil, err
	}
	format, err := formatAbove(ctx, root, path)
	if err != nil {
		return nil, err
	} else if format != 0 && t.Format != 0 && format != t.Format {
		return nil, fmt.Errorf("--format is %d, but the group above it has format %d", t.Format, format)
	}
	format = cmp.Or(format, t.Format, source.Format)
	if announced.Documents == nil {
		source.Format = format // there is no meaning of a fill value to translate
	}
	array, err := translate.Array(source, format)
	if err != nil {
		return nil, err
	}
	if t.Fill != "" {
		if array.Fill, err = array.Type.ParseScalar([]byte(t.Fill)); err != nil {
			return nil, fmt.Errorf("--fill-value: %w", err)
		}
		array.NullFill = format == 2 && t.Fill == "null"
	}
	array.Chunks, _ = t.Shapes.ChunkShape(path, source.DimensionNames, array.Shape, array.Chunks)
	if err := cmp.Or(array.CheckShape(), compressor.Add(array, cmp.Or(t.Codec, DefaultCodec))); err != nil {
		return nil, err
	}
	shards, err := t.shards(path, array, announced.Objects)
	if shards != nil {
		array.Chunks, array.Codecs = shards, []meta.Codec{shardcodec.Codec(array.Chunks, array.Codecs, false)}
	}
	return array, err
}

func (t Template) source(announced rows.Array, first row) (source *meta.Array, err error) {
	if announced.Documents != nil {
		source, err = parseDocuments(announced.Documents)
	} else if source, err = plainArray(cmp.Or(announced.Type, first.dtype)); err == nil {
		source.Shape, source.Chunks = announced.Shape, announced.Chunks
	}
	if err != nil {
		return nil, err
	}
	if t.Shape != nil {
		source.Shape = t.Shape
	} else if source.Shape == nil {
		return nil, errors.New("the stream does not say what shape it has; give that with --shape")
	}
	if source.Chunks == nil {
		source.Chunks = first.box.Shape()
	}
	if len(source.Chunks) != len(source.Shape) {
		return nil, fmt.Errorf("its rows have %d dimensions, so it cannot have the shape %v", len(source.Chunks), source.Shape)
	}
	return source, nil
}

func plainArray(dtype string) (*meta.Array, error) {
	if dtype == "" {
		return nil, errors.New("the stream has no dtype column to say what type it has")
	}
	parsed, err := meta.ParseType(dtype)
	return &meta.Array{Format: 3, Type: parsed, Fill: make([]byte, parsed.Size)}, err
}

// shards returns the shard shape of a new array, or nil for none. The default is
// objects, the stored shape of the array that the rows came from, if that is several
// whole chunks.
func (t Template) shards(path string, array *meta.Array, objects []int64) ([]int64, error) {
	shards, err := t.Shapes.ShardShape(path, array.DimensionNames, array.Shape, array.Chunks)
	if shards == nil && t.ShardSize > 0 {
		shards = selection.ShardShapeFor(t.ShardSize, array.Shape, array.Chunks, array.Type.Size)
	}
	switch {
	case err != nil || t.NoShards || len(array.Shape) == 0:
		return nil, err
	case shards != nil && array.Format == 2:
		return nil, errors.New("format 2 has no shards; pass --format 3")
	case shards != nil || array.Format == 2:
		return shards, nil
	}
	whole := slices.EqualFunc(objects, array.Chunks, func(object, chunk int64) bool { return object > 0 && object%chunk == 0 })
	if !whole || slices.Equal(objects, array.Chunks) || grid.Product(grid.Count(objects, array.Chunks)...) > shardcodec.MaxChunks {
		return nil, nil
	}
	return objects, nil
}

// formatAbove returns the format of the nearest group above path, or 0.
func formatAbove(ctx context.Context, root store.Dir, path string) (format int, _ error) {
	for above := range catalog.Above(path) {
		switch node, err := catalog.Read(ctx, store.Sub(root, above)); {
		case err != nil:
			return 0, err
		case node.Group != nil:
			format = cmp.Or(format, node.Group.Format)
		case node.Key != "":
			return 0, fmt.Errorf("it would lie inside %q, which is no group", cmp.Or(above, selection.RootName))
		}
	}
	return format, nil
}

package source

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// ShardDocuments returns the metadata files that let a split store be opened as an
// array of its own. They describe the whole array without its first dims axes, along
// which its chunks have length 1.
func ShardDocuments(whole *meta.Array, dims int, prefixed bool) (_ map[string][]byte, err error) {
	part := *whole
	part.Shape, part.Chunks, part.Keys.Prefixed = whole.Shape[dims:], whole.Chunks[dims:], prefixed
	if whole.DimensionNames != nil {
		part.DimensionNames = whole.DimensionNames[dims:]
	}
	const namesKey = "_ARRAY_DIMENSIONS"
	if names, _ := whole.Attributes.Value(namesKey).([]any); len(names) == len(whole.Shape) {
		part.Attributes = whole.Attributes.Clone()
		part.Attributes.Set(namesKey, names[dims:])
	}
	kept := slices.Concat(make([]bool, dims), slices.Repeat([]bool{true}, len(part.Shape)))
	if part.Codecs, err = keepAxes(whole.Codecs, kept); err != nil {
		return nil, err
	}
	return meta.Node{Array: &part}.Documents()
}

// keepAxes returns codecs that give the same bytes once the other axes, all of
// length 1, are gone.
func keepAxes(codecs []meta.Codec, kept []bool) ([]meta.Codec, error) {
	var result []meta.Codec
	for _, codec := range codecs {
		codec.Config = codec.Config.Clone()
		if codec.Name == "transpose" {
			order, err := meta.TransposeOrder(codec.Config, len(kept))
			if err != nil {
				return nil, fmt.Errorf("transpose: %w", err)
			}
			var after []bool
			var fewer []int
			for _, axis := range order {
				after = append(after, kept[axis])
				if kept[axis] {
					fewer = append(fewer, len(only(kept[:axis], kept)))
				}
			}
			kept = after
			if len(fewer) == 0 {
				continue
			}
			codec.Config.Set("order", fewer)
		} else if codec.Name == shardcodec.Name {
			if err := keepShardAxes(&codec.Config, kept); err != nil {
				return nil, err
			}
		}
		result = append(result, codec)
	}
	return result, nil
}

func keepShardAxes(config *meta.Object, kept []bool) error {
	var shape []int64
	if err := config.Require("chunk_shape", &shape); err != nil || len(shape) != len(kept) {
		return cmp.Or(err, errors.New("the inner chunks have another rank than the array"))
	}
	config.Set("chunk_shape", only(shape, kept))
	for key, kept := range map[string][]bool{"codecs": kept, "index_codecs": append(slices.Clone(kept), true)} {
		text, _ := config.Get(key)
		codecs, err := meta.ParseCodecs(text)
		if err == nil {
			codecs, err = keepAxes(codecs, kept)
		}
		if err != nil {
			return err
		}
		config.Set(key, codecs)
	}
	return nil
}

func only[T any](values []T, kept []bool) (result []T) {
	for axis, value := range values {
		if kept[axis] {
			result = append(result, value)
		}
	}
	return result
}

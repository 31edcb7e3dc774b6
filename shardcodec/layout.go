// Package shardcodec is the sharding_indexed format of Zarr v3, as specified at
// https://zarr-specs.readthedocs.io/en/latest/v3/codecs/sharding-indexed/.
// It parses indexes and assembles shards, but opens no file and decodes no chunk.
package shardcodec

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Name is the codec's name in metadata.
const Name = "sharding_indexed"

const (
	// MaxChunks is the most chunks that one index may list.
	MaxChunks = 1 << 24
	// MaxLevels is how deeply shards may nest.
	MaxLevels = 8
)

// ErrInseparable says that a codec before the sharding codec mixes values
// across inner chunks, so that the shard can only be decoded whole.
var ErrInseparable = errors.New("inner chunks cannot be decoded on their own")

// A Layout is an array's sharding, flattened to its innermost chunks. Shapes
// and indices are in the array's own axes, whatever is transposed on the way.
type Layout struct {
	// ChunkShape and Codecs describe an unsharded array that has the same
	// values, and whose chunks are the stored bytes of the innermost chunks.
	ChunkShape []int64
	Codecs     []meta.Codec
	// Levels go from the stored object inwards.
	Levels []*Level
}

// Parse returns the layout of chunks of that shape and codec list, or nil if
// they are not shards.
func Parse(shape []int64, codecs []meta.Codec) (*Layout, error) {
	layout := &Layout{ChunkShape: shape}
	axes := identity(len(shape))
	for {
		at := slices.IndexFunc(codecs, func(c meta.Codec) bool { return c.Name == Name })
		if at < 0 {
			break
		}
		if len(layout.Levels) == MaxLevels {
			return nil, fmt.Errorf("shards nest deeper than the limit of %d levels", MaxLevels)
		}
		var err error
		if axes, err = throughCodecs(axes, codecs[:at]); errors.Is(err, ErrInseparable) && len(layout.Levels) > 0 {
			break // the inner shards are then the innermost chunks
		}
		if err != nil {
			return nil, err
		}
		level, inner, err := parseLevel(layout.ChunkShape, axes, codecs[at].Config)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", Name, err)
		}
		level.Wrappers = codecs[at+1:]
		layout.Levels = append(layout.Levels, level)
		layout.ChunkShape = level.ChunkShape
		layout.Codecs = append(layout.Codecs, codecs[:at]...)
		codecs = inner
	}
	if len(layout.Levels) == 0 {
		return nil, nil
	}
	layout.Codecs = append(layout.Codecs, codecs...)
	for _, level := range layout.Levels {
		level.innermost = grid.Count(level.ChunkShape, layout.ChunkShape)
	}
	return layout, nil
}

// ChunksPerShard returns how many innermost chunks a stored object spans along
// each axis.
func (l *Layout) ChunksPerShard() []int64 { return grid.Count(l.Levels[0].Shape, l.ChunkShape) }

// throughCodecs follows the axes through codecs that precede the sharding
// codec. In the result, stored axis i is the array's axis axes[i].
func throughCodecs(axes []int, codecs []meta.Codec) ([]int, error) {
	for _, codec := range codecs {
		switch codec.Name {
		case "transpose":
			var err error
			if axes, err = transposed(axes, codec.Config); err != nil {
				return nil, err
			}
		case "scale_offset", "cast_value", "bitround", "numcodecs.bitround":
			// These work on each element alone, and carry the fill value along.
		default:
			return nil, fmt.Errorf("codec %q comes before %s, so %w", codec.Name, Name, ErrInseparable)
		}
	}
	return axes, nil
}

func transposed(axes []int, config meta.Object) ([]int, error) {
	order, err := meta.TransposeOrder(config, len(axes))
	if err != nil {
		return nil, fmt.Errorf("transpose: %w", err)
	}
	result := make([]int, len(axes))
	for i, from := range order {
		result[i] = axes[from]
	}
	return result, nil
}

func identity(rank int) []int {
	axes := make([]int, rank)
	for i := range axes {
		axes[i] = i
	}
	return axes
}

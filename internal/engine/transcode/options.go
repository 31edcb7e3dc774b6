// Package transcode plans a conversion and writes its chunks. The public package
// zarr/convert is the part of it that a library needs, and the rest serves
// internal/command/convert.
package transcode

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/codec/compressor"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/shardcodec"
)

// Options are those of zarr/convert, which explains them. Their JSON is a part of
// the saved plan.
type Options struct {
	Arrays        []string             `json:"array,omitempty"`
	Slices        []string             `json:"slice,omitempty"`
	Select        []string             `json:"select,omitempty"`
	Chunks        []string             `json:"chunks,omitempty"`
	Shards        []string             `json:"shards,omitempty"`
	ShardSize     int64                `json:"shard-size,omitempty"`
	NoShards      bool                 `json:"no-shards,omitempty"`
	Nested        map[string][][]int64 `json:"nested,omitempty"`
	Codec         string               `json:"codec,omitempty"`
	Format        int                  `json:"format,omitempty"`
	IndexLocation string               `json:"index-location,omitempty"`
	ChunkOrder    shardcodec.Order     `json:"chunk-order,omitempty"`
}

// Check reports what is wrong with the options whatever the source is.
func (o Options) Check() error {
	orders := []shardcodec.Order{"", shardcodec.Morton, shardcodec.Lexicographic, shardcodec.Colexicographic, shardcodec.Unordered}
	sharding := len(o.Shards) > 0 || o.ShardSize != 0 || len(o.Nested) > 0 || o.IndexLocation != "" || o.ChunkOrder != ""
	switch {
	case !slices.Contains([]int{0, 2, 3}, o.Format):
		return fmt.Errorf("the Zarr format is %d, want 2 or 3", o.Format)
	case !slices.Contains([]string{"", "start", "end"}, o.IndexLocation):
		return fmt.Errorf("the index location is %q, want start or end", o.IndexLocation)
	case !slices.Contains(orders, o.ChunkOrder):
		return fmt.Errorf("the chunk order is %q, want one of %v", o.ChunkOrder, orders[1:])
	case o.ShardSize < 0:
		return errors.New("the shard size is negative")
	case sharding && o.Format == 2:
		return option.Errorf("there are no shards in Zarr v2, so --format 2 cannot go with --shards, --shard-size, --index-location or --chunk-order")
	case sharding && o.NoShards:
		return option.Errorf("--no-shards cannot go with --shards, --shard-size, --index-location or --chunk-order")
	}
	if _, err := compressor.Parse(o.Codec); o.Codec != "" && err != nil {
		return err
	}
	_, err := selection.Parse(o.flags(false))
	return err
}

func (o Options) flags(literal bool) selection.Flags {
	return selection.Flags{
		Arrays: o.Arrays, Slices: o.Slices, Select: o.Select, Chunks: o.Chunks, Shards: o.Shards,
		Dependencies: !literal, Literal: literal,
	}
}

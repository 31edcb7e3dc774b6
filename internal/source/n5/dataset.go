package n5

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/zarrfs/zarrfs/internal/codec/blosc"
	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/internal/source/volume"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A dataset is what the attributes of one say about its blocks.
type dataset struct {
	metadata *meta.Array
	// decompress is nil for raw blocks.
	decompress  compress.Decoder
	compression string
	// unsupported, unless empty, names what keeps the values from being read.
	unsupported string
}

func isDataset(attributes meta.Object) bool {
	return attributes.Has("dimensions") && attributes.Has("blockSize") && attributes.Has("dataType")
}

func reversed[T any](values []T) []T {
	values = slices.Clone(values)
	slices.Reverse(values)
	return values
}

func parseDataset(attributes meta.Object) (*dataset, error) {
	var dimensions, blockSize []int64
	var typeName string
	err := cmp.Or(attributes.Require("dimensions", &dimensions), attributes.Require("blockSize", &blockSize), attributes.Require("dataType", &typeName))
	if err != nil {
		return nil, err
	}
	if len(dimensions) == 0 {
		return nil, errors.New(`"dimensions" is empty`)
	}
	dataType, isNumber := volume.ParseType(typeName)
	d := &dataset{metadata: volume.Metadata(reversed(dimensions), reversed(blockSize), dataType)}
	if err := d.metadata.CheckShape(); err != nil {
		return nil, err
	}
	d.metadata.Attributes = attributes.Clone()
	for _, key := range []string{"dimensions", "blockSize", "dataType", "compression", "compressionType", versionKey} {
		d.metadata.Attributes.Delete(key)
	}
	switch {
	case !isNumber:
		d.unsupported = "n5." + typeName
	case attributes.Value("isLabelMultiset") == true: // Paintera's blocks of varying length, which claim to be uint8
		d.unsupported = "n5.label_multiset"
	case attributes.Has("codecs"):
		d.unsupported = "n5.codecs"
	default:
		err = d.parseCompression(attributes)
	}
	return d, err
}

func (d *dataset) parseCompression(attributes meta.Object) error {
	var config meta.Object
	var err error
	if attributes.Has("compressionType") && !attributes.Has("compression") { // before version 2
		err = attributes.Decode("compressionType", &d.compression)
	} else {
		err = cmp.Or(attributes.Require("compression", &config), config.Require("type", &d.compression))
	}
	if err != nil {
		return err
	}
	if d.compression == "gzip" && config.Value("useZlib") == true {
		d.compression = "zlib"
	}
	decompress, known := map[string]compress.Decoder{
		"raw": nil, "gzip": compress.Gzip, "zlib": compress.Zlib, "bzip2": compress.Bzip2, "xz": compress.LZMA, "zstd": compress.Zstd, "blosc": blosc.Decode,
	}[d.compression]
	d.decompress = decompress
	if !known {
		d.unsupported = "n5." + d.compression // which is not Zarr's codec of the same name
	}
	return nil
}

// blockKey returns the key of the block at an index, which is in Zarr's order.
func blockKey(index []int64) string {
	names := make([]string, len(index))
	for axis, i := range index {
		names[len(index)-1-axis] = strconv.FormatInt(i, 10)
	}
	return strings.Join(names, "/")
}

// surveyOf returns the [volume.Survey] of the dataset in dir. It goes down a level of
// directories at a time.
func surveyOf(dir store.Dir, rank int) volume.Survey {
	return func(ctx context.Context, found func(index []int64) error) error {
		var mu sync.Mutex
		level := [][]int64{nil} // the last indices of the blocks below each directory
		for depth := 1; depth <= rank; depth++ {
			var next [][]int64
			visit := func(index []int64, isDir bool) error {
				if len(index) == rank {
					return found(index)
				}
				mu.Lock()
				defer mu.Unlock()
				next = append(next, index)
				switch {
				case !isDir:
					return fmt.Errorf("%s is no directory", blockKey(index))
				case len(next) > volume.MaxSurveyRequests:
					return volume.ErrTooMany
				}
				return nil
			}
			err := parallel.Slice(ctx, parallel.Requests, level, func(ctx context.Context, last []int64) error { return listNumbered(ctx, dir, last, visit) })
			if err != nil {
				return err
			}
			level = next
		}
		return nil
	}
}

// listNumbered visits the entries that are numbers, in the directory of the blocks whose indices end with last.
func listNumbered(ctx context.Context, dir store.Dir, last []int64, visit func(index []int64, isDir bool) error) error {
	for entry, err := range store.Sub(dir, blockKey(last)).List(ctx) {
		if i, isNumber := grid.ParseIndex(entry.Name); err == nil && isNumber {
			err = visit(append([]int64{i}, last...), entry.IsDir)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

package hdf5

import (
	"cmp"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/format/hdf5/h5read"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// The numbers of filters, as the HDF Group registers them.
const (
	deflateFilter    = 1
	shuffleFilter    = 2
	fletcher32Filter = 3
	bzip2Filter      = 307
	lzfFilter        = 32000
	bloscFilter      = 32001
	lz4Filter        = 32004
	zstdFilter       = 32015
)

// unsupportedFilters are the names of others that files often have.
var unsupportedFilters = map[int]string{
	4: "szip", 5: "N-bit", 6: "scale-offset", 305: "LZO", 32008: "bitshuffle", 32013: "zfp", 32017: "SZ", 32024: "SZ3", 32026: "Blosc2",
}

// A pipeline is a dataset's filters as codecs.
type pipeline struct {
	codecs []meta.Codec
	// isPortable is set if zarr-python reads the codecs, and a chunk can be encoded with them.
	isPortable bool
}

// pipelineOf maps the filters of chunks of that size in bytes.
func pipelineOf(filters []h5read.Filter, elementSize, chunkSize int64) (pipeline, error) {
	p := pipeline{isPortable: true}
	size, isCompressed := chunkSize, false // of what the next filter gets
	for _, filter := range filters {
		parameter := func(i int, absent int64) int64 {
			if i < len(filter.Parameters) {
				return int64(int32(filter.Parameters[i]))
			}
			return absent
		}
		var c meta.Codec
		switch filter.ID {
		case shuffleFilter:
			width := max(parameter(0, elementSize), 1)
			c.Name = "numcodecs.shuffle"
			c.Config.Set("elementsize", width)
			// HDF5 leaves what is not a whole element where it is, and numcodecs refuses it.
			p.isPortable = p.isPortable && !isCompressed && size%width == 0
		case fletcher32Filter:
			c.Name = "numcodecs.fletcher32"
			size += 4
		case deflateFilter:
			c.Name = "numcodecs.zlib"
			c.Config.Set("level", min(max(parameter(0, 6), 0), 9))
		case zstdFilter:
			c.Name = "zstd"
			c.Config.Set("level", min(max(parameter(0, 3), -7), 22))
			c.Config.Set("checksum", false)
		case bloscFilter:
			c = bloscCodec(parameter)
			p.isPortable = p.isPortable && c.Config.Value("cname") != "snappy"
		case bzip2Filter:
			c.Name, p.isPortable = "numcodecs.bz2", false
		case lz4Filter:
			c.Name, p.isPortable = codec.HDF5LZ4, false
		case lzfFilter:
			c.Name, p.isPortable = codec.HDF5LZF, false
		default:
			name := cmp.Or(unsupportedFilters[filter.ID], fmt.Sprintf("%d %.40q", filter.ID, filter.Name))
			return p, h5read.Unsupported("the HDF5 filter %s", name)
		}
		isCompressed = isCompressed || filter.ID != shuffleFilter && filter.ID != fletcher32Filter
		p.codecs = append(p.codecs, c)
	}
	return p, nil
}

// bloscCodec gives the settings that the file was written with. Each chunk says itself how to decode it.
func bloscCodec(parameter func(i int, absent int64) int64) meta.Codec {
	choose := func(i int64, names ...string) string { return names[min(max(i, 0), int64(len(names)-1))] }
	c := meta.Codec{Name: "blosc"}
	c.Config.Set("cname", choose(parameter(6, 0), "blosclz", "lz4", "lz4hc", "snappy", "zlib", "zstd"))
	c.Config.Set("clevel", min(max(parameter(4, 5), 0), 9))
	c.Config.Set("shuffle", choose(parameter(5, 1), "noshuffle", "shuffle", "bitshuffle"))
	c.Config.Set("typesize", min(max(parameter(2, 1), 1), 255))
	c.Config.Set("blocksize", 0)
	return c
}

// applied returns the codecs of a chunk that skips some filters.
func (p pipeline) applied(skipped uint32) (codecs []meta.Codec) {
	for i, c := range p.codecs {
		if skipped&(1<<i) == 0 {
			codecs = append(codecs, c)
		}
	}
	return codecs
}

package shardcodec

import "github.com/zarrfs/zarrfs/zarr/meta"

// Codec returns the metadata of shards that hold chunks of that shape and codec
// list, with the usual index: little-endian, with a checksum.
func Codec(chunkShape []int64, codecs []meta.Codec, indexAtStart bool) meta.Codec {
	var little, config meta.Object
	little.Set("endian", "little")
	config.Set("chunk_shape", chunkShape)
	config.Set("codecs", codecs)
	config.Set("index_codecs", []meta.Codec{{Name: "bytes", Config: little}, {Name: "crc32c"}})
	config.Set("index_location", "end")
	if indexAtStart {
		config.Set("index_location", "start")
	}
	return meta.Codec{Name: Name, Config: config}
}

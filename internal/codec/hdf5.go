package codec

import (
	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// The names of the HDF5 filters that Zarr has no codec for. They only decode.
const (
	HDF5LZ4 = "hdf5-lz4"
	HDF5LZF = "hdf5-lzf"
)

func (b *builder) addHDF5LZ4(meta.Object) error {
	b.pushCompressor(stage{decode: compress.HDF5LZ4})
	return nil
}

func (b *builder) addHDF5LZF(meta.Object) error {
	b.pushCompressor(stage{decode: compress.LZF})
	return nil
}

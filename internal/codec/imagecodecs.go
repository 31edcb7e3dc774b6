package codec

import (
	"errors"

	"github.com/zarrfs/zarrfs/internal/codec/blosc"
	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// imagecodecsCompressor finds a compressor by the name that Python's imagecodecs has for it.
// Its settings are spelled otherwise there, but only these few matter for decoding.
func imagecodecsCompressor(name string) addFunc {
	switch name {
	case "imagecodecs_zlib", "imagecodecs_zlibng":
		return (*builder).addZlib
	case "imagecodecs_zstd":
		return (*builder).addZstd
	case "imagecodecs_bz2":
		return (*builder).addBzip2
	case "imagecodecs_lzma":
		return decodeWith(compress.LZMA)
	case "imagecodecs_blosc":
		return decodeWith(blosc.Decode)
	case "imagecodecs_snappy":
		return decodeWith(compress.Snappy)
	case "imagecodecs_lz4f":
		return decodeWith(compress.LZ4Frame)
	case "imagecodecs_lz4":
		return decodeBySwitch("header", compress.LZ4, compress.LZ4Block)
	case "imagecodecs_deflate":
		return decodeBySwitch("raw", compress.Deflate, compress.Zlib)
	}
	return nil
}

func decodeWith(decode compress.Decoder) addFunc {
	return func(b *builder, _ meta.Object) error {
		b.pushCompressor(stage{decode: decode})
		return nil
	}
}

// decodeBySwitch is for a codec with two formats, between which the setting at key chooses.
func decodeBySwitch(key string, ifOn, ifOff compress.Decoder) addFunc {
	return func(b *builder, config meta.Object) error {
		var isOn bool
		if err := config.Decode(key, &isOn); err != nil {
			return err
		}
		if isOn {
			return decodeWith(ifOn)(b, config)
		}
		return decodeWith(ifOff)(b, config)
	}
}

func refuseGRIB(*builder, meta.Object) error {
	return errors.New("GRIB is not supported; convert the files to netCDF first, as with `cdo -f nc copy`")
}

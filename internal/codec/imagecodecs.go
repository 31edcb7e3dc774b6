package codec

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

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
		return decodeBySwitch("header", false, compress.LZ4, compress.LZ4Block)
	case "imagecodecs_lz4h5":
		return decodeWith(compress.HDF5LZ4)
	case "imagecodecs_lzf":
		return decodeBySwitch("header", true, lzfWithSize, compress.LZF)
	case "imagecodecs_deflate":
		return decodeBySwitch("raw", false, compress.Deflate, compress.Zlib)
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
func decodeBySwitch(key string, byDefault bool, ifOn, ifOff compress.Decoder) addFunc {
	return func(b *builder, config meta.Object) error {
		isOn := byDefault
		if err := config.Decode(key, &isOn); err != nil {
			return err
		}
		if isOn {
			return decodeWith(ifOn)(b, config)
		}
		return decodeWith(ifOff)(b, config)
	}
}

// lzfWithSize decodes LZF that follows its decoded size in 32 bits.
func lzfWithSize(dst, src []byte, limit int) ([]byte, error) {
	if len(src) < 4 {
		return nil, io.ErrUnexpectedEOF
	}
	dst, err := compress.LZF(dst, src[4:], limit)
	if size := binary.LittleEndian.Uint32(src); err == nil && len(dst) != int(size) {
		return nil, fmt.Errorf("found %d bytes, but the header says %d", len(dst), size)
	}
	return dst, err
}

func refuseGRIB(*builder, meta.Object) error {
	return errors.New("GRIB is not supported; convert the files to netCDF first, as with `cdo -f nc copy`")
}

package codec

import (
	"cmp"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/codec/blosc"
	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// pushCompressor adds a stage whose output is at worst a little larger than its
// input. Settings that only matter for writing go into cannotEncode, so that a
// strange one does not stop reading.
func (b *builder) pushCompressor(s stage) {
	b.push(s, extent{size: b.extent.size + b.extent.size/4 + 4096, open: b.extent.open})
}

func (b *builder) addZstd(config meta.Object) error {
	var level int
	var checksum bool
	err := cmp.Or(config.Decode("level", &level), config.Decode("checksum", &checksum))
	encode := func(dst, src []byte) ([]byte, error) { return compress.AppendZstd(dst, src, level, checksum) }
	b.pushCompressor(stage{decode: compress.Zstd, framed: zstdFramed, encode: encode, cannotEncode: err})
	return nil
}

func (b *builder) addGzip(config meta.Object) error {
	b.pushDeflate(config, compress.Gzip, compress.AppendGzip)
	b.stages[len(b.stages)-1].framed = gzipFramed
	return nil
}

func (b *builder) addZlib(config meta.Object) error {
	b.pushDeflate(config, compress.Zlib, compress.AppendZlib)
	return nil
}

func (b *builder) pushDeflate(config meta.Object, decode compress.Decoder, deflate func(dst, src []byte, level int) ([]byte, error)) {
	level := 1
	err := config.Decode("level", &level)
	if err == nil && (level < -1 || level > 9) {
		err = fmt.Errorf("the level is %d, want 0 to 9", level)
	}
	encode := func(dst, src []byte) ([]byte, error) { return deflate(dst, src, level) }
	b.pushCompressor(stage{decode: decode, encode: encode, cannotEncode: err})
}

func (b *builder) addLZ4(meta.Object) error {
	b.pushCompressor(stage{decode: compress.LZ4})
	return nil
}

func (b *builder) addBzip2(meta.Object) error {
	b.pushCompressor(stage{decode: compress.Bzip2})
	return nil
}

func (b *builder) addLZMA(config meta.Object) error {
	const rawFormat = 3
	var format int
	if err := config.Decode("format", &format); err != nil {
		return err
	}
	if format != rawFormat {
		b.pushCompressor(stage{decode: compress.LZMA})
		return nil
	}
	var filters []compress.LZMAFilter
	if err := config.Require("filters", &filters); err != nil {
		return err
	}
	decode, err := compress.RawLZMA(filters)
	b.pushCompressor(stage{decode: decode})
	return err
}

func (b *builder) addBlosc(config meta.Object) error {
	options := blosc.Options{Compressor: "lz4", Level: 5, TypeSize: max(b.dtype.Size, 1)}
	err := cmp.Or(
		config.Decode("cname", &options.Compressor),
		config.Decode("clevel", &options.Level),
		config.Decode("typesize", &options.TypeSize),
		config.Decode("blocksize", &options.BlockSize),
	)
	// v2 numbers the shuffles, v3 names them, and GDAL has names of its own.
	switch name := fmt.Sprint(cmp.Or(config.Value("shuffle"), "1")); {
	case name == "2" || name == "bitshuffle" || name == "BIT" || name == "-1" && options.TypeSize == 1:
		options.Shuffle = blosc.BitShuffle
	case name == "1" || name == "shuffle" || name == "BYTE" || name == "-1":
		options.Shuffle = blosc.ByteShuffle
	case name != "0" && name != "noshuffle" && name != "NONE":
		err = fmt.Errorf("unknown shuffle %q", name)
	}
	b.pushCompressor(stage{decode: blosc.Decode, framed: bloscFramed, encode: options.Append, cannotEncode: cmp.Or(err, options.Check())})
	return nil
}

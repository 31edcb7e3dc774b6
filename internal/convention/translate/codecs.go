package translate

import (
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/codec/compressor"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// An Encoding is a codec list split into its filters, its byte order and the codecs
// that work on bytes.
type Encoding struct {
	format int
	dtype  meta.DataType
	rank   int
	codecs []meta.Codec

	filters   []meta.Codec // work on values, transpositions included
	bigEndian bool
	onBytes   []meta.Codec
}

// EncodingOf splits the codecs of an array's innermost chunks.
func EncodingOf(array *meta.Array, codecs []meta.Codec) Encoding {
	e := Encoding{format: array.Format, dtype: array.Type, rank: len(array.Shape), codecs: codecs, bigEndian: array.Type.NeedsSwap()}
	for _, c := range codecs {
		switch name := compressor.BareName(c); {
		case name == "bytes" || name == "endian":
			e.bigEndian = c.Config.Value("endian") == "big" && array.Type.Big().NeedsSwap()
		case name == "vlen-utf8" || name == "vlen-bytes":
		case isCompressor(c) || slices.Contains([]string{"shuffle", "crc32c", "crc32", "adler32", "fletcher32", "jenkins_lookup3"}, name):
			e.onBytes = append(e.onBytes, c)
		default:
			e.filters = append(e.filters, c)
		}
	}
	return e
}

func isCompressor(c meta.Codec) bool {
	return slices.Contains([]string{"zstd", "gzip", "blosc", "zlib", "lz4", "bz2", "lzma"}, compressor.BareName(c)) || isTyped(c)
}

// isTyped reports whether c compresses values rather than bytes. In v3 it takes the place
// of the codec "bytes", so it has no spelling in the other format.
func isTyped(c meta.Codec) bool {
	return slices.Contains([]string{"pcodec", "png", "jpeg", "jpeg8"}, strings.TrimPrefix(compressor.BareName(c), "imagecodecs_"))
}

// RaggedShuffle returns the place in onBytes of a shuffle whose input is not whole
// elements, or -1. netCDF-C shuffles doubles together with their 4-byte checksum.
func (e Encoding) RaggedShuffle() int {
	const checksumSize = 4
	for i, c := range e.onBytes {
		var size int
		if i > 0 && compressor.BareName(c) == "shuffle" && c.Config.Decode("elementsize", &size) == nil && size > 0 && checksumSize%size != 0 {
			return i
		}
	}
	return -1
}

// Uses reports whether chunks are compressed with c, and otherwise at most transposed
// or byte-swapped.
func (e Encoding) Uses(c compressor.Setting) bool {
	if slices.ContainsFunc(e.filters, func(f meta.Codec) bool { return f.Name != "transpose" }) || len(e.onBytes) > 1 {
		return false
	}
	if c.Name == "none" { // whoever asks for that wants the plainest bytes
		return len(e.onBytes) == 0 && len(e.filters) == 0 && !e.bigEndian
	}
	return slices.ContainsFunc(e.onBytes, func(own meta.Codec) bool {
		understood, ok := compressor.Of(own, e.dtype.Size)
		return ok && understood == c
	})
}

// Keep gives target, which is stored plainly, codecs that read the same stored
// bytes. It reports false, and changes nothing, if target's format has none.
func (e Encoding) Keep(target *meta.Array, noCompressor bool) bool {
	if e.format == target.Format {
		if e.format == 3 && !e.workInV3(e.filters) {
			return false
		}
		target.Codecs, target.Type, target.NoCompressor = e.codecs, e.dtype, noCompressor
		return true
	}
	filters, ok := e.filtersIn(target.Format)
	ok = ok && e.workInV3(filters)
	onBytes := make([]meta.Codec, len(e.onBytes))
	for i := 0; i < len(onBytes) && ok; i++ {
		onBytes[i], ok = e.respell(e.onBytes[i], target.Format)
	}
	// A record's fields may differ in byte order, and v2 has no name for a big-endian bfloat16.
	if !ok || e.bigEndian && (e.dtype.Kind == meta.Record || e.dtype.Kind == meta.Small) {
		return false
	}
	serializer := slices.Clone(target.Codecs)
	if e.bigEndian && target.Format == 2 {
		target.Type = target.Type.Big()
	} else if e.bigEndian {
		serializer[0].Config = meta.Object{}
		serializer[0].Config.Set("endian", "big")
	}
	SetCodecs(target, slices.Concat(filters, serializer, onBytes))
	return true
}

// SetCodecs gives target its codecs, and notes for v2 whether the last is a compressor.
func SetCodecs(target *meta.Array, codecs []meta.Codec) {
	target.Codecs, target.NoCompressor = codecs, target.Format == 2 && len(codecs) > 0 && !isCompressor(codecs[len(codecs)-1])
}

func (e Encoding) workInV3(filters []meta.Codec) bool {
	return !slices.ContainsFunc(filters, func(filter meta.Codec) bool { return !filterWorksInV3(filter, e.dtype) })
}

// filtersIn restates the filters in the other format. A v2 filter sees bytes and
// a v3 one values, so only the cases in which those are alike carry over.
func (e Encoding) filtersIn(format int) (_ []meta.Codec, ok bool) {
	if len(e.filters) != 1 {
		return nil, len(e.filters) == 0
	}
	filter, fortran := e.filters[0], meta.FortranOrder(e.rank)
	if filter.Name == fortran.Name {
		return []meta.Codec{fortran}, filter.Config.Equal(fortran.Config)
	}
	if format == 2 || e.bigEndian || e.codecs[0].Name != filter.Name {
		return nil, false
	}
	for key, text := range filter.Config.All() {
		if !slices.Contains([]string{"dtype", "decode_dtype", "astype", "encode_dtype"}, key) {
			continue
		}
		t, err := meta.ParseV2Type(text)
		if err != nil || t.NeedsSwap() || (key == "dtype" || key == "decode_dtype") && !t.Equal(e.dtype) {
			return nil, false
		}
	}
	return []meta.Codec{{Name: "numcodecs." + filter.Name, Config: filter.Config}}, true
}

// respell restates a codec that works on bytes in a format.
func (e Encoding) respell(c meta.Codec, format int) (_ meta.Codec, ok bool) {
	if understood, ok := compressor.Of(c, e.dtype.Size); ok {
		return understood.Codecs(format, e.dtype.Size)[0], true
	} else if format == e.format {
		return c, true
	} else if isTyped(c) {
		return c, false
	}
	config := c.Config.Clone()
	config.Delete("delta") // GDAL's note of what an xz stream says itself
	if compressor.BareName(c) == "shuffle" && !config.Has("elementsize") {
		config.Set("elementsize", 4)
		if e.format == 3 {
			config.Set("elementsize", e.dtype.Size)
		}
	}
	if format == 3 {
		return meta.Codec{Name: "numcodecs." + c.Name, Config: config}, true
	}
	// Most readers of v2 know no crc32c.
	return meta.Codec{Name: compressor.BareName(c), Config: config}, c.Name != "crc32c"
}

// WithZstd returns the encoding with one more compressor.
func (e Encoding) WithZstd() Encoding {
	e.onBytes = append(slices.Clip(e.onBytes), meta.Codec{Name: "zstd"})
	return e
}

// Rewritten returns the codecs to put after the serializer of target when chunks are
// encoded anew, and the names of those that are left out. Filters are always left out,
// since many lose precision each time. A compressor that cannot be written is replaced
// by zstd.
func (e Encoding) Rewritten(target *meta.Array) (codecs []meta.Codec, dropped string) {
	var names []string
	for _, filter := range e.filters {
		if filter.Name != "transpose" {
			names = append(names, filter.Name)
		}
	}
	for i, own := range e.onBytes {
		c, ok := e.respell(own, target.Format)
		if ok && i != e.RaggedShuffle() && canEncode(target, c) {
			codecs = append(codecs, c)
			continue
		}
		names = append(names, own.Name)
		if isCompressor(own) {
			zstd, _ := compressor.Default("zstd")
			codecs = append(codecs, zstd.Codecs(target.Format, 0)...)
		}
	}
	return codecs, strings.Join(names, ", ")
}

// canEncode tries c on a chunk of one element.
func canEncode(target *meta.Array, c meta.Codec) bool {
	chain, err := codec.NewChain(codec.Spec{Format: target.Format, Codecs: append(slices.Clone(target.Codecs), c), Type: target.Type})
	switch {
	case err != nil:
	case target.Type.Variable():
		_, err = chain.EncodeElements(nil, [][]byte{{'a'}})
	default:
		_, err = chain.Encode(nil, make([]byte, target.Type.Size))
	}
	return err == nil
}

// PlainType returns the type with the byte order in which it is stored, if chunks are
// nothing but their elements in C order.
func (e Encoding) PlainType() (_ meta.DataType, isPlain bool) {
	isPlain = len(e.filters) == 0 && len(e.onBytes) == 0 && !e.dtype.Variable() && !codec.MayBeNarrow(e.format, e.dtype)
	if e.format == 3 && e.bigEndian {
		return e.dtype.Big(), isPlain
	}
	return e.dtype, isPlain
}

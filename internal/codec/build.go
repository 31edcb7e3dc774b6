package codec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxStageSize caps the data between two stages, which a filter may have widened.
const maxStageSize = 2 * MaxChunkSize

var errTooManyCodecs = fmt.Errorf("there are more codecs than the limit of %d", MaxCodecs)

// A builder follows a chunk through the codec list in the order of encoding.
type builder struct {
	format int
	name   string // of the codec being added
	stages []stage

	// What the data is after the codecs so far.
	dtype      meta.DataType
	shape      []int64
	fill       []byte // nil if a codec has no equivalent for it
	extent     extent
	serialized bool // it is bytes, no longer an array
}

// ErrUnsupported is how [NewChain] refuses a codec that it does not know.
var ErrUnsupported = errors.New("unsupported codec")

// NewChain checks a spec and prepares its codecs. An error names the codec that
// is unknown or wrongly configured.
func NewChain(spec Spec) (*Chain, error) {
	b, err := newBuilder(spec)
	if err != nil {
		return nil, err
	}
	b.normalize()
	for _, codec := range spec.Codecs {
		if err := b.add(codec); err != nil {
			return nil, err
		}
	}
	if b.format == 2 {
		err = b.serializeV2(spec.Type)
	} else if !b.serialized {
		err = errors.New(`no codec, such as "bytes", turns the array into bytes`)
	}
	if err != nil {
		return nil, err
	}
	slices.Reverse(b.stages)
	chain := &Chain{stages: b.stages, dtype: spec.Type, count: int(grid.Product(spec.Shape...)), encoded: b.extent}
	chain.direct = firstDirect(b.stages)
	chain.narrow = narrowChain(spec)
	return chain, nil
}

func newBuilder(spec Spec) (*builder, error) {
	// A string takes at least the four bytes of its length.
	size := grid.Product(append(slices.Clone(spec.Shape), int64(cmp.Or(spec.Type.Size, 4)))...)
	b := &builder{format: spec.Format, dtype: spec.Type, shape: spec.Shape, fill: spec.Fill}
	b.extent = extent{size: int(size), exact: true}
	limit := int64(MaxChunkSize)
	if spec.Type.Variable() {
		b.extent, limit = unknownExtent(), MaxVariableSize
	} else if len(b.fill) == 0 {
		b.fill = make([]byte, spec.Type.Size)
	}
	switch {
	case spec.Format != 2 && spec.Format != 3:
		return nil, fmt.Errorf("the Zarr format is %d, want 2 or 3", spec.Format)
	case spec.Type.Kind == meta.Unknown:
		return nil, fmt.Errorf("unsupported data type %q", spec.Type)
	case len(spec.Shape) > meta.MaxRank || slices.ContainsFunc(spec.Shape, func(n int64) bool { return n < 1 }):
		return nil, fmt.Errorf("the chunk shape %v is invalid", spec.Shape)
	case !spec.Type.Variable() && len(b.fill) != spec.Type.Size:
		return nil, fmt.Errorf("the fill value has %d bytes, but a %s has %d", len(b.fill), spec.Type, spec.Type.Size)
	case size > limit:
		return nil, fmt.Errorf("a %s chunk of shape %v is larger than the limit of %d GiB", spec.Type, spec.Shape, limit>>30)
	case len(spec.Codecs) > MaxCodecs:
		return nil, errTooManyCodecs
	}
	return b, nil
}

func unknownExtent() extent { return extent{size: MaxVariableSize, open: true} }

// firstDirect finds the last stage that needs a buffer of its own, after which
// all work is done in place.
func firstDirect(stages []stage) int {
	first := len(stages)
	for first > 0 && stages[first-1].inPlace {
		first--
	}
	if first > 0 && stages[first-1].strip == nil {
		first--
	}
	return first
}

// A role is the part of a v3 codec list where a codec belongs. A v2 filter sees
// only bytes, so there every codec but a transposition may come anywhere.
type role int

const (
	arrayToArray role = iota
	arrayToBytes
	bytesToBytes
	// eitherToBytes is for a compressor that some writers list after "bytes", and others in its place.
	eitherToBytes
)

type addFunc func(*builder, meta.Object) error

// lookup finds a codec by its v2, v3 or "numcodecs." name.
func lookup(name string, format int) (role, addFunc) {
	// v3 gave the bare name to another layout.
	if name == "numcodecs.packbits" || name == "packbits" && format == 2 {
		return arrayToArray, (*builder).addPackBools
	}
	if name == shardcodec.Name {
		return arrayToBytes, (*builder).addSharding
	}
	switch strings.TrimPrefix(name, "numcodecs.") {
	case "transpose":
		return arrayToArray, (*builder).addTranspose
	case "reshape":
		return arrayToArray, (*builder).addReshape
	case "delta":
		return arrayToArray, (*builder).addDelta
	case "fixedscaleoffset":
		return arrayToArray, (*builder).addFixedScaleOffset
	case "quantize":
		return arrayToArray, (*builder).addQuantize
	case "astype":
		return arrayToArray, (*builder).addAsType
	case "bitround":
		return arrayToArray, (*builder).addBitRound
	case "scale_offset":
		return arrayToArray, (*builder).addScaleOffset
	case "cast_value":
		return arrayToArray, (*builder).addCastValue
	case "bytes", "endian":
		return arrayToBytes, (*builder).addBytes
	case "vlen-utf8", "vlen-bytes":
		return arrayToBytes, (*builder).addVlen
	case "json2":
		return arrayToBytes, (*builder).addJSON
	case "fill_hdf_strings":
		return arrayToBytes, (*builder).addHDFStrings
	case "grib", "gribberish", "rawgrib", "gribscan.rawgrib":
		return eitherToBytes, refuseGRIB
	case Invalid:
		return bytesToBytes, refuseInvalid
	case "packbits":
		return arrayToBytes, (*builder).addPackBits
	case "zstd":
		return bytesToBytes, (*builder).addZstd
	case "gzip":
		return bytesToBytes, (*builder).addGzip
	case "zlib":
		return bytesToBytes, (*builder).addZlib
	case "blosc":
		return bytesToBytes, (*builder).addBlosc
	case "lz4":
		return bytesToBytes, (*builder).addLZ4
	case "bz2":
		return bytesToBytes, (*builder).addBzip2
	case "lzma":
		return bytesToBytes, (*builder).addLZMA
	case "imagecodecs_lzw":
		return bytesToBytes, (*builder).addLZW
	case "imagecodecs_packbits":
		return bytesToBytes, (*builder).addRunLengths
	case "imagecodecs_delta":
		return arrayToArray, (*builder).addHorizontalPredictor
	case "imagecodecs_floatpred":
		if format == 3 { // its byte planes have no byte order
			return arrayToBytes, (*builder).addFloatPredictor
		}
		return arrayToArray, (*builder).addFloatPredictor
	case "pcodec":
		return eitherToBytes, (*builder).addPcodec
	case "png", "imagecodecs_png":
		return eitherToBytes, (*builder).addPNG
	case "jpeg", "imagecodecs_jpeg", "imagecodecs_jpeg8":
		return eitherToBytes, (*builder).addJPEG
	case HDF5LZ4:
		return bytesToBytes, (*builder).addHDF5LZ4
	case HDF5LZF:
		return bytesToBytes, (*builder).addHDF5LZF
	case "shuffle":
		return bytesToBytes, (*builder).addShuffle
	case "crc32c":
		return bytesToBytes, (*builder).addCRC32C
	case "crc32":
		return bytesToBytes, (*builder).addCRC32
	case "adler32":
		return bytesToBytes, (*builder).addAdler32
	case "fletcher32":
		return bytesToBytes, (*builder).addFletcher32
	case "jenkins_lookup3":
		return bytesToBytes, (*builder).addLookup3
	}
	return bytesToBytes, imagecodecsCompressor(strings.TrimPrefix(name, "numcodecs."))
}

func (b *builder) add(codec meta.Codec) error {
	role, add := lookup(codec.Name, b.format)
	if add == nil {
		return fmt.Errorf("%w %q", ErrUnsupported, codec.Name)
	}
	err := b.enter(role, codec.Name)
	b.name = codec.Name
	if err == nil {
		err = add(b, codec.Config)
	}
	if err == nil && b.extent.exact && b.extent.size > maxStageSize {
		err = fmt.Errorf("it makes a chunk larger than the limit of %d GiB", maxStageSize>>30)
	}
	if err != nil {
		return fmt.Errorf("codec %q: %w", codec.Name, err)
	}
	b.serialized = b.serialized || role == arrayToBytes || role == eitherToBytes
	return nil
}

// enter checks that a codec may come next. In v2 it first turns the array into
// bytes, if the codec needs those.
func (b *builder) enter(role role, name string) error {
	switch {
	case b.format == 2 && slices.Contains([]string{"bytes", "endian", shardcodec.Name, "scale_offset", "cast_value", "reshape"}, name):
		return errors.New("it exists only in Zarr v3")
	case b.format == 2 && role != arrayToBytes && name != "transpose":
		return b.serializeV2(b.dtype)
	case role == bytesToBytes && !b.serialized:
		return errors.New(`it works on bytes, but no codec before it, such as "bytes", makes them`)
	case role < bytesToBytes && b.serialized:
		return errors.New("it works on an array, but a codec before it has made bytes")
	}
	return nil
}

// serializeV2 does what v2 leaves implicit: the data type sets the byte order.
func (b *builder) serializeV2(stored meta.DataType) error {
	if b.serialized {
		return nil
	}
	if stored.Variable() {
		return errors.New(`variable-length elements need the filter "vlen-utf8" or "vlen-bytes"`)
	}
	b.name, b.serialized = "byte order", true
	b.swap(stored)
	return nil
}

// push adds a stage, after which the data has the given extent.
func (b *builder) push(s stage, encoded extent) {
	s.name, s.decoded = b.name, b.extent
	b.stages = append(b.stages, s)
	b.extent = encoded
	if !encoded.exact && encoded.size > maxStageSize {
		b.extent = extent{size: maxStageSize, open: true}
	}
}

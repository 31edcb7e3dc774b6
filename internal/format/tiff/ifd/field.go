package ifd

import (
	"encoding/binary"
	"math"
	"strings"
)

// A Tag names a field.
type Tag uint16

// The tags of TIFF 6, GeoTIFF, GDAL and ImageJ that zarrfs reads or writes.
const (
	NewSubfileType      Tag = 254
	SubfileType         Tag = 255
	ImageWidth          Tag = 256
	ImageLength         Tag = 257
	BitsPerSample       Tag = 258
	Compression         Tag = 259
	Photometric         Tag = 262
	FillOrder           Tag = 266
	DocumentName        Tag = 269
	ImageDescription    Tag = 270
	Make                Tag = 271
	Model               Tag = 272
	StripOffsets        Tag = 273
	Orientation         Tag = 274
	SamplesPerPixel     Tag = 277
	RowsPerStrip        Tag = 278
	StripByteCounts     Tag = 279
	XResolution         Tag = 282
	YResolution         Tag = 283
	PlanarConfiguration Tag = 284
	PageName            Tag = 285
	ResolutionUnit      Tag = 296
	Software            Tag = 305
	DateTime            Tag = 306
	Artist              Tag = 315
	HostComputer        Tag = 316
	Predictor           Tag = 317
	ColorMap            Tag = 320
	TileWidth           Tag = 322
	TileLength          Tag = 323
	TileOffsets         Tag = 324
	TileByteCounts      Tag = 325
	SubIFDs             Tag = 330
	ExtraSamples        Tag = 338
	SampleFormat        Tag = 339
	YCbCrSubSampling    Tag = 530
	ImageDepth          Tag = 32997
	Copyright           Tag = 33432
	ModelPixelScale     Tag = 33550
	MetaMorphPlanes     Tag = 33629
	ModelTiepoint       Tag = 33922
	ModelTransformation Tag = 34264
	GeoKeyDirectory     Tag = 34735
	GeoDoubleParams     Tag = 34736
	GeoASCIIParams      Tag = 34737
	GDALMetadata        Tag = 42112
	GDALNoData          Tag = 42113
	ImageJByteCounts    Tag = 50838
	ImageJMetadata      Tag = 50839
	RPCCoefficients     Tag = 50844
)

// The types of a field's values.
const (
	typeByte      = 1
	typeASCII     = 2
	typeShort     = 3
	typeLong      = 4
	typeRational  = 5
	typeSByte     = 6
	typeUndefined = 7
	typeSShort    = 8
	typeSLong     = 9
	typeSRational = 10
	typeFloat     = 11
	typeDouble    = 12
	typeIFD       = 13
	typeLong8     = 16
	typeSLong8    = 17
	typeIFD8      = 18
)

// A Field is a tag with its values.
type Field struct {
	tag   Tag
	kind  uint16
	count int64
	data  []byte
}

// Shorts returns a field of 16-bit numbers.
func Shorts(tag Tag, values ...uint16) Field { return numbers(tag, typeShort, values) }

// Long returns a field of one number, which must fit in 32 bits.
func Long(tag Tag, value int64) Field { return numbers(tag, typeLong, []uint32{uint32(value)}) }

// Longs returns a field of 32-bit numbers.
func Longs(tag Tag, values ...uint32) Field { return numbers(tag, typeLong, values) }

// Bytes returns a field of bytes.
func Bytes(tag Tag, data []byte) Field { return Field{tag, typeByte, int64(len(data)), data} }

// Doubles returns a field of floats.
func Doubles(tag Tag, values ...float64) Field { return numbers(tag, typeDouble, values) }

func numbers[T uint16 | uint32 | float64](tag Tag, kind uint16, values []T) Field {
	data, _ := binary.Append(nil, binary.LittleEndian, values) // fails only for other types
	return Field{tag, kind, int64(len(values)), data}
}

// Text returns a field of text. A NUL, which would end it, becomes a space.
func Text(tag Tag, text string) Field {
	data := append([]byte(strings.ReplaceAll(text, "\x00", " ")), 0)
	return Field{tag, typeASCII, int64(len(data)), data}
}

// Rational returns a field of the fraction that is closest to value, or false
// if none is within a millionth of it. Both terms are below 2^31, since some
// readers take them as signed.
func Rational(tag Tag, value float64) (Field, bool) {
	// The convergents of the continued fraction.
	numerator, denominator, lastNumerator, lastDenominator := 1.0, 0.0, 0.0, 1.0
	for rest := value; numerator/denominator != value; {
		whole := math.Floor(rest)
		// The conversions keep a fused multiply-add from giving other bytes on other machines.
		n, d := float64(whole*numerator)+lastNumerator, float64(whole*denominator)+lastDenominator
		if !(n >= 0 && max(n, d) <= math.MaxInt32) {
			break
		}
		numerator, denominator, lastNumerator, lastDenominator = n, d, numerator, denominator
		rest = 1 / (rest - whole)
	}
	field := numbers(tag, typeRational, []uint32{uint32(numerator), uint32(denominator)})
	field.count = 1
	return field, math.Abs(numerator/denominator/value-1) < 1e-6
}

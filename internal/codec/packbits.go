package codec

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/internal/codec/small"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// addPackBools adds numcodecs' packbits: a byte that counts the padding bits,
// then a bit for each bool, most significant first.
func (b *builder) addPackBools(meta.Object) error {
	if b.format == 3 && b.dtype.Size != 1 {
		return fmt.Errorf("it needs type bool, not %s", b.dtype)
	}
	decode := func(dst, src []byte, limit int) ([]byte, error) {
		if len(src) < 2 || src[0] > 7 {
			return nil, errors.New("the count of padding bits is damaged")
		}
		count := 8*(len(src)-1) - int(src[0])
		if count > limit {
			return nil, compress.TooLong(limit)
		}
		dst = compress.Sized(dst, count)
		for i := range dst {
			dst[i] = src[1+i>>3] >> (7 - i&7) & 1
		}
		return dst, nil
	}
	packed := b.extent
	packed.size = 1 + (packed.size+7)/8
	b.push(stage{decode: decode}, packed)
	b.dtype, b.shape = meta.DataType{Kind: meta.Uint, Size: 1}, []int64{int64(packed.size)}
	return nil
}

// A bitField says which bits of each number v3's packbits keeps. They are packed
// least significant first.
type bitField struct {
	size         int // of a number, or of half a complex one
	first, width int
	signed       bool
}

func (b *builder) addPackBits(config meta.Object) error {
	field, err := parseBitField(b.dtype, config)
	if err != nil {
		return err
	}
	bits := b.extent.size / field.size * field.width
	// The bits begin at start. The byte at counter, if there is one, counts the padding bits.
	size, start, counter := (bits+7)/8, 0, -1
	switch encoding := config.Value("padding_encoding"); encoding {
	case "first_byte":
		size, start, counter = size+1, 1, 0
	case "last_byte":
		size, counter = size+1, size
	case "none", nil:
	default:
		return fmt.Errorf(`unknown "padding_encoding" %v`, encoding)
	}
	decode := func(dst, src []byte, limit int) ([]byte, error) {
		if counter >= 0 && int(src[counter]) != -bits&7 {
			return nil, fmt.Errorf("found %d padding bits, want %d", src[counter], -bits&7)
		}
		dst = compress.Sized(dst, limit)
		field.unpack(dst, src[start:])
		return dst, nil
	}
	b.push(stage{decode: decode}, extent{size: size, exact: true})
	return nil
}

func parseBitField(t meta.DataType, config meta.Object) (bitField, error) {
	field := bitField{size: t.Size, signed: t.Kind == meta.Int}
	bits := 8 * t.Size
	switch t.Kind {
	case meta.Bool:
		bits = 1
	case meta.Complex:
		field.size, bits = t.Size/2, bits/2
	case meta.Small:
		format := small.Named(t.Spelling)
		bits, field.signed = format.Bits, format.Signed
	case meta.Int, meta.Uint, meta.Float:
	default:
		return field, fmt.Errorf("it cannot pack type %s", t)
	}
	last := bits - 1
	if err := cmp.Or(
		onlyKeys(config, "padding_encoding", "first_bit", "last_bit"),
		config.Decode("first_bit", &field.first),
		config.Decode("last_bit", &last),
	); err != nil {
		return field, err
	}
	if field.first < 0 || last < field.first || last >= bits {
		return field, fmt.Errorf("type %s has no bits %d to %d", t, field.first, last)
	}
	field.width = last - field.first + 1
	return field, nil
}

func (f bitField) unpack(dst, src []byte) {
	for position := 0; len(dst) > 0; dst = dst[f.size:] {
		var word uint64
		for got := 0; got < f.width; {
			take := min(8-position&7, f.width-got)
			word |= uint64(src[position>>3]>>(position&7)) & (1<<take - 1) << got
			got, position = got+take, position+take
		}
		if f.signed {
			unused := 64 - f.width
			word = uint64(int64(word<<unused) >> unused)
		}
		word <<= f.first
		for i := range f.size {
			dst[i] = byte(word >> (8 * i))
		}
	}
}

package codec

import (
	"cmp"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/codec/numeric"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// filterTypes reads the types that a numcodecs filter decodes to and stores.
// In v2 a filter sees bytes, and its own types say what they are. In v3 it sees
// values, and a later codec decides their byte order.
func (b *builder) filterTypes(config meta.Object, decodedKey, storedKey string) (decoded, stored meta.DataType, err error) {
	parse := func(key string, absent meta.DataType) (meta.DataType, error) {
		if !config.Has(key) {
			return absent, nil
		}
		text, _ := config.Get(key)
		return meta.ParseV2Type(text)
	}
	if decoded, err = parse(decodedKey, b.dtype); err != nil {
		return decoded, stored, err
	}
	stored, err = parse(storedKey, decoded)
	if b.format == 2 || err != nil {
		return decoded, stored, err
	}
	if decoded.Size != b.dtype.Size {
		err = fmt.Errorf("%q is %s, but the array holds %s", decodedKey, decoded, b.dtype)
	}
	return decoded.Little(), stored.Little(), err
}

// pushElementwise adds a codec that stores one element for each that it is
// given. Without encode, it only decodes.
func (b *builder) pushElementwise(decoded, stored meta.DataType, decode, encode numeric.Func) error {
	if b.extent.exact && b.extent.size%decoded.Size != 0 {
		return fmt.Errorf("%d bytes are not whole elements of type %s", b.extent.size, decoded)
	}
	run := func(convert numeric.Func, dst, src []byte, from, to, limit int) ([]byte, error) {
		if len(src)%from != 0 || len(src)/from*to > limit {
			return nil, fmt.Errorf("%d bytes are not whole elements of size %d, or too many", len(src), from)
		}
		out := extend(dst, len(src)/from*to)
		return out, convert(out[len(dst):], src)
	}
	s := stage{inPlace: decoded.Size == stored.Size}
	s.decode = func(dst, src []byte, limit int) ([]byte, error) {
		return run(decode, dst[:0], src, stored.Size, decoded.Size, limit)
	}
	encoded := b.extent
	encoded.size = encoded.size / decoded.Size * stored.Size
	if encode != nil {
		s.encode = func(dst, src []byte) ([]byte, error) {
			return run(encode, dst, src, decoded.Size, stored.Size, encoded.size)
		}
	}
	b.swap(decoded)
	b.push(s, encoded)
	b.swap(stored)
	b.dtype = stored
	return nil
}

// castFill follows zarr-python, where a numcodecs filter leaves the fill value
// as it is and only its type changes.
func (b *builder) castFill(stored meta.DataType) {
	if cast, err := numeric.AsType(b.dtype, stored); err == nil {
		b.convertFill(cast, stored)
	} else {
		b.fill = nil
	}
}

// convertFill leaves the fill value nil if it has no equivalent in stored.
func (b *builder) convertFill(encode numeric.Func, stored meta.DataType) {
	fill := make([]byte, stored.Size)
	if len(b.fill) != b.dtype.Size || encode(fill, b.fill) != nil {
		fill = nil
	}
	b.fill = fill
}

func (b *builder) addDelta(config meta.Object) error {
	decoded, stored, err := b.filterTypes(config, "dtype", "astype")
	if err != nil {
		return err
	}
	decode, decodeErr := numeric.Sum(stored, decoded)
	encode, encodeErr := numeric.Difference(decoded, stored)
	if err := cmp.Or(decodeErr, encodeErr); err != nil {
		return err
	}
	b.castFill(stored)
	return b.pushElementwise(decoded, stored, decode, encode)
}

func (b *builder) addFixedScaleOffset(config meta.Object) error {
	var scale, offset float64
	decoded, stored, err := b.filterTypes(config, "dtype", "astype")
	if err := cmp.Or(err, config.Require("scale", &scale), config.Require("offset", &offset)); err != nil {
		return err
	}
	decode, err := numeric.Unscale(stored, decoded, scale, offset)
	if err != nil {
		return err
	}
	b.castFill(stored)
	return b.pushElementwise(decoded, stored, decode, nil)
}

// Quantizing loses precision while encoding, and leaves only a cast to undo.
func (b *builder) addQuantize(config meta.Object) error { return b.addCast(config, "dtype", "astype") }

func (b *builder) addAsType(config meta.Object) error {
	if err := config.Require("encode_dtype", new(any)); err != nil {
		return err
	}
	return b.addCast(config, "decode_dtype", "encode_dtype")
}

func (b *builder) addCast(config meta.Object, decodedKey, storedKey string) error {
	decoded, stored, err := b.filterTypes(config, decodedKey, storedKey)
	if err != nil {
		return err
	}
	decode, err := numeric.AsType(stored, decoded)
	if err != nil {
		return err
	}
	b.castFill(stored)
	return b.pushElementwise(decoded, stored, decode, nil)
}

// Rounding off bits leaves nothing to undo. The stage is there to refuse writing.
func (b *builder) addBitRound(meta.Object) error {
	b.push(stage{strip: func(src []byte) ([]byte, error) { return src, nil }}, b.extent)
	return nil
}

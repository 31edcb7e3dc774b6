package codec

import (
	"github.com/zarrfs/zarrfs/internal/codec/numeric"
	"github.com/zarrfs/zarrfs/internal/codec/small"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// normalize gives the unused bits of a type that has fewer than 8 one value, in both
// directions. Writers may leave anything there, and values are compared by their bytes.
func (b *builder) normalize() {
	if b.dtype.Kind != meta.Small {
		return
	}
	format := small.Named(b.dtype.Spelling)
	if format.Bits >= 8 {
		return
	}
	b.name = b.dtype.Spelling
	b.pushSymmetric(format.Normalize)
}

// castFromSmall adds a cast_value that stores a small type, as quantized data does.
func (b *builder) castFromSmall(stored meta.DataType, rules numeric.CastRules, maps meta.Object) error {
	cast, err := castDirection(stored, b.dtype, rules, maps, "decode")
	if err != nil {
		return err
	}
	b.fill = nil // nothing here casts to a small type
	return b.pushElementwise(b.dtype, stored, func(dst, src []byte) error { return cast(dst, stored.ToWidened(src)) }, nil)
}

package codec

import (
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/codec/shuffle"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func (b *builder) addBytes(config meta.Object) error {
	if b.dtype.Variable() {
		return fmt.Errorf("elements of type %s have no fixed size", b.dtype)
	}
	var endian string
	if err := config.Decode("endian", &endian); err != nil {
		return err
	}
	// Records were once written without a byte order, and mean little.
	optional := b.dtype.Kind == meta.Record || !b.dtype.Big().NeedsSwap()
	switch {
	case endian == "big":
		b.swap(b.dtype.Big())
	case endian == "" && !optional:
		return fmt.Errorf(`"endian" is missing, which type %s needs`, b.dtype)
	case endian != "" && endian != "little":
		return fmt.Errorf(`"endian" is %q, want "little" or "big"`, endian)
	}
	return nil
}

// swap converts between little-endian and stored's byte order.
func (b *builder) swap(stored meta.DataType) {
	if stored.NeedsSwap() {
		b.pushSymmetric(stored.Swap)
	}
}

// pushSymmetric adds a stage that changes bytes in place, and in the same way in both directions.
func (b *builder) pushSymmetric(change func(data []byte)) {
	run := func(dst, src []byte) []byte {
		dst = append(dst, src...)
		change(dst[len(dst)-len(src):])
		return dst
	}
	b.push(stage{
		decode:  func(dst, src []byte, _ int) ([]byte, error) { return run(dst[:0], src), nil },
		encode:  func(dst, src []byte) ([]byte, error) { return run(dst, src), nil },
		inPlace: true,
	}, b.extent)
}

func (b *builder) addShuffle(config meta.Object) error {
	size := 4
	if b.format == 3 {
		size = b.dtype.Size
	}
	if err := config.Decode("elementsize", &size); err != nil {
		return err
	}
	if size == 0 { // netCDF-C's way to say "the size of the type"
		size = b.dtype.Size
	}
	if size <= 1 {
		return nil
	}
	run := func(move func(dst, src []byte, size int), dst, src []byte) []byte {
		out := extend(dst, len(src))
		move(out[len(dst):], src, size)
		return out
	}
	b.push(stage{
		decode: func(dst, src []byte, _ int) ([]byte, error) { return run(shuffle.UndoBytes, dst[:0], src), nil },
		encode: func(dst, src []byte) ([]byte, error) {
			if len(src)%size != 0 { // numcodecs would refuse to read it
				return nil, fmt.Errorf("%d bytes are not whole elements of size %d", len(src), size)
			}
			return run(shuffle.Bytes, dst, src), nil
		},
	}, b.extent)
	return nil
}

// extend lengthens data by n bytes of any content.
func extend(data []byte, n int) []byte { return slices.Grow(data, n)[:len(data)+n] }

package codec

import (
	"fmt"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/internal/codec/pco"
	"github.com/zarrfs/zarrfs/internal/codec/picture"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// The compressors in this file store the type of their elements themselves.

// pushTyped adds such a compressor. A small chunk may be mostly header.
func (b *builder) pushTyped(decode compress.Decoder) error {
	if b.dtype.Variable() {
		return fmt.Errorf("elements of type %s have no fixed size", b.dtype)
	}
	const headerRoom = 1 << 20
	b.push(stage{decode: decode}, extent{size: 2*b.extent.size + headerRoom, open: b.extent.open})
	return nil
}

func (b *builder) addPcodec(meta.Object) error { return b.pushTyped(pco.Decode) }

func (b *builder) addPNG(meta.Object) error { return b.pushPicture(picture.PNG) }

func (b *builder) addJPEG(config meta.Object) error {
	// With these, a chunk is no whole image, or its colours are not what it says.
	for _, key := range []string{"header", "tables", "colorspace_jpeg", "colorspace_data"} {
		if config.Value(key) != nil {
			return fmt.Errorf("the setting %q is not supported", key)
		}
	}
	return b.pushPicture(picture.JPEG)
}

func (b *builder) pushPicture(decode func(dst, src []byte, limit int) ([]byte, picture.Shape, error)) error {
	dtype := b.dtype
	return b.pushTyped(func(dst, src []byte, limit int) ([]byte, error) {
		samples, shape, err := decode(dst, src, limit)
		if err == nil && shape.SampleSize != dtype.Size {
			return nil, fmt.Errorf("its samples have %d bits, but the array's type is %s", 8*shape.SampleSize, dtype)
		}
		return samples, err
	})
}

package picture_test

import (
	"bytes"
	"image"
	"image/jpeg"
	"image/png"
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec/picture"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

func FuzzDecode(f *testing.F) {
	size := image.Rect(0, 0, 7, 5)
	for _, pixels := range []image.Image{image.NewGray(size), image.NewGray16(size), image.NewNRGBA(size)} {
		var asPNG, asJPEG bytes.Buffer
		testenv.Check(f, png.Encode(&asPNG, pixels))
		testenv.Check(f, jpeg.Encode(&asJPEG, pixels, nil))
		f.Add(asPNG.Bytes())
		f.Add(asJPEG.Bytes())
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		for _, decode := range []func(dst, src []byte, limit int) ([]byte, picture.Shape, error){picture.PNG, picture.JPEG} {
			samples, s, err := decode(nil, stored, 1<<16)
			if err == nil && len(samples) != s.Width*s.Height*s.Channels*s.SampleSize {
				t.Errorf("got %d bytes for %+v", len(samples), s)
			}
		}
	})
}

package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/color"
	"image/jpeg"
)

// JPEG decodes src, as grey or RGB, into dst's memory. It refuses an image of more than
// limit bytes. JPEG leaves rounding to the decoder, so a sample may differ slightly from
// libjpeg's.
func JPEG(dst, src []byte, limit int) ([]byte, Shape, error) {
	config, err := jpeg.DecodeConfig(bytes.NewReader(src))
	if err != nil {
		return nil, Shape{}, err
	}
	shape := Shape{Width: config.Width, Height: config.Height, Channels: 3, SampleSize: 1}
	switch config.ColorModel {
	case color.GrayModel:
		shape.Channels = 1
	case color.CMYKModel:
		return nil, shape, errors.New("four channels are not supported")
	}
	dst, err = shape.allocate(dst, limit)
	if err != nil {
		return nil, shape, err
	}
	decoded, err := jpeg.Decode(bytes.NewReader(src))
	if err != nil {
		return nil, shape, err
	}
	switch pixels := decoded.(type) {
	case *image.Gray:
		shape.pick(dst, pixels.Pix, pixels.Stride, 1, nil)
	case *image.RGBA:
		shape.pick(dst, pixels.Pix, pixels.Stride, 4, []int{0, 1, 2})
	case *image.YCbCr:
		toRGB(dst, pixels)
	default:
		return nil, shape, fmt.Errorf("pixels of the kind %T are not supported", decoded)
	}
	return dst, shape, nil
}

func toRGB(dst []byte, pixels *image.YCbCr) {
	for y := range pixels.Rect.Dy() {
		for x := range pixels.Rect.Dx() {
			cb, cr := chromaAt(pixels, pixels.Cb, x, y), chromaAt(pixels, pixels.Cr, x, y)
			dst[0], dst[1], dst[2] = rgbOf(int(pixels.Y[pixels.YOffset(x, y)]), cb-128, cr-128)
			dst = dst[3:]
		}
	}
}

// rgbOf is JFIF's conversion, in 16 fractional bits and rounded to nearest.
func rgbOf(luma, cb, cr int) (r, g, b byte) {
	add := func(fraction int) byte { return byte(min(max(luma+(fraction+1<<15)>>16, 0), 255)) }
	return add(91881 * cr), add(-22554*cb - 46802*cr), add(116130 * cb)
}

// chromaAt returns a pixel's value in a plane of Cb or Cr. Where the plane has half as many
// samples, it mixes the nearest with a quarter of the next, and rounds as libjpeg does.
// Package image takes only the nearest, which is far from what other readers return.
func chromaAt(pixels *image.YCbCr, plane []byte, x, y int) int {
	at := func(x, y int) int { return int(plane[pixels.COffset(x, y)]) }
	width := pixels.Rect.Dx()
	nextX, nextY := towardsNext(x, width), towardsNext(y, pixels.Rect.Dy())
	const narrowestMixed = 5
	switch ratio := pixels.SubsampleRatio; {
	case ratio == image.YCbCrSubsampleRatio440:
		return (3*at(x, y) + at(x, nextY) + 1 + y%2) >> 2
	case ratio == image.YCbCrSubsampleRatio422 && width >= narrowestMixed:
		return (3*at(x, y) + at(nextX, y) + 1 + x%2) >> 2
	case ratio == image.YCbCrSubsampleRatio420 && width >= narrowestMixed:
		return (9*at(x, y) + 3*at(nextX, y) + 3*at(x, nextY) + at(nextX, nextY) + 8 - x%2) >> 4
	}
	return at(x, y)
}

// towardsNext returns a pixel of the second nearest pair, or at an edge one of the same pair.
func towardsNext(pixel, length int) int { return min(max(pixel-1+pixel%2*2, 0), length-1) }

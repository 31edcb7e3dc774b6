package picture

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/png"
)

// Where a PNG says how it stores a pixel.
const depthAt, colourTypeAt = 24, 25

// channelsOf has, for each colour type, the channels that it stores, as places in RGBA.
var channelsOf = map[byte][]int{0: {0}, 2: {0, 1, 2}, 4: {0, 3}, 6: {0, 1, 2, 3}}

// PNG decodes src into dst's memory. It refuses an image of more than limit bytes.
func PNG(dst, src []byte, limit int) ([]byte, Shape, error) {
	config, err := png.DecodeConfig(bytes.NewReader(src))
	if err != nil {
		return nil, Shape{}, err
	}
	channels := channelsOf[src[colourTypeAt]]
	shape := Shape{Width: config.Width, Height: config.Height, Channels: len(channels), SampleSize: int(src[depthAt]) / 8}
	if shape.Channels == 0 || shape.SampleSize == 0 {
		return nil, shape, errors.New("a palette, and samples of fewer than 8 bits, are not supported")
	}
	dst, err = shape.allocate(dst, limit)
	if err != nil {
		return nil, shape, err
	}
	decoded, err := png.Decode(bytes.NewReader(src))
	if err != nil {
		return nil, shape, err
	}
	var places []int
	for _, channel := range channels {
		for i := shape.SampleSize - 1; i >= 0; i-- { // package image is big-endian
			places = append(places, channel*shape.SampleSize+i)
		}
	}
	switch pixels := decoded.(type) {
	case *image.Gray:
		shape.pick(dst, pixels.Pix, pixels.Stride, 1, places)
	case *image.Gray16:
		shape.pick(dst, pixels.Pix, pixels.Stride, 2, places)
	case *image.RGBA:
		shape.pick(dst, pixels.Pix, pixels.Stride, 4, places)
	case *image.NRGBA:
		shape.pick(dst, pixels.Pix, pixels.Stride, 4, places)
	case *image.RGBA64:
		shape.pick(dst, pixels.Pix, pixels.Stride, 8, places)
	case *image.NRGBA64:
		shape.pick(dst, pixels.Pix, pixels.Stride, 8, places)
	default:
		return nil, shape, fmt.Errorf("pixels of the kind %T are not supported", decoded)
	}
	return dst, shape, nil
}

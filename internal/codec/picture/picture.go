// Package picture decodes PNG and JPEG images into samples.
package picture

import (
	"fmt"
	"slices"
)

// A Shape says how decoded samples are laid out: row by row, with the channels of a
// pixel together, each of them little-endian.
type Shape struct {
	Width, Height, Channels int
	// SampleSize is 1 or 2 bytes.
	SampleSize int
}

// allocate returns dst with the length of the samples, unless that is above limit.
func (s Shape) allocate(dst []byte, limit int) ([]byte, error) {
	pixel := s.Channels * s.SampleSize
	if int64(s.Width)*int64(s.Height) > int64(limit/pixel) {
		return nil, fmt.Errorf("an image of %d by %d pixels of %d bytes is larger than %d bytes", s.Width, s.Height, pixel, limit)
	}
	size := s.Width * s.Height * pixel
	return slices.Grow(dst[:0], size)[:size], nil
}

// pick fills dst from rows of pixels that have pixelSize bytes, taking from each pixel
// the bytes at the given places.
func (s Shape) pick(dst, rows []byte, stride, pixelSize int, places []int) {
	for y := range s.Height {
		row := rows[y*stride:][:s.Width*pixelSize]
		if pixelSize == 1 {
			dst = dst[copy(dst, row):]
			continue
		}
		for ; len(row) > 0; row, dst = row[pixelSize:], dst[len(places):] {
			for i, place := range places {
				dst[i] = row[place]
			}
		}
	}
}

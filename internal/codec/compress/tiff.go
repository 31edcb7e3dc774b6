package compress

import (
	"bytes"
	"compress/lzw"
	"io"
	"slices"

	tifflzw "golang.org/x/image/tiff/lzw"
)

// LZW is the [Decoder] of TIFF's LZW.
func LZW(dst, src []byte, limit int) ([]byte, error) {
	const literalBits = 8
	input := bytes.NewReader(src)
	var codes io.Reader
	// A stream starts with the code 256. Before TIFF 6 it was written from its lowest bit on.
	if len(src) >= 2 && src[0] == 0 && src[1]&1 == 1 {
		codes = lzw.NewReader(input, lzw.LSB, literalBits)
	} else {
		codes = tifflzw.NewReader(input, tifflzw.MSB, literalBits)
	}
	dst, err := ReadAll(dst, &optionalEnd{codes, limit}, limit)
	if err == nil && !isPadding(src[len(src)-input.Len():]) {
		return nil, ErrTrailing
	}
	return dst, err
}

// An optionalEnd takes any failure after the last wanted byte for the end. Some writers
// leave out the end code or give it the wrong width, and libtiff never looks at it.
type optionalEnd struct {
	io.Reader
	wanted int
}

func (r *optionalEnd) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.wanted -= n
	if err != nil && r.wanted == 0 {
		err = io.EOF
	}
	return n, err
}

// isPadding reports whether rest can be what writers add to reach a whole word.
func isPadding(rest []byte) bool { return len(rest) < 4 && len(bytes.Trim(rest, "\x00")) == 0 }

// PackBits is the [Decoder] of TIFF's run-length encoding.
func PackBits(dst, src []byte, limit int) ([]byte, error) {
	if len(src) == 0 {
		return nil, io.ErrUnexpectedEOF
	}
	const noOperation = -128
	dst = dst[:0]
	for len(src) > 0 && (len(dst) < limit || !isPadding(src)) {
		header := int(int8(src[0]))
		src = src[1:]
		if header == noOperation {
			continue
		}
		produced, consumed := header+1, header+1
		if header < 0 {
			produced, consumed = 1-header, 1
		}
		if consumed > len(src) {
			return nil, io.ErrUnexpectedEOF
		}
		if len(dst)+produced > limit {
			return nil, TooLong(limit)
		}
		dst = append(slices.Grow(dst, produced), src[:consumed]...)
		for range produced - consumed {
			dst = append(dst, src[0])
		}
		src = src[consumed:]
	}
	return dst, nil
}

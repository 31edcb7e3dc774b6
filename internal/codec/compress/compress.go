// Package compress adapts compression libraries to whole chunks, with pooled
// state and a cap on the output.
//
// Every decoder is a [Decoder]. Every encoder appends to dst.
package compress

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
)

// A Decoder decodes all of src, which must give at most limit bytes. It uses
// the whole capacity of dst as it likes, and returns the start of dst if that
// capacity is at least limit. Empty input and trailing bytes are errors.
type Decoder func(dst, src []byte, limit int) ([]byte, error)

// ErrTrailing means that the input goes on after a complete stream.
var ErrTrailing = errors.New("other bytes follow the compressed data")

// TooLong returns the error for output beyond limit.
func TooLong(limit int) error { return fmt.Errorf("the data decodes to more than %d bytes", limit) }

// Sized returns size bytes with any content, in dst if they fit.
func Sized(dst []byte, size int) []byte {
	if cap(dst) < size {
		return make([]byte, size)
	}
	return dst[:size]
}

// ReadAll reads r to its end, as a [Decoder] fills dst.
func ReadAll(dst []byte, r io.Reader, limit int) ([]byte, error) {
	dst = dst[:0]
	var err error
	for err == nil && len(dst) < limit {
		if len(dst) == cap(dst) {
			dst = slices.Grow(dst, min(max(len(dst), 4096), limit-len(dst)))
		}
		var n int
		n, err = r.Read(dst[len(dst):min(cap(dst), limit)])
		dst = dst[:len(dst)+n]
	}
	if err == nil {
		// Reading on to the end is also what verifies a stream's checksum.
		if _, err = io.ReadFull(r, make([]byte, 1)); err == nil {
			return nil, TooLong(limit)
		}
	}
	if err != io.EOF { //nolint:errorlint // a wrapped EOF is a failure
		return nil, err
	}
	return dst, nil
}

// NoEOF turns the end of input, where data is required, into a failure.
func NoEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// A pool is a [sync.Pool] of *T, which start as zero values.
type pool[T any] struct{ sync.Pool }

func (p *pool[T]) get() *T {
	if value, ok := p.Get().(*T); ok {
		return value
	}
	return new(T)
}

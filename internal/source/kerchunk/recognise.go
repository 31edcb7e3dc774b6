package kerchunk

import (
	"bufio"
	"compress/bzip2"
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/mikelolasagasti/xz"
	"github.com/pierrec/lz4/v4"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// sniffSize is how much is read at a time to recognise a file, and maxSniffed how much JSON at most.
const (
	sniffSize  = 4 << 10
	maxSniffed = 1 << 20
)

// uncompressed returns the text of a file, which it reads bufferSize bytes at a time. None of
// the readers starts a goroutine, so there is nothing to close.
func uncompressed(file io.Reader, bufferSize int) (io.Reader, error) {
	const longestSignature = 5
	in := bufio.NewReaderSize(file, bufferSize)
	start, err := in.Peek(longestSignature)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	switch signature := string(start); {
	case strings.HasPrefix(signature, "\x1f\x8b"):
		return gzip.NewReader(in)
	case strings.HasPrefix(signature, "\x28\xb5\x2f\xfd"):
		return compress.NewZstdReader(in)
	case strings.HasPrefix(signature, "BZh"):
		return bzip2.NewReader(in), nil
	case strings.HasPrefix(signature, "\xfd7zXZ"):
		return xz.NewReader(in, 0)
	case strings.HasPrefix(signature, "\x04\x22\x4d\x18"):
		return lz4.NewReader(in), nil
	}
	return in, nil
}

// A failureKeeper tells a file that cannot be read from one whose content is wrong.
type failureKeeper struct {
	io.Reader
	failure error
}

func (k *failureKeeper) Read(p []byte) (int, error) {
	n, err := k.Reader.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // a wrapped one is a failure
		k.failure = err
	}
	return n, err
}

var errDecided = errors.New("the kind of the file is known")

// IsJSON reports whether a file, which may be compressed, starts as references do. Its first
// keys tell those from a layout file and from other JSON.
func IsJSON(ctx context.Context, file store.File) (isReferences bool, _ error) {
	stored := &failureKeeper{Reader: store.NewReader(ctx, file)}
	text, err := uncompressed(stored, sniffSize)
	if err != nil {
		return false, stored.failure
	}
	s := newScanner(io.LimitReader(text, maxSniffed), sniffSize)
	_ = s.each(func(key string) error { // what is no JSON is of another kind
		isReferences = key == refsKey || key == templatesKey || key == genKey ||
			strings.Contains(key, "/") || meta.IsDocument(key) || chunkname.Is(path.Base(key))
		if isReferences || key == "zarrfs" || key == "zarr_format" {
			return errDecided
		}
		_, err := s.value()
		return err
	})
	return isReferences, stored.failure
}

package icechunk

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math"

	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/store"
)

// Every file but those of chunks is a header and then its body, a compressed flatbuffer.
const (
	magic = "ICE\U0001F9CACHUNK"
	// The header ends with a byte each for the version, the file's type and the compression.
	headerSize = len(magic) + 24 + 3

	newestSpec = 2
	// maxBodySize is the most that a flatbuffer's offsets can span.
	maxBodySize = math.MaxInt32
	// maxNameLength bounds a node's path, the name of a branch or tag, and an ETag.
	maxNameLength = 4 << 10
)

const (
	snapshotFile = 1
	manifestFile = 2
	repoInfoFile = 6

	uncompressed   = 0
	zstdCompressed = 1
)

var errNoMagic = errors.New("it is damaged, or is not of Icechunk: it lacks the header")

func errNewerSpec(version byte) error {
	return fmt.Errorf("it has Icechunk spec version %d, and this zarrfs reads versions 1 and %d; upgrade zarrfs", version, newestSpec)
}

// openBody checks the header of the file at key, and streams its body. A small file takes one request.
func (r *Repository) openBody(ctx context.Context, key string, fileType byte, limit int64) (io.ReadCloser, error) {
	const firstRequest, laterRequests, decoderSize = 1 << 20, 8 << 20, 4 << 20
	file, start, err := store.Fetch(ctx, r.dir, key, store.Range{Length: firstRequest})
	if err != nil {
		return nil, err
	}
	if len(start) < headerSize || !bytes.HasPrefix(start, []byte(magic)) {
		return nil, errNoMagic
	}
	version, foundType, compression := start[headerSize-3], start[headerSize-2], start[headerSize-1]
	switch {
	case version > newestSpec:
		return nil, errNewerSpec(version)
	case version == 0 || foundType != fileType:
		return nil, fmt.Errorf("it is damaged: its header has spec version %d and file type %d, where type %d belongs", version, foundType, fileType)
	case compression != uncompressed && compression != zstdCompressed:
		return nil, fmt.Errorf("its compression algorithm %d is not supported", compression)
	}
	left := file.Info().Size - int64(len(start))
	bufferSize := min(left, laterRequests)
	share := min(bufferSize+decoderSize, r.streamingLimit())
	if err := r.streaming.Acquire(ctx, share); err != nil {
		return nil, err
	}
	rest := io.NewSectionReader(store.NewReader(ctx, file), int64(len(start)), left)
	stored := io.MultiReader(bytes.NewReader(start[headerSize:]), bufio.NewReaderSize(rest, int(bufferSize)))
	body := &bodyReader{ReadCloser: io.NopCloser(stored), limit: limit, release: func() { r.streaming.Release(share) }}
	if compression == zstdCompressed {
		if body.ReadCloser, err = compress.NewZstdReader(stored); err != nil {
			body.release()
			return nil, err
		}
	}
	return body, nil
}

func (r *Repository) streamingLimit() int64 { return max(r.cache.Size()/8, 1) }

// A bodyReader fails once it has given more than limit bytes.
type bodyReader struct {
	io.ReadCloser
	limit, given int64
	release      func()
}

func (r *bodyReader) Close() error {
	defer r.release()
	return r.ReadCloser.Close()
}

func (r *bodyReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.given += int64(n)
	switch {
	case r.given > r.limit:
		return 0, fmt.Errorf("it decompresses to more than the limit of %d bytes", r.limit)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return n, fmt.Errorf("it is cut short: %w", err)
	}
	return n, err
}

// inflate returns the body of a snapshot or manifest. The cache keeps it, and reads it again
// if it is needed after it was evicted.
func (r *Repository) inflate(ctx context.Context, key string, fileType byte) (body store.File, err error) {
	info := store.Info{Size: -1, Version: r.versionOf(key)}
	if info.Access, err = r.accessTo(ctx, key); err != nil {
		return nil, err
	}
	open := func(ctx context.Context) (io.ReadCloser, error) {
		stream, err := r.openBody(ctx, key, fileType, maxBodySize)
		if errors.Is(err, store.ErrNotFound) {
			err = errMissing
		}
		return stream, err
	}
	err = store.RetryRead(ctx, func() error {
		body, err = r.cache.InflatedIndex(ctx, info, open)
		return err
	})
	return body, err
}

// errMissing stands for [store.ErrNotFound], which would mean fill values.
var errMissing = errors.New("it is missing; the repository is incomplete, or its garbage collection has deleted this snapshot")

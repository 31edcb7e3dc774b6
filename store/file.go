package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"
)

// Clamp does the bounds work of [File.ReadAt]: it cuts p to what a file of that
// size holds at off, and returns the error that goes with a read of that much.
func Clamp(p []byte, off, size int64) ([]byte, error) {
	switch {
	case off < 0:
		return nil, fmt.Errorf("read at negative offset %d", off)
	case int64(len(p)) > size-off:
		return p[:max(size-off, 0)], io.EOF
	}
	return p, nil
}

// ReadFull fills p from off. A file that ends early is an error other than
// [io.EOF].
func ReadFull(ctx context.Context, file File, p []byte, off int64) error {
	if len(p) == 0 {
		return nil
	}
	n, err := file.ReadAt(ctx, p, off)
	if err != nil && !errors.Is(err, io.EOF) {
		return Required(err)
	}
	if n < len(p) {
		return fmt.Errorf("got %d of %d bytes at offset %d: %w", n, len(p), off, io.ErrUnexpectedEOF)
	}
	return nil
}

// ReadRange returns the bytes of file that r selects.
func ReadRange(ctx context.Context, file File, r Range) ([]byte, error) {
	offset, length := r.Clip(file.Info().Size)
	data := make([]byte, length)
	if err := ReadFull(ctx, file, data, offset); err != nil {
		return nil, err
	}
	return data, nil
}

// Copy writes the bytes of file that r selects to w, in large reads.
func Copy(ctx context.Context, w io.Writer, file File, r Range) error {
	offset, length := r.Clip(file.Info().Size)
	ExpectSize(w, length)
	buffer := make([]byte, min(length, 1<<20))
	for end := offset + length; offset < end; offset += int64(len(buffer)) {
		buffer = buffer[:min(int64(len(buffer)), end-offset)]
		if err := cmp.Or(ctx.Err(), ReadFull(ctx, file, buffer, offset)); err != nil {
			return err
		}
		if _, err := w.Write(buffer); err != nil {
			return err
		}
	}
	return nil
}

// NewReader adapts file to the standard library's readers.
func NewReader(ctx context.Context, file File) *io.SectionReader {
	return io.NewSectionReader(readerAt{ctx, file}, 0, file.Info().Size)
}

type readerAt struct {
	ctx  context.Context
	file File
}

func (r readerAt) ReadAt(p []byte, off int64) (int, error) { return r.file.ReadAt(r.ctx, p, off) }

// Section returns a range of file, which must lie within it, as a file.
func Section(file File, offset, length int64) File {
	return &section{file, offset, length, file.Info().Version + "@" + strconv.FormatInt(offset, 10) + "+" + strconv.FormatInt(length, 10)}
}

type section struct {
	whole          File
	offset, length int64
	version        string
}

func (s *section) Info() Info {
	info := s.whole.Info()
	info.Size, info.Version = s.length, s.version
	return info
}

func (s *section) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	p, end := Clamp(p, off, s.length)
	if err := ReadFull(ctx, s.whole, p, s.offset+off); err != nil {
		return 0, err
	}
	return len(p), end
}

// WithHint implements vfs.Hinter, which this package cannot import.
func (s *section) WithHint(offset, length int64, readsAhead bool) File {
	whole, ok := s.whole.(interface{ WithHint(int64, int64, bool) File })
	if !ok {
		return s
	}
	return &section{whole.WithHint(s.offset+offset, length, readsAhead), s.offset, s.length, s.version}
}

// Whole serves vfs.WholeOf.
func (s *section) Whole() (file File, offset int64) { return s.whole, s.offset }

// Bytes returns a file that holds data, which must not change afterwards.
func Bytes(data []byte, modTime time.Time) File {
	version := fmt.Sprintf("sha256:%x", sha256.Sum256(data))
	return &bytesFile{Info{Size: int64(len(data)), ModTime: modTime, Version: version}, data}
}

type bytesFile struct {
	info Info
	data []byte
}

func (f *bytesFile) Info() Info { return f.info }

func (f *bytesFile) ReadAt(_ context.Context, p []byte, off int64) (int, error) {
	p, end := Clamp(p, off, f.info.Size)
	if len(p) == 0 {
		return 0, end
	}
	return copy(p, f.data[off:]), end
}

// A Streamer is a [File] that may ask to bypass the kernel's page cache, which
// suits a file that is read once, in long runs. [Info.Streaming] says the same, and
// unlike a method is kept by wrappers.
type Streamer interface {
	PrefersStreaming() bool
}

// A Follower is a [File] that is computed from many others, such as all chunks of
// an array. Its version ends with any of theirs, which is too strict for a
// program that has it open for hours.
type Follower interface {
	// Follow returns a file of the same size and layout, whose reads go on with the
	// new bytes of the parts that change. It does not keep to its version, so
	// nothing may cache its bytes by that.
	Follow() File
	// LastChange looks briefly for changes to what has been read. It returns the
	// file's ModTime until it finds one, and a later time for each that it finds.
	LastChange(ctx context.Context) time.Time
}

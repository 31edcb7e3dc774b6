package objects

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/zarrfs/zarrfs/store/request"
)

// A buffer holds the body of one request, so that it can be sent again. Up to
// [minPartSize] bytes stay in memory, and a larger body goes to a temporary file.
type buffer struct {
	newFile func() (request.TempFile, error)

	size   int64
	memory []byte
	file   request.TempFile // nil while the body is in memory
}

func (b *buffer) append(p []byte) error {
	if b.file == nil && b.size+int64(len(p)) <= minPartSize {
		b.memory = append(b.memory, p...)
		b.size += int64(len(p))
		return nil
	}
	if b.file == nil {
		if err := b.spill(); err != nil {
			return err
		}
	}
	n, err := b.file.WriteAt(p, b.size)
	b.size += int64(n)
	return err
}

func (b *buffer) spill() error {
	file, err := b.newFile()
	if err != nil {
		return err
	}
	if _, err := file.WriteAt(b.memory, 0); err != nil {
		return errors.Join(err, file.Close())
	}
	b.file, b.memory = file, nil
	return nil
}

// body returns a new reader of all that was appended.
func (b *buffer) body() *io.SectionReader {
	if b.file != nil {
		return io.NewSectionReader(b.file, 0, b.size)
	}
	return io.NewSectionReader(bytes.NewReader(b.memory), 0, b.size)
}

func (b *buffer) close() {
	if b.file != nil {
		_ = b.file.Close() // nothing in it is needed any more
	}
}

// newTempFile follows [request.Options.NewTempFile].
func (s *Session) newTempFile() (request.TempFile, error) {
	if s.NewTempFile != nil {
		return s.NewTempFile()
	}
	file, err := os.CreateTemp("", "zarrfs-upload-")
	if err != nil {
		return nil, err
	}
	// Without a name, not even a kill leaves the file behind.
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

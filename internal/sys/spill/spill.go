// Package spill keeps bytes in memory while there is room, and in a temporary
// file beyond that. A [Buffer] is one stream of bytes, and a [Pool] is many
// pieces that are released one by one.
package spill

import (
	"errors"
	"io"
	"os"
)

// A File is a temporary file, which closing deletes.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// CreateFile makes a file in dir, or in the system's temporary directory if that
// is empty. The file has no name, so that not even a kill leaves it behind.
func CreateFile(dir string) (*os.File, error) {
	file, err := os.CreateTemp(dir, "zarrfs-spill-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// readSlice is ReadAt for bytes in memory.
func readSlice(data, p []byte, off int64) (int, error) {
	n := copy(p, data[min(off, int64(len(data))):])
	if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

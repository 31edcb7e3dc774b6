package durable

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// A File is what the writer that a local store's Put passes to its callback can do
// besides writing in order. A bucket's writer cannot, so test for it with a type
// assertion.
type File interface {
	io.WriteSeeker
	io.ReaderAt
	io.WriterAt
	Truncate(size int64) error
}

// WriteAtomically fills a new file under a temporary name, closes it, and has
// publish rename it. After any failure the temporary name is gone.
//
// The file is whole after a crash of the machine if fill has flushed it, and keeps
// its name once its directory is flushed too.
func WriteAtomically(temporary *os.File, fill func(*os.File) error, publish func() error) error {
	err := Fill(temporary, fill)
	if err == nil {
		err = publish()
	}
	if err != nil {
		_ = os.Remove(temporary.Name()) // whoever tidies its directory tries again
	}
	return err
}

// Fill calls fill and closes file, which is when NFS reports a failed write.
func Fill(file *os.File, fill func(*os.File) error) error {
	err := fill(file)
	return cmp.Or(err, file.Close())
}

// Rename renames a file or directory. Unlike [os.Rename], it replaces an empty directory, and needs no stat.
func Rename(from, to string) error {
	err := syscall.Rename(from, to)
	for errors.Is(err, syscall.EINTR) {
		err = syscall.Rename(from, to)
	}
	if err != nil {
		return &fs.PathError{Op: "rename to", Path: to, Err: err}
	}
	return nil
}

// RenameNew renames a file, or returns [fs.ErrExist] if to exists. On a filesystem
// with hard links the check is atomic across processes. On others it is made just
// before the rename.
func RenameNew(from, to string) error {
	err := os.Link(from, to)
	if err == nil {
		return os.Remove(from)
	}
	if errors.Is(err, fs.ErrExist) || errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if _, err := os.Lstat(to); err == nil {
		return &fs.PathError{Op: "rename to", Path: to, Err: fs.ErrExist}
	}
	return Rename(from, to)
}

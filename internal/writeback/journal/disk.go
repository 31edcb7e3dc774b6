package journal

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/durable"
)

// A disk is the filesystem that journals are kept on. Tests use one that loses
// whatever was not synced, and whose syncs can fail.
type disk interface {
	Mkdir(path string, mode fs.FileMode) error
	// Create makes or empties a file that only its owner can read.
	Create(path string) (file, error)
	Open(path string) (file, error)
	Stat(path string) (fs.FileInfo, error)
	ReadDir(path string) ([]fs.DirEntry, error)
	Rename(from, to string) error
	// Remove deletes a file, or a directory with all that it holds. A path that
	// does not exist is no error.
	Remove(path string) error
	// SyncDir makes the names in a directory durable.
	SyncDir(path string) error
	// Touch sets the modification time to the present.
	Touch(path string) error
}

// A file is an open file of a [disk].
type file interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Sync() error
}

// systemDisk is the [disk] of the operating system.
type systemDisk struct{}

func (systemDisk) Mkdir(path string, mode fs.FileMode) error { return os.Mkdir(path, mode) }

func (systemDisk) Create(path string) (file, error) {
	return os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600)
}

func (systemDisk) Open(path string) (file, error) { return os.Open(path) }

func (systemDisk) Stat(path string) (fs.FileInfo, error) { return os.Stat(path) }

func (systemDisk) ReadDir(path string) ([]fs.DirEntry, error) { return os.ReadDir(path) }

func (systemDisk) Rename(from, to string) error { return os.Rename(from, to) }

func (systemDisk) Remove(path string) error { return os.RemoveAll(path) }

func (systemDisk) SyncDir(path string) error { return durable.Sync(path) }

func (systemDisk) Touch(path string) error { return os.Chtimes(path, time.Time{}, time.Now()) }

// makeDir durably makes a private directory, and those that are missing above it.
func makeDir(d disk, path string) error {
	parent := filepath.Dir(path)
	err := d.Mkdir(path, 0o700)
	if errors.Is(err, fs.ErrNotExist) && parent != path {
		if err = makeDir(d, parent); err == nil {
			err = d.Mkdir(path, 0o700)
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return d.SyncDir(parent)
}

// remove deletes a journal. The log goes first, so that what a crash leaves is
// an empty journal.
func remove(d disk, dir string) error {
	if err := d.Remove(filepath.Join(dir, logName)); err != nil {
		return err
	}
	if err := d.SyncDir(dir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return d.Remove(dir)
}

package e2e

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

// ReadFile returns the content of the file at the joined path.
func ReadFile(t testing.TB, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	testenv.Check(t, err)
	return data
}

// ReadTree returns every file below dir, by key.
func ReadTree(t testing.TB, dir string) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	testenv.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[key] = ReadFile(t, dir, key)
		}
		return err
	}))
	return files
}

// Open opens the file at the joined path until the test ends.
func Open(t testing.TB, path ...string) *os.File {
	t.Helper()
	file, err := os.Open(filepath.Join(path...))
	testenv.Check(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

// Stat returns the status of the file at the joined path.
func Stat(t testing.TB, path ...string) (st unix.Stat_t) {
	t.Helper()
	testenv.Check(t, unix.Stat(filepath.Join(path...), &st))
	return st
}

// ReplaceFile replaces a file atomically.
func ReplaceFile(path string, data []byte) error {
	return errors.Join(os.WriteFile(path+".new", data, 0o644), os.Rename(path+".new", path))
}

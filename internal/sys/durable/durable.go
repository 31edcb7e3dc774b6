// Package durable makes local changes survive a crash of the machine.
package durable

import (
	"errors"
	"os"
	"syscall"
)

// Sync flushes the file or directory at path.
func Sync(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	// Some network filesystems cannot flush a directory, their renames being synchronous.
	if err := file.Sync(); !errors.Is(err, syscall.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	return nil
}

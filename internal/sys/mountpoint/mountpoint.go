// Package mountpoint resolves the paths of mount points.
package mountpoint

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// ErrNeedsForce is wrapped by the error of an unmount that can succeed only by force.
// Its text comes last in the message, so that a program can append how to ask for
// that.
var ErrNeedsForce = errors.New("force the unmount")

// maxLinks is the most that are followed in one path. It is the limit of
// [filepath.EvalSymlinks], which is above the kernel's.
const maxLinks = 255

// IsDescriptor reports whether dir names a FUSE descriptor that is mounted already.
func IsDescriptor(dir string) bool { return strings.HasPrefix(dir, "/dev/fd/") }

// Resolve returns dir as the mount table spells it. Unlike
// [filepath.EvalSymlinks] it does not look into dir, which may be a dead mount.
func Resolve(dir string) (string, error) {
	dir, err := filepath.Abs(dir)
	if err != nil || IsDescriptor(dir) {
		return dir, err
	}
	for range maxLinks {
		parent, err := filepath.EvalSymlinks(filepath.Dir(dir))
		if err != nil {
			return "", err
		}
		dir = filepath.Join(parent, filepath.Base(dir))
		target, notLink := os.Readlink(dir)
		if notLink != nil {
			return dir, nil //nolint:nilerr // it is no link, so this is its name
		}
		dir = filepath.Clean(target)
		if !filepath.IsAbs(target) {
			dir = filepath.Join(parent, target)
		}
	}
	return "", &fs.PathError{Op: "resolve", Path: dir, Err: syscall.ELOOP}
}

// IsOnTheWay reports whether the kernel would come to dir, a result of [Resolve], as it
// follows an absolute path and the links in it. It does not look into dir.
func IsOnTheWay(dir, path string) bool {
	at, names := "/", strings.Split(path, "/")
	for links := 0; len(names) > 0 && links <= maxLinks; {
		next := filepath.Join(at, names[0])
		names = names[1:]
		if next == dir {
			return true
		}
		target, err := os.Readlink(next)
		if errors.Is(err, syscall.EINVAL) { // it is no link
			at = next
			continue
		} else if err != nil {
			return false
		}
		links++
		if filepath.IsAbs(target) {
			at = "/"
		}
		names = append(strings.Split(target, "/"), names...)
	}
	return false
}

package local

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"
)

// root is the top of one store. A missing key counts as absent only while the root
// exists; otherwise it is a failure.
//
// It holds nothing open, so an automounter may unmount the store's filesystem
// while it is idle. That can come back under another device number.
type root struct {
	fs   *FS
	path string
	// device, mountPoint and wasEmpty are as they were when the store was opened.
	device     uint64
	mountPoint string
	wasEmpty   bool
	// filesystem is that of the top directory. Links and mounts may lead to others.
	filesystem *filesystem
	// current is what is at path, as it was last accepted.
	current atomic.Pointer[status]
	// hidesOpenFiles caches, by device, the result of the function of that name.
	hidesOpenFiles sync.Map
}

// openRoot returns the root at an absolute path, and what is there.
func openRoot(f *FS, path string) (*root, status, error) {
	top, err := stat(path)
	if err != nil {
		return nil, top, err
	}
	r := &root{fs: f, path: path}
	if top.kind == unix.S_IFDIR {
		r.wasEmpty = isEmpty(path)
		// Looking inside may have made an automounter mount something here.
		if top, err = stat(path); err != nil {
			return nil, top, err
		}
	}
	r.device, r.mountPoint = top.device, mountPointOf(path, top.device)
	r.filesystem = f.filesystemOf(path, top.device)
	r.current.Store(&top)
	return r, top, nil
}

// present fails unless the store's directory is there. It accepts one that was
// replaced or mounted again, but not the bare directory under a mount point, nor one
// that has become empty, where every chunk would pass for absent.
func (r *root) present() error {
	known := r.current.Load()
	top, err := stat(r.path)
	if err == nil && top.device == known.device && top.inode == known.inode && top.kind == known.kind {
		return nil
	}
	emptied := isEmpty(r.path) && !r.wasEmpty
	top, err = stat(r.path) // again, as in openRoot
	switch {
	case err != nil:
		return fmt.Errorf("the store is gone: %w", err)
	case mountPointOf(r.path, top.device) != r.mountPoint:
		return fmt.Errorf("the store is gone: %s is no longer on the filesystem that was mounted at %s", r.path, r.mountPoint)
	case emptied || top.kind != known.kind:
		return fmt.Errorf("the store is gone: %s is no longer the directory that was opened", r.path)
	}
	r.current.Store(&top)
	return nil
}

// stable gives a file on the store's filesystem the device number that this had
// at first, so that its version outlasts a remount.
func (r *root) stable(s status) status {
	if s.device == r.device {
		return s
	}
	if s.device != r.current.Load().device {
		_ = r.present() // which notices a remount
	}
	if s.device == r.current.Load().device {
		s.device = r.device
	}
	return s
}

// mountPointOf returns the highest directory at or above path that is on the same device.
func mountPointOf(path string, device uint64) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		path = resolved
	}
	for {
		parent := filepath.Dir(path)
		if above, err := stat(parent); err != nil || above.device != device || parent == path {
			return path
		}
		path = parent
	}
}

// isEmpty reports whether path is a directory that is known to hold nothing.
func isEmpty(path string) bool {
	handle, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return false
	}
	defer handle.Close()
	_, err = handle.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/internal/coarse"
)

// identity tells one version of a file from another. The change time is part
// of it because "cp -p" and "rsync --inplace" put the modification time back.
type identity struct {
	device, inode           uint64
	size, modified, changed int64
}

type status struct {
	identity
	kind     uint32
	unlinked bool
	access   store.Access
}

// info returns what directories and files have in common.
func (s status) info() store.Info {
	return store.Info{ModTime: time.Unix(0, s.modified), ChangeTime: time.Unix(0, s.changed), Access: s.access}
}

//nolint:unconvert // the fields' types differ between platforms
func statusOf(st *unix.Stat_t) status {
	mode := fs.FileMode(st.Mode).Perm()
	if st.Mode&unix.S_IFMT == unix.S_IFDIR {
		mode |= fs.ModeDir
	}
	return status{
		identity: identity{uint64(st.Dev), st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano()},
		kind:     uint32(st.Mode) & unix.S_IFMT,
		unlinked: st.Nlink == 0,
		access:   store.AccessOf(mode, st.Gid),
	}
}

func stat(path string) (status, error) {
	var st unix.Stat_t
	if err := uninterrupted(func() error { return unix.Stat(path, &st) }); err != nil {
		return status{}, &fs.PathError{Op: "stat", Path: path, Err: err}
	}
	return statusOf(&st), nil
}

// uninterrupted repeats a system call that a signal broke off, as network
// filesystems allow.
func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func (id identity) version() string {
	text := append(make([]byte, 0, 64), "file"...)
	for _, n := range [...]uint64{id.device, id.inode, uint64(id.size), uint64(id.modified), uint64(id.changed)} {
		text = strconv.AppendUint(append(text, ':'), n, 32)
	}
	return string(text)
}

// stamp returns the change time, with what it shows of the filesystem's clock.
func (id identity) stamp() coarse.Stamp {
	// A file server or another node may have set it, by a clock of its own.
	stamp := coarse.Stamp{Time: time.Unix(0, id.changed), Now: time.Now(), Skew: 2 * time.Second}
	switch {
	case id.changed%int64(2*time.Second) == 0:
		stamp.Tick = 2 * time.Second // FAT has only even seconds
	case id.changed%int64(time.Second) == 0:
		stamp.Tick = time.Second // as on Lustre
	default:
		// The kernel's clock ticks at least every 10 ms. A write sets the times
		// before it copies its bytes, so allow a nanosecond for each of those too.
		stamp.Tick = 10*time.Millisecond + min(time.Duration(id.size), 100*time.Millisecond)
	}
	return stamp
}

// file returns the regular file at path, which has just been found with that status.
func (r *root) file(path string, status status) (store.File, error) {
	found := &file{root: r, filesystem: r.filesystem, path: path, status: status}
	if status.device != r.device {
		found.filesystem = r.fs.filesystemOf(path, status.device)
	}
	// Opening a store has no context, and this waits for one tick at most.
	return r.fs.clock.Guard(context.Background(), found, r.fs.clock.TickEnd(status.stamp()))
}

type file struct {
	root       *root
	filesystem *filesystem
	path       string
	status     status
}

func (f *file) Info() store.Info {
	info := f.status.info()
	info.Size, info.Version = f.status.size, f.status.version()
	info.Local = f.filesystem.isLocal()
	return info
}

func (f *file) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	p, end := store.Clamp(p, off, f.status.size)
	if len(p) == 0 {
		return 0, end
	}
	if err := f.filesystem.beginRequest(ctx); err != nil {
		return 0, err
	}
	defer f.filesystem.endRequest()
	if err := f.read(p, off); err != nil {
		if isMissing(err) || errors.Is(err, unix.ESTALE) {
			err = store.ErrChanged
		}
		return 0, &fs.PathError{Op: "read", Path: f.path, Err: err}
	}
	return len(p), end
}

func (f *file) read(p []byte, off int64) error {
	held, err := openFiles.acquire(f)
	if err != nil {
		return err
	}
	wholeFile := int64(len(p)) == f.status.size
	defer openFiles.release(held, wholeFile)
	readErr := preadFull(held.fd, p, off)
	// A writer moves the times before it changes any byte, so checking them
	// afterwards covers what was just read.
	if err := f.verify(held.fd); err != nil {
		return err
	}
	return readErr
}

func preadFull(fd int, p []byte, off int64) error {
	for len(p) > 0 {
		var n int
		if err := uninterrupted(func() (err error) { n, err = unix.Pread(fd, p, off); return err }); err != nil {
			return err
		}
		if n == 0 {
			return fmt.Errorf("the file ends at byte %d, short of its stated size", off)
		}
		p, off = p[n:], off+int64(n)
	}
	return nil
}

// verify checks that fd is still this version.
func (f *file) verify(fd int) error {
	var st unix.Stat_t
	if err := uninterrupted(func() error { return unix.Fstat(fd, &st) }); err != nil {
		return err
	}
	now := f.root.stable(statusOf(&st))
	if now.unlinked {
		// Being replaced moved the change time, but left the bytes alone.
		now.changed = f.status.changed
	}
	if now.identity != f.status.identity {
		return store.ErrChanged
	}
	return nil
}

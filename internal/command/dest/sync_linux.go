package dest

import (
	"os"

	"golang.org/x/sys/unix"
)

// syncFilesystem starts and awaits the writeback of the filesystem at path. It
// reports whether that is known to cover every file and directory there.
func syncFilesystem(path string) (complete bool, err error) {
	dir, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer dir.Close()
	var filesystem unix.Statfs_t
	if err := unix.Fstatfs(int(dir.Fd()), &filesystem); err != nil {
		return false, os.NewSyscallError("examining "+path, err)
	}
	err = unix.Syncfs(int(dir.Fd()))
	if isUnsupported(err) {
		return false, nil
	}
	switch uint32(filesystem.Type) {
	case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC:
		complete = true
	}
	return complete, os.NewSyscallError("flushing "+path, err)
}

// checkWriteback returns the error, if any, of writing a file's pages. Unlike
// fsync it does not have the disk empty its cache once more.
func checkWriteback(path string) error {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd) //nolint:errcheck // read-only
	err = unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
	if isUnsupported(err) {
		return unix.Fsync(fd)
	}
	return err
}

// startFlush lets the disk work on a large file while the next ones are written.
// It is only a hint: a failure comes back in flush.
func startFlush(fd int) {
	const large = 1 << 20
	if size, _ := unix.Seek(fd, 0, unix.SEEK_END); size >= large {
		_ = unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE)
	}
}

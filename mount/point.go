package mount

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"

	"github.com/zarrfs/zarrfs/internal/sys/mountpoint"
)

const filesystemType = "fuse.zarrfs"

// mountAt returns the topmost mount at a resolved dir, or nil if that is not zarrfs.
func mountAt(dir string) (*mountinfo.Info, error) {
	mounts, err := mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) { return m.Mountpoint != dir, false })
	if len(mounts) == 0 || mounts[len(mounts)-1].FSType != filesystemType {
		return nil, err
	}
	return mounts[len(mounts)-1], err
}

func isMounted(dir string) (bool, error) {
	info, err := mountAt(dir)
	return info != nil, err
}

// IsWritable reports whether dir is a writable zarrfs mount. It asks the mount
// table, so it answers even if the mount does not.
func IsWritable(dir string) bool {
	dir, err := mountpoint.Resolve(dir)
	if err != nil {
		return false
	}
	info, _ := mountAt(dir)
	return info != nil && strings.HasPrefix(info.VFSOptions, "rw")
}

// isDead asks with statfs, the one call that the kernel never answers itself.
func isDead(dir string) bool {
	err := syscall.Statfs(dir, new(syscall.Statfs_t))
	return errors.Is(err, syscall.ENOTCONN) || errors.Is(err, syscall.ECONNABORTED)
}

// prepare checks that dir can be mounted on, and returns it resolved.
func prepare(given string, log *slog.Logger) (string, error) {
	dir, err := mountpoint.Resolve(given)
	if err != nil {
		return "", fmt.Errorf("cannot mount on %s: %w", given, err)
	}
	switch mounted, err := isMounted(dir); {
	case err != nil:
		return "", err
	case mounted && !isDead(dir):
		return "", fmt.Errorf("%s is already a zarrfs mount; run `zarrfs unmount` on it first", dir)
	case mounted:
		log.Warn("clearing the mount that a killed zarrfs left", "path", dir)
		if err := unmount(dir, true); err != nil {
			return "", err
		}
	}
	switch info, err := os.Stat(dir); {
	case errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("the mount point %s does not exist; create it with mkdir", dir)
	case err != nil:
		return "", err
	case !info.IsDir():
		return "", fmt.Errorf("the mount point %s is not a directory", dir)
	}
	return dir, nil
}

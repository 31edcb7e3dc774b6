package local

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zarrfs/zarrfs/store"
)

// isUnlisted reports whether List and Lookup leave out a name.
func isUnlisted(name string) bool { return name == store.WorkFolder || isTransient(name) }

// isFetchable reports whether Fetch may find key. It agrees with Lookup except
// about [store.WorkFolder].
func isFetchable(key string) bool {
	for name := range strings.SplitSeq(key, "/") {
		if isTransient(name) {
			return false
		}
	}
	return true
}

// isTransient reports whether a name is a by-product of writing or deleting, and no key.
func isTransient(name string) bool {
	return isHidden(name) || strings.HasPrefix(name, temporaryPrefix) || strings.HasPrefix(name, lockPrefix)
}

// NFS cannot delete or replace a file that is open on this machine. It hides the
// file under another name in the same directory instead, which is called a silly
// rename, and deletes it when it is closed. Until then neither that name nor the
// directory can be removed. libfuse and SMB do the same.

var hiddenName = regexp.MustCompile(`^\.(nfs[0-9A-Fa-f.]{4,}|fuse_hidden[0-9a-f]{16}|__smb[0-9A-Fa-f]{4,})$`)

// isHidden reports whether name is that of a deleted file that is still open.
func isHidden(name string) bool { return name != "" && name[0] == '.' && hiddenName.MatchString(name) }

// hidesOpenFiles reports whether the filesystem of fd may make silly renames.
func hidesOpenFiles(fd int) bool {
	const nfs, fuse, cifs, smb2 = 0x6969, 0x65735546, 0xff534d42, 0xfe534d42 // from statfs(2)
	var st unix.Statfs_t
	if err := uninterrupted(func() error { return unix.Fstatfs(fd, &st) }); err != nil {
		return true
	}
	return slices.Contains([]uint32{nfs, fuse, cifs, smb2}, uint32(st.Type)) //nolint:unconvert // the type differs between platforms
}

// removeDir removes an empty directory. If only hidden files are left in it, it
// waits for them: they go a moment after they are closed, not at once.
func removeDir(ctx context.Context, path string) error {
	const timeout = 2 * time.Second
	deadline := time.Now().Add(timeout)
	for pause := time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		err := pathError("remove", path, syscall.Rmdir(path))
		if !errors.Is(err, syscall.ENOTEMPTY) || !holdsOnlyHidden(path) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%w: another program still has a deleted file open there", err)
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

func holdsOnlyHidden(path string) bool {
	handle, err := os.Open(path)
	if err != nil {
		return false
	}
	defer handle.Close()
	names, _ := handle.Readdirnames(512) // if that fails, removing is tried again
	return !slices.ContainsFunc(names, func(name string) bool { return !isHidden(name) })
}

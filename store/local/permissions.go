package local

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// The extended attributes in which Linux keeps POSIX access control lists.
const (
	accessACL  = "system.posix_acl_access"
	defaultACL = "system.posix_acl_default"
)

// permissions say who may use a file or directory that is about to be made.
//
// A file that replaces another takes all of that one's. Anything new takes
// those of its neighbours, less the umask.
type permissions struct {
	mode         fs.FileMode
	owner, group int
	acl          []byte
	// replacing is set if they are those of a file that is being replaced.
	replacing bool
}

func permissionsOf(path string, info fs.FileInfo) permissions {
	st := info.Sys().(*syscall.Stat_t)
	return permissions{mode: info.Mode().Perm(), owner: int(st.Uid), group: int(st.Gid), acl: readACL(path, accessACL)}
}

func readACL(path, name string) []byte {
	size, err := unix.Getxattr(path, name, nil)
	if err != nil || size == 0 {
		return nil
	}
	acl := make([]byte, size)
	if size, err = unix.Getxattr(path, name, acl); err != nil {
		return nil
	}
	return acl[:size]
}

// permissionsForFile returns those of the file that is to be written at path.
func (r *root) permissionsForFile(path string) permissions {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		replaced := permissionsOf(path, info)
		replaced.replacing = true
		return replaced
	}
	parent := filepath.Dir(path)
	p, found := r.nearestKeys(parent)
	if !found {
		p = permissionsForDirIn(parent)
	}
	p.mode = p.mode&0o666 | 0o600
	return p.masked(parent)
}

// nearestKeys returns the permissions that the Zarr files nearest to dir have in
// common.
func (r *root) nearestKeys(dir string) (permissions, bool) {
	for ; len(dir) >= len(r.path) && !isCommonGround(dir); dir = filepath.Dir(dir) {
		if p, found := keysBelow(dir, 0); found {
			return p, true
		}
		if dir == r.path {
			break
		}
	}
	return permissions{}, false
}

// keysBelow returns the permissions common to a sample of the chunks in or below dir,
// or else those of its metadata files.
func keysBelow(dir string, depth int) (permissions, bool) {
	const maxDepth, maxBranches = 8, 2
	chunks, chunkDirs, documents := sample(dir)
	if p, found := commonPermissions(chunks); found {
		return p, true
	}
	// More than one, since the directory that is being written to may be among them.
	for _, below := range chunkDirs[:min(len(chunkDirs), maxBranches)] {
		if depth == maxDepth {
			break
		}
		if p, found := keysBelow(below, depth+1); found {
			return p, true
		}
	}
	return commonPermissions(documents)
}

// sample returns the paths of a few chunks, directories of chunks and metadata
// files in dir. Other files, such as a README, say nothing about the data.
func sample(dir string) (chunks, chunkDirs, documents []string) {
	const maxEntries, maxOfAKind = 64, 4
	handle, err := os.Open(dir)
	if err != nil {
		return nil, nil, nil
	}
	defer handle.Close()
	entries, _ := handle.ReadDir(maxEntries) // what could not be read is not sampled
	for _, entry := range entries {
		var kind *[]string
		switch name := entry.Name(); {
		case chunkname.Is(name) && entry.IsDir():
			kind = &chunkDirs
		case chunkname.Is(name) && entry.Type().IsRegular():
			kind = &chunks
		case meta.IsNodeKey(name):
			kind = &documents
		}
		if kind != nil && len(*kind) < maxOfAKind {
			*kind = append(*kind, filepath.Join(dir, entry.Name()))
		}
	}
	return chunks, chunkDirs, documents
}

// commonPermissions returns what all of the paths that exist allow.
func commonPermissions(paths []string) (common permissions, found bool) {
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		p := permissionsOf(path, info)
		if !found {
			common, found = p, true
		}
		common.mode &= p.mode
		if p.group != common.group {
			common.mode = withoutGroup(common.mode)
		}
	}
	return common, found
}

// permissionsForDirIn returns those of a new directory in parent.
func permissionsForDirIn(parent string) permissions {
	_, siblings, _ := sample(parent)
	if len(siblings) == 0 {
		siblings = []string{parent}
	}
	p, found := commonPermissions(siblings)
	if !found || isCommonGround(parent) {
		p = permissions{mode: 0o777}
	}
	p.mode |= 0o700
	return p.masked(parent)
}

// isCommonGround reports whether dir is sticky and writable by all, like /tmp. The
// files there belong to unrelated users, so their permissions are no model for new
// ones.
func isCommonGround(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&fs.ModeSticky != 0 && info.Mode()&0o002 != 0
}

// masked applies the umask for something new in parent. A team's right to write
// survives it as long as its right to read does, or the usual umask of 022 would
// shut the team out of each new directory.
func (p permissions) masked(parent string) permissions {
	if p.isPublic() || readACL(parent, defaultACL) != nil {
		return p // the kernel applies the umask, or the list that stands in for it
	}
	mask := umask()
	if mask&0o040 == 0 && p.mode&0o002 == 0 {
		mask &^= 0o020
	}
	p.mode &^= mask
	return p
}

// umask reads the process's umask without changing it, where Linux allows that.
func umask() fs.FileMode {
	status, _ := os.ReadFile("/proc/self/status")
	for line := range strings.Lines(string(status)) {
		if text, found := strings.CutPrefix(line, "Umask:"); found {
			if mask, err := strconv.ParseUint(strings.TrimSpace(text), 8, 32); err == nil {
				return fs.FileMode(mask)
			}
		}
	}
	mask := syscall.Umask(0o077)
	syscall.Umask(mask)
	return fs.FileMode(mask)
}

// withoutGroup leaves to the group and to others only what both may do, which
// is safe whichever group the file has.
func withoutGroup(mode fs.FileMode) fs.FileMode {
	both := mode >> 3 & mode & 0o007
	return mode&0o700 | both<<3 | both
}

// isPublic reports whether creating with the mode is all that it takes.
func (p permissions) isPublic() bool {
	return !p.replacing && p.acl == nil && p.mode&0o004 != 0 && p.mode == withoutGroup(p.mode)
}

// initialMode is the mode to create with, before the group is set. It gives the group
// no more than others, because whoever opened the file in that moment could read all
// that is written to it later.
func (p permissions) initialMode() fs.FileMode {
	if p.acl != nil {
		return p.mode&0o700 | 0o600
	}
	return withoutGroup(p.mode) | 0o600
}

// apply gives the permissions to what was just created with initialMode.
func (p permissions) apply(file *os.File) error {
	if p.isPublic() {
		return nil
	}
	info, err := file.Stat()
	if err != nil {
		return err
	}
	st, mode := info.Sys().(*syscall.Stat_t), p.mode
	if int(st.Uid) != p.owner && os.Geteuid() == 0 {
		_ = file.Chown(p.owner, -1) // a file server may refuse even root
	}
	hasGroup := int(st.Gid) == p.group || file.Chown(-1, p.group) == nil
	if !hasGroup {
		mode = withoutGroup(mode)
	}
	switch {
	case p.acl != nil && (!hasGroup || unix.Fsetxattr(int(file.Fd()), accessACL, p.acl, 0) != nil):
		mode &= 0o700 // the group's bits were the list's mask, and the list may have shut users out
	case p.acl == nil && p.replacing:
		_ = unix.Fremovexattr(int(file.Fd()), accessACL) // one that was inherited, if any
	}
	if p.acl == nil && mode == info.Mode().Perm() {
		return nil
	}
	err = file.Chmod(mode | info.Mode()&fs.ModeSetgid)
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) {
		return nil // a filesystem without modes, such as FAT
	}
	return err
}

// createFile creates a file that is never more readable than p allows.
func (p permissions) createFile(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, p.initialMode())
	if err != nil {
		return nil, err
	}
	if err := p.apply(file); err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(path))
	}
	return file, nil
}

// createDir is createFile for a directory.
func (p permissions) createDir(path string) error {
	if err := os.Mkdir(path, p.initialMode()); err != nil || p.isPublic() {
		return err
	}
	handle, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY|syscall.O_NOFOLLOW, 0)
	if err == nil {
		err = errors.Join(p.apply(handle), handle.Close())
	}
	if err != nil {
		_ = syscall.Rmdir(path)
	}
	return err
}

package local_test

import (
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
)

// otherGroup returns a group that this process may give to its files, not its own if it can.
func otherGroup() int {
	if os.Geteuid() == 0 {
		return 4242
	}
	return slices.Max(append(testenv.Must(os.Getgroups()), os.Getegid()))
}

// eachNode visits top and all below it.
func eachNode(t *testing.T, top string, visit func(path string, info fs.FileInfo)) {
	t.Helper()
	testenv.Check(t, filepath.Walk(top, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			visit(path, info)
		}
		return err
	}))
}

func setUmask(t *testing.T, mask int) {
	previous := syscall.Umask(mask)
	t.Cleanup(func() { syscall.Umask(previous) })
}

func TestWritesKeepAStoresPermissions(t *testing.T) {
	setUmask(t, 0o022)
	group := otherGroup()
	for name, modes := range map[string]struct{ dirs, files fs.FileMode }{
		"private": {0o700, 0o600}, "private files": {0o755, 0o600}, "team": {0o770, 0o660},
		"team that reads": {0o750, 0o640}, "public team": {0o775, 0o664},
	} {
		t.Run(name, func(t *testing.T) {
			top, dir := open(t, map[string][]byte{"a/zarr.json": nil, "a/c/0/0": nil, "a/c/0/1": nil})
			modeOf := func(info fs.FileInfo) fs.FileMode {
				if info.IsDir() {
					return modes.dirs
				}
				return modes.files
			}
			eachNode(t, top, func(path string, info fs.FileInfo) {
				testenv.Check(t, errors.Join(os.Chown(path, -1, group), os.Chmod(path, modeOf(info))))
			})
			check := func(io.Writer) error {
				eachNode(t, top, func(path string, info fs.FileInfo) {
					gid := int(info.Sys().(*syscall.Stat_t).Gid)
					if got := info.Mode().Perm(); got != modeOf(info) || gid != group && got>>3&7 != got&7 {
						t.Errorf("%s has mode %o and group %d", path, got, gid)
					}
				})
				return nil
			}
			version := testenv.Must(store.Stat(t.Context(), dir, "a/c/0/1")).Info().Version
			for key, condition := range map[string]store.Condition{
				"a/c/0/0": {}, "a/c/0/1": {Version: version}, "a/c/0/2": {}, "a/c/1/0": {Absent: true},
			} {
				testenv.Check(t, store.Put(t.Context(), dir, key, condition, check)) // which sees the temporaries too
			}
			_ = check(nil)
		})
	}
}

func TestOnlyNewFilesHeedTheUmask(t *testing.T) {
	top, dir := open(t, map[string][]byte{"0": nil})
	testenv.Check(t, os.Chmod(filepath.Join(top, "0"), 0o664))
	setUmask(t, 0o077)
	for key, want := range map[string]fs.FileMode{"0": 0o664, "1": 0o600} {
		testenv.Check(t, store.PutBytes(t.Context(), dir, key, store.Condition{}, nil))
		if got := testenv.Must(os.Stat(filepath.Join(top, key))).Mode(); got != want {
			t.Errorf("%s has mode %o, want %o", key, got, want)
		}
	}
}

// The group's bits of a file with a list are its mask. Without the list they would let the group in.
func TestWritesKeepAnAccessControlList(t *testing.T) {
	const name, version, anyID = "system.posix_acl_access", 2, 1<<32 - 1
	type entry struct {
		Tag, Rights uint16
		ID          uint32
	}
	// user::rw- user:4242:r-- group::--- mask::r-- other::---
	acl := testenv.Must(binary.Append([]byte{version, 0, 0, 0}, binary.LittleEndian,
		[]entry{{0x01, 6, anyID}, {0x02, 4, 4242}, {0x04, 0, anyID}, {0x10, 4, anyID}, {0x20, 0, anyID}}))
	setUmask(t, 0o022)
	top, dir := open(t, map[string][]byte{"0": nil})
	if err := unix.Setxattr(filepath.Join(top, "0"), name, acl, 0); err != nil {
		testenv.Lacking(t, "a filesystem with access control lists")
	}
	for _, key := range []string{"0", "1"} {
		testenv.Check(t, store.PutBytes(t.Context(), dir, key, store.Condition{}, nil))
		got := make([]byte, len(acl))
		if _, err := unix.Getxattr(filepath.Join(top, key), name, got); err != nil || !slices.Equal(got, acl) {
			t.Errorf("%s has the list %x: %v", key, got, err)
		}
	}
}

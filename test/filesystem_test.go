//go:build integration

package test

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

func open(t testing.TB, path ...string) *os.File {
	t.Helper()
	file, err := os.Open(filepath.Join(path...))
	testenv.Check(t, err)
	t.Cleanup(func() { file.Close() })
	return file
}

func stat(t testing.TB, path ...string) (st unix.Stat_t) {
	t.Helper()
	testenv.Check(t, unix.Stat(filepath.Join(path...), &st))
	return st
}

func TestAttributes(t *testing.T) {
	source := sampleStore(t)
	dir, again := mountSource(t, source), mountSource(t, source)
	chunk := stat(t, dir, "a/c/1")
	if chunk.Size != sampleChunkSize || chunk.Blocks*512 < chunk.Size || chunk.Nlink != 1 || chunk.Mtim != stat(t, source, "a/c/0").Mtim {
		t.Errorf("%+v", chunk)
	}
	if chunk.Ino != stat(t, again, "a/c/1").Ino || chunk.Ino == stat(t, dir, "a/c/0").Ino {
		t.Error("inode numbers differ between mounts, or repeat within one")
	}
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil || fs.Blocks == 0 || fs.Namelen != 255 || fs.Flags&unix.ST_RDONLY == 0 {
		t.Errorf("%+v, %v", fs, err)
	}
	for _, absent := range []string{"a/c/3", "a/c/4", "a/c/6", "a/c/01", "a/.zarray"} {
		wantErrno(t, filepath.Join(dir, absent), syscall.ENOENT)
	}
	getfattr := testenv.Program(t, "getfattr")
	for _, shown := range []string{dir, mountSource(t, source, "--view", "store")} {
		wantText(t, testenv.Run(t, getfattr, "-d", "-e", "text", shown+"/a"),
			`user.zarr.shape="[6291456]"`, `user.zarr.dtype="uint8"`, `user.zarr.attributes="{\"units\":`)
	}
}

func TestChangesAreRefused(t *testing.T) {
	wantReadOnly(t, mountSource(t, sampleStore(t)))
}

func wantReadOnly(t *testing.T, dir string) {
	t.Helper()
	chunk := dir + "/a/c/0"
	_, openErr := os.OpenFile(chunk, os.O_RDWR, 0)
	for i, err := range []error{
		openErr, os.WriteFile(dir+"/new", nil, 0o644), os.Mkdir(dir+"/new", 0o755), unix.Unlink(chunk),
		os.Rename(chunk, dir+"/new"), os.Truncate(chunk, 0), os.Chmod(chunk, 0o600), os.Symlink("a", dir+"/new"),
	} {
		if !errors.Is(err, syscall.EROFS) {
			t.Errorf("change %d: %v", i, err)
		}
	}
}

func TestSharedMappingsAndLocks(t *testing.T) {
	dir := mountSource(t, sampleStore(t))
	first, second := open(t, dir, "a/c/1"), open(t, dir, "a/c/1")
	mapped, err := unix.Mmap(int(first.Fd()), 0, sampleChunkSize, unix.PROT_READ, unix.MAP_SHARED)
	testenv.Check(t, err)
	if !bytes.Equal(mapped, sampleChunk('b')) {
		t.Error("wrong bytes in the mapping")
	}
	testenv.Check(t, unix.Munmap(mapped))

	testenv.Check(t, unix.Flock(int(first.Fd()), unix.LOCK_EX))
	if err := unix.Flock(int(second.Fd()), unix.LOCK_SH|unix.LOCK_NB); !errors.Is(err, unix.EWOULDBLOCK) {
		t.Errorf("second flock: %v", err)
	}
	testenv.Check(t, unix.FcntlFlock(first.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK}))
	probe := unix.Flock_t{Type: unix.F_WRLCK}
	if err := unix.FcntlFlock(second.Fd(), unix.F_OFD_GETLK, &probe); err != nil || probe.Type != unix.F_RDLCK {
		t.Errorf("fcntl sees %+v, %v", probe, err)
	}
}

func TestListingsSeek(t *testing.T) {
	const count = 3000
	source := testenv.WriteFiles(t, t.TempDir(), map[string][]byte{
		"zarr.json": shardedDocument("3000", "3000", "1"),
		"c/0":       packShard(slices.Repeat([][]byte{{1}}, count)...),
	})
	listing := open(t, mountSource(t, source), "c")
	rest := func() (names []string, offsets []int64) {
		buffer := make([]byte, 700) // smaller than the kernel's, which then asks again
		for {
			n, err := unix.ReadDirent(int(listing.Fd()), buffer)
			testenv.Check(t, err)
			if n == 0 {
				return names, offsets
			}
			_, _, names = unix.ParseDirent(buffer[:n], -1, names)
			offset, err := unix.Seek(int(listing.Fd()), 0, io.SeekCurrent)
			testenv.Check(t, err)
			offsets = append(offsets, offset, int64(len(names)))
		}
	}
	all, offsets := rest()
	if len(all) != count || len(slices.Compact(slices.Sorted(slices.Values(all)))) != count {
		t.Fatalf("%d names", len(all))
	}
	for _, at := range []int{40, 2, 100} {
		_, err := unix.Seek(int(listing.Fd()), offsets[at], io.SeekStart)
		testenv.Check(t, err)
		if got, _ := rest(); !slices.Equal(got, all[offsets[at+1]:]) {
			t.Errorf("after seeking to %d: %d names", offsets[at], len(got))
		}
	}
}

func TestUsualToolsCopyTheTree(t *testing.T) {
	source := testenv.CaseSource(t, "xarray-cf-v3")
	if !maps.EqualFunc(readTree(t, mountSource(t, source, "--view", "store")), readTree(t, source), bytes.Equal) {
		t.Error("the store view differs from the source")
	}
	dir := mountSource(t, source)
	want := readTree(t, dir)
	testenv.Program(t, "rsync")
	for _, script := range []string{`cp -r "$0/." "$1"`, `cp -a "$0/." "$1"`, `tar -C "$0" -cS . | tar -C "$1" -x`, `rsync -aX "$0/" "$1"`} {
		copied := t.TempDir()
		testenv.Run(t, "bash", "-o", "pipefail", "-c", script, dir, copied)
		if !maps.EqualFunc(readTree(t, copied), want, bytes.Equal) {
			t.Errorf("%s made another tree", script)
		}
	}
	if found := testenv.Run(t, "find", dir, "-type", "f", "-size", "+0", "-printf", "x"); len(found) != len(want) {
		t.Errorf("find saw %d of %d files", len(found), len(want))
	}
	wantText(t, testenv.Run(t, "du", "-sh", mountSource(t, sampleStore(t))), "3.1M")
}

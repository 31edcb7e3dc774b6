//go:build integration

package mount_test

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
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestAttributes(t *testing.T) {
	t.Parallel()
	source := e2e.SampleStore(t)
	dir, again := e2e.Mount(t, source), e2e.Mount(t, source)
	chunk := e2e.Stat(t, dir, "a/c/1")
	if chunk.Size != e2e.SampleChunkSize || chunk.Blocks*512 < chunk.Size || chunk.Nlink != 1 || chunk.Mtim != e2e.Stat(t, source, "a/c/0").Mtim {
		t.Errorf("%+v", chunk)
	}
	if chunk.Ino != e2e.Stat(t, again, "a/c/1").Ino || chunk.Ino == e2e.Stat(t, dir, "a/c/0").Ino {
		t.Error("inode numbers differ between mounts, or repeat within one")
	}
	var fs unix.Statfs_t
	if err := unix.Statfs(dir, &fs); err != nil || fs.Blocks == 0 || fs.Namelen != 255 || fs.Flags&unix.ST_RDONLY == 0 {
		t.Errorf("%+v, %v", fs, err)
	}
	for _, absent := range []string{"a/c/3", "a/c/4", "a/c/6", "a/c/01", "a/.zarray"} {
		e2e.WantErrno(t, filepath.Join(dir, absent), syscall.ENOENT)
	}
	getfattr := testenv.Program(t, "getfattr")
	for _, shown := range []string{dir, e2e.Mount(t, source, "--view", "store")} {
		e2e.WantText(t, e2e.Output(t, getfattr, "-d", "-e", "text", shown+"/a"),
			`user.zarr.shape="[6291456]"`, `user.zarr.dtype="uint8"`, `user.zarr.attributes="{\"units\":`)
	}
}

func TestChangesAreRefused(t *testing.T) {
	t.Parallel()
	wantReadOnly(t, e2e.Mount(t, e2e.SampleStore(t)))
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
	t.Parallel()
	dir := e2e.Mount(t, e2e.SampleStore(t))
	first, second := e2e.Open(t, dir, "a/c/1"), e2e.Open(t, dir, "a/c/1")
	mapped, err := unix.Mmap(int(first.Fd()), 0, e2e.SampleChunkSize, unix.PROT_READ, unix.MAP_SHARED)
	testenv.Check(t, err)
	if !bytes.Equal(mapped, e2e.SampleChunk('b')) {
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
	t.Parallel()
	const count = 3000
	source := testenv.WriteFiles(t, t.TempDir(), map[string][]byte{
		"zarr.json": e2e.ShardedArray("3000", "3000", "1"),
		"c/0":       e2e.PackShard(slices.Repeat([][]byte{{1}}, count)...),
	})
	listing := e2e.Open(t, e2e.Mount(t, source), "c")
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
	t.Parallel()
	source := testenv.CaseSource(t, "xarray-cf-v3")
	if !maps.EqualFunc(e2e.ReadTree(t, e2e.Mount(t, source, "--view", "store")), e2e.ReadTree(t, source), bytes.Equal) {
		t.Error("the store view differs from the source")
	}
	dir := e2e.Mount(t, source)
	want := e2e.ReadTree(t, dir)
	testenv.Program(t, "rsync")
	for _, script := range []string{`cp -r "$0/." "$1"`, `cp -a "$0/." "$1"`, `tar -C "$0" -cS . | tar -C "$1" -x`, `rsync -aX "$0/" "$1"`} {
		copied := t.TempDir()
		e2e.Output(t, "bash", "-o", "pipefail", "-c", script, dir, copied)
		if !maps.EqualFunc(e2e.ReadTree(t, copied), want, bytes.Equal) {
			t.Errorf("%s made another tree", script)
		}
	}
	if found := e2e.Output(t, "find", dir, "-type", "f", "-size", "+0", "-printf", "x"); len(found) != len(want) {
		t.Errorf("find saw %d of %d files", len(found), len(want))
	}
	e2e.WantText(t, e2e.Output(t, "du", "-sh", e2e.Mount(t, e2e.SampleStore(t))), "3.1M")
}

package fsnode

// These tests call the handlers as the kernel would, without one.

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"log/slog"
	"slices"
	"syscall"
	"testing"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
)

const root = fuse.FUSE_ROOT_ID

// A kernel sends requests to a filesystem.
type kernel struct {
	*testing.T
	fs       *FS
	handlers fuse.RawFileSystem
}

func newKernel(t *testing.T, tree store.Dir, options Options) kernel {
	options.Log = slog.New(slog.DiscardHandler)
	fs := New(tree, options)
	return kernel{t, fs, fs.Raw()}
}

func header(id uint64) fuse.InHeader { return fuse.InHeader{NodeId: id} }

func (k kernel) want(status fuse.Status, errno syscall.Errno) {
	k.Helper()
	if status != fuse.Status(errno) {
		k.Fatalf("got %v, want %v", status, fuse.Status(errno))
	}
}

func (k kernel) tryLookup(parent uint64, name string) (out fuse.EntryOut, _ fuse.Status) {
	in := header(parent)
	status := k.handlers.Lookup(nil, &in, name, &out)
	return out, status
}

func (k kernel) lookup(parent uint64, name string) fuse.EntryOut {
	k.Helper()
	out, status := k.tryLookup(parent, name)
	k.want(status, 0)
	return out
}

func (k kernel) open(id uint64, flags uint32) (out fuse.OpenOut, _ fuse.Status) {
	status := k.handlers.Open(nil, &fuse.OpenIn{InHeader: header(id), Flags: flags}, &out)
	return out, status
}

func (k kernel) read(id, offset uint64) (string, fuse.Status) {
	buffer := make([]byte, 100)
	result, status := k.handlers.Read(nil, &fuse.ReadIn{InHeader: header(id), Offset: offset, Size: 100}, buffer)
	if !status.Ok() {
		return "", status
	}
	data, status := result.Bytes(buffer)
	return string(data), status
}

func TestEachVersionOfAFileIsAnInode(t *testing.T) {
	source := zarrtest.NewStore(map[string][]byte{"file": []byte("old")})
	k := newKernel(t, source, Options{})
	old := k.lookup(root, "file")
	if again := k.lookup(root, "file"); again.NodeId != old.NodeId {
		t.Error("an unchanged file got another inode")
	}
	source.Write(t, map[string][]byte{"file": []byte("newer")})
	newer := k.lookup(root, "file")
	if newer.NodeId == old.NodeId || newer.Ino == old.Ino || newer.Size != 5 {
		t.Errorf("the new version is %v, and the old %v", &newer, &old)
	}
	_, status := k.read(old.NodeId, 0)
	k.want(status, syscall.ESTALE)
	if got, _ := k.read(newer.NodeId, 2); got != "wer" {
		t.Errorf("read %q", got)
	}

	for i, id := range []uint64{old.NodeId, old.NodeId, newer.NodeId} {
		if got, want := k.fs.Stats().Inodes, []int64{3, 3, 2}[i]; got != want {
			t.Errorf("after %d lookups were forgotten there are %d inodes, want %d", i, got, want)
		}
		k.handlers.Forget(id, 1)
	}
	table := k.fs.raw.inodes
	if len(table.byID) != 1 || len(table.byPlace)+len(table.superseded)+table.byID[root].children != 0 {
		t.Errorf("the table keeps %+v", table)
	}
	if last := k.lookup(root, "file"); last.Ino != old.Ino || last.NodeId <= newer.NodeId {
		t.Errorf("a forgotten file came back as %v", &last)
	}
}

func TestOnlyChildlessInodesArePruned(t *testing.T) {
	k := newKernel(t, memory.New(map[string][]byte{"full/file": nil, "empty/file": nil}), Options{MaxInodes: 1})
	k.lookup(k.lookup(root, "full").NodeId, "file")
	k.lookup(root, "empty")
	for dirsToo, want := range map[bool]string{true: "[empty full/file]", false: "[full/file]"} {
		var paths []string
		for _, in := range k.fs.raw.inodes.surplus(func(*inode) bool { return dirsToo }) {
			paths = append(paths, in.path())
		}
		slices.Sort(paths)
		if fmt.Sprint(paths) != want {
			t.Errorf("would prune %v, want %s", paths, want)
		}
	}
}

// A failingDir fails every lookup, and a listing after those of the Dir.
type failingDir struct {
	store.Dir
	err error
}

func (d failingDir) Lookup(context.Context, string) (store.Node, error) { return nil, d.err }

func (d failingDir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for entry, err := range d.Dir.List(ctx) {
			if !yield(entry, err) {
				return
			}
		}
		yield(store.Entry{}, d.err)
	}
}

func TestNoFailurePassesForAnAbsence(t *testing.T) {
	for err, errno := range map[error]syscall.Errno{
		syscall.ENOENT:       syscall.EIO,
		syscall.ENOTDIR:      syscall.EIO,
		syscall.EISDIR:       syscall.EIO,
		syscall.ENOSYS:       syscall.EIO,
		fs.ErrNotExist:       syscall.EIO,
		context.Canceled:     syscall.EIO,
		fs.ErrPermission:     syscall.EACCES,
		store.ErrUnlistable:  syscall.EACCES,
		store.ErrChanged:     syscall.ESTALE,
		syscall.ENAMETOOLONG: syscall.ENAMETOOLONG,
	} {
		k := newKernel(t, failingDir{memory.New(nil), fmt.Errorf("wrapped: %w", err)}, Options{})
		if _, status := k.tryLookup(root, "name"); status != fuse.Status(errno) || k.fs.Stats().Errors != 1 {
			t.Errorf("%v gave %v, want %v", err, status, errno)
		}
	}
	if absent := newKernel(t, memory.New(nil), Options{}).lookup(root, "name"); absent.NodeId != 0 {
		t.Errorf("an absent name is %v", &absent)
	}
}

func TestWritersLearnWhatTheyCanActOn(t *testing.T) {
	fs := writableFS{newKernel(t, memory.New(nil), Options{}).fs.raw}
	for err, errno := range map[error]syscall.Errno{
		syscall.ENOSPC:                     syscall.ENOSPC,
		syscall.EDQUOT:                     syscall.EDQUOT,
		syscall.ENOENT:                     syscall.EIO,
		store.ErrReadOnly:                  syscall.EROFS,
		vfs.Refusal{Errno: syscall.EEXIST}: syscall.EEXIST,
		vfs.Refusal{Errno: syscall.EINVAL, Reason: "why"}: syscall.EINVAL,
	} {
		if got := fs.writeFailure(t.Context(), "write", place{}, fmt.Errorf("wrapped: %w", err)); got != fuse.Status(errno) {
			t.Errorf("%v gave %v, want %v", err, got, errno)
		}
	}
}

func (k kernel) openDir() uint64 {
	var out fuse.OpenOut
	k.want(k.handlers.OpenDir(nil, &fuse.OpenIn{InHeader: header(root)}, &out), 0)
	k.Cleanup(func() { k.handlers.ReleaseDir(&fuse.ReleaseIn{Fh: out.Fh}) })
	return out.Fh
}

// readDir returns the names from an offset on, as many as fit a reply of four short ones.
func (k kernel) readDir(handle, offset uint64) (names []string, _ fuse.Status) {
	const headerSize, lengthAt, entrySize = 24, 16, 32
	reply := make([]byte, 4*entrySize)
	status := k.handlers.ReadDir(nil, &fuse.ReadIn{InHeader: header(root), Fh: handle, Offset: offset}, fuse.NewDirEntryList(reply, offset))
	for entry := range slices.Chunk(reply, entrySize) {
		if length := binary.NativeEndian.Uint32(entry[lengthAt:]); length > 0 {
			names = append(names, string(entry[headerSize:][:length]))
		}
	}
	return names, status
}

func letters() store.Dir {
	files := map[string][]byte{}
	for _, letter := range "abcdefgh" {
		files[string(letter)] = nil
	}
	return memory.New(files)
}

func TestAListingCanSeekAnywhere(t *testing.T) {
	k := newKernel(t, letters(), Options{})
	all := []string{".", ".."}
	for entry := range letters().List(t.Context()) {
		all = append(all, entry.Name)
	}
	handle := k.openDir()
	for _, offset := range []int{0, 4, 6, 9, 10, 3, 0, 99, 8} {
		got, status := k.readDir(handle, uint64(offset))
		k.want(status, 0)
		if want := all[min(offset, len(all)):min(offset+4, len(all))]; !slices.Equal(got, want) {
			t.Errorf("from %d: %q, want %q", offset, got, want)
		}
	}
}

func TestAListingThatFailsDoesNotEndQuietly(t *testing.T) {
	k := newKernel(t, failingDir{letters(), errors.New("broken")}, Options{})
	handle := k.openDir()
	if last, status := k.readDir(handle, 8); len(last) != 2 || !status.Ok() {
		t.Errorf("the last names are %q: %v", last, status)
	}
	for range 2 {
		_, status := k.readDir(handle, 10)
		k.want(status, syscall.EIO)
	}
}

// A streamingDir has a file of every name, and the one called "large" streams.
type streamingDir struct{ store.Dir }

type streamingFile struct{ store.File }

func (streamingFile) PrefersStreaming() bool { return true }

func (d streamingDir) Lookup(ctx context.Context, name string) (store.Node, error) {
	file := testenv.Must(store.Stat(ctx, d.Dir, "a"))
	if name == "large" {
		return streamingFile{file}, nil
	}
	return file, nil
}

func TestOpensAreSkippedOnlyWhereNothingStreams(t *testing.T) {
	for _, c := range []struct {
		first, then string
		skipped     bool
	}{{"0", "0", true}, {"0", "zarr.json", false}, {"large", "0", false}} {
		k := newKernel(t, streamingDir{letters()}, Options{SkipOpen: true})
		k.fs.raw.kernelFlags = fuse.CAP_NO_OPEN_SUPPORT | fuse.CAP_DIRECT_IO_ALLOW_MMAP
		out, status := k.open(k.lookup(root, c.first).NodeId, syscall.O_RDONLY)
		if direct := out.OpenFlags&fuse.FOPEN_DIRECT_IO != 0; direct != (c.first == "large") {
			t.Errorf("%s has direct I/O: %t", c.first, direct)
		}
		id := k.lookup(root, c.then).NodeId
		for range 2 * smallOpensBeforeSkipping {
			_, status = k.open(id, syscall.O_RDONLY)
		}
		if (status == fuse.ENOSYS) != c.skipped {
			t.Errorf("%+v: %v", c, status)
		}
	}
}

func TestAReadOnlyTreeRefusesChanges(t *testing.T) {
	k := newKernel(t, letters(), Options{})
	_, status := k.open(k.lookup(root, "a").NodeId, syscall.O_RDWR)
	k.want(status, syscall.EROFS)
	in := header(root)
	k.want(k.handlers.Unlink(nil, &in, "a"), syscall.EROFS)
}

func TestControlsAnswerTheOwnerAtTheRoot(t *testing.T) {
	answer := func(context.Context) (string, error) { return "answer", nil }
	k := newKernel(t, letters(), Options{Controls: map[string]func(context.Context) (string, error){"ask": answer}})
	ask := func(id uint64, uid uint32, room int) (uint32, fuse.Status) {
		in := header(id)
		in.Uid = uid
		return k.handlers.GetXAttr(nil, &in, ControlPrefix+"ask", make([]byte, room))
	}
	for room, want := range map[int]fuse.Status{0: fuse.ERANGE, 10: fuse.OK} {
		if size, status := ask(root, 0, room); size != 6 || status != want {
			t.Errorf("with room for %d bytes: %d, %v", room, size, status)
		}
	}
	_, status := ask(root, uint32(syscall.Geteuid())+1, 10)
	k.want(status, syscall.EACCES)
	_, status = ask(k.lookup(root, "a").NodeId, 0, 10)
	k.want(status, syscall.Errno(fuse.ENOATTR))
}

func TestAFileThatIsMappedGetsNoDirectIO(t *testing.T) {
	k := newKernel(t, streamingDir{letters()}, Options{})
	k.fs.raw.kernelFlags = fuse.CAP_DIRECT_IO_ALLOW_MMAP
	id := k.lookup(root, "large").NodeId
	for _, c := range []struct {
		readFlags uint32
		direct    bool
	}{{fuse.READ_LOCKOWNER, true}, {0, false}} {
		_, status := k.handlers.Read(nil, &fuse.ReadIn{InHeader: header(id), Size: 1, ReadFlags: c.readFlags}, make([]byte, 1))
		k.want(status, 0)
		out, _ := k.open(id, syscall.O_RDONLY)
		if direct := out.OpenFlags&fuse.FOPEN_DIRECT_IO != 0; direct != c.direct {
			t.Errorf("after a read with flags %d, direct I/O is %t", c.readFlags, direct)
		}
	}
}

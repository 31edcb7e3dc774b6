//go:build linux

package mount

// These tests mount nothing. Those that do are in test/.

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
)

func TestABadMountPointIsExplained(t *testing.T) {
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"file": ""})
	for name, want := range map[string]string{"absent": "create it with mkdir", "file": "is not a directory"} {
		_, err := New(filepath.Join(dir, name), memory.New(nil), Options{})
		testenv.WantFailure(t, err, want)
	}
}

func TestAnOrdinaryDirectoryIsNoMount(t *testing.T) {
	dir := t.TempDir()
	for _, err := range []error{Unmount(t.Context(), dir, true), Sync(t.Context(), dir, ""), ReadStatus(t.Context(), dir, new(any))} {
		testenv.WantFailure(t, err, "is not a zarrfs mount")
	}
	if IsWritable(dir) {
		t.Error("it passes for a writable mount")
	}
}

func TestModesArePrivateUnlessTheMountIsGivenToOthers(t *testing.T) {
	private, other := store.Access{Readers: store.OwnerOnly}, uint32(os.Getuid()+1)
	for _, c := range []struct {
		options Options
		umask   uint32
		shows   bool
	}{
		{Options{}, 0o022, true},
		{Options{Access: private}, 0o077, true},
		{Options{Access: store.Access{Readers: store.OwnerAndGroup, Group: uint32(os.Getgid())}}, 0o027, true},
		{Options{Access: private, AllowOther: true}, 0o022, false},
		{Options{Access: private, UID: &other}, 0o022, false},
	} {
		if got := new(Mount).nodeOptions(c.options); got.Umask != c.umask || got.ShowAccess != c.shows {
			t.Errorf("%+v: umask %#o, ShowAccess %v", c.options, got.Umask, got.ShowAccess)
		}
	}
}

func TestTheKernelIsToldWhetherAMountIsWritable(t *testing.T) {
	options := Options{Log: slog.Default()}
	for m, mode := range map[*Mount]string{{dir: "dir"}: "ro", {dir: "dir", writable: &fakeRoot{}}: "rw"} {
		got := m.fuseOptions(options)
		if !slices.Equal(got.Options, []string{mode, "default_permissions"}) || (got.DirectMountFlags&syscall.MS_RDONLY != 0) != (mode == "ro") {
			t.Errorf("%s: options %q, flags %#x", mode, got.Options, got.DirectMountFlags)
		}
	}
	options.SmallFiles = true
	if new(Mount).nodeOptions(options).SkipOpen {
		t.Error("opens are skipped on a descriptor that may be mounted writable")
	}
}

func TestASourceNameCannotAddMountOptions(t *testing.T) {
	got := helperOptions(&fuse.MountOptions{Name: "zarrfs", FsName: `a\,allow_other`, Options: []string{"ro"}, MaxWrite: 4096})
	if want := `ro,fsname=a\\\,allow_other,subtype=zarrfs,max_read=4096`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheHelperWithTheSetuidBitIsPreferred(t *testing.T) {
	var paths, dirs []string
	for _, mode := range []os.FileMode{0o755, 0o755 | os.ModeSetuid} {
		dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"fusermount3": ""})
		path := filepath.Join(dir, "fusermount3")
		testenv.Check(t, os.Chmod(path, mode))
		paths, dirs = append(paths, path), append(dirs, dir)
	}
	t.Setenv("PATH", strings.Join(dirs, ":"))
	if got, err := findHelper(); got != paths[1] {
		t.Errorf("found %s: %v", got, err)
	}
}

// A fakeRoot is a writable tree that only publishes.
type fakeRoot struct {
	vfs.MutableRoot
	err        error
	resolution vfs.Resolution
}

func (r *fakeRoot) Journal() string { return "journal" }

func (r *fakeRoot) Publish(_ context.Context, resolution vfs.Resolution) error {
	r.resolution = resolution
	return r.err
}

// controlsOf returns a function that asks a control of a writable mount.
func controlsOf(t *testing.T, m *Mount) func(name string) string {
	controls := map[string]func(context.Context) (string, error){}
	m.addWriteControls(controls)
	return func(name string) string { return testenv.Must(controls[name](t.Context())) }
}

func TestASyncTellsFailuresFromConflicts(t *testing.T) {
	for want, err := range map[syncResult]error{
		{}:                                      nil,
		{Error: "no space"}:                     errors.New("no space"),
		{Error: "changed", OnlyConflicts: true}: vfs.OnlyConflicts(errors.New("changed")),
	} {
		root := &fakeRoot{err: err}
		var got syncResult
		testenv.Check(t, json.Unmarshal([]byte(controlsOf(t, &Mount{writable: root})(syncControl+"staged")), &got))
		if got != want || root.resolution != vfs.KeepStaged {
			t.Errorf("got %+v with resolution %q, want %+v", got, root.resolution, want)
		}
	}
}

func TestStagedChangesKeepAMountBusyExceptWhileItIsUnmounted(t *testing.T) {
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		m := &Mount{writable: &fakeRoot{}, done: make(chan struct{})}
		defer close(m.done)
		m.busy.start(dir, m.done)
		control := controlsOf(t, m)
		for _, step := range []struct {
			what string
			do   func()
			busy bool
		}{
			{"staging", func() { m.busy.setStaged(true) }, true},
			{"beginning to unmount", func() { control(beginUnmountControl) }, false},
			{"giving up", func() { control(endUnmountControl) }, true},
			{"beginning again", func() { control(beginUnmountControl) }, false},
			{"the death of the unmounting process", func() { time.Sleep(unmountWindow + time.Second) }, true},
			{"storing", func() { m.busy.setStaged(false) }, false},
		} {
			step.do()
			synctest.Wait()
			m.busy.mu.Lock()
			busy := m.busy.held != nil
			m.busy.mu.Unlock()
			if busy != step.busy {
				t.Errorf("after %s, busy is %t", step.what, busy)
			}
		}
	})
}

func TestAnUnmountSucceedsOnlyIfItsJournalKeepsNothing(t *testing.T) {
	for _, hasChange := range []bool{false, true} {
		j := testenv.Must(journal.Create(journal.Place{Dir: t.TempDir(), Source: "store"}, 1<<20))
		if hasChange {
			testenv.Check(t, j.Set(journal.Change{ID: journal.ID{Key: "c/0", Shard: "c/0"}}))
		}
		testenv.Check(t, j.Close())
		if stored := awaitJournal(t.Context(), j.Dir(), 0); stored == hasChange {
			t.Errorf("with a change left: %t, all was stored: %t", hasChange, stored)
		}
	}
}

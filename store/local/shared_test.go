//go:build integration

package local_test

import (
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
	"github.com/zarrfs/zarrfs/store/storetest"
)

// bind shows from at point through bindfs. Like NFS, that hides deleted files
// that are open, and gets any free device number.
func bind(t *testing.T, from, point string) (unmount func()) {
	t.Helper()
	testenv.NeedFUSE(t)
	testenv.Run(t, testenv.Program(t, "bindfs"), "--no-allow-other", "-o", "nonempty", from, point)
	t.Cleanup(func() { _ = exec.Command("fusermount3", "-uzq", point).Run() })
	return func() { testenv.Run(t, "fusermount3", "-u", point) }
}

func TestOpenFilesAreNotInAWritersWay(t *testing.T) {
	ctx, point := t.Context(), t.TempDir()
	backing := testenv.WriteFiles(t, t.TempDir(), map[string]string{"a/0": "old", "a/1": "old", "a/2": "old", "a/3": "old"})
	bind(t, backing, point)
	dir := testenv.Must(new(local.FS).OpenDir(point))
	read := func(key string) store.Condition { // through another FS, and in part, so that it stays open
		file, _, err := store.Fetch(ctx, testenv.Must(new(local.FS).OpenDir(point)), key, store.Range{Length: 1})
		testenv.Check(t, err)
		return store.Condition{Version: file.Info().Version}
	}
	testenv.Check(t, store.PutBytes(ctx, dir, "a/0", read("a/0"), []byte("new")))
	testenv.Check(t, store.Delete(ctx, dir, "a/0", read("a/0")))
	read("a/1")
	testenv.Check(t, store.Delete(ctx, dir, "a/1", store.Condition{}))

	// A file that another program has open leaves neither a lock nor a key.
	theirs := testenv.Must(os.Open(filepath.Join(point, "a/2")))
	defer theirs.Close()
	testenv.Check(t, store.Delete(ctx, dir, "a/2", read("a/2")))
	eachNode(t, backing, func(path string, _ fs.FileInfo) {
		if strings.Contains(path, ".zarrfs") {
			t.Errorf("%s was left behind", path)
		}
	})
	storetest.Run(t, dir, map[string][]byte{"a/3": []byte("old")})
	testenv.Check(t, store.PutBytes(ctx, dir, "a/2", store.Condition{Absent: true}, nil))
	testenv.Check(t, theirs.Close())

	for _, key := range []string{"a/2", "a/3"} {
		testenv.Check(t, store.Delete(ctx, dir, key, read(key)))
	}
	testenv.Check(t, dir.(vfs.DirWriter).RemoveDir(ctx, "a"))
}

func TestAStoreOutlastsARemount(t *testing.T) {
	for _, below := range []string{"", "s"} {
		ctx, point, empty := t.Context(), t.TempDir(), t.TempDir()
		backing := testenv.WriteFiles(t, t.TempDir(), map[string]string{filepath.Join(below, "0"): "data"})
		testenv.WriteFiles(t, point, map[string]string{filepath.Join(below, "stray"): ""})
		testenv.Check(t, os.MkdirAll(filepath.Join(empty, below), 0o777))
		unmount := bind(t, backing, point)
		dir := testenv.Must(new(local.FS).OpenDir(filepath.Join(point, below)))
		file := testenv.Must(store.Stat(ctx, dir, "0"))
		wantGone := func(when string) {
			if _, err := store.Stat(ctx, dir, "0"); err == nil || errors.Is(err, store.ErrNotFound) {
				t.Errorf("%q, %s: %v, want a failure", below, when, err)
			}
		}

		unmount()
		wantGone("unmounted")
		bind(t, empty, t.TempDir()) // which takes the device number
		unmount = bind(t, empty, point)
		wantGone("with an empty directory in its place")
		unmount()
		bind(t, backing, point)

		if data, err := store.ReadRange(ctx, file, store.Range{Length: 4}); string(data) != "data" {
			t.Errorf("a file that was found before: %q, %v", data, err)
		}
		if _, err := store.Stat(ctx, dir, "1"); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("an absent key: %v", err)
		}
		testenv.Check(t, store.PutBytes(ctx, dir, "0", store.Condition{Version: file.Info().Version}, nil))
	}
}

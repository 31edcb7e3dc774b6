//go:build integration

package library_test

import (
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/mount"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
	"github.com/zarrfs/zarrfs/view/chunks"
	"github.com/zarrfs/zarrfs/view/stored"
)

func TestAMountOfTheLibraryShowsNoFailureAsAbsent(t *testing.T) {
	budget := cache.New(cache.Options{Size: 1 << 20})
	defer budget.Close()
	quiet := slog.New(slog.DiscardHandler)
	for _, view := range []func(store.Dir) store.Dir{
		stored.New,
		func(source store.Dir) store.Dir { return chunks.New(source, chunks.Options{Cache: budget, Log: quiet}) },
	} {
		// zarr-python knows types that zarrfs only passes on.
		for _, dtype := range []string{`"|u1"`, `"<f16"`} {
			source, dir := testenv.WriteFiles(t, t.TempDir(), e2e.NestedV2Array(dtype)), e2e.MountPoint(t)
			m, err := mount.New(dir, view(testenv.Must(new(local.FS).OpenDir(source))), mount.Options{Log: quiet})
			testenv.Check(t, err)
			e2e.ReadFile(t, dir, "a/.zarray")
			testenv.Check(t, os.RemoveAll(source))
			e2e.WantUnreadableFile(t, filepath.Join(dir, "a/1/0"))
			testenv.Check(t, m.Close())
		}
	}
}

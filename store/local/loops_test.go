package local_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
)

func TestLinksThatLoopAreRefusedBesideTheirNeighbours(t *testing.T) {
	top := filepath.Join(t.TempDir(), "store")
	testenv.WriteFiles(t, top, map[string]string{"a/0": "a", "b/0": "b"})
	for link, target := range map[string]string{"self": ".", "up": "..", "a/to-b": "../b", "b/to-a": "../a"} {
		testenv.Check(t, os.Symlink(target, filepath.Join(top, link)))
	}
	dir, err := new(local.FS).OpenDir(top)
	testenv.Check(t, err)
	var files, loops []string
	for key, err := range store.Walk(t.Context(), dir) {
		switch {
		case err == nil:
			files = append(files, key)
		case errors.Is(err, syscall.ELOOP):
			loops = append(loops, key)
		}
		if len(files)+len(loops) > 20 {
			t.Fatalf("the walk goes on and on, at %s", key)
		}
	}
	slices.Sort(files)
	slices.Sort(loops)
	if want := []string{"a/0", "a/to-b/0", "b/0", "b/to-a/0"}; !slices.Equal(files, want) {
		t.Errorf("found %q, want %q", files, want)
	}
	if want := []string{"a/to-b/to-a", "b/to-a/to-b", "self", "up"}; !slices.Equal(loops, want) {
		t.Errorf("refused %q, want %q", loops, want)
	}
}

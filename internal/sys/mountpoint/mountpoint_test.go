package mountpoint

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestResolve(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(top)
	dir := filepath.Join(top, "dir")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	for link, target := range map[string]string{"relative": "dir", "absolute": dir, "chain": "relative", "loop": "loop"} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}

	for given, want := range map[string]string{
		"dir/":      dir,
		"relative":  dir,
		"absolute":  dir,
		"chain":     dir,
		"/dev/fd/3": "/dev/fd/3",
		// Like a dead mount, the last element here cannot be examined.
		"relative/absent": filepath.Join(dir, "absent"),
	} {
		if got, err := Resolve(given); got != want || err != nil {
			t.Errorf("Resolve(%q) = %q, %v; want %q", given, got, err, want)
		}
	}
	for given, want := range map[string]error{"loop": syscall.ELOOP, "absent/dir": fs.ErrNotExist} {
		if _, err := Resolve(given); !errors.Is(err, want) {
			t.Errorf("Resolve(%q) fails with %v, want %v", given, err, want)
		}
	}
}

func TestIsOnTheWay(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(top)
	if err := errors.Join(os.Mkdir("mnt", 0o700), os.MkdirAll("other/deep", 0o700)); err != nil {
		t.Fatal(err)
	}
	for link, target := range map[string]string{
		"file": "mnt/a/0", "folder": top + "/mnt", "chain": "folder/a", "above": ".", "deep": "other/deep", "up": "deep/../../mnt",
		"through": "mnt/../other", "beside": "deep/../mnt", "loop": "loop",
	} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	for path, want := range map[string]bool{
		"mnt": true, "mnt/a/0": true, "file": true, "folder/a/0": true, "chain/0": true, "above/mnt/a": true, "up/a": true, "through/x": true,
		"mnt2/a": false, "other/mnt": false, "beside/a": false, "above": false, "loop/a": false,
	} {
		if got := IsOnTheWay(top+"/mnt", top+"/"+path); got != want {
			t.Errorf("%s: %v, want %v", path, got, want)
		}
	}
}

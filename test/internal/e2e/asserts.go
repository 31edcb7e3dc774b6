package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

// WantExit checks a command's status, and that its standard error has every part.
func WantExit(t testing.TB, r Result, status int, parts ...string) {
	t.Helper()
	if r.Status != status {
		t.Errorf("status %d, want %d: %s", r.Status, status, r.Stderr)
	}
	WantText(t, r.Stderr, parts...)
}

// WantText checks that text has every part.
func WantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// WantErrno checks how reading a whole file fails.
func WantErrno(t testing.TB, path string, want syscall.Errno) {
	t.Helper()
	if _, err := os.ReadFile(path); !errors.Is(err, want) {
		t.Errorf("reading %s: %v, want %v", path, err, want)
	}
}

// Eventually waits for a condition, with a limit generous enough for any machine.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// WantUnreadableFile checks that zarr-python 2, which takes a key for absent
// unless stat finds a regular file, would get an error from path.
func WantUnreadableFile(t testing.TB, path string) {
	t.Helper()
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		t.Errorf("stat finds no file at %s: %v", path, err)
	}
	WantErrno(t, path, syscall.EIO)
}

// WantNoLeftovers checks that a store holds nothing of zarrfs's or of a writer's own.
func WantNoLeftovers(t testing.TB, store string) {
	t.Helper()
	testenv.Check(t, filepath.WalkDir(store, func(path string, _ os.DirEntry, err error) error {
		if name := filepath.Base(path); strings.HasPrefix(name, ".zarrfs") || strings.HasSuffix(name, ".partial") || strings.HasSuffix(name, "__lock") {
			t.Errorf("%s was left behind", path)
		}
		return err
	}))
}

//go:build integration

package test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/session/status"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

// A result is how a command ended.
type result struct {
	stdout, stderr string
	status         int
}

// finish runs a command to its end, whatever its status.
func finish(t testing.TB, command *exec.Cmd) result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// tryZarrfs runs zarrfs, whatever its status.
func tryZarrfs(t testing.TB, args ...string) result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute) // t.Context has ended by cleanup
	defer cancel()
	return finish(t, exec.CommandContext(ctx, binary, args...))
}

// zarrfs runs zarrfs to success and returns its standard output.
func zarrfs(t testing.TB, args ...string) string {
	t.Helper()
	r := tryZarrfs(t, args...)
	if r.status != 0 {
		t.Fatalf("zarrfs %q: status %d\n%s", args, r.status, r.stderr)
	}
	return r.stdout
}

// wantFailure checks a command's status, and that its message has every part.
func wantFailure(t testing.TB, r result, status int, parts ...string) {
	t.Helper()
	if r.status != status {
		t.Errorf("status %d, want %d: %s", r.status, status, r.stderr)
	}
	wantText(t, r.stderr, parts...)
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// mountPoint returns an empty directory that is unmounted, if need be, when the
// test ends.
func mountPoint(t testing.TB) string {
	t.Helper()
	testenv.NeedFUSE(t)
	dir := t.TempDir()
	t.Cleanup(func() {
		if isMounted(t, dir) {
			zarrfs(t, "unmount", "--force", dir)
		}
	})
	return dir
}

// mountSource mounts source until the test ends, and returns the mount point.
func mountSource(t testing.TB, source string, flags ...string) string {
	t.Helper()
	dir := mountPoint(t)
	zarrfs(t, append([]string{"mount", source, dir}, flags...)...)
	return dir
}

func isMounted(t testing.TB, dir string) bool {
	t.Helper()
	table, err := os.ReadFile("/proc/self/mountinfo")
	testenv.Check(t, err)
	return bytes.Contains(table, []byte(" "+strings.ReplaceAll(dir, " ", `\040`)+" "))
}

func statusOf(t testing.TB, dir string) (report status.Report) {
	t.Helper()
	testenv.Check(t, json.Unmarshal([]byte(zarrfs(t, "status", "--json", dir)), &report))
	return report
}

func logOf(t testing.TB, dir string) string {
	t.Helper()
	return string(readFile(t, statusOf(t, dir).Log))
}

func readFile(t testing.TB, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	testenv.Check(t, err)
	return data
}

// readTree returns every file below dir, by key.
func readTree(t testing.TB, dir string) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	testenv.Check(t, fs.WalkDir(os.DirFS(dir), ".", func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[key] = readFile(t, dir, key)
		}
		return err
	}))
	return files
}

// wantErrno checks how reading a whole file fails.
func wantErrno(t testing.TB, path string, want syscall.Errno) {
	t.Helper()
	if _, err := os.ReadFile(path); !errors.Is(err, want) {
		t.Errorf("reading %s: %v, want %v", path, err, want)
	}
}

// eventually waits for a condition, with a limit generous enough for any machine.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

package e2e

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

// MountPoint returns an empty directory that is unmounted, if need be, when the
// test ends.
func MountPoint(t testing.TB) string {
	t.Helper()
	testenv.NeedFUSE(t)
	dir := t.TempDir()
	t.Cleanup(func() {
		if IsMounted(t, dir) {
			Run(t, "unmount", "--force", dir)
		}
	})
	return dir
}

// Mount mounts source until the test ends, and returns the mount point.
func Mount(t testing.TB, source string, flags ...string) string {
	t.Helper()
	dir := MountPoint(t)
	Run(t, append([]string{"mount", source, dir}, flags...)...)
	return dir
}

// IsMounted reports whether something is mounted at dir.
func IsMounted(t testing.TB, dir string) bool {
	t.Helper()
	table, err := os.ReadFile("/proc/self/mountinfo")
	testenv.Check(t, err)
	return bytes.Contains(table, []byte(" "+strings.ReplaceAll(dir, " ", `\040`)+" "))
}

// IsRunning reports whether a process has yet to end.
func IsRunning(pid int) bool {
	_, err := os.Stat(fmt.Sprintf("/proc/%d/exe", pid))
	return err == nil
}

// WantWithinBudget checks a mount's peak memory against the documented bound.
// The race detector multiplies it, so under that the heap in use is checked.
func WantWithinBudget(t testing.TB, dir string) {
	t.Helper()
	report := Status(t, dir)
	used := int64(report.Memory)
	if !RaceDetector() || settingsOf(t).releaseBuild {
		peak := regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(ReadFile(t, fmt.Sprintf("/proc/%d/status", report.PID)))
		used, _ = strconv.ParseInt(string(peak[1]), 10, 64)
		used <<= 10
	}
	if budget := report.Cache.Budget; used > budget+budget/4+64<<20 {
		t.Errorf("%d MiB used with a budget of %d", used>>20, budget>>20)
	}
}

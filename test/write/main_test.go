//go:build integration

// These tests check writable mounts: real writers, kills, journals and full disks.
//
// A program that another test starts briefly inherits the files that are open
// here, and closing them stores what they hold so far. So the tests that judge
// files in mid-write do not run in parallel.
package write_test

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestMain(m *testing.M) { e2e.Main(m) }

// sized returns the full size of a test if ZARRFS_LONG is set.
func sized(short, full int) int {
	if os.Getenv("ZARRFS_LONG") != "" {
		return full
	}
	return short
}

func killMount(t testing.TB, pid int) {
	t.Helper()
	testenv.Check(t, syscall.Kill(pid, syscall.SIGKILL))
	e2e.Eventually(t, "the mount has died", func() bool {
		tasks, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		_, err := os.Readlink(fmt.Sprintf("/proc/%d/exe", pid))
		return err != nil && len(tasks) <= 1
	})
}

func writeDurably(path string, data []byte, viaTemporary bool) error {
	name := path
	if viaTemporary {
		name += ".__lock"
	}
	file, err := os.Create(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Write(data); err != nil {
		return err
	}
	if err := file.Sync(); err != nil || !viaTemporary {
		return err
	}
	if err := os.Rename(name, path); err != nil {
		return err
	}
	parent, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	return parent.Sync()
}

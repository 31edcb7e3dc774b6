//go:build integration

package mount_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestMountSaysWhereItsLogIsAndUnmountEndsIt(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(e2e.MountPoint(t), "my 数据, here")
	testenv.Check(t, os.Mkdir(dir, 0o755))
	mounted := e2e.Try(t, "mount", e2e.SampleStore(t)+"/", dir+"/", "--cache-size", "2G")
	t.Cleanup(func() { e2e.Try(t, "unmount", "--force", dir) })
	e2e.ReadFile(t, dir, "a/c/0")
	report := e2e.Status(t, dir)
	e2e.WantExit(t, mounted, 0, report.Log)
	if report.Cache.Budget != 2<<30 || report.Requests.BytesRead != e2e.SampleChunkSize || report.Cache.Hits == 0 {
		t.Errorf("%+v", report)
	}
	e2e.WantExit(t, e2e.Try(t, "mount", e2e.SampleStore(t), dir), 1, "already")

	held := e2e.Open(t, dir, "a/c/0")
	e2e.WantExit(t, e2e.Try(t, "unmount", dir), 1, "in use", "--force")
	held.Close()
	e2e.Run(t, "unmount", dir)
	if e2e.IsMounted(t, dir) {
		t.Error("still mounted")
	}
	e2e.Eventually(t, "the process ends", func() bool { return !e2e.IsRunning(report.PID) })
	e2e.WantExit(t, e2e.Try(t, "status", dir), 1, "not a zarrfs mount")
}

func TestMountFailsWithTheCause(t *testing.T) {
	t.Parallel()
	source, dir := e2e.SampleStore(t), e2e.MountPoint(t)
	for _, test := range []struct {
		status int
		want   string
		args   []string
	}{
		{1, "nowhere.zarr", []string{"nowhere.zarr", dir}},
		{1, "mkdir", []string{source, dir + "/missing"}},
		{1, "inside the source", []string{source, source + "/a"}},
		{1, "hide the source", []string{source + "/a", source}},
		{2, "SOURCE DIR", []string{source}},
		{2, "chunks, store, v2, files", []string{source, dir, "--view", "flat"}},
		{2, "512MiB", []string{source, dir, "--cache-size", "lots"}},
		{2, "needs a value", []string{source, dir, "--ttl"}},
		{2, "--view files", []string{source, dir, "--slice", "0=1:2"}},
		{2, "colour", []string{source, dir, "--colour"}},
	} {
		e2e.WantExit(t, e2e.Try(t, append([]string{"mount"}, test.args...)...), test.status, test.want)
	}
	e2e.WantExit(t, e2e.Try(t, "mnout"), 2, "no command")
	e2e.WantText(t, e2e.Run(t, "--version"), "zarrfs version")
}

func TestKilledMountIsRecovered(t *testing.T) {
	t.Parallel()
	source := e2e.SampleStore(t)
	dir := e2e.Mount(t, source)
	kill := func() {
		testenv.Check(t, syscall.Kill(e2e.Status(t, dir).PID, syscall.SIGKILL))
		e2e.Eventually(t, "the mount is dead", func() bool { return syscall.Statfs(dir, new(syscall.Statfs_t)) != nil })
	}
	kill()
	e2e.WantExit(t, e2e.Try(t, "status", dir), 1, "killed")
	e2e.Run(t, "mount", source, dir)
	e2e.ReadFile(t, dir, "a/c/0")
	kill()
	e2e.Run(t, "unmount", dir)
	if e2e.IsMounted(t, dir) {
		t.Error("still mounted")
	}
}

func TestSignalsUnmountEvenIfBusy(t *testing.T) {
	t.Parallel()
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		dir := e2e.MountPoint(t)
		server := e2e.Zarrfs(t, "mount", "--foreground", e2e.SampleStore(t), dir)
		e2e.Start(t, server)
		e2e.Eventually(t, "it is mounted", func() bool { return e2e.IsMounted(t, dir) })
		e2e.Open(t, dir, "a/c/0")
		testenv.Check(t, server.Process.Signal(signal))
		if err := server.Wait(); err != nil || e2e.IsMounted(t, dir) {
			t.Errorf("after %v: %v, mounted %t", signal, err, e2e.IsMounted(t, dir))
		}
	}
}

//go:build integration

package test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/command/info"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

// start starts a command that is killed, if need be, when the test ends.
func start(t testing.TB, command *exec.Cmd) *bufio.Reader {
	t.Helper()
	stdout, err := command.StdoutPipe()
	testenv.Check(t, err)
	testenv.Check(t, command.Start())
	t.Cleanup(func() {
		if command.ProcessState == nil {
			_ = command.Process.Kill()
			_ = command.Wait()
		}
	})
	return bufio.NewReader(stdout)
}

func readLine(t testing.TB, r *bufio.Reader) string {
	t.Helper()
	line, err := r.ReadString('\n')
	testenv.Check(t, err)
	return strings.TrimSpace(line)
}

func isRunning(pid int) bool {
	_, err := os.Stat(fmt.Sprintf("/proc/%d/exe", pid))
	return err == nil
}

func TestMountSaysWhereItsLogIsAndUnmountEndsIt(t *testing.T) {
	dir := filepath.Join(mountPoint(t), "my 数据, here")
	testenv.Check(t, os.Mkdir(dir, 0o755))
	mounted := tryZarrfs(t, "mount", sampleStore(t)+"/", dir+"/", "--cache-size", "2G")
	t.Cleanup(func() { tryZarrfs(t, "unmount", "--force", dir) })
	readFile(t, dir, "a/c/0")
	report := statusOf(t, dir)
	wantFailure(t, mounted, 0, report.Log)
	if report.Cache.Budget != 2<<30 || report.Requests.BytesRead != sampleChunkSize || report.Cache.Hits == 0 {
		t.Errorf("%+v", report)
	}
	wantFailure(t, tryZarrfs(t, "mount", sampleStore(t), dir), 1, "already")

	held := open(t, dir, "a/c/0")
	wantFailure(t, tryZarrfs(t, "unmount", dir), 1, "in use", "--force")
	held.Close()
	zarrfs(t, "unmount", dir)
	if isMounted(t, dir) {
		t.Error("still mounted")
	}
	eventually(t, "the process ends", func() bool { return !isRunning(report.PID) })
	wantFailure(t, tryZarrfs(t, "status", dir), 1, "not a zarrfs mount")
}

func TestMountFailsWithTheCause(t *testing.T) {
	source, dir := sampleStore(t), mountPoint(t)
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
		wantFailure(t, tryZarrfs(t, append([]string{"mount"}, test.args...)...), test.status, test.want)
	}
	wantFailure(t, tryZarrfs(t, "mnout"), 2, "no command")
	wantText(t, zarrfs(t, "--version"), "zarrfs version")
}

func TestKilledMountIsRecovered(t *testing.T) {
	source := sampleStore(t)
	dir := mountSource(t, source)
	kill := func() {
		testenv.Check(t, syscall.Kill(statusOf(t, dir).PID, syscall.SIGKILL))
		eventually(t, "the mount is dead", func() bool { return syscall.Statfs(dir, new(syscall.Statfs_t)) != nil })
	}
	kill()
	wantFailure(t, tryZarrfs(t, "status", dir), 1, "killed")
	zarrfs(t, "mount", source, dir)
	readFile(t, dir, "a/c/0")
	kill()
	zarrfs(t, "unmount", dir)
	if isMounted(t, dir) {
		t.Error("still mounted")
	}
}

func TestSignalsUnmountEvenIfBusy(t *testing.T) {
	for _, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		dir := mountPoint(t)
		server := exec.Command(binary, "mount", "--foreground", sampleStore(t), dir)
		start(t, server)
		eventually(t, "it is mounted", func() bool { return isMounted(t, dir) })
		open(t, dir, "a/c/0")
		testenv.Check(t, server.Process.Signal(signal))
		if err := server.Wait(); err != nil || isMounted(t, dir) {
			t.Errorf("after %v: %v, mounted %t", signal, err, isMounted(t, dir))
		}
	}
}

func TestLsCatAndInfo(t *testing.T) {
	source := sampleStore(t)
	for want, args := range map[string][]string{
		"a/\nzarr.json\n":        {"ls", source},
		"0\n1\n2\n":              {"ls", source, "/a/c/"},
		"0\n1\n":                 {"ls", source, "a/c", "--view=store"},
		"b/\nzarr.json\n":        {"ls", source, "x", "--attach", "x/b=" + source + "/a"},
		string(sampleChunk('b')): {"cat", source, "a/c/1"},
	} {
		if got := zarrfs(t, args...); got != want {
			t.Errorf("%q printed %.80q", args, got)
		}
	}
	wantText(t, zarrfs(t, "ls", "-l", "-R", source), "1048576", "a/c/2")
	wantFailure(t, tryZarrfs(t, "cat", source, "a/c/3"), 1, "has no a/c/3")
	wantText(t, zarrfs(t, "info", source), "uint8 (6291456)  chunks (1048576)  shards (2097152)")
	var report info.Report
	testenv.Check(t, json.Unmarshal([]byte(zarrfs(t, "info", "--json", source)), &report))
	if array := report.Nodes[1]; array.Path != "a" || array.Shards[0] != 2*sampleChunkSize || array.Attributes.Value("units") != "°C" {
		t.Errorf("%+v", array)
	}
	for name, why := range map[string]string{
		"invalid-inner-shape": "does not divide", "invalid-unknown-codec": "example.unknown",
		"invalid-must-understand": "example_extension", "invalid-truncated-json-v2": "invalid metadata",
	} {
		wantText(t, zarrfs(t, "info", testenv.CaseSource(t, name)), why)
	}
}

func TestDemo(t *testing.T) {
	testenv.NeedFUSE(t)
	scratch := t.TempDir()
	demo := exec.Command(binary, "demo")
	demo.Env = append(os.Environ(), "TMPDIR="+scratch)
	output := start(t, demo)
	var suggestions []string
	for line := ""; !strings.Contains(line, "Ctrl-C"); {
		var err error
		line, err = output.ReadString('\n')
		testenv.Check(t, err)
		if strings.HasPrefix(line, "  ") {
			suggestions = append(suggestions, line)
		}
	}
	testenv.Program(t, "ncdump")
	testenv.Program(t, "gdalinfo")
	try := exec.Command("sh", "-e", "-c", strings.Join(suggestions, ""))
	try.Env = append(os.Environ(), "PATH="+filepath.Dir(binary)+":"+filepath.Dir(testenv.Python(t, "readers"))+":"+os.Getenv("PATH"))
	tried := finish(t, try)
	wantFailure(t, tried, 0)
	wantText(t, tried.stdout, "chunks/climate/temperature/c/11/1/1", "image.ome.tif", "float temperature(time, lat, lon)", "Size is 72, 36")

	testenv.Check(t, demo.Process.Signal(syscall.SIGINT))
	_, _ = io.Copy(io.Discard, output)
	testenv.Check(t, demo.Wait())
	if litter, _ := os.ReadDir(scratch); len(litter) > 0 {
		t.Errorf("left behind: %v", litter)
	}
	wantText(t, zarrfs(t, "demo", "--", "ls", "chunks/cells"), "zarr.json")
}

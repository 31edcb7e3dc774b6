// Package e2e is what the end-to-end tests in test/ share. It builds the zarrfs
// binary, runs it and other programs, mounts stores, and checks the results.
//
// It imports nothing of the command, so the tests link quickly. It changes
// nothing in the process, so they can run in parallel: a test that needs
// environment variables passes them to its commands with [WithEnv].
package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

// scratch returns the folder of this test process, which [Main] removes. It
// holds the binaries, the mounts' logs and the race detector's reports.
var scratch = sync.OnceValue(func() string {
	dir := testenv.Must(os.MkdirTemp("", "zarrfs-test-"))
	if err := os.Chmod(dir, 0o755); err != nil { // some tests run the binary as another user
		panic(err)
	}
	return dir
})

// raceLog is the prefix of the files in which zarrfs processes report data races.
func raceLog() string { return filepath.Join(scratch(), "race-report") }

// Main is the TestMain of each package. It fails if any zarrfs had a data race.
func Main(m *testing.M) {
	// A shell's background job ignores SIGINT, and so would the programs that tests
	// interrupt. A signal that is caught, here to no effect, is not passed on as ignored.
	if signal.Ignored(os.Interrupt) {
		signal.Notify(make(chan os.Signal, 1), os.Interrupt)
	}
	status := m.Run()
	stopMinIO()
	reports, _ := filepath.Glob(raceLog() + ".*") // the pattern is well formed
	for _, report := range reports {
		text, _ := os.ReadFile(report) // that it exists is failure enough
		fmt.Fprintf(os.Stderr, "%s:\n%s\n", report, text)
		status = 1
	}
	os.RemoveAll(scratch())
	os.Exit(status)
}

// RaceDetector reports whether the tests, and so the zarrfs that they run, have the race detector.
func RaceDetector() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

var (
	releaseBinary = sync.OnceValues(func() (string, error) { return build("release", "CGO_ENABLED=0") })
	raceBinary    = sync.OnceValues(func() (string, error) { return build("race", "CGO_ENABLED=1", "-race") })
)

// Binary returns the path of the zarrfs under test.
func Binary(t testing.TB) string {
	t.Helper()
	binary := releaseBinary
	if RaceDetector() && !settingsOf(t).releaseBuild {
		binary = raceBinary
	}
	path, err := binary()
	testenv.Check(t, err)
	return path
}

// build brings bin/test/VARIANT/zarrfs up to date and returns a copy of it. The
// test packages take turns, so the first links it and the others find it done.
func build(variant, cgo string, flags ...string) (string, error) {
	if err := dependOnSources(); err != nil {
		return "", err
	}
	shared, private := filepath.Join(testenv.Root(), "bin", "test", variant), filepath.Join(scratch(), variant)
	if err := os.MkdirAll(shared, 0o777); err != nil {
		return "", err
	}
	lock, err := os.Open(shared)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	compile := exec.Command("go", slices.Concat(
		[]string{"build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", shared + "/zarrfs"}, flags, []string{"./cmd/zarrfs"})...)
	compile.Dir, compile.Env = testenv.Root(), append(os.Environ(), cgo)
	// Another process makes the copy. If this one had it open for writing, a
	// child could inherit that, and running it would fail with ETXTBSY.
	install := exec.Command("install", "-D", shared+"/zarrfs", private+"/zarrfs")
	for _, step := range []*exec.Cmd{compile, install} {
		if output, err := step.CombinedOutput(); err != nil {
			return "", fmt.Errorf("%s: %w\n%s", step, err, output)
		}
	}
	return private + "/zarrfs", nil
}

// dependOnSources lists every folder of the checkout. `go test` reuses a result
// until something that the test process opened has changed, and would otherwise
// not know that these tests depend on the command's source and on their scripts.
func dependOnSources() error {
	return filepath.WalkDir(testenv.Root(), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || path == testenv.Root() || !entry.IsDir():
			return err
		case strings.HasPrefix(entry.Name(), ".") || slices.Contains([]string{"bin", "dist", "testdata"}, entry.Name()):
			return fs.SkipDir
		}
		return nil
	})
}

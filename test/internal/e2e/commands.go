package e2e

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
)

// commandTimeout ends a program that hangs, so that its test fails and the others go on.
const commandTimeout = 10 * time.Minute

// settings is a test together with what its commands are run with.
type settings struct {
	testing.TB
	env          []string
	releaseBuild bool
}

func settingsOf(t testing.TB) settings {
	if s, ok := t.(settings); ok {
		return s
	}
	return settings{TB: t}
}

// WithEnv returns a stand-in for t. Commands that are run with it get these
// NAME=VALUE variables as well, and t itself is unchanged:
//
//	elsewhere := e2e.WithEnv(t, "XDG_STATE_HOME="+t.TempDir())
//	e2e.Run(elsewhere, "check", store)
func WithEnv(t testing.TB, variables ...string) testing.TB {
	s := settingsOf(t)
	s.env = slices.Concat(s.env, variables)
	return s
}

// WithEndpoint is [WithEnv] for commands that take the server at url for S3, GCS and Azure.
func WithEndpoint(t testing.TB, url string) testing.TB { return WithEnv(t, servers.Env(url)...) }

// WithReleaseBuild returns a stand-in for t whose zarrfs never has the race detector.
// It is for a test that measures memory, or that the detector would slow to minutes.
func WithReleaseBuild(t testing.TB) testing.TB {
	s := settingsOf(t)
	s.releaseBuild = true
	return s
}

// Command is [exec.Command] with the test's environment. Python can import the
// modules in this package's folder.
func Command(t testing.TB, program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Env = environment(t)
	return command
}

func environment(t testing.TB) []string {
	return slices.Concat(os.Environ(), []string{
		"XDG_STATE_HOME=" + filepath.Join(scratch(), "state"),
		"GORACE=atexit_sleep_ms=0 log_path=" + raceLog(),
		"PYTHONPATH=" + filepath.Join(testenv.Root(), "test", "internal", "e2e"),
		"PYTHONDONTWRITEBYTECODE=1",
		"OPENBLAS_NUM_THREADS=1", // its idle threads spin whenever NumPy is imported
	}, settingsOf(t).env)
}

// Zarrfs returns a zarrfs command that has not been started.
func Zarrfs(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return Command(t, Binary(t), args...)
}

// A Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Finish runs a command to its end, whatever its status.
func Finish(t testing.TB, command *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Run(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

func try(t testing.TB, program string, args ...string) Result {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), commandTimeout) // cleanups run commands too
	defer cancel()
	command := exec.CommandContext(ctx, program, args...)
	command.Env = environment(t)
	return Finish(t, command)
}

// Output runs the program at a path to success and returns its standard output.
func Output(t testing.TB, program string, args ...string) string {
	t.Helper()
	r := try(t, program, args...)
	if r.Status != 0 {
		t.Fatalf("%s %q: status %d\n%.20000s%s", filepath.Base(program), args, r.Status, r.Stdout, r.Stderr)
	}
	return r.Stdout
}

// Try runs zarrfs, whatever its status.
func Try(t testing.TB, args ...string) Result {
	t.Helper()
	return try(t, Binary(t), args...)
}

// Run runs zarrfs to success and returns its standard output.
func Run(t testing.TB, args ...string) string {
	t.Helper()
	return Output(t, Binary(t), args...)
}

// Tool is [Output] for a program that scripts/setup installs.
func Tool(t testing.TB, name string, args ...string) string {
	t.Helper()
	return Output(t, testenv.Program(t, name), args...)
}

// Python is [Output] for the interpreter of one of [testenv.Python]'s environments.
func Python(t testing.TB, environment string, args ...string) string {
	t.Helper()
	return Output(t, testenv.Python(t, environment), args...)
}

// Start starts a command that is killed, if need be, when the test ends.
func Start(t testing.TB, command *exec.Cmd) (stdout *bufio.Reader) {
	t.Helper()
	pipe, err := command.StdoutPipe()
	testenv.Check(t, err)
	testenv.Check(t, command.Start())
	t.Cleanup(func() {
		if command.ProcessState == nil {
			_ = command.Process.Kill()
			_ = command.Wait()
		}
	})
	return bufio.NewReader(pipe)
}

// ReadLine returns the next line without the space around it.
func ReadLine(t testing.TB, r *bufio.Reader) string {
	t.Helper()
	line, err := r.ReadString('\n')
	testenv.Check(t, err)
	return strings.TrimSpace(line)
}

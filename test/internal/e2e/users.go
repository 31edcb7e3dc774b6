package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

// Nobody is the ID of a user and a group that own nothing.
const Nobody = 65534

// NeedRoot skips a test that mounts and acts as other users, unless root runs it.
func NeedRoot(t testing.TB) {
	t.Helper()
	testenv.NeedFUSE(t)
	if os.Geteuid() != 0 {
		testenv.Lacking(t, "root, to act as other users")
	}
}

// ShareTempDirs lets other users reach the test's temporary directories.
func ShareTempDirs(t testing.TB) { testenv.Check(t, os.Chmod(filepath.Dir(t.TempDir()), 0o755)) }

// AsUser returns a command that runs with uid as its user and group.
func AsUser(t testing.TB, uid uint32, program string, args ...string) *exec.Cmd {
	command := Command(t, program, args...)
	command.Dir, command.Env = "/", append(command.Env, "LC_ALL=C")
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	return command
}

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

// onClusterNode runs a script in a mount namespace of its own, with a /dev of
// its own. Prepare runs as root, then script as an ordinary user with $1 a
// store and $2 a mount point.
func onClusterNode(t *testing.T, prepare, script string) e2e.Result {
	t.Helper()
	e2e.NeedRoot(t)
	e2e.ShareTempDirs(t)
	dir := t.TempDir()
	testenv.Check(t, os.Chown(dir, e2e.Nobody, e2e.Nobody))
	command := e2e.Command(t, "sh", "-e", "-c", `mount -t tmpfs -o mode=755 dev /dev; mknod -m 666 /dev/null c 1 3
		`+prepare+`
		exec setpriv --reuid=65534 --regid=65534 --clear-groups sh -e -c "$0" sh "$@"`, script, e2e.SampleStore(t), dir)
	command.Dir, command.Env = "/", append(command.Env, "PATH="+filepath.Dir(e2e.Binary(t))+":/usr/sbin:/usr/bin:/sbin:/bin", "TMPDIR="+dir)
	command.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	return e2e.Finish(t, command)
}

const (
	usersDevice   = "mknod -m 666 /dev/fuse c 10 229;"
	withoutHelper = `mount --bind /dev/null "$(command -v fusermount3)";`
)

func TestOrdinaryUserMountsThroughFusermount(t *testing.T) {
	t.Parallel()
	r := onClusterNode(t, usersDevice, `zarrfs mount "$1" "$2" --log-file /dev/null; trap 'fusermount3 -uqz "$2" || :' EXIT
		head -c 3 "$2/a/c/1"; (cd "$2"; ! zarrfs unmount "$2"); zarrfs status "$2"; zarrfs unmount "$2"; ! grep " $2 " /proc/self/mountinfo`)
	e2e.WantExit(t, r, 0, "in use")
	e2e.WantText(t, r.Stdout, "bbb", "chunks view")
}

func TestMissingFUSEIsExplained(t *testing.T) {
	t.Parallel()
	for want, prepare := range map[string]string{
		"modprobe fuse":             "",
		"read and write /dev/fuse":  "mknod -m 600 /dev/fuse c 10 229",
		"install the package fuse3": usersDevice + withoutHelper,
	} {
		e2e.WantExit(t, onClusterNode(t, prepare, `zarrfs mount "$1" "$2" --log-file /dev/null`), 1, want, "zarrfs serve")
	}
}

func TestRunMountsInANamespaceWithoutFusermount(t *testing.T) {
	t.Parallel()
	r := onClusterNode(t, usersDevice+withoutHelper,
		`zarrfs run "$1" "$2" -- sh -c 'head -c 3 "$0/a/c/2"; id -u; grep CapEff /proc/self/status; exit 7' "$2"`)
	e2e.WantExit(t, r, 7)
	e2e.WantText(t, r.Stdout, "ccc65534", "0000000000000000")
}

// unprivilegedHelper puts first on PATH a fusermount3 without the setuid bit, as conda does.
const unprivilegedHelper = `mkdir /dev/bin; cp "$(command -v fusermount3)" /dev/bin; chmod 755 /dev/bin/*; PATH=/dev/bin:$PATH;`

func TestAFusermountWithoutSetuidIsPassedOver(t *testing.T) {
	t.Parallel()
	r := onClusterNode(t, usersDevice+unprivilegedHelper, `zarrfs mount "$1" "$2" --log-file /dev/null
		head -c 3 "$2/a/c/1"; zarrfs unmount "$2"`)
	e2e.WantExit(t, r, 0)
	e2e.WantText(t, r.Stdout, "bbb")
}

func TestRunMountsInANamespaceWhenFusermountFails(t *testing.T) {
	t.Parallel()
	// Under no_new_privs the setuid bit has no effect.
	r := onClusterNode(t, usersDevice, `setpriv --no-new-privs zarrfs mount "$1" "$2" --log-file /dev/null ||
		setpriv --no-new-privs zarrfs run "$1" "$2" -- head -c 3 "$2/a/c/2"`)
	e2e.WantExit(t, r, 0, "fusermount3 failed", "Operation not permitted")
	e2e.WantText(t, r.Stdout, "ccc")
}

func TestRunReturnsTheStatusAndLeavesNothing(t *testing.T) {
	t.Parallel()
	source, dir := e2e.SampleStore(t), e2e.MountPoint(t)
	if r := e2e.Try(t, "run", source, dir, "--view", "store", "--", "sh", "-c", `ls "$0/a/c"; exit 3`, dir); r.Status != 3 || r.Stdout != "0\n1\n" {
		t.Errorf("%+v", r)
	}
	e2e.WantExit(t, e2e.Try(t, "run", source, dir, "--", "no-such-program"), 127, "no-such-program")

	// The command must still be able to read while it handles the signal.
	job := e2e.Zarrfs(t, "run", source, dir, "--", "sh", "-c",
		`cd "$0"; trap 'head -c 2 a/c/0; echo; exit 9' TERM; echo ready; while :; do sleep 0.02; done`, dir)
	output := e2e.Start(t, job)
	e2e.ReadLine(t, output)
	testenv.Check(t, job.Process.Signal(syscall.SIGTERM))
	last := e2e.ReadLine(t, output)
	_ = job.Wait()
	if last != "aa" || job.ProcessState.ExitCode() != 9 || e2e.IsMounted(t, dir) {
		t.Errorf("read %q, %v, mounted %t", last, job.ProcessState, e2e.IsMounted(t, dir))
	}
}

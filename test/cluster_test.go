//go:build integration

package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

const nobody = 65534

func needRoot(t *testing.T) {
	t.Helper()
	testenv.NeedFUSE(t)
	if os.Geteuid() != 0 {
		testenv.Lacking(t, "root, to act as other users")
	}
}

// shareTempDirs lets other users reach the test's temporary directories.
func shareTempDirs(t *testing.T) { testenv.Check(t, os.Chmod(filepath.Dir(t.TempDir()), 0o755)) }

func asUser(uid uint32, program string, args ...string) *exec.Cmd {
	command := exec.Command(program, args...)
	command.Dir, command.Env = "/", append(os.Environ(), "LC_ALL=C")
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uid, Gid: uid}}
	return command
}

// onClusterNode runs a script in a mount namespace of its own, with a /dev of
// its own. Prepare runs as root, then script as an ordinary user with $1 a
// store and $2 a mount point.
func onClusterNode(t *testing.T, prepare, script string) result {
	t.Helper()
	needRoot(t)
	shareTempDirs(t)
	dir := t.TempDir()
	testenv.Check(t, os.Chown(dir, nobody, nobody))
	command := exec.Command("sh", "-e", "-c", `mount -t tmpfs -o mode=755 dev /dev; mknod -m 666 /dev/null c 1 3
		`+prepare+`
		exec setpriv --reuid=65534 --regid=65534 --clear-groups sh -e -c "$0" sh "$@"`, script, sampleStore(t), dir)
	command.Dir, command.Env = "/", append(os.Environ(), "PATH="+filepath.Dir(binary)+":/usr/sbin:/usr/bin:/sbin:/bin", "TMPDIR="+dir)
	command.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	return finish(t, command)
}

const (
	usersDevice   = "mknod -m 666 /dev/fuse c 10 229;"
	withoutHelper = `mount --bind /dev/null "$(command -v fusermount3)";`
)

func TestOrdinaryUserMountsThroughFusermount(t *testing.T) {
	r := onClusterNode(t, usersDevice, `zarrfs mount "$1" "$2" --log-file /dev/null; trap 'fusermount3 -uqz "$2" || :' EXIT
		head -c 3 "$2/a/c/1"; (cd "$2"; ! zarrfs unmount "$2"); zarrfs status "$2"; zarrfs unmount "$2"; ! grep " $2 " /proc/self/mountinfo`)
	wantFailure(t, r, 0, "in use")
	wantText(t, r.stdout, "bbb", "chunks view")
}

func TestMissingFUSEIsExplained(t *testing.T) {
	for want, prepare := range map[string]string{
		"modprobe fuse":             "",
		"read and write /dev/fuse":  "mknod -m 600 /dev/fuse c 10 229",
		"install the package fuse3": usersDevice + withoutHelper,
	} {
		wantFailure(t, onClusterNode(t, prepare, `zarrfs mount "$1" "$2" --log-file /dev/null`), 1, want, "zarrfs serve")
	}
}

func TestRunMountsInANamespaceWithoutFusermount(t *testing.T) {
	r := onClusterNode(t, usersDevice+withoutHelper,
		`zarrfs run "$1" "$2" -- sh -c 'head -c 3 "$0/a/c/2"; id -u; grep CapEff /proc/self/status; exit 7' "$2"`)
	wantFailure(t, r, 7)
	wantText(t, r.stdout, "ccc65534", "0000000000000000")
}

// unprivilegedHelper puts first on PATH a fusermount3 without the setuid bit, as conda does.
const unprivilegedHelper = `mkdir /dev/bin; cp "$(command -v fusermount3)" /dev/bin; chmod 755 /dev/bin/*; PATH=/dev/bin:$PATH;`

func TestAFusermountWithoutSetuidIsPassedOver(t *testing.T) {
	r := onClusterNode(t, usersDevice+unprivilegedHelper, `zarrfs mount "$1" "$2" --log-file /dev/null
		head -c 3 "$2/a/c/1"; zarrfs unmount "$2"`)
	wantFailure(t, r, 0)
	wantText(t, r.stdout, "bbb")
}

func TestRunMountsInANamespaceWhenFusermountFails(t *testing.T) {
	// Under no_new_privs the setuid bit has no effect.
	r := onClusterNode(t, usersDevice, `setpriv --no-new-privs zarrfs mount "$1" "$2" --log-file /dev/null ||
		setpriv --no-new-privs zarrfs run "$1" "$2" -- head -c 3 "$2/a/c/2"`)
	wantFailure(t, r, 0, "fusermount3 failed", "Operation not permitted")
	wantText(t, r.stdout, "ccc")
}

func TestRunReturnsTheStatusAndLeavesNothing(t *testing.T) {
	source, dir := sampleStore(t), mountPoint(t)
	if r := tryZarrfs(t, "run", source, dir, "--view", "store", "--", "sh", "-c", `ls "$0/a/c"; exit 3`, dir); r.status != 3 || r.stdout != "0\n1\n" {
		t.Errorf("%+v", r)
	}
	wantFailure(t, tryZarrfs(t, "run", source, dir, "--", "no-such-program"), 127, "no-such-program")

	// The command must still be able to read while it handles the signal.
	job := exec.Command(binary, "run", source, dir, "--", "sh", "-c",
		`cd "$0"; trap 'head -c 2 a/c/0; echo; exit 9' TERM; echo ready; while :; do sleep 0.02; done`, dir)
	output := start(t, job)
	readLine(t, output)
	testenv.Check(t, job.Process.Signal(syscall.SIGTERM))
	last := readLine(t, output)
	_ = job.Wait()
	if last != "aa" || job.ProcessState.ExitCode() != 9 || isMounted(t, dir) {
		t.Errorf("read %q, %v, mounted %t", last, job.ProcessState, isMounted(t, dir))
	}
}

func TestPassedDescriptor(t *testing.T) {
	needRoot(t)
	for _, flags := range [][]string{nil, {"-f"}} { // Apptainer adds -f
		dir := mountPoint(t)
		fd, err := syscall.Open("/dev/fuse", syscall.O_RDWR|syscall.O_CLOEXEC, 0)
		testenv.Check(t, err)
		device := os.NewFile(uintptr(fd), "/dev/fuse")
		testenv.Check(t, syscall.Mount("passed", dir, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", fd)))
		t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
		server := exec.Command(binary, append([]string{"mount", sampleStore(t), "/dev/fd/3"}, flags...)...)
		server.ExtraFiles = []*os.File{device}
		start(t, server)
		device.Close()

		if !bytes.Equal(readFile(t, dir, "a/c/1"), sampleChunk('b')) {
			t.Error("wrong bytes")
		}
		wantReadOnly(t, dir)
		testenv.Check(t, syscall.Unmount(dir, syscall.MNT_DETACH))
		testenv.Check(t, server.Wait())
	}
}

func TestFstab(t *testing.T) {
	needRoot(t)
	source, dir := sampleStore(t), mountPoint(t)
	table := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"fstab": source + " " + dir + " fuse.zarrfs defaults,nofail,_netdev,x-systemd.automount,view=store,cache_size=64M,allow_other 0 0\n",
	})
	// mount(8) clears the environment, so the helper finds zarrfs only in the usual places.
	command := exec.Command("sh", "-e", "-c", `mount --bind "$0" /usr/local/bin; mount --bind "$1" "$HOME"
		mount --fstab "$1/fstab" "$2"; trap 'umount "$2"' EXIT; zarrfs status "$2"; ! touch "$2/new"`, filepath.Dir(binary), table, dir)
	command.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	r := finish(t, command)
	wantFailure(t, r, 0)
	wantText(t, r.stdout, "store view", "budget 64 MiB")
	wantFailure(t, tryZarrfs(t, source, dir, "-o", "rw,veiw=store"), 2, "veiw")
}

func TestOtherUsers(t *testing.T) {
	needRoot(t)
	shareTempDirs(t)
	source := sampleStore(t)
	private, shared := mountSource(t, source), mountSource(t, source, "--allow-other")
	restricted := mountSource(t, source, "--allow-other", "--uid", "1234", "--gid", "1234", "--umask", "027")
	for _, test := range []struct {
		uid     uint32
		dir     string
		allowed bool
	}{{nobody, private, false}, {nobody, shared, true}, {nobody, restricted, false}, {1234, restricted, true}} {
		if r := finish(t, asUser(test.uid, "cat", test.dir+"/zarr.json")); (r.status == 0) != test.allowed {
			t.Errorf("%+v: %+v", test, r)
		}
		wantFailure(t, finish(t, asUser(test.uid, binary, "status", test.dir)), 1, "permission denied")
	}
	if st := stat(t, restricted, "zarr.json"); st.Uid != 1234 || st.Gid != 1234 || st.Mode&0o777 != 0o640 {
		t.Errorf("%+v", st)
	}
}

func TestSystemdIsToldWhenReady(t *testing.T) {
	dir, path := mountPoint(t), filepath.Join(t.TempDir(), "notify")
	socket, err := net.ListenPacket("unixgram", path)
	testenv.Check(t, err)
	defer socket.Close()
	server := exec.Command(binary, "mount", "--foreground", sampleStore(t), dir)
	server.Env = append(os.Environ(), "NOTIFY_SOCKET="+path)
	start(t, server)
	message := make([]byte, 100)
	testenv.Check(t, socket.SetDeadline(time.Now().Add(time.Minute)))
	_, _, err = socket.ReadFrom(message)
	testenv.Check(t, err)
	wantText(t, string(message), "READY=1")
	readFile(t, dir, "a/c/0")
}

func TestMetricsAndJSONLog(t *testing.T) {
	source, dir := sampleStore(t), mountPoint(t)
	testenv.Check(t, os.Truncate(source+"/a/c/1", 3))
	mounted := tryZarrfs(t, "mount", source, dir, "--metrics", "127.0.0.1:0", "--log-format", "json")
	readFile(t, dir, "a/c/0")
	wantErrno(t, dir+"/a/c/2", syscall.EIO)

	_, metrics := fetch(t, "GET", regexp.MustCompile(`http://[^"]+`).FindString(mounted.stderr))
	wantText(t, metrics, "zarrfs_read_bytes_total 1.048576e+06", "zarrfs_errors_total 1", "process_open_fds")
	var line struct{ Level, Path, Error string }
	testenv.Check(t, json.Unmarshal([]byte(logOf(t, dir)), &line))
	if line.Level != "ERROR" || line.Path != "a/c/2" || !strings.Contains(line.Error, "shard c/1") {
		t.Errorf("%+v", line)
	}
}

//go:build integration

package mount_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestPassedDescriptor(t *testing.T) {
	t.Parallel()
	e2e.NeedRoot(t)
	for _, flags := range [][]string{nil, {"-f"}} { // Apptainer adds -f
		dir := e2e.MountPoint(t)
		fd, err := syscall.Open("/dev/fuse", syscall.O_RDWR|syscall.O_CLOEXEC, 0)
		testenv.Check(t, err)
		device := os.NewFile(uintptr(fd), "/dev/fuse")
		testenv.Check(t, syscall.Mount("passed", dir, "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=0,group_id=0", fd)))
		t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
		server := e2e.Zarrfs(t, append([]string{"mount", e2e.SampleStore(t), "/dev/fd/3"}, flags...)...)
		server.ExtraFiles = []*os.File{device}
		e2e.Start(t, server)
		device.Close()

		if !bytes.Equal(e2e.ReadFile(t, dir, "a/c/1"), e2e.SampleChunk('b')) {
			t.Error("wrong bytes")
		}
		wantReadOnly(t, dir)
		testenv.Check(t, syscall.Unmount(dir, syscall.MNT_DETACH))
		testenv.Check(t, server.Wait())
	}
}

func TestFstab(t *testing.T) {
	t.Parallel()
	e2e.NeedRoot(t)
	source, dir := e2e.SampleStore(t), e2e.MountPoint(t)
	table := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"fstab": source + " " + dir + " fuse.zarrfs defaults,nofail,_netdev,x-systemd.automount,view=store,cache_size=64M,allow_other 0 0\n",
	})
	// mount(8) clears the environment, so the helper finds zarrfs only in the usual places.
	command := e2e.Command(t, "sh", "-e", "-c", `mount --bind "$0" /usr/local/bin; mount --bind "$1" "$HOME"
		mount --fstab "$1/fstab" "$2"; trap 'umount "$2"' EXIT; zarrfs status "$2"; ! touch "$2/new"`, filepath.Dir(e2e.Binary(t)), table, dir)
	command.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS}
	r := e2e.Finish(t, command)
	e2e.WantExit(t, r, 0)
	e2e.WantText(t, r.Stdout, "store view", "budget 64 MiB")
	e2e.WantExit(t, e2e.Try(t, source, dir, "-o", "rw,veiw=store"), 2, "veiw")
}

func TestOtherUsers(t *testing.T) {
	t.Parallel()
	e2e.NeedRoot(t)
	e2e.ShareTempDirs(t)
	source := e2e.SampleStore(t)
	private, shared := e2e.Mount(t, source), e2e.Mount(t, source, "--allow-other")
	restricted := e2e.Mount(t, source, "--allow-other", "--uid", "1234", "--gid", "1234", "--umask", "027")
	for _, test := range []struct {
		uid     uint32
		dir     string
		allowed bool
	}{{e2e.Nobody, private, false}, {e2e.Nobody, shared, true}, {e2e.Nobody, restricted, false}, {1234, restricted, true}} {
		if r := e2e.Finish(t, e2e.AsUser(t, test.uid, "cat", test.dir+"/zarr.json")); (r.Status == 0) != test.allowed {
			t.Errorf("%+v: %+v", test, r)
		}
		e2e.WantExit(t, e2e.Finish(t, e2e.AsUser(t, test.uid, e2e.Binary(t), "status", test.dir)), 1, "permission denied")
	}
	if st := e2e.Stat(t, restricted, "zarr.json"); st.Uid != 1234 || st.Gid != 1234 || st.Mode&0o777 != 0o640 {
		t.Errorf("%+v", st)
	}
}

func TestSystemdIsToldWhenReady(t *testing.T) {
	t.Parallel()
	dir, path := e2e.MountPoint(t), filepath.Join(t.TempDir(), "notify")
	socket, err := net.ListenPacket("unixgram", path)
	testenv.Check(t, err)
	defer socket.Close()
	server := e2e.Zarrfs(t, "mount", "--foreground", e2e.SampleStore(t), dir)
	server.Env = append(server.Env, "NOTIFY_SOCKET="+path)
	e2e.Start(t, server)
	message := make([]byte, 100)
	testenv.Check(t, socket.SetDeadline(time.Now().Add(time.Minute)))
	_, _, err = socket.ReadFrom(message)
	testenv.Check(t, err)
	e2e.WantText(t, string(message), "READY=1")
	e2e.ReadFile(t, dir, "a/c/0")
}

func TestMetricsAndJSONLog(t *testing.T) {
	t.Parallel()
	source, dir := e2e.SampleStore(t), e2e.MountPoint(t)
	testenv.Check(t, os.Truncate(source+"/a/c/1", 3))
	mounted := e2e.Try(t, "mount", source, dir, "--metrics", "127.0.0.1:0", "--log-format", "json")
	e2e.ReadFile(t, dir, "a/c/0")
	e2e.WantErrno(t, dir+"/a/c/2", syscall.EIO)

	_, metrics := e2e.Fetch(t, "GET", regexp.MustCompile(`http://[^"]+`).FindString(mounted.Stderr))
	e2e.WantText(t, metrics, "zarrfs_read_bytes_total 1.048576e+06", "zarrfs_errors_total 1", "process_open_fds")
	var line struct{ Level, Path, Error string }
	testenv.Check(t, json.Unmarshal([]byte(e2e.Log(t, dir)), &line))
	if line.Level != "ERROR" || line.Path != "a/c/2" || !strings.Contains(line.Error, "shard c/1") {
		t.Errorf("%+v", line)
	}
}

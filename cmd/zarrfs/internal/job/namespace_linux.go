package job

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/zarrfs/zarrfs/internal/sys/background"
)

const namespaceMarker = "ZARRFS_IN_NAMESPACE"

// InNamespace reports whether this process was started by [RunInNamespace].
func InNamespace() bool { return os.Getenv(namespaceMarker) == fmt.Sprint(os.Getppid()) }

// RunInNamespace runs this program again, as the same user, in user and mount
// namespaces of its own. There it may mount without fusermount3, and its mounts
// end with it.
func RunInNamespace() (status int, err error) {
	again := background.Again("/proc/self/exe")
	again.Env = append(again.Env, fmt.Sprintf("%s=%d", namespaceMarker, os.Getpid()))
	again.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getuid(), HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: os.Getgid(), HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN},
	}
	if status, err = Run(again); err != nil {
		return 1, fmt.Errorf("user namespaces are not allowed either (%w): ask an administrator for them, or for a fusermount3 that works", err)
	}
	return status, nil
}

// tieToThread makes the command end if zarrfs is killed, and keeps from it the
// right to mount that [RunInNamespace] gave.
func tieToThread(command *exec.Cmd) {
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	command.SysProcAttr.Pdeathsig = syscall.SIGTERM
	if InNamespace() {
		_ = unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0) // it works wherever raising them did
	}
}

package mount

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// findHelper returns the fusermount3 to run. It prefers a copy with the setuid
// bit, because one without, such as conda's, usually cannot mount.
func findHelper() (string, error) {
	unprivileged := ""
	for _, name := range []string{"fusermount3", "fusermount"} {
		for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), "/bin", "/usr/bin") {
			path := filepath.Join(dir, name)
			info, err := os.Stat(path)
			switch {
			case err != nil || !filepath.IsAbs(path) || !info.Mode().IsRegular() || unix.Access(path, unix.X_OK) != nil:
			case info.Mode()&fs.ModeSetuid != 0:
				return path, nil
			default:
				unprivileged = cmp.Or(unprivileged, path)
			}
		}
	}
	if unprivileged == "" {
		return "", ErrNoHelper
	}
	return unprivileged, nil
}

// mountByHelper has fusermount3 mount at dir, and returns the mount's descriptor.
func mountByHelper(dir string, options *fuse.MountOptions) (int, error) {
	program, err := findHelper()
	if err != nil {
		return 0, err
	}
	sockets, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(sockets[0])
	theirs := os.NewFile(uintptr(sockets[1]), "socket")
	defer theirs.Close()

	command := exec.Command(program, "-o", helperOptions(options), "--", dir)
	command.Env, command.ExtraFiles = []string{"LC_ALL=C", "_FUSE_COMMFD=3"}, []*os.File{theirs}
	output, err := command.CombinedOutput()
	fd := 0
	if err == nil {
		fd, err = receiveDescriptor(sockets[0])
	}
	if err == nil {
		return fd, nil
	}
	reason := cmp.Or(string(bytes.TrimSpace(output)), err.Error())
	if info, err := os.Stat(program); err == nil && info.Mode()&fs.ModeSetuid == 0 {
		return 0, fmt.Errorf("%w with the setuid bit (%s has none, and failed: %s)", ErrNoHelper, program, reason)
	}
	return 0, fmt.Errorf("%w: %s", ErrHelperFailed, reason)
}

// helperOptions returns the argument of fusermount3's -o.
func helperOptions(options *fuse.MountOptions) string {
	escape := strings.NewReplacer(`\`, `\\`, `,`, `\,`).Replace
	list := append(slices.Clone(options.Options),
		"fsname="+escape(options.FsName), "subtype="+options.Name, fmt.Sprint("max_read=", options.MaxWrite))
	if options.AllowOther {
		list = append(list, "allow_other")
	}
	return strings.Join(list, ",")
}

// receiveDescriptor returns the descriptor that fusermount3 sent before it ended.
func receiveDescriptor(socket int) (int, error) {
	control := make([]byte, unix.CmsgSpace(4))
	_, length, _, _, err := unix.Recvmsg(socket, make([]byte, 1), control, unix.MSG_DONTWAIT|unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return 0, fmt.Errorf("it sent no descriptor: %w", err)
	}
	if messages, err := unix.ParseSocketControlMessage(control[:length]); err == nil && len(messages) == 1 {
		if fds, err := unix.ParseUnixRights(&messages[0]); err == nil && len(fds) == 1 {
			return fds[0], nil
		}
	}
	return 0, errors.New("it sent no descriptor")
}

func unmountByHelper(option, dir string) error {
	program, err := findHelper()
	if err != nil {
		return err
	}
	command := exec.Command(program, option, "--", dir)
	command.Env = []string{"LC_ALL=C"}
	switch output, err := command.CombinedOutput(); {
	case err == nil:
		return nil
	case bytes.HasSuffix(bytes.TrimSpace(output), []byte("busy")):
		return syscall.EBUSY
	default:
		return fmt.Errorf("%s (%w)", bytes.TrimSpace(output), err)
	}
}

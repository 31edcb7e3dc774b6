package mount

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/zarrfs/zarrfs/internal/sys/mountpoint"
)

const (
	device        = "/dev/fuse"
	writableFlags = syscall.MS_NOSUID | syscall.MS_NODEV
	readOnlyFlags = syscall.MS_RDONLY | writableFlags
)

// newServer mounts at dir by itself if it may, and otherwise through fusermount3.
// That is not left to go-fuse, which runs the first copy on PATH, usable or not.
func newServer(handlers fuse.RawFileSystem, dir string, options *fuse.MountOptions) (*fuse.Server, error) {
	server, err := fuse.NewServer(handlers, dir, options)
	if err == nil || mountpoint.IsDescriptor(dir) {
		return server, err
	}
	fd, err := mountByHelper(dir, options)
	if err != nil {
		return nil, err
	}
	options.DirectMountStrict = false
	server, err = fuse.NewServer(handlers, fmt.Sprintf("/dev/fd/%d", fd), options)
	if err != nil {
		return nil, errors.Join(err, unmount(dir, true))
	}
	return server, nil
}

// awaitMount returns once the mount at dir answers. Dir is empty if it is not known.
func awaitMount(server *fuse.Server, dir string) error {
	if err := server.WaitMount(); err != nil || dir == "" {
		return err
	}
	// Go polls each file that it opens, and can deadlock if it serves that file too.
	// Polling this name once makes the kernel stop asking. go-fuse answers for it,
	// but does not poll it by itself on a mount that it was given as a descriptor.
	fd, err := unix.Open(filepath.Join(dir, ".go-fuse-epoll-hack"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	_, _ = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0) // only the asking matters
	return unix.Close(fd)
}

// unmount fails with [syscall.EBUSY] for a mount in use, unless it may detach it.
func unmount(dir string, detach bool) error {
	flags, option := 0, "-u"
	if detach {
		flags, option = syscall.MNT_DETACH, "-uz"
	}
	err := syscall.Unmount(dir, flags)
	if errors.Is(err, syscall.EPERM) {
		err = unmountByHelper(option, dir)
	}
	if err != nil {
		return fmt.Errorf("cannot unmount %s: %w", dir, err)
	}
	return nil
}

// explainFailure says what to install or ask for.
func explainFailure(dir string, options Options, err error) error {
	const without = "`zarrfs cat` and `zarrfs serve` work without FUSE"
	if mountpoint.IsDescriptor(dir) {
		return fmt.Errorf("%s is not a freshly mounted FUSE descriptor: %w", dir, err)
	}
	opened, deviceErr := os.OpenFile(device, os.O_RDWR, 0)
	if deviceErr == nil {
		opened.Close()
	}
	switch {
	case errors.Is(deviceErr, fs.ErrNotExist), errors.Is(deviceErr, syscall.ENODEV):
		return fmt.Errorf("%s is missing: ask an administrator to run `modprobe fuse`, or start the container with `--device %[1]s`; %s", device, without)
	case deviceErr != nil:
		return fmt.Errorf("%w: ask an administrator to let you read and write %s; %s", deviceErr, device, without)
	case errors.Is(err, ErrNoHelper):
		return fmt.Errorf("%w: install the package fuse3, or use `zarrfs run`, which does not need it; %s", err, without)
	case options.AllowOther && os.Geteuid() != 0:
		return fmt.Errorf("cannot mount on %s: letting other users in needs the line user_allow_other in /etc/fuse.conf (%w)", dir, err)
	}
	return fmt.Errorf("cannot mount on %s (%w): you must own it, and a container needs `--cap-add SYS_ADMIN`; `zarrfs run` can do without fusermount3, and %s", dir, err, without)
}

// keepDeviceFromChildren makes up for go-fuse opening the device without
// O_CLOEXEC. A child that inherited it would keep a killed mount hanging.
func keepDeviceFromChildren() {
	entries, _ := os.ReadDir("/proc/self/fd") // without /proc there is no mount table either
	for _, entry := range entries {
		target, _ := os.Readlink("/proc/self/fd/" + entry.Name())
		if fd, err := strconv.Atoi(entry.Name()); err == nil && target == device {
			syscall.CloseOnExec(fd)
		}
	}
}

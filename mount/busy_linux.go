package mount

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// openMount returns dir and the number of the mount that is there, or nil.
func openMount(dir string) (_ *os.File, id string) {
	fd, err := unix.Open(dir, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, ""
	}
	info, _ := os.ReadFile(fmt.Sprintf("/proc/self/fdinfo/%d", fd)) // without it, every mount passes for ours
	_, id, _ = strings.Cut(string(info), "mnt_id:")
	id, _, _ = strings.Cut(id, "\n")
	return os.NewFile(uintptr(fd), dir), id
}

package rows

import (
	"os"

	"golang.org/x/sys/unix"
)

// WidenPipe lets a pipe hold 1 MiB, which saves most switches between its ends.
func WidenPipe(file *os.File) {
	_, _ = unix.FcntlInt(file.Fd(), unix.F_SETPIPE_SZ, 1<<20) // it may be no pipe
}

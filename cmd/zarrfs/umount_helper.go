package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/zarrfs/zarrfs/mount"
)

// calledByUmount recognises `umount.fuse.zarrfs DIR [FLAGS]`.
func calledByUmount(args []string) bool {
	return strings.HasPrefix(filepath.Base(args[0]), "umount.") && len(args) > 1
}

// helpUmount stores what is staged, and then leaves the unmounting to umount(8).
// So systemd and `umount -c` wait for a writable mount, rather than find it busy.
// It returns only if it cannot run umount.
func helpUmount(ctx context.Context, args []string) error {
	if !slices.Contains(args, "-l") && !slices.Contains(args, "-f") && mount.IsWritable(args[0]) {
		// What cannot be stored keeps the mount busy, and umount then fails.
		if err := mount.Sync(ctx, args[0], ""); err != nil {
			fmt.Fprintf(os.Stderr, "zarrfs: %v\n", err)
		}
	}
	if at := slices.Index(args, "-t"); at >= 0 && at+1 < len(args) {
		args = slices.Concat(args[:at], args[at+2:])
	}
	umount, err := exec.LookPath("umount")
	if err != nil {
		umount = "/bin/umount" // helpers may be given no PATH
	}
	return syscall.Exec(umount, slices.Concat([]string{"umount", "--internal-only"}, args), os.Environ())
}

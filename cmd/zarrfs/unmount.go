package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/internal/session/status"
	"github.com/zarrfs/zarrfs/internal/sys/mountpoint"
	"github.com/zarrfs/zarrfs/mount"
)

func unmountCommand() *cli.Command {
	return &cli.Command{
		Name:        "unmount",
		Aliases:     []string{"umount"},
		Usage:       "end a mount, or clear away a killed one",
		ArgsUsage:   "DIR",
		Description: "Waits until what was written is in the store, and fails if it cannot get there.\n\nExample:\n   zarrfs unmount mnt",
		Flags:       []cli.Flag{switchFlag("force", "end a mount that is in use, or whose store fails")},
		Action: func(c *cli.Context) error {
			if err := expectArgs(c, 1, 1); err != nil {
				return err
			}
			if !c.Bool("force") {
				repeatWarnings(c, c.Args().First())
			}
			err := mount.Unmount(c.Context, c.Args().First(), c.Bool("force"))
			if errors.Is(err, mountpoint.ErrNeedsForce) {
				return fmt.Errorf("%w with --force", err)
			}
			return err
		},
	}
}

// repeatWarnings says where the sharding flags of the mount at dir have had no effect,
// since few read the log of a mount that works.
func repeatWarnings(c *cli.Context, dir string) {
	ctx, cancel := context.WithTimeout(c.Context, 2*time.Second)
	defer cancel()
	var report status.Report
	if mount.ReadStatus(ctx, dir, &report) != nil || report.Staged == nil {
		return // a mount that does not answer must still be unmounted
	}
	for _, warning := range report.Staged.Warnings {
		fmt.Fprintf(c.App.ErrWriter, "zarrfs: warning: %s\n", warning)
	}
}

package main

import (
	"errors"
	"fmt"

	"github.com/urfave/cli/v2"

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
			err := mount.Unmount(c.Context, c.Args().First(), c.Bool("force"))
			if errors.Is(err, mountpoint.ErrNeedsForce) {
				return fmt.Errorf("%w with --force", err)
			}
			return err
		},
	}
}

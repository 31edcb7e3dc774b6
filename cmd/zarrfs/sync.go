package main

import (
	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/mount"
)

func keepFlag() cli.Flag {
	return valueFlag("keep", "end each conflict by keeping one `SIDE`: store or staged", "", oneOf("store", "staged"))
}

func syncCommand() *cli.Command {
	return &cli.Command{
		Name:        "sync",
		Usage:       "wait until all that was written to a mount is in its store",
		ArgsUsage:   "DIR",
		Description: "Fails, and says what is still staged, if it cannot get there.\n\nExample:\n   zarrfs sync mnt",
		Flags:       []cli.Flag{keepFlag()},
		Action: func(c *cli.Context) error {
			if err := expectArgs(c, 1, 1); err != nil {
				return err
			}
			return mount.Sync(c.Context, c.Args().First(), givenOr(c, "keep", ""))
		},
	}
}

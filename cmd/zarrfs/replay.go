package main

import (
	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/vfs"
)

func replayCommand() *cli.Command {
	return &cli.Command{
		Name:      "replay",
		Usage:     "store the changes that a killed writable mount left in its journal",
		ArgsUsage: "SOURCE",
		Description: `SOURCE is what was mounted. Any command that notices a journal prints the whole
command line. Nothing is mounted.

Example:
   zarrfs replay out.zarr`,
		Flags: append([]cli.Flag{
			valueFlag("view", "the `VIEW` that was mounted: chunks, v2 or store", session.ChunksView,
				oneOf(session.ChunksView, session.V2View, session.StoreView)),
			keepFlag(), stageDirFlag(),
		}, sourceFlags()...),
		Action: func(c *cli.Context) error {
			if err := expectArgs(c, 1, 1); err != nil {
				return err
			}
			options, err := treeOptions(c, session.ChunksView)
			if err != nil {
				return err
			}
			options.Writing = &session.Writing{}
			t, err := session.Open(c.Context, options)
			if err != nil {
				return err
			}
			defer t.Close()
			return t.Replay(c.Context, vfs.Resolution(givenOr(c, "keep", "")))
		},
	}
}

package main

import (
	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/internal/mutable"
	"github.com/zarrfs/zarrfs/internal/tree"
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
			valueFlag("view", "the `VIEW` that was mounted: chunks or store", tree.ChunksView, oneOf(tree.ChunksView, tree.StoreView)),
			keepFlag(), stageDirFlag(),
		}, sourceFlags()...),
		Action: func(c *cli.Context) error {
			if err := expectArgs(c, 1, 1); err != nil {
				return err
			}
			options, err := treeOptions(c, tree.ChunksView)
			if err != nil {
				return err
			}
			options.Writing = &tree.Writing{}
			t, err := tree.Open(c.Context, options)
			if err != nil {
				return err
			}
			defer t.Close()
			return t.Replay(c.Context, mutable.Resolution(givenOr(c, "keep", "")))
		},
	}
}

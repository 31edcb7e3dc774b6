package main

import (
	"cmp"
	"fmt"

	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/store"
)

func catCommand() *cli.Command {
	return &cli.Command{
		Name:        "cat",
		Usage:       "print a file of a view, without mounting",
		ArgsUsage:   "SOURCE PATH",
		Description: "Example:\n   zarrfs cat --view files climate.zarr temperature.npy > temperature.npy",
		Flags:       viewFlags(session.ChunksView),
		Action: func(c *cli.Context) error {
			if err := expectArgs(c, 2, 2); err != nil {
				return err
			}
			return withNode(c, func(key string, node store.Node) error {
				file, ok := node.(store.File)
				if !ok {
					return fmt.Errorf("%s is a directory; `zarrfs ls` shows its files", cmp.Or(key, c.Args().First()))
				}
				if err := store.Copy(c.Context, c.App.Writer, file, store.Range{Length: file.Info().Size}); err != nil {
					return fmt.Errorf("%s: %w", key, err)
				}
				return nil
			})
		},
	}
}

package main

import (
	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/internal/session"
)

func discardCommand() *cli.Command {
	return &cli.Command{
		Name:      "discard",
		Usage:     "give up the changes of a journal that is gone or damaged",
		ArgsUsage: "SOURCE",
		Description: `The changes are lost, and the store stops saying that it lacks them. Any command
that notices such a journal prints the whole command line.

Example:
   zarrfs discard --journal 7KQ2M4XW6RZD out.zarr`,
		Flags: append([]cli.Flag{
			&cli.StringFlag{Name: "journal", Usage: "the `TAG` that ends the journal's name"}, stageDirFlag(),
		}, sourceFlags()...),
		Action: func(c *cli.Context) error {
			if err := expectArgs(c, 1, 1); err != nil {
				return err
			}
			if !c.IsSet("journal") {
				return usagef("--journal must say which journal to discard; `zarrfs check` prints the whole command")
			}
			t, err := openTree(c, session.StoreView)
			if err != nil {
				return err
			}
			defer t.Close()
			return t.Discard(c.Context, c.String("journal"))
		},
	}
}

package main

import (
	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/internal/session/status"
	"github.com/zarrfs/zarrfs/mount"
)

func statusCommand() *cli.Command {
	return &cli.Command{
		Name:        "status",
		Usage:       "show a mount's cache hits, memory, requests and recent errors",
		ArgsUsage:   "DIR",
		Description: "Example:\n   zarrfs status --json mnt",
		Flags:       []cli.Flag{jsonFlag()},
		Action: func(c *cli.Context) error {
			if err := expectArgs(c, 1, 1); err != nil {
				return err
			}
			var report status.Report
			if err := mount.ReadStatus(c.Context, c.Args().First(), &report); err != nil {
				return err
			}
			if c.Bool("json") {
				return printJSON(c, report)
			}
			return report.Print(c.App.Writer)
		},
	}
}

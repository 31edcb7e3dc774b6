package main

import (
	"os"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/internal/command/check"
	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/command/progress"
	"github.com/zarrfs/zarrfs/internal/session"
)

func checkCommand() *cli.Command {
	return &cli.Command{
		Name:        "check",
		Usage:       "decode every chunk, name damaged and stray keys, and print a digest of each array",
		ArgsUsage:   "SOURCE",
		Description: "Example:\n   zarrfs check climate.zarr",
		Flags:       slices.Concat([]cli.Flag{jsonFlag(), arrayFlag("check", ""), stageDirFlag()}, sourceFlags()),
		Action:      runCheck,
	}
}

func runCheck(c *cli.Context) error {
	if err := expectArgs(c, 1, 1); err != nil {
		return err
	}
	t, err := openTree(c, session.FilesView)
	if err != nil {
		return err
	}
	defer t.Close()
	if err := dest.CheckFinished(c.Context, t.Source.Root, t.Name()); err != nil {
		return err
	}
	bar := progress.New(os.Stderr, "checking")
	report, err := check.Run(c.Context, t.Source.Root, check.Options{Cache: t.Cache, Arrays: c.StringSlice("array"), Progress: bar})
	bar.Close()
	if err == nil {
		waiting, searchErr := t.WaitingJournals(c.Context)
		if searchErr != nil {
			waiting = append(waiting, searchErr.Error())
		}
		report.AddProblems(waiting)
	}
	switch {
	case err != nil:
	case c.Bool("json"):
		err = printJSON(c, report)
	default:
		err = report.Print(c.App.Writer)
	}
	if err == nil && !report.OK {
		return exitStatus(1)
	}
	return err
}

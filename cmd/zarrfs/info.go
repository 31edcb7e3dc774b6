package main

import (
	"fmt"
	"io"
	"slices"

	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/command/info"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/session/logs"
	"github.com/zarrfs/zarrfs/store"
)

func infoCommand() *cli.Command {
	return &cli.Command{
		Name:        "info",
		Usage:       "describe the arrays and groups, and explain what cannot be shown",
		ArgsUsage:   "SOURCE",
		Description: "Examples:\n   zarrfs info climate.zarr\n   zarrfs info --layout=shardedstore parts.yaml",
		Flags:       slices.Concat([]cli.Flag{jsonFlag(), layoutFlag(), stageDirFlag()}, viewFlags(session.FilesView)),
		Action: func(c *cli.Context) error {
			if c.IsSet("layout") && c.NArg() == 2 {
				return usagef("give one SOURCE, and any value of --layout after =, as in --layout=shardedstore")
			} else if err := expectArgs(c, 1, 1); err != nil {
				return err
			}
			options, err := treeOptions(c, session.FilesView)
			if err != nil {
				return err
			}
			options.Log = logs.New(io.Discard, "text") // the report already includes what would be logged
			t, err := session.Open(c.Context, options)
			if err != nil {
				return err
			}
			defer t.Close()
			if c.IsSet("layout") {
				return printLayout(c, t)
			}
			return printInfo(c, t)
		},
	}
}

func printInfo(c *cli.Context, t *session.Tree) error {
	if err := dest.CheckFinished(c.Context, t.Source.Root, t.Name()); err != nil {
		return err
	}
	var views []store.Dir
	for _, name := range slices.Compact([]string{session.ChunksView, t.Options.View, session.V2View}) {
		view, err := t.View(c.Context, name)
		if err != nil {
			return err
		}
		views = append(views, view)
	}
	chosen, err := selection.Resolve(c.Context, selection.Source{Root: t.Source.Root, Cache: t.Cache, TTL: t.LayerTTL(), Growing: true}, t.Options.Selection)
	if err != nil {
		return err
	}
	report, err := info.Gather(c.Context, t.Name(), t.Source.Root, views...)
	report.Nodes = slices.DeleteFunc(report.Nodes, func(n info.Node) bool { return n.Array != nil && !chosen.Includes(n.Path) })
	if err == nil && t.Options.View == session.FilesView {
		err = report.ExplainFiles(c.Context, t.Root)
	}
	waiting, searchErr := t.WaitingJournals(c.Context)
	if searchErr != nil {
		waiting = append(waiting, searchErr.Error())
	}
	report.Repositories = t.Source.Repositories(c.Context)
	report.AddReferences(t.Source.Prefixes(c.Context))
	report.Warnings = slices.Concat(report.Warnings, chosen.Notes(), waiting)
	for _, warning := range report.Warnings {
		fmt.Fprintf(c.App.ErrWriter, "zarrfs: warning: %s\n", warning)
	}
	switch {
	case err != nil:
	case c.Bool("json"):
		err = printJSON(c, report)
	default:
		err = report.Print(c.App.Writer)
	}
	if err == nil && report.Failed() {
		return exitStatus(1)
	}
	return err
}

package main

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"os/signal"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/command/progress"
	"github.com/zarrfs/zarrfs/internal/command/rows"
	"github.com/zarrfs/zarrfs/internal/session"
)

func rowsCommand() *cli.Command {
	return &cli.Command{
		Name:      "rows",
		Usage:     "write arrays to standard output as an Arrow stream",
		ArgsUsage: "SOURCE",
		Description: `A row is one chunk of one array or, with --align, one chunk along axis 0 of all.

Example:
   zarrfs rows --array temperature --chunks 1,-1,-1 climate.zarr > months.arrows`,
		Flags: slices.Concat([]cli.Flag{
			switchFlag("align", "make a row for each chunk along axis 0, with a column for each array"),
			valueFlag("overlap", "with --align, extend each row's values by `N` steps", "0", parseCount(0, math.MaxInt64)),
			valueFlag("limit", "stop after `N` rows", "all", parseCount(0, math.MaxInt64)),
			valueFlag("plan", "print about `N` tasks as JSON, and read no data", "", parseCount(1, rows.MaxTasks)),
			&cli.StringFlag{Name: "task", Usage: "write the rows of one task, given as the `JSON` that --plan printed"},
		}, selectionFlags("read", ""), sourceFlags()),
		Action: runRows,
	}
}

func runRows(c *cli.Context) error {
	if err := expectArgs(c, 1, 1); err != nil {
		return err
	}
	open, planned, err := tableOpener(c)
	if err != nil {
		return err
	} else if !c.IsSet("plan") && term.IsTerminal(int(os.Stdout.Fd())) {
		return usagef("an Arrow stream is not text; send it to a file or a pipe")
	}
	options, err := optionsWithoutView(c)
	if err != nil {
		return err
	}
	options.Revision, options.Pins = cmp.Or(options.Revision, planned.Revision), planned.Pins
	t, err := session.Open(c.Context, options)
	if err != nil {
		return err
	}
	defer t.Close()
	t.WarnOfJournalsNear(c.Context, c.StringSlice("array")...)
	table, err := open(t)
	if err != nil {
		return err
	}
	for _, note := range table.Notes {
		t.Options.Log.Warn(note)
	}
	table.Limit(givenOr[int64](c, "limit", math.MaxInt64))
	if tasks := given[int64](c, "plan"); tasks != nil {
		plan := table.Plan(*tasks)
		plan.Pin(rows.Commits{Revision: options.Revision, Pins: t.Source.Pins()})
		return printJSON(c, plan)
	}
	bar := progress.New(os.Stderr, "reading")
	defer bar.Close()
	signal.Reset() // there is nothing to undo, and a write to a full pipe cannot be cancelled
	rows.WidenPipe(os.Stdout)
	return table.Stream(c.Context, os.Stdout, rows.StreamOptions{Remote: t.Source.Remote, Progress: bar})
}

// tableOpener checks the flags that say which rows are wanted. A task also says from which commits.
func tableOpener(c *cli.Context) (open func(*session.Tree) (*rows.Table, error), planned rows.Commits, _ error) {
	if c.IsSet("task") {
		for _, name := range []string{"array", "slice", "select", "chunks", "align", "overlap"} {
			// With --concat, --array also says which arrays are joined.
			if c.IsSet(name) && (name != "array" || !c.IsSet("concat")) {
				return nil, planned, usagef("a task says which rows it has, so give --%s to --plan and not with --task", name)
			}
		}
		task, err := rows.ParseTask(c.String("task"))
		if err != nil {
			return nil, planned, usageError{err}
		}
		return func(t *session.Tree) (*rows.Table, error) {
			table, err := task.Open(c.Context, t.Source.Root, t.Cache)
			return table, cmp.Or(task.Check(t.Source), err)
		}, task.Commits, nil
	}
	form := rows.Form{Align: c.Bool("align"), Overlap: givenOr[int64](c, "overlap", 0)}
	if c.IsSet("overlap") && !form.Align {
		return nil, planned, usagef("--overlap extends the rows of --align; add --align or drop --overlap")
	}
	request, err := selection.Parse(selection.Flags{
		Arrays: c.StringSlice("array"), Slices: c.StringSlice("slice"), Select: c.StringSlice("select"), Chunks: c.StringSlice("chunks"), StrictRank: true,
	})
	if err != nil {
		return nil, planned, usageError{err}
	}
	return func(t *session.Tree) (*rows.Table, error) {
		return rows.Open(c.Context, t.Source.Root, t.Cache, request, form)
	}, planned, nil
}

func parseCount(least, most int64) func(string) (int64, error) {
	return func(text string) (int64, error) {
		count, err := strconv.ParseInt(text, 10, 64)
		if err != nil || count < least || count > most {
			return 0, fmt.Errorf("give a whole number from %d to %d", least, most)
		}
		return count, nil
	}
}

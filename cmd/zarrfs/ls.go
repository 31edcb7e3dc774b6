package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/store"
)

func lsCommand() *cli.Command {
	return &cli.Command{
		Name:        "ls",
		Usage:       "list a directory of a view, without mounting",
		ArgsUsage:   "SOURCE [PATH]",
		Description: "Directories end in a slash.\n\nExample:\n   zarrfs ls -l climate.zarr temperature/c/0/0",
		Flags: append([]cli.Flag{
			switchFlag("long", "show sizes and times", "l"),
			switchFlag("recursive", "list every file below PATH", "R", "r"),
		}, viewFlags(session.ChunksView)...),
		UseShortOptionHandling: true, // as in -lR
		Action: func(c *cli.Context) error {
			if err := expectArgs(c, 1, 2); err != nil {
				return err
			}
			return withNode(c, func(key string, node store.Node) error {
				out := bufio.NewWriter(c.App.Writer)
				return errors.Join(list(c, out, key, node), out.Flush())
			})
		},
	}
}

// withNode finds the node that the arguments SOURCE [PATH] name.
func withNode(c *cli.Context, use func(key string, node store.Node) error) error {
	t, err := openTree(c, session.ChunksView)
	if err != nil {
		return err
	}
	defer t.Close()
	warnIfUnfinished(c, t)
	key := strings.TrimPrefix(path.Clean("/"+c.Args().Get(1)), "/")
	t.WarnOfJournalsNear(c.Context, key)
	node, err := store.Resolve(c.Context, t.Root, key)
	if errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("the %s view of %s has no %s; `zarrfs ls` shows what it has, and --view chooses another", t.Options.View, t.Name(), key)
	} else if err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return use(key, node)
}

func list(c *cli.Context, out io.Writer, key string, node store.Node) error {
	dir, isDir := node.(store.Dir)
	if !isDir {
		printEntry(c, out, key, node)
		return nil
	}
	var failed error
	for name, err := range names(c, dir) {
		if err == nil && c.Bool("long") {
			node, err = store.Resolve(c.Context, dir, strings.TrimSuffix(name, "/"))
		}
		if c.Err() != nil {
			return c.Err()
		} else if err != nil {
			fmt.Fprintf(c.App.ErrWriter, "zarrfs: %s: %v\n", path.Join(".", key, name), err)
			failed = exitStatus(1)
			continue
		}
		printEntry(c, out, name, node)
	}
	return failed
}

// names yields the names in dir, or with --recursive the keys below it. A plain
// listing is sorted in batches, so that a huge one still streams.
func names(c *cli.Context, dir store.Dir) func(func(string, error) bool) {
	if c.Bool("recursive") {
		return store.Walk(c.Context, dir)
	}
	return func(yield func(string, error) bool) {
		const runLength = 10_000
		var run []string
		flush := func() bool {
			slices.Sort(run)
			stopped := slices.ContainsFunc(run, func(name string) bool { return !yield(name, nil) })
			run = run[:0]
			return !stopped
		}
		for entry, err := range dir.List(c.Context) {
			if err != nil {
				_ = flush() && yield("", err)
				return
			}
			if entry.IsDir {
				entry.Name += "/"
			}
			run = append(run, entry.Name)
			if len(run) == runLength && !flush() {
				return
			}
		}
		flush()
	}
}

func printEntry(c *cli.Context, out io.Writer, name string, node store.Node) {
	if c.Bool("long") {
		info, modified := node.Info(), "-"
		if !info.ModTime.IsZero() {
			modified = info.ModTime.Format(time.DateTime)
		}
		fmt.Fprintf(out, "%14d  %19s  ", info.Size, modified)
	}
	fmt.Fprintln(out, name)
}

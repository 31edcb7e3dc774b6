package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/session/logs"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/icechunk"
	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/view/files"
)

// openTree opens the command's first argument as its flags say.
func openTree(c *cli.Context, defaultView string) (*session.Tree, error) {
	options, err := treeOptions(c, defaultView)
	if err != nil {
		return nil, err
	}
	return session.Open(c.Context, options)
}

// optionsWithoutView is for a command that applies the selection itself.
func optionsWithoutView(c *cli.Context) (session.Options, error) {
	options, err := treeOptions(c, session.FilesView)
	options.View = session.ChunksView // which reads nothing until it is used
	return options, err
}

// openTreeToMount is [openTree] for a command with [writeFlags].
func openTreeToMount(c *cli.Context) (*session.Tree, error) {
	if err := checkWriteFlags(c, givenOr(c, "view", session.ChunksView)); err != nil {
		return nil, err
	}
	options, err := treeOptions(c, session.ChunksView)
	if err != nil {
		return nil, err
	}
	if c.Bool("rw") {
		options.Writing = &session.Writing{
			StageSize: givenOr[int64](c, "stage-size", 0), ShardSize: givenOr[int64](c, "shard-size", 0), Shards: c.StringSlice("shards"),
		}
		if _, err := selection.Parse(selection.Flags{Shards: options.Writing.Shards}); err != nil {
			return nil, usageError{err}
		}
		if at, err := location.Parse(options.Source); err == nil && !at.IsURL() && !source.NamesFile(at) {
			if _, err := os.Lstat(string(at)); errors.Is(err, fs.ErrNotExist) {
				return nil, fmt.Errorf("%s does not exist; for a new store, create it with mkdir", at)
			}
		}
	}
	return session.Open(c.Context, options)
}

// warnIfUnfinished logs a warning if the source is the DEST of an unfinished run. It
// is for commands that show such a source anyway.
func warnIfUnfinished(c *cli.Context, t *session.Tree) {
	if err := dest.CheckFinished(c.Context, t.Source.Root, t.Name()); err != nil {
		t.Options.Log.Warn(err.Error())
	}
}

// treeOptions reads the flags that every SOURCE has. It also sets the process's memory
// limit from --cache-size.
func treeOptions(c *cli.Context, defaultView string) (session.Options, error) {
	options := session.Options{
		Source:   c.Args().First(),
		Attach:   c.StringSlice("attach"),
		Concat:   givenOr(c, "concat", ""),
		Revision: string(givenOr[icechunk.Revision](c, "revision", "")),
		Follow:   c.StringSlice("follow"),
		View:     givenOr(c, "view", defaultView),
		Formats:  strings.Fields(strings.ReplaceAll(strings.Join(c.StringSlice("formats"), ","), ",", " ")),
		StageDir: givenOr(c, "stage-dir", ""),
		Cache: cache.Options{
			Size:    givenOr[int64](c, "cache-size", 0),
			Dir:     givenOr(c, "cache-dir", ""),
			DirSize: givenOr[int64](c, "cache-dir-size", cache.DefaultDirSize),
		},
		Remote: remote.Options{
			Anonymous: c.Bool("anonymous"), Headers: c.StringSlice("header"), CacheLocal: c.Bool("cache-local"),
			Timeout: givenOr[time.Duration](c, "timeout", 0), AbsentStatus: c.IntSlice("absent-status"), Billing: billingOf(c),
		},
		TTL: given[time.Duration](c, "ttl"),
		Log: logs.New(os.Stderr, givenOr(c, "log-format", "")),
	}
	limitMemory(cmp.Or(options.Cache.Size, cache.DefaultSize()))
	if options.Remote.CacheLocal && options.Cache.Dir == "" {
		return options, usagef("--cache-local needs --cache-dir, a directory on a fast local disk")
	}
	options.Selection = selection.Flags{Arrays: c.StringSlice("array"), Slices: c.StringSlice("slice"), Select: c.StringSlice("select"), Chunks: c.StringSlice("chunks")}
	if _, err := selection.Parse(options.Selection); err != nil {
		return options, usageError{err}
	}
	for _, name := range options.Formats {
		if !slices.Contains(files.FormatNames(), name) {
			return options, usagef("--formats: there is no format %q; the formats are %s", name, strings.Join(files.FormatNames(), ", "))
		}
	}
	return options, checkViewFlags(c, options.View)
}

package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/internal/command/copy"
	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/command/progress"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/backend"
	"github.com/zarrfs/zarrfs/store"
)

func copyCommand() *cli.Command {
	return &cli.Command{
		Name:      "copy",
		Usage:     "write a view of a source to a directory, a bucket, a zip or a composite",
		ArgsUsage: "SOURCE DEST",
		Description: "DEST is " + backend.Destinations() + `. One named *.zip or *.ozx is an archive, and a
layout file spreads the keys over its parts. With --split, --split-array or --zip-parts,
DEST is the new layout file P.yaml, and its parts are P.zarr and those in P/.

Examples:
   zarrfs copy climate.zarr climate.zarr.zip
   zarrfs copy --view files --formats nc climate.zarr netcdf
   zarrfs copy --split surface --split-array volume=2 study.zarr parts.yaml`,
		Flags: slices.Concat([]cli.Flag{
			listFlag("split", "make the group or array at `PATH` a store of its own"),
			listFlag("split-array", "let the first N chunk indices of an array choose a store: `PATH=N`"),
			switchFlag("zip-parts", "write each part of a composite as an archive"),
		}, destFlags(), viewFlags(session.StoreView)),
		Action: onSnapshotsOfRun(runCopy),
	}
}

func runCopy(c *cli.Context, pins source.Pins) error {
	if err := expectArgs(c, 2, 2); err != nil {
		return err
	}
	parts, err := copyParts(c)
	if err != nil {
		return err
	}
	options, err := treeOptions(c, session.StoreView)
	if err != nil {
		return err
	}
	privacy := new(dest.Privacy)
	options.Observe, options.Pins = privacy.Observe, pins
	t, err := session.Open(c.Context, options)
	if err != nil {
		return err
	}
	defer t.Close()
	job := destOptions(c, t, privacy, "attach", "formats", "array", "slice", "select", "chunks", "split", "split-array", "zip-parts")
	job.Job.Options["view"] = options.View
	plan, err := copy.Plan(c.Context, t, c.Args().Get(1), copy.Options{
		Dest: job, Parts: parts, Narrow: c.IsSet("slice") || c.IsSet("select") || c.IsSet("array"), Verify: c.Bool("verify"),
		Progress: func(label string) *progress.Bar { return progress.New(os.Stderr, label) },
	})
	if err != nil {
		return err
	}
	if c.Bool("dry-run") {
		_, err = fmt.Fprintf(c.App.Writer, "objects  %d\nbytes    %d (%s)\nmemory   at most %s\n",
			plan.Objects, plan.Bytes, humanize.IBytes(uint64(plan.Bytes)), humanize.IBytes(uint64(plan.Memory())))
		return err
	}
	if err = plan.Run(c.Context); err == nil && !parts.IsZero() {
		_, err = fmt.Fprintln(c.App.Writer, plan.Location)
	}
	return err
}

func copyParts(c *cli.Context) (copy.Parts, error) {
	parts := copy.Parts{Arrays: map[string]int{}, Zip: c.Bool("zip-parts")}
	clean := func(path string) string { return strings.Trim(strings.TrimPrefix(path, "./"), "/") }
	for _, written := range c.StringSlice("split") {
		if !store.ValidKey(clean(written)) {
			return parts, usagef("--split %s: give the path of a group or an array below the top", written)
		}
		parts.Mounts = append(parts.Mounts, clean(written))
	}
	for _, written := range c.StringSlice("split-array") {
		at := strings.LastIndexByte(written, '=')
		path := clean(written[:max(at, 0)])
		dims, err := strconv.Atoi(written[at+1:])
		if at < 0 || err != nil || dims < 1 || path != "" && !store.ValidKey(path) || parts.Arrays[path] != 0 {
			return parts, usagef("--split-array %s: write PATH=N once for an array, as in volume=2, or /=2 for one at the top", written)
		}
		parts.Arrays[path] = dims
	}
	return parts, nil
}

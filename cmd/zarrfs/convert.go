package main

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/command/convert"
	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/command/progress"
	"github.com/zarrfs/zarrfs/internal/engine/transcode"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/backend"
	"github.com/zarrfs/zarrfs/shardcodec"
)

func convertCommand() *cli.Command {
	return &cli.Command{
		Name:      "convert",
		Usage:     "write a source with other chunks, shards, codecs or Zarr format",
		ArgsUsage: "SOURCE DEST",
		Description: "DEST is " + backend.Destinations() + `. By default it is sharded Zarr v3 with the source's
chunks and codecs, whose bytes are then moved and not decoded. To share the work, run
--start once, --part K/N for each K from 0 to N-1 anywhere, and then --finish.

Examples:
   zarrfs convert climate.zarr sharded.zarr
   zarrfs convert --chunks time=-1,lat=16,lon=16 --codec zstd:5 climate.zarr series.zarr
   zarrfs convert --format 2 --codec blosc:zstd:5:bitshuffle sharded.zarr v2.zarr`,
		Flags: slices.Concat(selectionFlags("convert", ", and their coordinates"), shardFlags(humanize.IBytes(selection.DefaultShardSize)), []cli.Flag{
			switchFlag("no-shards", "store each chunk on its own"),
			codecFlag("the source's"),
			valueFlag("format", "the Zarr `FORMAT`: 2 or 3", "3", oneOf("2", "3")),
			valueFlag("index-location", "`WHERE` a shard has its index: start or end", "end", oneOf("start", "end")),
			valueFlag("chunk-order", "the `ORDER` within a shard: morton, lexicographic, colexicographic or unordered", "lexicographic",
				oneOf("morton", "lexicographic", "colexicographic", "unordered")),
			switchFlag("start", "only create DEST and its plan"),
			valueFlag("part", "do share `K/N` of a started conversion, K from 0", "", convert.ParseShare),
			switchFlag("finish", "check that all parts are done, and complete DEST"),
		}, destFlags(), sourceFlags()),
		Action: onSnapshotsOfRun(runConvert),
	}
}

func runConvert(c *cli.Context, pins source.Pins) error {
	if err := expectArgs(c, 2, 2); err != nil {
		return err
	}
	options, err := convertOptions(c)
	if err != nil {
		return usageError{err}
	}
	sourceOptions, err := optionsWithoutView(c)
	if err != nil {
		return err
	}
	privacy := new(dest.Privacy)
	sourceOptions.Observe, sourceOptions.Pins = privacy.Observe, pins
	t, err := session.Open(c.Context, sourceOptions)
	if err != nil {
		return err
	}
	defer t.Close()
	options.Dest = destOptions(c, t, privacy, "attach", "array", "slice", "select", "chunks", "shards", "shard-size", "no-shards", "codec", "format", "index-location", "chunk-order")
	job, err := convert.Prepare(c.Context, t, c.Args().Get(1), options)
	if err != nil {
		return err
	}
	defer job.Close()
	if c.Bool("dry-run") {
		return printEstimates(c.App.Writer, job.Arrays)
	}
	return job.Run(c.Context)
}

func convertOptions(c *cli.Context) (convert.Options, error) {
	format, _ := strconv.Atoi(givenOr(c, "format", "0"))
	options := convert.Options{
		Layout: transcode.Options{
			Arrays: c.StringSlice("array"), Slices: c.StringSlice("slice"), Select: c.StringSlice("select"), Chunks: c.StringSlice("chunks"),
			Shards: c.StringSlice("shards"), ShardSize: givenOr[int64](c, "shard-size", 0), NoShards: c.Bool("no-shards"),
			Codec: givenOr(c, "codec", ""), Format: format,
			IndexLocation: givenOr(c, "index-location", ""), ChunkOrder: shardcodec.Order(givenOr(c, "chunk-order", "")),
		},
		Share: givenOr(c, "part", convert.Share{}), Verify: c.Bool("verify"),
		Progress: func(label string) *progress.Bar { return progress.New(os.Stderr, label) },
	}
	for step, chosen := range map[convert.Step]bool{convert.Start: c.Bool("start"), convert.Part: c.IsSet("part"), convert.Finish: c.Bool("finish")} {
		if chosen && options.Step != convert.Whole {
			return options, usagef("give only one of --start, --part and --finish")
		} else if chosen {
			options.Step = step
		}
	}
	return options, options.Layout.Check()
}

func printEstimates(out io.Writer, arrays []transcode.Estimate) error {
	list := func(shape []int64) string {
		return cmp.Or(strings.ReplaceAll(strings.Trim(fmt.Sprint(shape), "[]"), " ", ","), "-")
	}
	size := func(bytes int64) string { return humanize.IBytes(uint64(bytes)) }
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ARRAY\tSHAPE\tCHUNKS\tSHARDS\tCHUNKS ARE")
	for _, a := range arrays {
		method := "encoded anew"
		if a.Moved {
			method = "moved"
		} else if a.Scratch > 0 {
			method += " through a temporary store"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", cmp.Or(a.Path, selection.RootName), list(a.Shape), list(a.Chunks), list(a.Shards), method)
	}
	total := convert.Total(arrays)
	fmt.Fprintf(table, "\nobjects\t%d, if none is empty\nbytes\t%d (%s) before compression\nmemory\t%s\n",
		total.Objects, total.Bytes, size(total.Bytes), size(total.Memory))
	if total.Scratch > 0 {
		fmt.Fprintf(table, "temporary\t%s\n", size(total.Scratch))
	}
	return table.Flush()
}

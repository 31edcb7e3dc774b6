package main

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/command/progress"
	"github.com/zarrfs/zarrfs/internal/command/rows"
	"github.com/zarrfs/zarrfs/internal/command/write"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/source/backend"
)

func writeCommand() *cli.Command {
	ofSources := func(flag cli.Flag) bool {
		return !slices.Contains([]string{"cache-size", "cache-dir", "cache-dir-size", "log-format", "anonymous", "requester-pays", "timeout", "absent-status"}, flag.Names()[0])
	}
	return &cli.Command{
		Name:      "write",
		Usage:     "store the rows of an Arrow stream from standard input in arrays",
		ArgsUsage: "DEST",
		Description: "DEST is " + backend.Destinations() + `. The rows are in the long form of "zarrfs rows".
Elements that no row covers keep their values.

Example:
   zarrfs rows --slice time=0:6 climate.zarr | zarrfs write --create half.zarr`,
		Flags: slices.Concat([]cli.Flag{
			&cli.StringFlag{Name: "array", Usage: "store the rows in the array at `PATH`, whatever they name"},
			switchFlag("create", "make the arrays that do not exist"),
			switchFlag("start", "like --create, but hide new arrays from readers until --finish"),
			switchFlag("finish", "show readers the stream's arrays that --start began"),
			jsonFlag(), stageDirFlag(),
		}, newArrayFlags(), slices.DeleteFunc(sourceFlags(), ofSources)),
		Action: runWrite,
	}
}

func newArrayFlags() []cli.Flag {
	return slices.Concat([]cli.Flag{
		valueFlag("shape", "the `SHAPE` of a new array, such as 1000,512", "the stream's", parseShape),
		chunksFlag(),
	}, shardFlags("the stream's shards"), []cli.Flag{
		switchFlag("no-shards", "store each chunk on its own"),
		codecFlag(write.DefaultCodec),
		valueFlag("format", "the Zarr `FORMAT`: 2 or 3", "the group's, or the stream's", oneOf("2", "3")),
		&cli.StringFlag{Name: "fill-value", Usage: "the fill value as `JSON`, such as -1 or NaN", DefaultText: "the stream's, or zero"},
	})
}

func runWrite(c *cli.Context) error {
	if err := expectArgs(c, 1, 1); err != nil {
		return err
	}
	options, err := writeOptions(c)
	if err != nil {
		return usageError{err}
	}
	settings, err := treeOptions(c, session.FilesView)
	if err != nil {
		return err
	}
	t, err := session.Connect(settings)
	if err != nil {
		return err
	}
	defer t.Close()
	at, err := dest.Locate(settings.Source)
	if err != nil {
		return err
	}
	destination, err := dest.OpenInPlace(c.Context, at, t)
	if err != nil {
		return err
	}
	options.Cache, options.ScratchSize, options.Progress = t.Cache, settings.Cache.DirSize, progress.New(os.Stderr, "writing")
	rows.WidenPipe(os.Stdin)
	report, err := write.Run(c.Context, destination, os.Stdin, options)
	options.Progress.Close()
	if err != nil {
		return err
	}
	for _, warning := range report.Warnings {
		settings.Log.Warn(warning)
	}
	if !c.Bool("json") {
		return nil
	}
	return printJSON(c, report)
}

func writeOptions(c *cli.Context) (options write.Options, err error) {
	options.Start, options.Finish = c.Bool("create") || c.Bool("start"), c.Bool("create") || c.Bool("finish")
	for _, flag := range newArrayFlags() {
		if name := flag.Names()[0]; c.IsSet(name) && !options.Start {
			return options, usagef("--%s is for new arrays; add --create", name)
		}
	}
	if c.Bool("no-shards") && (c.IsSet("shards") || c.IsSet("shard-size")) {
		return options, errors.New("--no-shards contradicts --shards and --shard-size")
	} else if term.IsTerminal(int(os.Stdin.Fd())) {
		return options, errors.New("the rows come from standard input; give it a file or a pipe")
	}
	if c.IsSet("array") {
		options.Array = new(strings.Trim(c.String("array"), "/"))
	}
	format, _ := strconv.Atoi(givenOr(c, "format", "0"))
	options.New = write.Template{
		Shape: givenOr[[]int64](c, "shape", nil), ShardSize: givenOr[int64](c, "shard-size", 0), NoShards: c.Bool("no-shards"),
		Format: format, Fill: c.String("fill-value"), Codec: givenOr(c, "codec", ""),
	}
	options.New.Shapes, err = selection.Parse(selection.Flags{Chunks: c.StringSlice("chunks"), Shards: c.StringSlice("shards")})
	return options, err
}

func parseShape(text string) ([]int64, error) {
	shape := []int64{}
	for _, part := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == ' ' }) {
		length, err := strconv.ParseInt(part, 10, 64)
		if err != nil || length < 0 {
			return nil, errors.New("give lengths such as 1000,512")
		}
		shape = append(shape, length)
	}
	return shape, nil
}

package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/internal/engine/transcode"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/source/icechunk"
	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/view/files"
)

// sourceFlags are those of every command that takes a SOURCE.
func sourceFlags() []cli.Flag {
	return []cli.Flag{
		listFlag("attach", "add another source at a path in this one: `PATH=SOURCE`"),
		valueFlag("concat", "join the stores that SOURCE matches or holds along the dimension `DIM`", "", parseDimension),
		valueFlag("revision", "the commit `REV` of an Icechunk repository: branch.NAME, tag.NAME or a snapshot's id", string(icechunk.DefaultRevision), icechunk.ParseRevision),
		listFlag("follow", "let references lead to PREFIX, or read that from LOCATION: `PREFIX[=LOCATION]`"),
		valueFlag("cache-size", "the memory budget, a `SIZE` such as 2G", "512MiB, or a quarter of the cgroup's limit", parseSize),
		valueFlag("cache-dir", "keep blocks of remote sources in `DIR`, and spill there", "spill to the temporary directory", filepath.Abs),
		valueFlag("cache-dir-size", "the most to keep on disk, a `SIZE`", "16GiB", parseSize),
		switchFlag("cache-local", "keep blocks of local sources in --cache-dir too, for Lustre or NFS"),
		valueFlag("ttl", "the `TIME` within which changes to the source show", "1s; more for over 100 joined stores; 1m if any part is remote", parseDuration),
		valueFlag("log-format", "`FORMAT` of the log: text or json", "sentences, and text once a mount or server runs", oneOf("text", "json")),
		switchFlag("anonymous", "send no credentials to S3, GCS or Azure"),
		requesterPaysFlag(),
		listFlag("header", "send `'NAME: VALUE'` with HTTP requests"),
		valueFlag("timeout", "the `TIME` that a server may be silent", remote.DefaultTimeout.String(), parseDuration),
		&cli.IntSliceFlag{Name: "absent-status", Usage: "take the HTTP `STATUS`, such as 403, to mean that a key is absent"},
	}
}

// viewFlags are those of every command that shows a view of a SOURCE.
func viewFlags(defaultView string) []cli.Flag {
	return slices.Concat([]cli.Flag{
		valueFlag("view", "the `VIEW`: "+strings.Join(session.Views(), ", "), defaultView, oneOf(session.Views()...)),
		listFlag("formats", "show only these `FORMATS` of the files view: "+strings.Join(files.FormatNames(), ",")),
	}, selectionFlags("show", "; netCDF and TIFF keep their coordinates"), sourceFlags())
}

// arrayFlag returns --array. The verb in its help says what the command does with the
// chosen arrays.
func arrayFlag(verb, remark string) cli.Flag {
	return listFlag("array", verb+" only the arrays at `PATH`, which may be a group or a glob"+remark)
}

func selectionFlags(verb, remark string) []cli.Flag {
	return []cli.Flag{
		arrayFlag(verb, remark),
		listFlag("slice", "take a `WINDOW` by index, such as time=0:365,lat=100:200"),
		listFlag("select", "take a `WINDOW` by coordinate values, both ends included, such as time=1990:2019,lat=30:60,level=500"),
		chunksFlag(),
	}
}

func chunksFlag() cli.Flag {
	return listFlag("chunks", "the chunk `SHAPE`: time=1,lat=512 by dimension, 1,512 for all arrays or /PATH=1,512 for one; -1 is a whole axis")
}

// checkViewFlags refuses a flag that the view would ignore.
func checkViewFlags(c *cli.Context, view string) error {
	if c.IsSet("formats") && view != session.FilesView {
		return usagef("--formats needs --view files")
	}
	for _, name := range []string{"array", "slice", "select", "chunks"} {
		choosesJoined := name == "array" && c.IsSet("concat")
		if c.IsSet(name) && !session.Decodes(view) && !choosesJoined {
			return usagef("--%s needs --view files or --view v2, since the %s view decodes nothing", name, view)
		}
	}
	return nil
}

func parseDimension(text string) (string, error) {
	name := strings.TrimSpace(text)
	if name == "" || strings.ContainsAny(name, "/*") {
		return "", errors.New("want the name of a dimension, as in --concat time 'era5/*.zarr'")
	}
	return name, nil
}

func listFlag(name, usage string) cli.Flag {
	return &cli.StringSliceFlag{Name: name, Usage: usage, KeepSpace: true}
}

func switchFlag(name, usage string, aliases ...string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: usage, Aliases: aliases, DisableDefaultText: true}
}

func jsonFlag() cli.Flag { return switchFlag("json", "print JSON") }

// printJSON indents a report unless it is large. Indenting deeply nested
// attributes would take a hundred times their size.
func printJSON(c *cli.Context, value any) error {
	const maxIndented = 1 << 20
	var compact, indented bytes.Buffer
	encoder := json.NewEncoder(&compact)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	text := &compact
	if compact.Len() <= maxIndented {
		text = &indented
		if err := json.Indent(text, compact.Bytes(), "", "  "); err != nil {
			return err
		}
	}
	_, err := text.WriteTo(c.App.Writer)
	return err
}

// shardFlags are those of every command that chooses a shard shape.
func shardFlags(sizeByDefault string) []cli.Flag {
	return []cli.Flag{
		listFlag("shards", "the shard `SHAPE` in elements: time=8,lat=1024 by dimension, 8,1024 for all arrays or /PATH=8,1024 for one; -1 is a whole axis"),
		valueFlag("shard-size", "choose shard shapes that hold `SIZE` before compression", sizeByDefault, parseSize),
	}
}

func codecFlag(byDefault string) cli.Flag {
	return valueFlag("codec", "the `CODEC`: zstd[:LEVEL], gzip[:LEVEL], blosc[:CNAME][:LEVEL][:SHUFFLE] or none", byDefault,
		func(text string) (string, error) {
			if err := (transcode.Options{Codec: text}).Check(); err != nil {
				return text, errors.New(option.FlagText(err)) // the flag package keeps only the text
			}
			return text, nil
		})
}

// writeFlags are those of every command that can mount for writing.
func writeFlags() []cli.Flag {
	return append([]cli.Flag{
		switchFlag("rw", "let the chunks, v2 or store view be written; a local SOURCE must exist, and may be empty", "writable"),
		stageDirFlag(),
		valueFlag("stage-size", "pack shards early to stage at most about `SIZE`", "4GiB", parseSize),
	}, shardFlags("256MiB in the v2 view, and no shards in the chunks view")...)
}

func stageDirFlag() cli.Flag {
	return valueFlag("stage-dir", "the `DIR` of the journal that keeps writes until they are in the store",
		".zarrfs in a local store, or $XDG_STATE_HOME/zarrfs", filepath.Abs)
}

func checkWriteFlags(c *cli.Context, view string) error {
	for _, name := range []string{"stage-size", "shards", "shard-size"} {
		if c.IsSet(name) && !c.Bool("rw") {
			return usagef("--%s needs --rw", name)
		} else if c.IsSet(name) && name != "stage-size" && view == session.StoreView {
			return usagef("--%s needs the chunks or the v2 view, since the store view stores files as they are", name)
		}
	}
	for _, name := range []string{"slice", "select", "chunks", "concat"} {
		if c.IsSet(name) && c.Bool("rw") {
			return usagef("--rw cannot go with --%s, whose chunks are computed", name)
		}
	}
	if c.Bool("rw") && c.IsSet("array") && view == session.V2View {
		return usagef("--rw cannot go with --array; mount the one array or group instead")
	}
	if c.Bool("rw") && view == session.FilesView {
		return usagef("--rw needs the chunks, the v2 or the store view, since the files of the %s view are computed", view)
	}
	return nil
}

package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/location/redact"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/source"
)

// destFlags are those of every command that writes a SOURCE to a DEST.
func destFlags() []cli.Flag {
	return []cli.Flag{
		switchFlag("dry-run", "print the objects, bytes and memory needed, and write nothing"),
		switchFlag("overwrite", "replace DEST if it exists"),
		switchFlag("resume", "continue an interrupted run"),
		switchFlag("verify", "read the result back and compare it with the source"),
		stageDirFlag(),
	}
}

// destOptions returns the options for writing t to a DEST. The flags named in deciding
// determine the result, so they are recorded and a resumed run must repeat them.
func destOptions(c *cli.Context, t *session.Tree, privacy *dest.Privacy, deciding ...string) dest.Options {
	job := dest.Job{Command: c.Command.Name, Options: map[string]string{}}
	for _, name := range deciding {
		if !c.IsSet(name) {
			continue
		}
		job.Options[name] = strings.Join(c.StringSlice(name), " ")
		if job.Options[name] == "" {
			job.Options[name] = fmt.Sprint(c.Generic(name))
		}
		job.Options[name] = redact.Text(job.Options[name]) // they are stored in DEST
	}
	return dest.Options{
		Remote: t.Remote, Job: job, Privacy: privacy,
		Overwrite: c.Bool("overwrite"), Resume: c.Bool("resume"),
	}
}

// onSnapshotsOfRun calls run. If that finds an unfinished run which began before a branch moved,
// it calls it again with that run's pins, so that the job ends with the commits that it began with.
func onSnapshotsOfRun(run func(*cli.Context, source.Pins) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		err := run(c, nil)
		if moved, isMoved := errors.AsType[*dest.MovedError](err); isMoved {
			return run(c, moved.Pins)
		}
		return err
	}
}

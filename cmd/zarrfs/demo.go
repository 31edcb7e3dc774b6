package main

import (
	"cmp"
	"fmt"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/cmd/zarrfs/internal/demo"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/session/logs"
)

func demoCommand() *cli.Command {
	return &cli.Command{
		Name:      "demo",
		Usage:     "mount a small built-in composite in every view, and suggest things to try",
		ArgsUsage: "[-- COMMAND...]",
		Description: `Stays until Ctrl-C. Given a COMMAND, it runs that inside the mount instead.

Example:
   zarrfs demo -- ls files/climate`,
		Action: func(c *cli.Context) error {
			unpacked, err := demo.Unpack()
			if err != nil {
				return err
			}
			return cmp.Or(runDemo(c, unpacked), unpacked.Remove())
		},
	}
}

func runDemo(c *cli.Context, d *demo.Demo) error {
	t, err := session.Open(c.Context, session.Options{Source: d.Layout, View: session.ChunksView, Log: logs.New(c.App.ErrWriter, "")})
	if err != nil {
		return err
	}
	defer t.Close()
	if t.Root, err = demo.AllViews(c.Context, t); err != nil {
		return err
	}
	m, err := mountTree(c, t, d.MountPoint, "")
	if err != nil && c.NArg() > 0 {
		return retryInNamespace(c, err)
	} else if err != nil {
		return err
	}
	if c.NArg() > 0 {
		// The shell changes directory, not exec.Cmd.Dir. Entering the mount between fork and
		// exec could deadlock, since this process serves the mount.
		script := []string{"-c", `cd "$0" && exec "$@"`, d.MountPoint}
		return runBeside(c, m, exec.Command("/bin/sh", append(script, c.Args().Slice()...)...))
	}
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGHUP)
	defer stop()
	fmt.Fprint(c.App.Writer, d.Guide())
	return m.Wait(ctx)
}

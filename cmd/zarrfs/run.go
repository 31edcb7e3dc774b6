package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os/exec"

	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/cmd/zarrfs/internal/job"
	"github.com/zarrfs/zarrfs/mount"
)

func runCommand() *cli.Command {
	return &cli.Command{
		Name:      "run",
		Usage:     "mount a source for as long as a command runs",
		ArgsUsage: "SOURCE DIR -- COMMAND...",
		Description: `Passes signals on to COMMAND, and exits with its status. Where fusermount3 is
missing or fails, the mount is made in a user namespace that only COMMAND sees.

Example:
   zarrfs run --view files climate.zarr mnt -- cdo timmean mnt/dataset.nc mean.nc`,
		Flags: mountFlags(),
		Action: func(c *cli.Context) error {
			if err := expectArgs(c, 3, math.MaxInt); err != nil {
				return err
			}
			t, err := openTreeToMount(c)
			if err != nil {
				return err
			}
			defer t.Close()
			m, err := mountTree(c, t, c.Args().Get(1), "")
			if err != nil {
				return retryInNamespace(c, err)
			}
			return runBeside(c, m, exec.Command(c.Args().Get(2), c.Args().Slice()[3:]...))
		},
	}
}

// retryInNamespace runs the whole command line again in a user namespace if err says
// that fusermount3 is missing or has failed. Otherwise it returns err.
func retryInNamespace(c *cli.Context, err error) error {
	helperAtFault := errors.Is(err, mount.ErrNoHelper) || errors.Is(err, mount.ErrHelperFailed)
	if !helperAtFault || job.InNamespace() || c.Err() != nil {
		return err
	}
	if c.Bool("allow-other") {
		fmt.Fprintln(c.App.ErrWriter, "zarrfs: fusermount3 cannot mount here, so only the command will see the mount, despite --allow-other")
	}
	status, namespaceErr := job.RunInNamespace()
	if namespaceErr != nil {
		return errors.Join(err, namespaceErr)
	}
	return exitStatus(status)
}

// runBeside runs a command and then closes the mount.
func runBeside(c *cli.Context, m *mount.Mount, command *exec.Cmd) error {
	if c.Err() != nil {
		return errors.Join(c.Err(), m.Close())
	}
	status, runErr := job.Run(command)
	if err := errors.Join(runErr, m.Close()); err != nil {
		fmt.Fprintf(c.App.ErrWriter, "zarrfs: %v\n", err)
		status = cmp.Or(status, 1)
	}
	return exitStatus(status)
}

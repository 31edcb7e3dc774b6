package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"syscall"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/fsnode"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/session/status"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/sys/background"
	"github.com/zarrfs/zarrfs/internal/sys/mountpoint"
	"github.com/zarrfs/zarrfs/mount"
)

func mountCommand() *cli.Command {
	return &cli.Command{
		Name:      "mount",
		Usage:     "show a source at a directory",
		ArgsUsage: "SOURCE DIR",
		Description: "SOURCE is " + source.Kinds() + `. DIR is an empty directory.
The command returns once DIR is ready, and "zarrfs unmount DIR" ends the mount.

Views:
   chunks   Zarr without shards: a file for each chunk
   store    every key as it is stored
   v2       uncompressed Zarr v2; with --rw, Zarr v2 that is stored as sharded v3
   files    NumPy, raw, netCDF and TIFF files

Example:
   zarrfs mount --view files climate.zarr mnt`,
		Flags: slices.Concat(mountFlags(), []cli.Flag{
			switchFlag("foreground", "stay until unmounted, and log to standard error", "f"),
			&cli.StringFlag{Name: "log-file", Usage: "log to `FILE`", DefaultText: "a file in $XDG_STATE_HOME/zarrfs"},
			&cli.StringFlag{Name: "o", Usage: "flags as fstab `OPTIONS`, such as view=files,allow_other"},
		}),
		Action: func(c *cli.Context) error {
			if err := expectArgs(c, 2, 2); err != nil {
				return err
			}
			if c.Bool("foreground") || background.IsDaemon() {
				return serveMount(c)
			}
			return mountInBackground(c)
		},
	}
}

// mountFlags are those of every command that mounts.
func mountFlags() []cli.Flag {
	return append(slices.Concat(viewFlags(session.ChunksView), writeFlags()),
		switchFlag("allow-other", "let other users in, as far as --uid, --gid and --umask permit"),
		valueFlag("uid", "the `NUMBER` of the user who owns all files", "yours", parseUint32(10)),
		valueFlag("gid", "the `NUMBER` of the group that owns all files", "yours", parseUint32(10)),
		valueFlag("umask", "the permissions to withhold, an octal `MASK`", "022", parseUint32(8)),
		switchFlag("no-direct-io", "keep large files in the kernel's page cache too, as Linux before 6.6 does"),
		metricsFlag(),
	)
}

func mountInBackground(c *cli.Context) error {
	logPath, err := background.Start(c.Context)
	if failed := new(exec.ExitError); errors.As(err, &failed) && failed.Exited() {
		return exitStatus(failed.ExitCode())
	} else if err != nil {
		return err
	}
	fmt.Fprintf(c.App.ErrWriter, "Mounted at %s. The log is %s\n", c.Args().Get(1), logPath)
	return nil
}

func serveMount(c *cli.Context) error {
	ctx, stop := signal.NotifyContext(c.Context, syscall.SIGHUP)
	defer stop()
	log, logPath, err := openMountLog(c)
	if err != nil {
		return err
	}
	t, err := openTreeToMount(c)
	if err != nil {
		return err
	}
	defer t.Close()
	m, err := mountTree(c, t, c.Args().Get(1), logPath)
	if err != nil {
		return err
	}
	if log != nil {
		err = background.Ready(log)
	}
	if err == nil {
		_, err = daemon.SdNotify(true, fmt.Sprintf("%s\nMAINPID=%d", daemon.SdNotifyReady, os.Getpid()))
	}
	if err != nil {
		return errors.Join(err, m.Close())
	}
	return m.Wait(ctx)
}

// openMountLog opens the mount's log file. It returns nil if the log goes to standard
// error.
func openMountLog(c *cli.Context) (log *os.File, path string, err error) {
	if !background.IsDaemon() && !c.IsSet("log-file") {
		return nil, "", nil
	}
	dir, _ := mountpoint.Resolve(c.Args().Get(1)) // a bad mount point is reported when mounting
	if log, err = background.OpenLog(c.String("log-file"), dir); err != nil {
		return nil, "", fmt.Errorf("cannot open the log; choose another with --log-file: %w", err)
	}
	return log, log.Name(), nil
}

// mountTree mounts t at dir as the flags say.
func mountTree(c *cli.Context, t *session.Tree, dir, logPath string) (*mount.Mount, error) {
	if session.Decodes(t.Options.View) {
		addThreadsForRequests()
	}
	report, hides := status.Reporter(t, logPath), holdsFiles(dir)
	m, err := t.Mount(c.Context, dir, mount.Options{
		AllowOther: c.Bool("allow-other"), NoDirectIO: c.Bool("no-direct-io"),
		UID: given[uint32](c, "uid"), GID: given[uint32](c, "gid"), Umask: given[uint32](c, "umask"),
		Status: func(requests fsnode.Stats) any { return report(requests) },
	})
	if err != nil {
		return nil, err
	}
	if hides {
		t.Options.Log.Warn("the mount point is not empty, and its files are hidden until it is unmounted", "path", dir)
	}
	warnIfUnfinished(c, t)
	if err := startMetrics(c, t, func() status.Report { return report(m.Stats()) }); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	t.Options.Log.BeginService()
	return m, nil
}

func holdsFiles(path string) bool {
	dir, err := os.OpenFile(path, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return false // a bad mount point is reported when mounting
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(1)
	return len(names) > 0
}

func metricsFlag() cli.Flag {
	return &cli.StringFlag{Name: "metrics", Usage: "serve Prometheus metrics at `ADDR`, such as 127.0.0.1:9100"}
}

func startMetrics(c *cli.Context, t *session.Tree, report func() status.Report) error {
	if !c.IsSet("metrics") {
		return nil
	}
	address, err := status.ServeMetrics(c.String("metrics"), c.Bool("allow-other"), report)
	if err == nil {
		t.Options.Log.Info("serving metrics", "url", fmt.Sprintf("http://%s/metrics", address))
	}
	return err
}

// Command zarrfs shows sharded Zarr stores as ordinary directories and files.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/internal/location/redact"
	"github.com/zarrfs/zarrfs/internal/sys/background"
	"github.com/zarrfs/zarrfs/internal/sys/buffers"
	"github.com/zarrfs/zarrfs/internal/sys/option"
)

func main() {
	buffers.UseHugePages()
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	status := run(ctx, background.TakeCommandLine())
	stop()
	os.Exit(status)
}

func commands() []*cli.Command {
	return []*cli.Command{
		mountCommand(), unmountCommand(), statusCommand(), syncCommand(), runCommand(), replayCommand(), discardCommand(),
		lsCommand(), catCommand(), infoCommand(), checkCommand(), serveCommand(),
		copyCommand(), convertCommand(), rowsCommand(), writeCommand(), demoCommand(), manualCommand(),
	}
}

const example = `Example:
   zarrfs mount --view files climate.zarr mnt
   cdo sinfon mnt/dataset.nc
   zarrfs unmount mnt`

func newApp() *cli.App {
	cli.HelpPrinter = printHelp
	build, _ := debug.ReadBuildInfo()
	app := &cli.App{
		Name:                      "zarrfs",
		Usage:                     "show sharded Zarr stores as ordinary directories and files",
		Version:                   describeVersion(build),
		Description:               example,
		Commands:                  commands(),
		DisableSliceFlagSeparator: true,
		OnUsageError:              onUsageError,
		ExitErrHandler:            func(*cli.Context, error) {}, // run reports errors
		Action: func(c *cli.Context) error {
			if c.NArg() > 0 {
				return errNoCommand(c.Args().First())
			}
			c.App.Writer = c.App.ErrWriter
			return cmp.Or[error](cli.ShowAppHelp(c), exitStatus(2))
		},
	}
	for _, command := range app.Commands {
		command.OnUsageError = onUsageError
		command.HideHelpCommand = true // "help" may be the name of a store
	}
	return app
}

func run(ctx context.Context, args []string) int {
	if calledByUmount(args) {
		fmt.Fprintf(os.Stderr, "zarrfs: cannot run umount: %v\n", helpUmount(ctx, args[1:]))
		return 1
	}
	app := newApp()
	args, err := withHiddenArgs(args)
	typed := args
	if err == nil {
		args, err = normalize(app, args)
	}
	var unknown error // the parser's hook cannot return one
	app.CommandNotFound = func(_ *cli.Context, name string) { unknown = errNoCommand(name) }
	if err == nil {
		err = app.RunContext(ctx, args)
	}
	err = cmp.Or(err, unknown)
	var status exitStatus
	switch {
	case err == nil:
		return 0
	case errors.As(err, &status):
		return int(status)
	case errors.As(err, new(usageError)):
		help := "zarrfs"
		if len(args) > 1 && unknown == nil && app.Command(args[1]) != nil {
			help += " " + args[1]
		}
		fmt.Fprintf(os.Stderr, "zarrfs: %v\nSee `%s --help`.\n", redact.Message(option.FlagText(err), typed), help)
		return 2
	case ctx.Err() != nil && errors.Is(err, context.Canceled):
		err = errors.New("interrupted")
	}
	fmt.Fprintf(os.Stderr, "zarrfs: %v\n", redact.Message(option.FlagText(err), typed))
	return 1
}

// An exitStatus ends the program without another message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

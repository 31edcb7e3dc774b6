package main

import (
	"errors"
	"fmt"
	"net"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/urfave/cli/v2"

	"github.com/zarrfs/zarrfs/fsnode"
	"github.com/zarrfs/zarrfs/internal/command/serve"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/session/status"
	"github.com/zarrfs/zarrfs/internal/sys/peer"
)

func serveCommand() *cli.Command {
	return &cli.Command{
		Name:      "serve",
		Usage:     "offer a view over HTTP, read-only, where FUSE is not allowed",
		ArgsUsage: "SOURCE",
		Description: `Prints the URL and serves until interrupted. On a loopback address it answers only
you, unless given --allow-other. On any other, whoever can reach it can read.

Example:
   zarrfs serve --view files --listen 127.0.0.1:8000 climate.zarr`,
		Flags: append([]cli.Flag{
			&cli.StringFlag{Name: "listen", Value: "127.0.0.1:8000", Usage: "the `ADDR` to listen at; port 0 picks a free one"},
			listFlag("cors", "let pages from `ORIGIN` read, or from any with '*'"),
			switchFlag("allow-other", "answer the other users of this machine on a loopback address too"),
			metricsFlag(),
		}, viewFlags(session.ChunksView)...),
		Action: func(c *cli.Context) error {
			if err := expectArgs(c, 1, 1); err != nil {
				return err
			}
			t, err := openTree(c, session.ChunksView)
			if err != nil {
				return err
			}
			defer t.Close()
			warnIfUnfinished(c, t)
			t.WarnOfJournalsNear(c.Context)
			report := status.Reporter(t, "")
			if err := startMetrics(c, t, func() status.Report { return report(fsnode.Stats{}) }); err != nil {
				return err
			}
			listener, err := net.Listen("tcp", c.String("listen"))
			if err != nil {
				return fmt.Errorf("%w; choose another address with --listen", err)
			}
			defer listener.Close()
			fmt.Fprintf(c.App.Writer, "http://%s/\n", listener.Addr())
			if _, err := daemon.SdNotify(true, daemon.SdNotifyReady); err != nil {
				return err
			}
			t.Options.Log.BeginService()
			err = serve.Serve(c.Context, listener, t.Root, serve.Options{
				Origins: c.StringSlice("cors"), AllowOther: c.Bool("allow-other"), Log: t.Options.Log.Logger,
			})
			if errors.Is(err, peer.ErrUsersUnknown) {
				return fmt.Errorf("%w; give --allow-other to answer them all", err)
			}
			return err
		},
	}
}

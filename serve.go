package zarrfs

import (
	"cmp"
	"context"
	"log/slog"
	"net"

	"github.com/zarrfs/zarrfs/internal/command/serve"
	"github.com/zarrfs/zarrfs/store"
)

// ServeOptions configure [Serve].
type ServeOptions struct {
	// Origins may read from a browser. "*" stands for any.
	Origins []string
	// AllowOther answers every user of the machine on a loopback address too. It is
	// required on systems other than Linux, which do not tell who has connected.
	AllowOther bool
	// Log gets a line for each failure. Nil means [slog.Default].
	Log *slog.Logger
}

// Serve offers root over HTTP, read-only and without passwords, as `zarrfs serve`
// does. On a loopback address it answers only the user of this process. It
// returns nil once ctx ends.
func Serve(ctx context.Context, listener net.Listener, root store.Dir, options ServeOptions) error {
	return serve.Serve(ctx, listener, root, serve.Options{Origins: options.Origins, AllowOther: options.AllowOther, Log: cmp.Or(options.Log, slog.Default())})
}

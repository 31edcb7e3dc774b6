package zarrfs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/command/copy"
	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/store"
)

// CopyOptions configure [Copy].
type CopyOptions struct {
	// Cache is the budget for the copy's own buffers, and its scratch space.
	Cache cache.Options
	// Timeout is how long the server of a bucket may be silent.
	Timeout time.Duration
	// Verify reads back what was written, and compares it with the tree, before
	// DEST is completed.
	Verify bool
	// Log hears of trouble that does not fail the copy. Nil means [slog.Default].
	Log *slog.Logger
}

// Copy writes root to a DEST as `zarrfs copy` does: a directory, an s3 or gs URL,
// an archive named *.zip or *.ozx, or the parts of a layout file. The metadata
// comes last, so no reader takes an unfinished copy for a store. A local DEST is
// no more readable than the [store.Access] of any node in root, or in the tree
// that a view is made from.
//
// A tree does not say where its files are, so Copy never replaces a store, which
// could be the one that it reads. It refuses a local DEST inside what root shows,
// which it finds out by putting an empty file beside DEST while it lists root.
func Copy(ctx context.Context, root store.Dir, to string, options CopyOptions) error {
	settings := Options{Cache: options.Cache, Timeout: options.Timeout, Log: options.Log}.forTree("")
	t, err := session.Connect(settings)
	if err != nil {
		return err
	}
	defer t.Close()
	t.Root, t.Source = root, &source.Source{Root: root}
	plan, err := copy.Plan(ctx, t, to, copy.Options{
		Dest:   dest.Options{Remote: t.Remote, Job: dest.Job{Command: "copy"}, Privacy: new(dest.Privacy)},
		Verify: options.Verify,
	})
	if err == nil {
		err = plan.Run(ctx)
	}
	if advised, ok := errors.AsType[dest.Advised](err); ok {
		return fmt.Errorf("%w; copy to a destination that does not exist yet", advised.Cause)
	}
	return err
}

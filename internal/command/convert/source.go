package convert

import (
	"context"
	"errors"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/command/record"
	"github.com/zarrfs/zarrfs/internal/engine/transcode"
	"github.com/zarrfs/zarrfs/store"
)

const snapshotKey = dest.WorkKey + "/source.json"

var snapshotFormat = record.Format[savedSnapshot]{Field: "zarrfs_snapshot", Version: 1}

// A savedSnapshot lets later steps check that the source still has the arrays that the
// first step saw.
type savedSnapshot struct {
	Arrays []transcode.Times `json:"arrays"`
}

// takeSnapshot notes which arrays the source has. In a run that another process
// began, they must be those that it saw.
func (c *Conversion) takeSnapshot(ctx context.Context) (err error) {
	if c.snapshot, err = c.plan.Snapshot(ctx); err != nil || !c.dest.Resumed {
		return err
	}
	saved, _, err := snapshotFormat.Read(ctx, c.dest.Dir, snapshotKey)
	switch {
	case errors.Is(err, store.ErrNotFound): // the run had written nothing, or is of an earlier release
		return nil
	case record.IsUnreadable(err):
		return fmt.Errorf("%s in %s cannot be read: %w; start again with --overwrite", snapshotKey, c.dest.Location, err)
	case err != nil:
		return err
	}
	if err := c.snapshot.CheckSince(saved.Arrays); err != nil {
		return fmt.Errorf("%w; start again with --overwrite", err)
	}
	return nil
}

// saveSnapshot stores the snapshot in DEST, unless an earlier attempt has done so.
func (c *Conversion) saveSnapshot(ctx context.Context) error {
	_, err := snapshotFormat.Create(ctx, c.dest.Dir, snapshotKey, savedSnapshot{c.snapshot.Times()})
	return err
}

// checkSource returns an error if the source's arrays have changed since the snapshot.
// It must pass before the step is recorded as done.
func (c *Conversion) checkSource(ctx context.Context) error {
	err := c.compareSource(ctx)
	if err == nil || ctx.Err() != nil {
		return err
	}
	// Even if the source is restored, what was written meanwhile may be wrong, so a
	// resumed run must verify it.
	return errors.Join(fmt.Errorf("%w; start again with --overwrite", err), c.dest.RequireVerification(ctx))
}

func (c *Conversion) compareSource(ctx context.Context) error {
	now, err := c.source.Reopen(ctx)
	if err != nil {
		return err
	}
	defer now.Close()
	return c.snapshot.Check(ctx, now.Source.Root)
}

package convert

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/engine/transcode"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	snapshotKey     = dest.WorkKey + "/source.json"
	snapshotVersion = 1
)

// A savedSnapshot lets later steps tell that the source has the arrays that the first saw.
type savedSnapshot struct {
	Version int               `json:"zarrfs_snapshot"`
	Arrays  []transcode.Times `json:"arrays"`
}

// takeSnapshot notes which arrays the source has. In a run that another process
// began, they must be those that it saw.
func (c *Conversion) takeSnapshot(ctx context.Context) (err error) {
	if c.snapshot, err = c.plan.Snapshot(ctx); err != nil || !c.dest.Resumed {
		return err
	}
	_, text, err := store.ReadFile(ctx, c.dest.Dir, snapshotKey, meta.MaxDocumentSize)
	if errors.Is(err, store.ErrNotFound) { // the run had written nothing, or is of an earlier release
		return nil
	} else if err != nil {
		return err
	}
	var saved savedSnapshot
	if json.Unmarshal(text, &saved) != nil || saved.Version != snapshotVersion {
		return fmt.Errorf("%s in %s is damaged, or of a newer zarrfs; start again with --overwrite", snapshotKey, c.dest.Location)
	}
	if err := c.snapshot.CheckSince(saved.Arrays); err != nil {
		return fmt.Errorf("%w; start again with --overwrite", err)
	}
	return nil
}

// saveSnapshot keeps that of a run that is resumed.
func (c *Conversion) saveSnapshot(ctx context.Context) error {
	text := meta.Marshal(savedSnapshot{snapshotVersion, c.snapshot.Times()})
	err := store.PutBytes(ctx, c.dest.Dir, snapshotKey, store.Condition{Absent: true}, text)
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}

// checkSource precedes any record that the step is done.
func (c *Conversion) checkSource(ctx context.Context) error {
	err := c.compareSource(ctx)
	if err == nil || ctx.Err() != nil {
		return err
	}
	// The source may be put back as it was, and what was written meanwhile is still wrong.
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

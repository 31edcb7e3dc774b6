package convert

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/command/record"
	"github.com/zarrfs/zarrfs/internal/engine/transcode"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const planKey = dest.WorkKey + "/plan.json"

var planFormat = record.Format[savedPlan]{Field: "zarrfs_plan", Version: 1, Indented: true}

// A savedPlan holds the options from which every process rebuilds the plan, and the
// digest by which it checks that it got the same one.
type savedPlan struct {
	Options transcode.Options `json:"options"`
	Digest  string            `json:"digest"`
	// Arrays are for people and schedulers.
	Arrays []transcode.Estimate `json:"arrays"`
}

// savePlan stores the plan in DEST unless it is there already. A resumed run must not
// rewrite it, since its modification time says when the run began.
func (c *Conversion) savePlan(ctx context.Context) error {
	_, err := planFormat.Create(ctx, c.dest.Dir, planKey, savedPlan{c.Layout, c.plan.Digest(), c.Arrays})
	return err
}

func (c *Conversion) readPlan(ctx context.Context) (saved savedPlan, begun time.Time, err error) {
	saved, begun, err = planFormat.Read(ctx, c.dest.Dir, planKey)
	switch {
	case errors.Is(err, store.ErrNotFound):
		err = fmt.Errorf("%s has no plan; run `zarrfs convert --start --resume` to its end first", c.dest.Location)
	case errors.Is(err, record.ErrNewer):
		err = fmt.Errorf("the plan in %s cannot be read: %w; use that", c.dest.Location, err)
	case errors.Is(err, record.ErrDamaged):
		err = fmt.Errorf("the plan in %s cannot be read: %w; start again with --overwrite", c.dest.Location, err)
	}
	return saved, begun, err
}

// checkRepeated refuses an option that is given, and is not as in the plan.
func (p savedPlan) checkRepeated(given transcode.Options) error {
	was, _ := meta.ParseObject(meta.Marshal(p.Options))
	is, _ := meta.ParseObject(meta.Marshal(given))
	for name, value := range is.All() {
		if planned, found := was.Get(name); !found {
			return fmt.Errorf("--%s is not in the plan; leave it out, or start again with --start --overwrite", name)
		} else if string(planned) != string(value) {
			return fmt.Errorf("--%s is %s in the plan, not %s; leave it out, or start again with --start --overwrite", name, planned, value)
		}
	}
	return nil
}

package convert

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/internal/engine/transcode"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	planKey     = dest.WorkKey + "/plan.json"
	planVersion = 1
)

// A savedPlan is what every process needs to arrive at the same plan, and to
// know that it has.
type savedPlan struct {
	Version int               `json:"zarrfs_plan"`
	Options transcode.Options `json:"options"`
	Digest  string            `json:"digest"`
	// Arrays are for people and schedulers.
	Arrays []transcode.Estimate `json:"arrays"`
}

// savePlan keeps the plan of a run that is resumed, whose time says when it began.
func (c *Conversion) savePlan(ctx context.Context) error {
	text, err := json.MarshalIndent(savedPlan{planVersion, c.Layout, c.plan.Digest(), c.Arrays}, "", "  ")
	if err == nil {
		err = store.PutBytes(ctx, c.dest.Dir, planKey, store.Condition{Absent: true}, append(text, '\n'))
	}
	if errors.Is(err, store.ErrConflict) {
		return nil
	}
	return err
}

func (c *Conversion) readPlan(ctx context.Context) (saved savedPlan, begun time.Time, _ error) {
	file, text, err := store.ReadFile(ctx, c.dest.Dir, planKey, meta.MaxDocumentSize)
	if errors.Is(err, store.ErrNotFound) {
		return saved, begun, fmt.Errorf("%s has no plan; run `zarrfs convert --start --resume` to its end first", c.dest.Location)
	} else if err != nil {
		return saved, begun, err
	}
	switch err := json.Unmarshal(text, &saved); {
	case saved.Version > planVersion:
		return saved, begun, fmt.Errorf("the plan in %s is of a newer zarrfs (format %d); use that", c.dest.Location, saved.Version)
	case err != nil || saved.Version < 1:
		return saved, begun, fmt.Errorf("the plan in %s is damaged; start again with --overwrite", c.dest.Location)
	}
	return saved, file.Info().ModTime, nil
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

package transcode

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// ErrSourceChanged says that what was written may not be what the source held.
var ErrSourceChanged = errors.New("the source changed while it was being converted")

// A Snapshot detects that an array of the source was removed or replaced during a
// conversion. Reading and verifying cannot: the chunks of a removed array look like
// absent chunks, and those of a replacement look like the original's.
type Snapshot struct {
	plan   *Plan
	arrays []arrayState // in the order of the plan's
}

type arrayState struct {
	Times
	moved time.Time
}

// Times are when an array's metadata and directory changed, in nanoseconds, or 0
// where the source does not say. They are the same on every machine.
type Times struct {
	Metadata  [2]int64 `json:"metadata"` // modified and changed
	Directory int64    `json:"directory"`
}

func nanoseconds(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixNano()
}

// Snapshot looks at the planned arrays. Take it before any chunk is read.
func (p *Plan) Snapshot(ctx context.Context) (*Snapshot, error) {
	s := &Snapshot{plan: p, arrays: make([]arrayState, len(p.arrays))}
	return s, parallel.Indices(ctx, parallel.Requests, len(p.arrays), func(ctx context.Context, i int) error {
		state, err := p.arrays[i].stateIn(ctx, p.source)
		if err != nil {
			return fmt.Errorf("%s: %w", p.arrays[i].name(), store.Required(err))
		}
		s.arrays[i] = state
		return nil
	})
}

func (a *array) stateIn(ctx context.Context, source store.Dir) (state arrayState, _ error) {
	key := meta.Node{Array: a.source}.Key()
	dir, err := store.ResolveDir(ctx, source, a.path)
	if err != nil {
		return state, err
	}
	document, err := store.Stat(ctx, dir, key)
	if err != nil {
		return state, err
	}
	state.Metadata = [2]int64{nanoseconds(document.Info().ModTime), nanoseconds(document.Info().ChangeTime)}
	state.Directory = nanoseconds(dir.Info().ChangeTime)
	state.moved, err = lastMove(ctx, source, a.path)
	return state, err
}

// lastMove returns when a directory on the way to path may last have been renamed.
// A change to its entries sets both of its times, and a rename only the change time.
func lastMove(ctx context.Context, dir store.Dir, path string) (last time.Time, err error) {
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if dir, err = store.ResolveDir(ctx, dir, name); err != nil {
			return last, err
		}
		if info := dir.Info(); !info.ChangeTime.Equal(info.ModTime) && info.ChangeTime.After(last) {
			last = info.ChangeTime
		}
	}
	return last, nil
}

// Times returns what another process needs for [Snapshot.CheckSince].
func (s *Snapshot) Times() []Times {
	times := make([]Times, len(s.arrays))
	for i, state := range s.arrays {
		times[i] = state.Times
	}
	return times
}

// CheckSince returns [ErrSourceChanged] if an array has been replaced since an
// earlier snapshot of an equal plan. Metadata that was only written again, in a
// directory that is untouched, is no replacement.
func (s *Snapshot) CheckSince(earlier []Times) error {
	if len(earlier) != len(s.arrays) {
		return fmt.Errorf("%w: it has other arrays", ErrSourceChanged)
	}
	for i, was := range earlier {
		is := s.arrays[i]
		sameDirectory := is.Directory != 0 && is.Directory == was.Directory
		if is.Metadata != was.Metadata && !sameDirectory {
			return fmt.Errorf("%w: %s was replaced", ErrSourceChanged, s.plan.arrays[i].name())
		}
	}
	return nil
}

// Check returns [ErrSourceChanged] unless source, which is the plan's or the same
// opened anew, has held the same arrays since the snapshot.
func (s *Snapshot) Check(ctx context.Context, source store.Dir) error {
	plan, err := newPlan(ctx, source, s.plan.options, s.plan.literal)
	if err != nil {
		return fmt.Errorf("the source can no longer be read as it was planned: %w", store.Required(err))
	}
	if plan.digest != s.plan.digest {
		return fmt.Errorf("%w: its arrays or their metadata are not the same", ErrSourceChanged)
	}
	now, err := plan.Snapshot(ctx)
	if err != nil {
		return err
	}
	for i, was := range s.arrays {
		if is := now.arrays[i]; is.Metadata != was.Metadata || is.moved.After(was.moved) {
			return fmt.Errorf("%w: %s was moved or replaced", ErrSourceChanged, plan.arrays[i].name())
		}
	}
	return nil
}

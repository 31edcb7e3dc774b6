package engine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// maxVersioned is how many chunks a box may have for each to be asked about.
const maxVersioned = 1024

func (a *Array) cellsOf(box grid.Box) grid.Box {
	return a.cellsIn(box.Shift(a.corner).Intersect(a.bounds()))
}

// Version returns a text that differs once a read of box would give other
// values. It decodes nothing. For a box of very many chunks it is the array's
// [Generation], and so also changes without need.
func (a *Array) Version(ctx context.Context, box grid.Box) (string, error) {
	t, cells := a.chunks, a.cellsOf(box)
	if cells.Len() > maxVersioned {
		Recheck(ctx, []Generation{a.Generation()})
		return a.Generation().String(), ctx.Err()
	}
	freshSince := t.freshSince()
	versions := make([]*chunkVersion, 0, cells.Len())
	toAsk := map[int64]*chunkVersion{} // by object
	for cell := range cells.Points() {
		position := a.position(cell)
		s, object := t.residentVersion(ctx, position, freshSince), t.loader.object(position)
		if s == nil {
			if toAsk[object] == nil {
				toAsk[object] = &chunkVersion{position: position}
			}
			s = toAsk[object]
		}
		versions = append(versions, s)
	}
	err := parallel.Slice(ctx, parallel.Requests, slices.Collect(maps.Values(toAsk)), func(ctx context.Context, s *chunkVersion) (err error) {
		now := t.now()
		s.version, err = t.loader.version(ctx, s.position)
		if err == nil {
			t.noteVersion(*s, now)
		}
		return err
	})
	if err != nil {
		return "", store.Required(err)
	}
	digest := sha256.New()
	for _, s := range versions {
		digest.Write(append([]byte(s.version), 0))
	}
	return fmt.Sprintf("%x", digest.Sum(nil)[:16]), nil
}

// Rewritten reports whether box is known to have changed since it had that
// version, which it got in that generation.
func (a *Array) Rewritten(ctx context.Context, box grid.Box, version string, since Generation) (bool, error) {
	if a.cellsOf(box).Len() > maxVersioned {
		since.Poll(ctx, parallel.Requests)
		return !since.Rewrites().Noticed.IsZero(), ctx.Err()
	}
	current, err := a.Version(ctx, box)
	return current != version, err
}

// Modified returns a time that moves whenever the result of [Array.Version] for
// box has, which must have been called first. It is the zero time while that has
// stayed the same since the array was opened. It does no I/O.
func (a *Array) Modified(box grid.Box) time.Time {
	t, cells := a.chunks, a.cellsOf(box)
	w := &t.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if cells.Len() > maxVersioned {
		return w.changed
	}
	latest := w.forgotten
	for cell := range cells.Points() {
		known, found := w.objects[t.loader.object(a.position(cell))]
		if !found && w.overflowed {
			return time.Now()
		}
		if known.modified != 0 {
			latest = later(latest, time.Unix(0, known.modified))
		}
	}
	return latest
}

// residentVersion returns the version of the chunk that a read would be served from
// without a check, or nil. It waits for one that is being read ahead, which is
// sooner than asking a distant store again.
func (t *chunkTable) residentVersion(ctx context.Context, position, freshSince int64) *chunkVersion {
	t.mu.Lock()
	c := t.live[position]
	t.mu.Unlock()
	if c == nil {
		c, _ = cache.Get[*chunk](t.Cache, chunkKey{t, position})
		if c == nil {
			return nil
		}
	}
	select {
	case <-c.ready:
	case <-ctx.Done():
		return nil
	}
	if c.err != nil || c.checked.Load() < freshSince {
		return nil
	}
	return &c.chunkVersion
}

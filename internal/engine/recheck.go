package engine

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
)

// Forever is the TTL of values that never change.
const Forever = time.Duration(math.MaxInt64 / 2)

// The most that [Recheck] spends on showing that nothing has changed.
const (
	maxRechecked   = 4096
	maxRecheckTime = 2 * time.Second
)

// A Generation is a span of time in which all that was read from an array is
// known to have stayed the same, give or take the TTL. Generations can be
// compared with ==.
type Generation struct {
	table  *chunkTable
	number int64
}

// Generation returns the current one, which all windows on the array share. It does no I/O.
func (a *Array) Generation() Generation {
	return Generation{a.chunks, a.chunks.watch.generation.Load()}
}

// String tells the generation from the others of its array, however often that is opened.
func (g Generation) String() string { return fmt.Sprint(g.table.epoch.UnixNano(), ".", g.number) }

// Ended reports whether values may have changed since the generation. It does no I/O.
func (g Generation) Ended() bool { return g.table.watch.generation.Load() != g.number }

// Rewrites are the changes that are known to affect what was read in or after a generation.
type Rewrites struct {
	// Inside is set for an object that lies within the array. AtEdge is set for
	// one that reaches over its edge, as an append rewrites it.
	Inside, AtEdge bool
	// Noticed is the zero time if neither is set.
	Noticed time.Time
}

// Rewrites does no I/O.
func (g Generation) Rewrites() Rewrites {
	if !g.Ended() {
		return Rewrites{}
	}
	w := &g.table.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	r := Rewrites{Inside: g.number < w.rewrittenBelow, AtEdge: g.number < w.edgeRewrittenBelow}
	if r.Inside || r.AtEdge {
		r.Noticed = w.rewritten
	}
	return r
}

// Poll asks about up to limit of the objects that were read in or after the
// generation and are due for a check, and returns how many it asked about. What
// it finds shows in [Generation.Rewrites].
func (g Generation) Poll(ctx context.Context, limit int) int {
	t := g.table
	due, _ := t.watch.due(g.number, t.periodStart(), limit)
	t.currentVersions(ctx, due)
	return len(due)
}

// Recheck ends those of the generations that cannot be shown to last. It asks
// about every object that was read in them and is due for a check. If those are
// too many, take too long or cannot be reached, that ends a generation too.
func Recheck(ctx context.Context, generations []Generation) {
	type check struct {
		Generation
		objects   []chunkVersion
		confirmed bool
	}
	var checks []*check
	left := maxRechecked
	for _, g := range generations {
		freshSince := g.table.freshSince()
		objects, total := g.table.watch.due(g.number, freshSince, left)
		if total > left || g.overflowedBefore(freshSince) {
			g.end()
			continue
		}
		if total > 0 && !g.Ended() {
			checks = append(checks, &check{Generation: g, objects: objects})
			left -= total
		}
	}
	ctx, cancel := context.WithTimeout(ctx, maxRecheckTime)
	defer cancel()
	_ = parallel.Slice(ctx, parallel.Requests, checks, func(ctx context.Context, c *check) error { // a failure confirms nothing
		c.confirmed = len(c.table.currentVersions(ctx, c.objects)) == len(c.objects)
		return nil
	})
	for _, c := range checks {
		if !c.confirmed {
			c.end()
		}
	}
}

func (g Generation) overflowedBefore(freshSince int64) bool {
	w := &g.table.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.overflowed && w.overflowedAt < freshSince
}

func (g Generation) end() {
	g.table.watch.mu.Lock()
	defer g.table.watch.mu.Unlock()
	if !g.Ended() {
		g.table.endGeneration()
	}
}

// Disturbed reports whether a generation has ended or a chunk has failed to load
// since then. Values that were read in that time may be worth reading again.
func (a *Array) Disturbed(since time.Time) bool {
	w := &a.chunks.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.changed.Before(since) || !w.failed.Before(since)
}

// currentVersions asks once for the version of each object that the chunks lie in,
// and returns the answers by object. Those that fail are left out.
func (t *chunkTable) currentVersions(ctx context.Context, chunks []chunkVersion) map[int64]string {
	type answer struct {
		chunkVersion
		known bool
	}
	answers, now := map[int64]*answer{}, t.now()
	for _, c := range chunks {
		answers[t.loader.object(c.position)] = &answer{chunkVersion: chunkVersion{position: c.position}}
	}
	_ = parallel.Slice(ctx, parallel.Requests, slices.Collect(maps.Values(answers)), func(ctx context.Context, a *answer) error {
		version, err := t.loader.version(ctx, a.position)
		if err == nil {
			a.version, a.known = version, true
			t.noteVersion(a.chunkVersion, now)
		}
		return nil
	})
	versions := make(map[int64]string, len(answers))
	for object, a := range answers {
		if a.known {
			versions[object] = a.version
		}
	}
	return versions
}

// outdated returns the positions of the chunks whose versions cannot be confirmed.
// A failed request counts too, and is reported when the chunk is loaded again.
func (t *chunkTable) outdated(ctx context.Context, chunks []chunkVersion) map[int64]bool {
	current, outdated := t.currentVersions(ctx, chunks), map[int64]bool{}
	for _, c := range chunks {
		version, known := current[t.loader.object(c.position)]
		if !known || version != c.version {
			outdated[c.position] = true
		}
	}
	return outdated
}

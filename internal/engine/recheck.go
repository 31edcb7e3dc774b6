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
// generation, longer ago than the TTL, and returns how many it asked about. What
// it finds shows in [Generation.Rewrites].
func (g Generation) Poll(ctx context.Context, limit int) int {
	t := g.table
	due, _ := t.watch.due(g.number, t.now()-int64(t.TTL), limit)
	t.versions(ctx, due)
	return len(due)
}

// Recheck ends those of the generations that cannot be shown to last. It asks
// about every object that was read in them longer ago than the TTL. If those are
// too many, take too long or cannot be reached, that ends a generation too.
func Recheck(ctx context.Context, generations []Generation) {
	type question struct {
		Generation
		objects   []stamp
		confirmed bool
	}
	var questions []*question
	left := maxRechecked
	for _, g := range generations {
		oldest := g.table.oldest()
		objects, total := g.table.watch.due(g.number, oldest, left)
		if total > left || g.overflowedBefore(oldest) {
			g.end()
		} else if total > 0 && !g.Ended() {
			questions = append(questions, &question{Generation: g, objects: objects})
			left -= total
		}
	}
	ctx, cancel := context.WithTimeout(ctx, maxRecheckTime)
	defer cancel()
	_ = parallel.Slice(ctx, parallel.Requests, questions, func(ctx context.Context, q *question) error { // a failure confirms nothing
		q.confirmed = len(q.table.versions(ctx, q.objects)) == len(q.objects)
		return nil
	})
	for _, q := range questions {
		if !q.confirmed {
			q.end()
		}
	}
}

func (g Generation) overflowedBefore(oldest int64) bool {
	w := &g.table.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.overflowed && w.overflowedAt < oldest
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

// versions asks once for the current version of each object that the stamps lie
// in, and returns the answers by object. Those that fail are left out.
func (t *chunkTable) versions(ctx context.Context, stamps []stamp) map[int64]string {
	type answer struct {
		stamp
		known bool
	}
	answers, now := map[int64]*answer{}, t.now()
	for _, s := range stamps {
		answers[t.loader.object(s.position)] = &answer{stamp: stamp{position: s.position}}
	}
	_ = parallel.Slice(ctx, parallel.Requests, slices.Collect(maps.Values(answers)), func(ctx context.Context, a *answer) error {
		version, err := t.loader.version(ctx, a.position)
		if err == nil {
			a.version, a.known = version, true
			t.saw(a.stamp, now)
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

// outdated returns the positions of the stamps that cannot be shown to hold. A
// failure leaves a chunk outdated, and is reported when it is read again.
func (t *chunkTable) outdated(ctx context.Context, stamps []stamp) map[int64]bool {
	versions, outdated := t.versions(ctx, stamps), map[int64]bool{}
	for _, s := range stamps {
		version, known := versions[t.loader.object(s.position)]
		if !known || version != s.version {
			outdated[s.position] = true
		}
	}
	return outdated
}

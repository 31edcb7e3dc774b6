package fsnode

import (
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

const (
	// runsBeforePushing is how many runs of a walk are awaited before others are pushed.
	runsBeforePushing = 5
	// maxRunsPushed is the most runs of a walk that are pushed ahead of one request.
	maxRunsPushed = 32
	// maxDisorder is how many steps a run may be from a walk's front. Loops that use
	// vector instructions take their elements out of order.
	maxDisorder = 16
)

// A walk is runs at a fixed stride, such as a point's or a box's values at each time.
//
// Requests are whole pages, and so tell neither the stride nor the wanted bytes exactly.
// But the stride is a multiple of one of the file's periods, and the wanted bytes lie in
// what all runs have in common.
type walk struct {
	// Run n is the first moved by n periods. The period is negative if the walk goes
	// backwards, and every step-th run is part of it.
	period, step int64
	// common is what the runs have in common when they are moved onto the first.
	common span
	// latest is the run that was last asked for, and front the furthest that was asked for
	// or pushed. runs counts all of those.
	latest, front, runs int64
}

// followWalk returns the walk in which request starts the run after previous, or nil.
func followWalk(previous *run, request span, file store.File) *walk {
	if previous.walk != nil {
		w := *previous.walk
		w.common = w.common.intersection(previous.covered.shift(-w.latest * w.period))
		if w.advance(request) {
			return &w
		}
	}
	periodic, ok := file.(vfs.Periodic)
	if !ok {
		return nil
	}
	seen := request.start - previous.covered.start
	for _, period := range periodic.Periods(request.start) {
		if period <= 2*pageSize {
			break // pages would hide whether a run is a multiple of it away
		}
		if seen < 0 {
			period = -period
		}
		if step := nearestMultiple(seen, period); step > 0 && abs(seen-step*period) < pageSize {
			return &walk{period: period, step: step, common: previous.covered, latest: step, front: step, runs: 2}
		}
	}
	return nil
}

// advance takes request as the start of another run, or reports that it is not.
func (w *walk) advance(request span) bool {
	n := nearestMultiple(request.start-w.common.start, w.period)
	if !w.common.shift(n*w.period).overlaps(request) || n == w.latest || abs(n-w.front) > maxDisorder*w.step {
		return false
	}
	for rest := abs(n); rest != 0; { // the step becomes the greatest common divisor
		w.step, rest = rest, w.step%rest
	}
	w.latest = n
	w.runs++
	return true
}

// upcoming returns the pages of the latest run after request, and those of the runs that
// are expected next, below limit and up to size bytes. The walk may stop at any time, so
// they stay in proportion to it.
func (w *walk) upcoming(request span, limit, size int64) []span {
	// Runs that skip many steps, such as some rows of each plane, are no walk along the rows.
	if w.runs < runsBeforePushing || 4*w.runs < 3*max(w.front, w.latest)/w.step {
		w.front = max(w.front, w.latest)
		return nil
	}
	pagesOf := func(n int64) span { return w.common.shift(n * w.period).wholePages().intersection(span{0, limit}) }
	parts := []span{{request.stop, min(pagesOf(w.latest).stop, request.stop+size)}}
	last := w.latest + w.step*min(w.latest/w.step/4, maxRunsPushed)
	for ; w.front+w.step <= last; w.front += w.step {
		size -= max(parts[len(parts)-1].size(), 0)
		part := pagesOf(w.front + w.step)
		if part.size() > size {
			break
		}
		parts = append(parts, part)
		w.runs++
	}
	w.front = max(w.front, w.latest)
	return parts
}

// nearestMultiple returns how many times unit goes into n, rounded.
func nearestMultiple(n, unit int64) int64 {
	count := (abs(n) + abs(unit)/2) / abs(unit)
	if (n < 0) != (unit < 0) {
		return -count
	}
	return count
}

func abs(n int64) int64 { return max(n, -n) }

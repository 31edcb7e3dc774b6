package engine

import (
	"slices"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

const (
	// strideJitter is how far a run may start from where it was expected. The kernel
	// rounds the reads of a mapped file to pages, of up to 64 KiB.
	strideJitter = 64 << 10
	// minStrides is how many equal steps it takes to expect more of them.
	minStrides = 2
	// maxRunsAhead bounds the search for chunks where many runs lie in each.
	maxRunsAhead = 256
	// maxAsked is how many boxes of chunks a walk remembers.
	maxAsked = 8
)

// A walk is a series of runs of bytes at a fixed stride, such as one point's values at
// each time. It is as predictable as a scan, but needs only the chunks that it touches,
// which wait for it in the cache. The [Reader]'s lock guards it.
type walk struct {
	// first is where the first run started, and strides how many runs have followed it.
	first, strides int64
	// The latest run is from start to end, as far as it has been read.
	start, end int64
	// runLength is that of the run before.
	runLength int64
	// ahead has, for each of the next runs, the decoded bytes that were loaded for it.
	ahead      []int64
	aheadBytes int64
	// asked are the latest boxes of chunks that were loaded for it.
	asked []grid.Box
}

// expected returns where the run starts that comes count runs after the latest.
func (w *walk) expected(count int64) int64 {
	return w.start + int64(float64(w.start-w.first)/float64(w.strides)*float64(count))
}

// note records a read, and reports whether that starts a new run.
func (w *walk) note(off, end int64) bool {
	if off <= w.end && end >= w.start {
		w.end = max(w.end, end)
		return false
	}
	previous := *w
	w.start, w.end, w.runLength = off, end, previous.end-previous.start
	if !previous.expects(off) {
		*w = walk{first: previous.start, strides: 1, start: off, end: end, runLength: w.runLength}
		return true
	}
	w.strides++
	if len(w.ahead) > 0 {
		w.aheadBytes -= w.ahead[0]
		w.ahead = w.ahead[1:]
	}
	return true
}

func (w *walk) expects(off int64) bool {
	if w.strides == 0 {
		return false
	}
	next := w.expected(1)
	return distance(off, next) <= min(strideJitter, distance(w.start, next)/4)
}

func distance(a, b int64) int64 { return max(a-b, b-a) }

// followWalk notes a read that is part of no scan. If it continues a walk, the chunks of
// the next runs start to load. The walk may stop at any time, so it gets at most half as
// many runs ahead as it has read.
func (r *Reader) followWalk(off, end, freshSince int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	w := &r.walk
	if !w.note(off, end) || w.strides < minStrides || r.array.chunks.huge() {
		return
	}
	for int64(len(w.ahead)) < min(w.strides/2, maxRunsAhead) && w.aheadBytes < r.plan.maxAhead {
		start := w.expected(int64(len(w.ahead)) + 1)
		if start < 0 || start >= r.length {
			return
		}
		loading, ok := r.loadAhead(start, min(start+w.runLength, r.length), freshSince)
		if !ok {
			return
		}
		w.ahead = append(w.ahead, loading)
		w.aheadBytes += loading
	}
}

// loadAhead starts to load the chunks of a range of the stream into the cache. It returns
// their decoded size, or false if there is no room for them.
func (r *Reader) loadAhead(start, stop, freshSince int64) (int64, bool) {
	t := r.array.chunks
	missing := slices.DeleteFunc(r.newChunks(start, stop), t.has)
	if len(missing) == 0 {
		return 0, true
	}
	size := int64(len(missing)) * t.chunkCost
	if size > r.plan.maxAhead {
		return 0, false
	}
	unreserve, ok := t.Account.TryReserve(2 * size)
	if !ok {
		return 0, false
	}
	wait := t.hold(missing, freshSince, forScan)
	go func() {
		t.warnOnce(parallel.Safely(func() error {
			defer unreserve()
			chunks := wait()
			unreserve() // first, to make room in the cache
			t.release(chunks, true)
			return nil
		}))
	}()
	return size, true
}

// newChunks returns the positions of the chunks of a range of the stream, but for those that
// the walk has asked for just before. Most runs lie in the same chunks as their neighbour.
func (r *Reader) newChunks(start, stop int64) (positions []int64) {
	a, w := r.array, &r.walk
	for box := range r.tiling.Span(start/r.elementSize, stop/r.elementSize) {
		cells := a.cellsOf(box)
		if cells.Empty() || slices.ContainsFunc(w.asked, func(other grid.Box) bool { return other.Contains(cells) }) {
			continue
		}
		w.asked = append(w.asked[max(len(w.asked)-maxAsked+1, 0):], cells)
		for cell := range cells.Points() {
			positions = append(positions, a.position(cell))
		}
	}
	slices.Sort(positions)
	return slices.Compact(positions)
}

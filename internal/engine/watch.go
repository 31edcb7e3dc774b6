package engine

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// maxWatched bounds how many stored objects an array remembers having read.
const maxWatched = 8192

var versionSeed = maphash.MakeSeed()

// A watch remembers the versions of the stored objects that were read, beyond
// the life of their chunks in the cache, to notice when the array changes.
//
// It divides time into generations. One ends when an object that was read in it
// is found to have changed, or when that can no longer be ruled out. The next
// starts with nothing read: cached chunks are checked again before they are
// served, and so enter it. It is therefore enough to recheck the objects of the
// current generation, and an array that nobody reads costs nothing to watch.
//
// Fields of type int64 that hold a moment are on the table's clock.
type watch struct {
	generation atomic.Int64 // changed under mu

	// mu guards the fields below.
	mu      sync.Mutex
	objects map[int64]sighting
	began   int64 // the moment at which this generation did
	// unreadAskedAt is when the objects that were not read were last asked about.
	unreadAskedAt int64
	// overflowed says that an object was read for which there was no room, first at overflowedAt.
	overflowed   bool
	overflowedAt int64
	// Generations below these have read an object that was rewritten since: one
	// that lies within the array, and one that reaches over its edge.
	rewrittenBelow, edgeRewrittenBelow int64
	// These are when a generation last ended, an object was last found rewritten,
	// a load last failed, and objects was last emptied.
	changed, rewritten, failed, forgotten time.Time
}

// A sighting is what was last seen of one stored object.
type sighting struct {
	position   int64  // of one of its chunks
	version    uint64 // a hash, since versions are long
	at         int64
	generation int64
	// modified is the time given to its last change, in Unix nanoseconds, or 0.
	modified int64
}

// saw notes that a chunk's object had the stamp's version at that moment.
func (t *chunkTable) saw(s stamp, at int64) {
	if t.TTL >= Forever {
		return
	}
	w, object := &t.watch, t.loader.object(s.position)
	w.mu.Lock()
	defer w.mu.Unlock()
	next := sighting{position: s.position, version: maphash.String(versionSeed, s.version), at: at, generation: w.generation.Load()}
	known, found := w.objects[object]
	if at < w.began {
		// The request began in an earlier generation, and only that can use the answer.
		next.generation--
		if found && known.generation > next.generation {
			return
		}
	}
	switch {
	case !found && len(w.objects) >= maxWatched:
		if !w.overflowed {
			w.overflowed, w.overflowedAt = true, at
		}
		return
	case !found:
	case known.version == next.version:
		next.at, next.modified = max(at, known.at), known.modified
	default:
		next.modified = NextTime(later(t.epoch, time.Unix(0, known.modified))).UnixNano()
		t.noteRewrite(s.position, known.generation)
	}
	if w.objects == nil {
		w.objects = map[int64]sighting{}
	}
	w.objects[object] = next
}

func (w *watch) sawFailure() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.failed = time.Now()
}

// noteRewrite records a change of an object that was last read in the given
// generation. The watch's lock is held.
func (t *chunkTable) noteRewrite(position, generation int64) {
	w := &t.watch
	w.rewritten = time.Now()
	if t.reachesOverEdge(position) {
		w.edgeRewrittenBelow = max(w.edgeRewrittenBelow, generation+1)
	} else {
		w.rewrittenBelow = max(w.rewrittenBelow, generation+1)
	}
	if generation == w.generation.Load() {
		t.endGeneration()
	}
}

// reachesOverEdge reports whether the object that holds a chunk has room for
// elements beyond the array's shape.
func (t *chunkTable) reachesOverEdge(position int64) bool {
	objects := t.meta.Grid()
	object := objects.ChunkOf(grid.Cell(t.index(position), t.shape).Start)
	return !objects.Bounds().Contains(objects.Cell(object))
}

// endGeneration starts the next generation. The watch's lock is held.
func (t *chunkTable) endGeneration() {
	w := &t.watch
	w.generation.Add(1)
	w.began, w.changed = t.now(), time.Now()
	if w.overflowed {
		w.objects, w.overflowed, w.forgotten = nil, false, w.changed
	}
}

// due returns up to limit objects that were last seen before oldest, in the
// given generation or later, and how many there are. Which ones is left to
// chance, so that repeated calls get round to all.
func (w *watch) due(generation, oldest int64, limit int) (objects []stamp, total int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, known := range w.objects {
		if known.generation < generation || known.at >= oldest {
			continue
		}
		total++
		if total <= limit {
			objects = append(objects, stamp{position: known.position})
		}
	}
	return objects, total
}

// NextTime returns the modification time for what has just replaced something
// whose time was previous. That is now, or else the next whole second, because
// rsync and HTTP see no fractions. It stays within two seconds of the present,
// and so cannot always get to another second, but is always later than previous.
func NextTime(previous time.Time) time.Time {
	const maxLead = 2 * time.Second
	now, nextSecond := time.Now().Round(0), previous.Truncate(time.Second).Add(time.Second)
	if nextSecond.Sub(now) > maxLead {
		return previous.Add(time.Microsecond)
	}
	return later(now, nextSecond)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

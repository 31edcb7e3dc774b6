package engine

import (
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"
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
	objects map[int64]watchedObject
	// began is when this generation began.
	began int64
	// unreadAskedAt is when the objects that were not read were last asked about.
	unreadAskedAt int64
	// overflowed says that more objects were read than can be remembered, so that the
	// generation cannot be confirmed. overflowedAt is when that first happened.
	overflowed   bool
	overflowedAt int64
	// Generations with a number below rewrittenBelow have read an object within the
	// array that was rewritten since. edgeRewrittenBelow is the same for an object
	// that reaches over the array's edge.
	rewrittenBelow, edgeRewrittenBelow int64

	changed   time.Time // when a generation last ended
	rewritten time.Time // when an object was last found rewritten
	failed    time.Time // when a load last failed
	forgotten time.Time // when objects was last emptied
}

// A watchedObject is what was last seen of one stored object.
type watchedObject struct {
	position   int64  // of one of its chunks
	version    uint64 // a hash, since versions are long
	at         int64  // when that version was last confirmed
	generation int64  // the last in which it was
	// modified is the time given to its last change, in Unix nanoseconds, or 0.
	modified int64
}

// noteVersion records the version of a chunk's object, as a request that began at
// that moment found it. A version that differs from the last one is a rewrite.
func (t *chunkTable) noteVersion(s chunkVersion, at int64) {
	if t.TTL >= Forever {
		return
	}
	w, object := &t.watch, t.loader.object(s.position)
	w.mu.Lock()
	defer w.mu.Unlock()
	next := watchedObject{position: s.position, version: maphash.String(versionSeed, s.version), at: at, generation: w.generation.Load()}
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
	case !found: // this is the first version that is seen
	case known.version == next.version:
		next.at, next.modified = max(at, known.at), known.modified
	default:
		next.modified = NextTime(later(t.epoch, time.Unix(0, known.modified))).UnixNano()
		t.noteRewrite(s.position, known.generation)
	}
	if w.objects == nil {
		w.objects = map[int64]watchedObject{}
	}
	w.objects[object] = next
}

func (w *watch) noteFailure() {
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
	object := objects.ChunkOf(t.grid.Cell(t.index(position)).Start)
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

// due returns up to limit objects that were last seen before freshSince, in the
// given generation or later, and how many there are. Which ones is left to
// chance, so that repeated calls get round to all.
func (w *watch) due(generation, freshSince int64, limit int) (objects []chunkVersion, total int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, known := range w.objects {
		if known.generation < generation || known.at >= freshSince {
			continue
		}
		total++
		if total <= limit {
			objects = append(objects, chunkVersion{position: known.position})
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

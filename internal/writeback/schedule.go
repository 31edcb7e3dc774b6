package writeback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zarrfs/zarrfs/internal/writeback/journal"
)

const (
	// idleTime is how long a shard waits for more chunks. It grows by a second for
	// each idleBytes that packing would have to copy.
	idleTime, idleBytes = 5 * time.Second, 32 << 20
	// maxWait is the longest that a change waits for an idle moment. It leaves some
	// seconds for storing the change within half a minute.
	maxWait   = 25 * time.Second
	retryTime = 5 * time.Second
	// packers is how many shards are written at once.
	packers = 4
	// budgetPerEntry keeps entries, of about 700 bytes, to a tenth of the cache's size.
	budgetPerEntry = 8 << 10
)

// wakeFlusher makes the flusher look for work now.
func (t *Tree) wakeFlusher() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// flusher returns the work that is done in the background. undecided says that there are
// journals whose owners may yet turn out to be dead.
func (t *Tree) flusher(undecided bool) func(context.Context) {
	scanned, reclaimed := time.Now(), time.Now()
	return func(ctx context.Context) {
		now := time.Now()
		err := t.publishSome(ctx, func(_ objectKey, o *object) bool {
			idle := now.Sub(o.last) > idleTime+time.Duration(o.storedSize/idleBytes)*time.Second
			return now.After(o.retry) && (o.isComplete() || idle || now.Sub(o.first) >= maxWait)
		})
		err = errors.Join(err, t.releaseReady(ctx))
		if now.Sub(reclaimed) >= time.Second {
			reclaimed = now
			err = errors.Join(err, t.journal.Reclaim())
		}
		if undecided && now.Sub(scanned) > 2*journal.BeatInterval {
			var replayErr error
			undecided, replayErr = t.replay(ctx)
			scanned = now
			err = errors.Join(err, replayErr)
		}
		if err != nil && ctx.Err() == nil {
			t.Log.Error("what is staged stays in the journal for now", "error", err)
		}
	}
}

func (t *Tree) maxEntries() int { return max(int(t.Cache.Size()/budgetPerEntry), 1024) }

// full reports whether the stage has too many bytes or entries.
func (t *Tree) full() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	size := t.journal.Size()
	if size < t.Size {
		t.allowance.Store(0)
	}
	return size >= t.Size+t.allowance.Load() || len(t.pending) >= t.maxEntries() && len(t.objects) > 0
}

// makeRoom holds a writer up while the stage is full, and fails if it stays so.
func (t *Tree) makeRoom(ctx context.Context) error {
	if !t.full() {
		return nil
	}
	t.backpressure.Lock()
	defer t.backpressure.Unlock()
	var err error
	const olderHalf, all = 2, 1
	for _, divisor := range []int64{olderHalf, all} {
		if !t.full() {
			return nil
		}
		bytes, entries := t.journal.Size()/divisor, int64(t.maxEntries())/divisor
		err = t.publishSome(ctx, func(_ objectKey, o *object) bool {
			wanted := divisor == all || bytes > 0 && entries > 0
			entries -= int64(len(o.entries))
			for _, e := range o.entries {
				bytes -= e.size()
			}
			return wanted
		})
		err = cmp.Or(err, t.journal.Reclaim())
	}
	if err != nil && t.full() {
		return fmt.Errorf("the stage is full: %w", err)
	}
	// What is left belongs to files that are open or not yet renamed.
	t.allowance.Store(t.journal.Size() - t.Size/2)
	return nil
}

package writeback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/vfs"
)

// takeTurn waits until nothing else in this process is changing the object.
func (t *Tree) takeTurn(ctx context.Context, key objectKey) (done func(), err error) {
	for {
		t.mu.Lock()
		busy := t.turns[key]
		if busy == nil {
			turn := make(chan struct{})
			t.turns[key] = turn
			t.mu.Unlock()
			return func() {
				t.mu.Lock()
				defer t.mu.Unlock()
				delete(t.turns, key)
				close(turn)
			}, nil
		}
		t.mu.Unlock()
		select {
		case <-busy:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// publish stores the entries that an object has now. On failure they stay.
func (t *Tree) publish(ctx context.Context, key objectKey) error {
	done, err := t.takeTurn(ctx, key)
	if err != nil {
		return err
	}
	defer done()
	began := time.Now()
	batch := t.beginBatch(key)
	if len(batch) == 0 {
		return nil
	}
	var conflicts map[*entry]string
	err = parallel.Safely(func() (err error) {
		conflicts, err = t.store(ctx, key, batch)
		return err
	})
	t.endBatch(key, began, batch, conflicts, err)
	if err != nil {
		return fmt.Errorf("storing %s: %w", key.key, err)
	}
	return nil
}

func (t *Tree) beginBatch(key objectKey) []*entry {
	t.mu.Lock()
	defer t.mu.Unlock()
	o := t.objects[key]
	if o == nil {
		return nil
	}
	batch := slices.Collect(maps.Values(o.entries))
	for _, e := range batch {
		e.tried = true
		e.Content.Hold()
	}
	return batch
}

func (t *Tree) endBatch(key objectKey, began time.Time, batch []*entry, conflicts map[*entry]string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range batch {
		e.Content.Release()
		switch next := t.pending[string(e.Key)]; {
		case err != nil:
		case conflicts[e] != "":
			if t.unlist(e) {
				e.conflict, t.conflicts[e.ID] = conflicts[e], e
			}
		case next == e:
			t.drop(e)
		case next != nil:
			next.Replaces = []string{e.sum()}
		}
	}
	if err == nil && len(conflicts) < len(batch) {
		t.published.Add(1)
	}
	for e, why := range conflicts {
		t.logConflict(e, why, len(conflicts))
		break
	}
	if o := t.objects[key]; o != nil && err != nil {
		o.retry = time.Now().Add(retryTime)
	} else if o != nil {
		o.first = began
	}
}

func (t *Tree) logConflict(e *entry, why string, count int) {
	t.Log.Error("conflict: a staged change is kept in the journal and not stored", "path", string(e.Key), "error", why, "count", count)
}

// publishSome publishes the objects that pick wants, which sees the oldest
// first. One that fails does not stop the others.
func (t *Tree) publishSome(ctx context.Context, pick func(objectKey, *object) bool) error {
	t.mu.Lock()
	keys := slices.SortedFunc(maps.Keys(t.objects), func(a, b objectKey) int { return t.objects[a].first.Compare(t.objects[b].first) })
	keys = slices.DeleteFunc(keys, func(key objectKey) bool { return !pick(key, t.objects[key]) })
	t.mu.Unlock()
	// A store that fails each time, perhaps after a long wait, is not tried for all.
	const mostFailures = 2 * packers
	var mu sync.Mutex
	var failures []error
	err := parallel.Slice(ctx, packers, keys, func(ctx context.Context, key objectKey) error {
		err := t.publish(ctx, key)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			failures = append(failures, err)
			if len(failures) >= mostFailures {
				return err
			}
		}
		return nil
	})
	return cmp.Or(append(failures, err)...)
}

// publishBelow stores all that is staged below dir, the metadata that is held back last.
func (t *Tree) publishBelow(ctx context.Context, dir string) error {
	held := t.heldBelow(dir)
	if err := t.publishObjectsBelow(ctx, dir); err != nil {
		return err
	}
	return t.releaseEach(ctx, held)
}

func (t *Tree) publishObjectsBelow(ctx context.Context, dir string) error {
	return t.publishSome(ctx, func(key objectKey, _ *object) bool { return isBelow(key.key, dir) })
}

// Publish implements [vfs.MutableRoot].
func (t *Tree) Publish(ctx context.Context, resolution vfs.Resolution) error {
	t.flushClosed(ctx)
	if err := t.resolve(resolution); err != nil {
		return err
	}
	err := t.publishBelow(ctx, "")
	if err == nil {
		err = t.finishRemovals(ctx)
	}
	if err == nil {
		t.tidyNotices(ctx)
		err = t.journal.Reclaim()
	}
	t.mu.Lock()
	staged, bytes := t.stagedKeys()
	var conflicts []string
	var why string
	for id, e := range t.conflicts {
		conflicts, why = append(conflicts, string(id.Key)), e.conflict
	}
	t.mu.Unlock()
	switch {
	case err != nil:
		return errors.Join(fmt.Errorf("%d changes (%s) are still staged in %s: %s: %w",
			len(staged), humanize.IBytes(uint64(bytes)), t.Journal(), few(staged), err), t.journal.Sync())
	case len(conflicts) > 0:
		return vfs.OnlyConflicts(fmt.Errorf("%d changes are still staged in %s because of a conflict (%s): %s; "+
			"on a writable mount, write them again or run `zarrfs sync --keep store` or `--keep staged`",
			len(conflicts), t.Journal(), why, few(conflicts)))
	}
	return nil
}

func (t *Tree) stagedKeys() (keys []string, bytes int64) {
	for _, o := range t.objects {
		for key, e := range o.entries {
			keys, bytes = append(keys, key), bytes+e.size()
		}
	}
	for _, v := range t.held {
		if key := string(v.entry.Key); t.pending[key] == v.entry {
			keys, bytes = append(keys, key), bytes+v.entry.size()
		}
	}
	return keys, bytes
}

// resolve ends the conflicts in one way or the other.
func (t *Tree) resolve(resolution vfs.Resolution) error {
	if resolution == vfs.Unresolved {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, e := range t.conflicts {
		if resolution == vfs.KeepStore {
			t.journal.Done(id)
			e.Content.Release()
			delete(t.conflicts, id)
		} else if t.chunks == nil && e.kind == chunk {
			return errors.New("staged chunks can only be kept through a mount of the chunks view")
		} else if err := t.add(&entry{Change: e.Change, kind: e.kind, modTime: e.modTime, kept: true}); err != nil {
			return err
		}
	}
	return nil
}

package writeback

import (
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

// lockObject waits until nothing else in this process is changing that file of the store.
func (t *Tree) lockObject(ctx context.Context, key objectKey) (unlock func(), err error) {
	for {
		t.mu.Lock()
		busy := t.objectLocks[key]
		if busy == nil {
			unlocked := make(chan struct{})
			t.objectLocks[key] = unlocked
			t.mu.Unlock()
			return func() {
				t.mu.Lock()
				defer t.mu.Unlock()
				delete(t.objectLocks, key)
				close(unlocked)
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
	unlock, err := t.lockObject(ctx, key)
	if err != nil {
		return err
	}
	defer unlock()
	began := time.Now()
	batch := t.beginBatch(key)
	if len(batch) == 0 {
		return nil
	}
	conflicts, err := t.storeBatch(ctx, key, batch)
	if err != nil {
		t.failBatch(key, batch)
		return err
	}
	t.endBatch(key, began, batch, conflicts)
	return nil
}

// beginBatch returns the entries of an object, with their contents held.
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

// failBatch leaves the entries staged, to be tried again.
func (t *Tree) failBatch(key objectKey, batch []*entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range batch {
		e.Content.Release()
	}
	if o := t.objects[key]; o != nil {
		o.retry = time.Now().Add(retryTime)
	}
}

// endBatch drops the entries that have been stored, and notes the others as conflicts.
func (t *Tree) endBatch(key objectKey, began time.Time, batch []*entry, conflicts map[*entry]string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, e := range batch {
		e.Content.Release()
		switch latest := t.pending[string(e.Key)]; {
		case conflicts[e] != "":
			t.addConflict(e, conflicts[e])
		case latest == e:
			t.drop(e)
		case latest != nil:
			latest.Replaces = []string{e.sum()}
		}
	}
	if len(conflicts) < len(batch) {
		t.published.Add(1)
		t.announceAgain(batch[0].splitStore)
	}
	for e, reason := range conflicts {
		t.logConflict(e, reason, len(conflicts))
		break // one line is enough for a shard
	}
	if o := t.objects[key]; o != nil {
		o.first = began
	}
}

// publishSome publishes the objects that pick wants, which sees the oldest
// first. One that fails does not stop the others.
func (t *Tree) publishSome(ctx context.Context, pick func(objectKey, *object) bool) error {
	t.mu.Lock()
	keys := slices.SortedFunc(maps.Keys(t.objects), func(a, b objectKey) int { return t.objects[a].first.Compare(t.objects[b].first) })
	keys = slices.DeleteFunc(keys, func(key objectKey) bool { return !pick(key, t.objects[key]) })
	t.mu.Unlock()
	// A store that fails each time, perhaps after a long wait, is not tried for all.
	const maxFailures = 2 * packers
	var mu sync.Mutex
	var failures []error
	err := parallel.Slice(ctx, packers, keys, func(ctx context.Context, key objectKey) error {
		err := t.publish(ctx, key)
		mu.Lock()
		defer mu.Unlock()
		if err != nil {
			failures = append(failures, err)
			if len(failures) >= maxFailures {
				return err
			}
		}
		return nil
	})
	if len(failures) > 0 {
		return failures[0]
	}
	return err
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
	saveErr := t.saveEmptyFiles(ctx)
	if err := t.resolve(resolution); err != nil {
		return err
	}
	if err := t.publishAll(ctx); err != nil {
		t.mu.Lock()
		keys, bytes := t.stagedKeys()
		t.mu.Unlock()
		err = fmt.Errorf("%d changes (%s) are still staged in %s: %s: %w", len(keys), humanize.IBytes(uint64(bytes)), t.Journal(), firstFew(keys), err)
		return errors.Join(err, t.journal.Sync())
	}
	if saveErr != nil {
		return fmt.Errorf("saving an empty file: %w", saveErr)
	}
	return t.reportConflicts()
}

func (t *Tree) publishAll(ctx context.Context) error {
	if err := t.publishBelow(ctx, ""); err != nil {
		return err
	}
	if err := t.finishRemovals(ctx); err != nil {
		return err
	}
	t.tidyNotices(ctx)
	return t.journal.Reclaim()
}

// reportConflicts returns a [vfs.Conflicts] error if there are any.
func (t *Tree) reportConflicts() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.conflicts) == 0 {
		return nil
	}
	var keys []string
	var reason string
	for id, e := range t.conflicts {
		keys = append(keys, string(id.Key))
		reason = e.conflict
	}
	return vfs.OnlyConflicts(fmt.Errorf("%d changes are still staged in %s because of a conflict (%s): %s; "+
		"on a writable mount, write them again or run `zarrfs sync --keep store` or `--keep staged`",
		len(keys), t.Journal(), reason, firstFew(keys)))
}

// stagedKeys returns the keys that wait to be published, and their size. Tree.mu is held.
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

package writeback

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
)

// releaseReady stores the held metadata whose time has come: when the writer has
// paused and its shards are packed, or else when it has waited long enough.
func (t *Tree) releaseReady(ctx context.Context) error {
	now := time.Now()
	var cuts []family
	t.mu.Lock()
	for _, f := range families(t.held) {
		if now.After(t.releaseRetry) && (f.overdue(now) || f.idle(now) && !t.hasObjects(f)) {
			cuts = append(cuts, f.ready(now))
		}
	}
	t.mu.Unlock()
	err := t.releaseEach(ctx, cuts)
	if err != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.releaseRetry = time.Now().Add(retryTime)
	}
	return err
}

// heldBelow returns the versions at and below dir, ready or not.
func (t *Tree) heldBelow(dir string) []family {
	t.mu.Lock()
	defer t.mu.Unlock()
	below := slices.DeleteFunc(slices.Clone(t.held), func(v *version) bool { return !isBelow(string(v.entry.Key), dir) })
	return slices.Collect(maps.Values(families(below)))
}

// releaseEach goes on after a failure, and returns the first.
func (t *Tree) releaseEach(ctx context.Context, cuts []family) (err error) {
	for _, cut := range cuts {
		err = cmp.Or(err, t.release(ctx, cut))
	}
	return err
}

// covers reports whether key lies in one of the family's arrays or groups.
func (f family) covers(key string) bool {
	return slices.ContainsFunc(f, func(v *version) bool { return isBelow(key, v.dir) })
}

// hasObjects reports whether anything is staged for the family. Tree.mu is held.
func (t *Tree) hasObjects(f family) bool {
	for key := range t.objects {
		if f.covers(key.key) {
			return true
		}
	}
	return false
}

// release stores what is staged for a cut, then its arrays' documents, and then its
// groups' from the bottom up. Each step waits for the success of the one before.
func (t *Tree) release(ctx context.Context, cut family) error {
	if len(cut) == 0 || t.inConflict(cut) {
		return nil
	}
	latest := map[journal.Key]*version{}
	t.mu.Lock()
	for _, v := range cut {
		latest[v.entry.Key] = v
	}
	t.mu.Unlock()
	var arrays, groups family
	for _, v := range latest {
		if v.growth != nil {
			arrays = append(arrays, v)
		} else {
			groups = append(groups, v)
		}
	}
	slices.SortFunc(groups, func(a, b *version) int { return cmp.Compare(b.dir, a.dir) })

	err := t.publishSome(ctx, func(key objectKey, _ *object) bool { return arrays.covers(key.key) || groups.covers(key.key) })
	if err != nil || t.inConflict(cut) {
		return err
	}
	if err := parallel.Slice(ctx, parallel.Requests, arrays, t.storeVersion); err != nil || t.inConflict(groups) {
		return err
	}
	for _, v := range groups {
		if err := t.storeVersion(ctx, v); err != nil {
			return err
		}
	}
	return nil
}

// inConflict reports whether a conflict keeps out of the store something that the
// versions describe. They then wait until it is resolved.
func (t *Tree) inConflict(versions family) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	for id, e := range t.conflicts {
		for _, v := range versions {
			key := string(id.Key)
			if !isBelow(key, v.dir) {
				continue
			}
			if v.entry.origin == replayed || v.growth == nil && e.version != nil {
				return true
			}
			if v.growth == nil {
				continue
			}
			if _, affected := v.growth.affects(relative(key, v.dir)); affected {
				return true
			}
		}
	}
	return false
}

// storeVersion stores one version of a document, unless a later one has been.
func (t *Tree) storeVersion(ctx context.Context, v *version) error {
	t.mu.Lock()
	key := v.entry.object()
	t.mu.Unlock()
	unlock, err := t.lockObject(ctx, key)
	if err != nil {
		return err
	}
	defer unlock()
	e, err := t.beginVersion(v)
	if e == nil {
		return err
	}
	defer e.Content.Release()
	conflicts, err := t.storeBatch(ctx, key, []*entry{e})
	if err != nil {
		return err
	}
	t.endVersion(v, conflicts[e])
	return nil
}

// beginVersion returns the entry to store with its content held, or nil.
func (t *Tree) beginVersion(v *version) (*entry, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !slices.Contains(t.held, v) {
		return nil, nil
	}
	e, latest := v.entry, t.pending[string(v.entry.Key)]
	if e != latest && !slices.Contains(latest.Replaces, e.sum()) {
		// A replay must not take this version for another writer's.
		replaces := append(slices.Clip(latest.Replaces), e.sum())
		change := latest.Change
		change.Replaces = replaces
		if err := t.journal.Set(change); err != nil {
			return nil, fmt.Errorf("recording a version of %s: %w", e.Key, err)
		}
		latest.Replaces = replaces
	}
	e.Replaces, e.tried = latest.Replaces, true
	e.Content.Hold()
	return e, nil
}

// endVersion notes that a version has been stored, or why it is a conflict.
func (t *Tree) endVersion(v *version, conflict string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	e, latest := v.entry, t.pending[string(v.entry.Key)]
	if conflict == "" {
		t.published.Add(1)
	}
	switch {
	case latest == nil || latest.version == nil: // a write that is not held is on its way
	case conflict != "":
		t.addConflict(latest, conflict)
		t.logConflict(latest, conflict, 1)
	case latest == e:
		t.drop(e)
	default:
		latest.Replaces = []string{e.sum()}
		if slices.Contains(t.held, v) {
			t.dropVersions(e.Key, v)
		}
	}
}

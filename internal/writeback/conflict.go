package writeback

// A change that is replayed, or has been held back, may be older than what others have
// stored since. So each entry notes what it was staged over, and is a conflict if the
// store then holds something else. Other changes simply win, as the last write.

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// The reasons for a conflict.
const (
	conflictData        = "it has changed in the store since it was staged"
	conflictMetadata    = "the metadata of its array has changed since it was staged"
	conflictOverwritten = "its array has been overwritten since it was staged"
)

// absent describes a key that does not exist.
const absent = "absent"

// stamp describes a stored file, or nil for none. Unlike the file's version, it is the
// same on every machine.
func stamp(file store.File) string {
	if file == nil {
		return absent
	}
	return fmt.Sprintf("%d@%d", file.Info().Size, file.Info().ModTime.UnixNano())
}

// mayBeOutdated reports whether e must be checked against the store before it is stored.
func (e *entry) mayBeOutdated() bool {
	isHeldArray := e.version != nil && e.version.growth != nil
	return e.origin == replayed || e.origin == written && isHeldArray
}

// replaced describes what the store has for e's key, or nothing if it cannot say.
func (t *Tree) replaced(ctx context.Context, e *entry) []string {
	var description string
	err := store.RetryRead(ctx, func() (err error) {
		description, err = t.describeStored(ctx, e)
		return err
	})
	switch {
	case err == nil:
		return []string{description}
	case errors.Is(err, store.ErrNotFound):
		return []string{absent}
	}
	return nil
}

// describeStored describes a chunk by its checksum, since its shard changes for many
// reasons. So it does a held document, which others may store again as it was.
func (t *Tree) describeStored(ctx context.Context, e *entry) (string, error) {
	if e.kind == chunk {
		file, err := t.shownFile(ctx, string(e.Key))
		if err != nil {
			return "", err
		}
		return journal.SumOf(ctx, file)
	}
	dir, key, err := t.locateFile(ctx, string(e.Key))
	if err != nil {
		return "", store.Required(err)
	}
	file, err := store.Stat(ctx, dir, key)
	if err != nil {
		return "", err
	}
	if e.version != nil {
		return journal.SumOf(ctx, file)
	}
	return stamp(file), nil
}

// changedSinceStaged reports whether the store's file, or nil for none, is neither what
// e was to replace nor what it would write.
func (t *Tree) changedSinceStaged(ctx context.Context, e *entry, stored store.File) (bool, error) {
	t.mu.Lock()
	expected := append(slices.Clip(e.Replaces), e.sum())
	t.mu.Unlock()
	if stored == nil {
		return !slices.Contains(expected, absent) && e.size() > 0, nil
	}
	if e.kind != chunk && slices.Contains(expected, stamp(stored)) {
		return false, nil
	}
	sum, err := journal.SumOf(ctx, stored)
	return !slices.Contains(expected, sum), err
}

// chunkConflict returns why a chunk may not go into the shard that the store has now, or "".
// metadataStamp is that of the array's stored zarr.json.
func (t *Tree) chunkConflict(ctx context.Context, e *entry, shard *shards.Shard, index []int64, metadataStamp string) (string, error) {
	if !e.mayBeOutdated() {
		return "", nil
	}
	t.mu.Lock()
	basis := e.Basis
	t.mu.Unlock()
	if basis != (journal.Basis{}) && basis.Metadata != metadataStamp && basis.Shard != stamp(shard.Object) {
		return conflictOverwritten, nil
	}
	extent, isStored, err := shard.Find(ctx, index)
	if err != nil {
		return "", err
	}
	var stored store.File
	if isStored {
		stored = store.Section(extent.File, extent.Offset, extent.Length)
	}
	changed, err := t.changedSinceStaged(ctx, e, stored)
	if changed && err == nil {
		return conflictData, nil
	}
	return "", err
}

// stampOfMetadata returns the stamp of an array's stored zarr.json.
func (t *Tree) stampOfMetadata(ctx context.Context, array string) (string, error) {
	file, err := store.Current(ctx, t.Source, store.Join(array, meta.V3Key))
	if err != nil {
		return "", err
	}
	return stamp(file), nil
}

// learnMetadataStamp fills in Tree.metadataStamps for an array. It asks the store once
// for a run of chunks. If that fails, they are staged without a [journal.Basis].
func (t *Tree) learnMetadataStamp(ctx context.Context, array string) {
	t.mu.Lock()
	_, known := t.metadataStamps[array]
	t.mu.Unlock()
	if known {
		return
	}
	// The lock keeps a held document from being stored between the answer and its use.
	unlock, err := t.lockObject(ctx, objectKey{key: store.Join(array, meta.V3Key)})
	if err != nil {
		return
	}
	defer unlock()
	found, _ := t.stampOfMetadata(ctx, array)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.metadataStamps[array] = found
}

// dropBases is called before the tree stores key. If that is an array's zarr.json, a
// replay must not take the change for somebody's overwriting the array.
func (t *Tree) dropBases(key string) {
	if path.Base(key) != meta.V3Key {
		return
	}
	array := catalog.Parent(key)
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.metadataStamps, array)
	for objectKey, o := range t.objects {
		if !objectKey.isShard || !isBelow(objectKey.key, array) {
			continue
		}
		for _, e := range o.entries {
			if string(e.Array) == array && e.origin != replayed && e.Basis != (journal.Basis{}) {
				e.Basis = journal.Basis{}
				_ = t.journal.Set(e.Change) // at worst, a replay reports a conflict that is none
			}
		}
	}
}

// addConflict keeps e in the journal and out of the store, unless a later change has
// replaced it. Tree.mu is held.
func (t *Tree) addConflict(e *entry, reason string) {
	if t.unlist(e) {
		e.conflict = reason
		t.conflicts[e.ID] = e
	}
}

func (t *Tree) logConflict(e *entry, reason string, count int) {
	t.Log.Error("conflict: a staged change is kept in the journal and not stored", "path", string(e.Key), "error", reason, "count", count)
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
			continue
		}
		if t.Chunks == nil && e.kind == chunk {
			return errors.New("staged chunks can only be kept through a mount of the chunks view")
		}
		chosen := &entry{Change: e.Change, kind: e.kind, origin: kept, modTime: e.modTime, splitStore: e.splitStore}
		if err := t.add(chosen); err != nil {
			return err
		}
	}
	return nil
}

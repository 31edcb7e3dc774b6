package writeback

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// writeOptions say how a write differs from closing a file.
type writeOptions struct {
	// exclusive fails if the key exists.
	exclusive bool
	// undoOnFailure leaves nothing staged if the store fails. Otherwise it is tried again later.
	undoOnFailure bool
	// stageOnly leaves a plain file in the journal for now, as is enough for fsync.
	stageOnly bool
}

// isNodeDocument reports whether key names a document that makes an array or a group, or
// is stored in one that does.
func (t *Tree) isNodeDocument(key string) bool {
	name := path.Base(key)
	return meta.IsNodeKey(name) || t.Decoded != nil && isV2Document(name)
}

// write gives key a sealed content, or deletes it if that is nil.
func (t *Tree) write(ctx context.Context, key string, content *journal.Content, options writeOptions) error {
	changesStructure := t.Chunks != nil && t.isNodeDocument(key)
	if changesStructure {
		t.structure.Lock()
		defer t.structure.Unlock()
	} else {
		t.structure.RLock()
		defer t.structure.RUnlock()
	}
	if changesStructure && content != nil {
		if err := t.beforeDescribing(ctx, key); err != nil {
			return err
		}
	}
	to, err := t.destination(ctx, key)
	if err == nil && t.mayBeShard(ctx, to) {
		to, err = t.destination(ctx, key)
	}
	if err != nil {
		return err
	}
	e := &entry{kind: to.kind, modTime: time.Now(), exclusive: options.exclusive}
	e.Key, e.Content = journal.Key(key), content
	switch {
	case to.cutOff && content != nil:
		err = refuse(syscall.EINVAL, "%s lies outside the array; resize that first", key)
	case to.kind == chunk:
		err = t.writeChunk(ctx, to, e)
	case to.kind == v2Document:
		err = t.writeV2Document(ctx, e)
	case content == nil:
		err = t.deleteFile(ctx, to)
	case to.kind == document:
		err = t.writeDocument(ctx, e)
	default:
		err = t.writeFile(ctx, e, options)
		t.warnIfV2Array(ctx, e)
	}
	// An empty file is mostly one that a shell has yet to write to.
	if err == nil && (content == nil || content.Size() > 0) {
		t.noteWrite(key)
	}
	return err
}

// writeDocument writes a zarr.json of the chunks view.
func (t *Tree) writeDocument(ctx context.Context, e *entry) error {
	dir := catalog.Parent(string(e.Key))
	stored, how, err := t.storedDocument(ctx, dir, e.Content, e.shardsAnew)
	if err != nil {
		return err
	}
	defer stored.Release()
	e.Content = stored
	if how == afterPacking {
		return t.writeAfterPacking(ctx, e)
	}
	if err := t.writeFile(ctx, e, writeOptions{undoOnFailure: true}); err != nil {
		return err
	}
	if t.isSetAside(dir) {
		return t.deleteSetAside(ctx, dir)
	}
	return nil
}

// writeFile writes anything but a chunk of a sharded array.
func (t *Tree) writeFile(ctx context.Context, e *entry, options writeOptions) error {
	if e.kind == temporary {
		return t.stage(ctx, e, nil)
	}
	if e.kind != stray && mayGrow(string(e.Key)) && !e.exclusive {
		if err := t.holdIfGrowing(ctx, e); err != nil {
			return err
		}
	}
	if e.kind == stray || options.stageOnly || e.version != nil {
		return t.stageAnnounced(ctx, e, nil)
	}
	return t.writeThrough(ctx, e, options)
}

// writeThrough stages a file and stores it. If the store refuses it, or with undoOnFailure
// if it fails at all, the key gets back what was staged for it before.
func (t *Tree) writeThrough(ctx context.Context, e *entry, options writeOptions) error {
	t.mu.Lock()
	previous := t.pending[string(e.Key)]
	if previous != nil {
		previous.Content.Hold()
		defer previous.Content.Release()
	}
	t.mu.Unlock()
	if err := t.stage(ctx, e, nil); err != nil {
		return err
	}
	err := t.publish(ctx, e.object())
	if err == nil {
		return nil
	}
	refused := errors.As(err, new(vfs.Refusal)) || errors.Is(err, fs.ErrInvalid) || errors.Is(err, store.ErrReadOnly)
	if refused || options.undoOnFailure {
		err = errors.Join(err, t.undo(e, previous))
	}
	t.announceLater(string(e.Key))
	return err
}

// undo replaces e with the entry that was staged before it, which may be nil.
func (t *Tree) undo(e, previous *entry) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if previous == nil {
		t.drop(e)
		return nil
	}
	if t.pending[string(e.Key)] != e {
		return nil
	}
	restored := *previous
	restored.Replaces = append(slices.Clip(e.Replaces), e.sum()) // e may have been stored after all
	return t.add(&restored)
}

// writeChunk stages a chunk of a sharded array, or its deletion.
func (t *Tree) writeChunk(ctx context.Context, to target, e *entry) error {
	if e.exclusive {
		exists, err := t.chunkExists(ctx, to.key)
		if err != nil {
			return err
		}
		if exists {
			return vfs.Refusal{Errno: syscall.EEXIST}
		}
	}
	e.Shard, e.Array = journal.Key(to.shardKey()), journal.Key(to.array)
	e.Encoding = encodingOf(to.reader.Array(), to.reader.Layout())
	var err error
	if e.splitStore, err = t.splitStoreOf(ctx, e.object()); err != nil {
		return err
	}
	t.learnMetadataStamp(ctx, to.array)
	position := to.reader.Position(to.index)
	shard, _ := to.reader.Shard(ctx, position) // a failing store is no reason to refuse what can be staged
	if shard != nil {
		e.Basis.Shard = stamp(shard.Object)
	}
	return t.stageAnnounced(ctx, e, func(o *object) {
		o.capacity = to.reader.Chunks(position).Len()
		if shard != nil && shard.Object != nil {
			o.storedSize = shard.Object.Info().Size
		}
		if o.isComplete() {
			t.wakeFlusher()
		}
	})
}

// stageAnnounced is [Tree.stage] for a change that stays in the journal after its writer
// has had an answer. It stages nothing unless the store has the notices for it.
func (t *Tree) stageAnnounced(ctx context.Context, e *entry, added func(*object)) error {
	dirs := e.noticeDirs()
	t.pinNotices(dirs, 1)
	defer t.pinNotices(dirs, -1)
	if err := t.announce(ctx, dirs); err != nil {
		return err
	}
	return t.stage(ctx, e, added)
}

// stage adds e, with a note of what it replaces in the store. Unless added is nil, it is
// called with e's object while Tree.mu is still held.
func (t *Tree) stage(ctx context.Context, e *entry, added func(*object)) error {
	key := string(e.Key)
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.pending[key] == nil && e.kind != temporary {
		t.mu.Unlock()
		e.Replaces = t.replaced(ctx, e)
		t.mu.Lock()
	}
	if previous := t.pending[key]; previous != nil {
		e.Replaces = previous.Replaces
		if previous.tried {
			e.Replaces = append(slices.Clip(e.Replaces), previous.sum())
		}
	}
	e.Basis.Metadata = t.metadataStamps[string(e.Array)]
	if e.Basis.Metadata == "" || e.Basis.Shard == "" {
		e.Basis = journal.Basis{}
	}
	if err := t.add(e); err != nil {
		return err
	}
	if added != nil {
		added(t.objects[e.object()])
	}
	return nil
}

// deleteFile deletes anything but a chunk of a sharded array.
func (t *Tree) deleteFile(ctx context.Context, to target) error {
	if to.kind == document {
		if err := t.beforeUnlinking(ctx, catalog.Parent(to.key)); err != nil {
			return err
		}
	}
	unlock, err := t.lockObject(ctx, objectKey{key: to.key})
	if err != nil {
		return err
	}
	defer unlock()

	t.mu.Lock()
	e := t.pending[to.key]
	mayBeStored := !to.inGrid && (e == nil || e.kind != temporary)
	if e != nil && mayBeStored {
		// If the deletion happens but reports a failure, a replay of e must see no conflict.
		e.Replaces = append(slices.Clip(e.Replaces), absent)
		_ = t.journal.Set(e.Change) // deleting must work on a full disk
	}
	t.mu.Unlock()

	if mayBeStored {
		if err := t.deleteStored(ctx, to.key); err != nil {
			return err
		}
	}
	if e != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.drop(e)
	}
	return nil
}

func (t *Tree) deleteStored(ctx context.Context, key string) error {
	dir, inner, err := t.locateFile(ctx, key)
	if err != nil {
		return err
	}
	if err := store.Delete(ctx, dir, inner, store.Condition{}); err != nil {
		return err
	}
	t.keepDir(ctx, catalog.Parent(key))
	return nil
}

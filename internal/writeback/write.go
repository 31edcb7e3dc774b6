package writeback

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"syscall"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/sys/contend"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// writeOptions say how a write differs from closing a file.
type writeOptions struct {
	// exclusive fails if the key exists. undo leaves nothing staged on failure.
	exclusive, undo bool
	// later leaves a plain file in the journal for now.
	later bool
}

// write gives key a sealed content, or deletes it if that is nil.
func (t *Tree) write(ctx context.Context, key string, content *journal.Content, how writeOptions) error {
	defer t.announce(ctx, key)
	if t.chunks != nil && isMetadata(key) {
		t.structure.Lock()
		defer t.structure.Unlock()
		defer t.chunks.Changed(catalog.Parent(key))
		if content != nil {
			if err := t.beforeDescribing(ctx, key); err != nil {
				return err
			}
		}
	} else {
		t.structure.RLock()
		defer t.structure.RUnlock()
	}
	to, err := t.destination(ctx, key)
	if err == nil && t.mayBeShard(ctx, to) {
		to, err = t.destination(ctx, key)
	}
	if err != nil {
		return err
	}
	e := &entry{kind: to.kind, modTime: time.Now(), exclusive: how.exclusive}
	e.Key, e.Content = journal.Key(key), content
	switch {
	case to.kind == chunk:
		err = t.writeChunk(ctx, to, e)
	case content == nil:
		err = t.deleteFile(ctx, to)
	case to.kind == document:
		err = t.writeDocument(ctx, e)
	default:
		err = t.writeFile(ctx, e, how)
	}
	// An empty file is mostly one that a shell has yet to write to.
	if err == nil && (content == nil || content.Size() > 0) {
		t.noteWrite(key)
	}
	return err
}

// writeDocument writes a zarr.json of the chunks view.
func (t *Tree) writeDocument(ctx context.Context, e *entry) (err error) {
	dir := catalog.Parent(string(e.Key))
	if e.Content, err = t.storedDocument(ctx, dir, e.Content); err != nil {
		return err
	}
	defer e.Content.Release()
	if err := t.writeFile(ctx, e, writeOptions{undo: true}); err != nil || !t.isSetAside(dir) {
		return err
	}
	return t.deleteSetAside(ctx, dir)
}

// writeFile writes anything but a chunk of a sharded array.
func (t *Tree) writeFile(ctx context.Context, e *entry, how writeOptions) error {
	if e.kind == temporary || e.kind == stray {
		return t.stage(ctx, e, nil)
	}
	if mayGrow(string(e.Key)) && !e.exclusive {
		if err := t.holdIfGrowing(ctx, e); err != nil {
			return err
		}
	}
	if how.later || e.version != nil {
		return t.stage(ctx, e, nil)
	}
	return t.writeThrough(ctx, e, how.undo)
}

// writeThrough stages a file and stores it. If that is refused, or with undo if
// it fails at all, the key gets back what was staged for it before.
func (t *Tree) writeThrough(ctx context.Context, e *entry, undo bool) error {
	t.mu.Lock()
	previous := t.pending[string(e.Key)]
	if previous != nil {
		defer previous.Content.Hold().Release()
	}
	t.mu.Unlock()
	if err := t.stage(ctx, e, nil); err != nil {
		return err
	}
	err := t.publish(ctx, e.object())
	refused := errors.As(err, new(vfs.Refusal)) || errors.Is(err, fs.ErrInvalid) || errors.Is(err, store.ErrReadOnly)
	if err == nil || !undo && !refused {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if previous == nil {
		t.drop(e)
	} else if t.pending[string(e.Key)] == e {
		restored := *previous
		restored.Replaces = append(slices.Clip(e.Replaces), e.sum())
		err = errors.Join(err, t.add(&restored))
	}
	return err
}

func isMetadata(key string) bool {
	name := path.Base(key)
	return name == meta.V3Key || name == meta.V2ArrayKey || name == meta.V2GroupKey
}

func (t *Tree) writeChunk(ctx context.Context, to target, e *entry) error {
	if e.exclusive {
		if exists, err := t.chunkExists(ctx, to.key); err != nil {
			return err
		} else if exists {
			return vfs.Refusal{Errno: syscall.EEXIST}
		}
	}
	e.Shard, e.Array = journal.Key(to.shardKey()), journal.Key(to.array)
	e.Encoding = encodingOf(to.reader.Array(), to.reader.Layout())
	position := to.reader.Position(to.index)
	shard, _ := to.reader.Shard(ctx, position) // a failing store is no reason to refuse what can be staged
	return t.stage(ctx, e, func(o *object) {
		o.capacity = to.reader.Chunks(position).Len()
		if shard != nil && shard.Object != nil {
			o.storedSize = shard.Object.Info().Size
		}
		if int64(len(o.entries)) >= o.capacity {
			select {
			case t.wake <- struct{}{}:
			default:
			}
		}
	})
}

// stage adds e, with a note of what it replaces in the store.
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
	err := t.add(e)
	if err == nil && added != nil {
		added(t.objects[e.object()])
	}
	return err
}

// replaced describes what the store has for e's key, or nothing if it cannot say.
func (t *Tree) replaced(ctx context.Context, e *entry) []string {
	const attempts = 3
	var description string
	err := contend.Retry(ctx, attempts, func() (err error) {
		description, err = t.describeStored(ctx, e)
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		return []string{absent}
	} else if err != nil {
		return nil
	}
	return []string{description}
}

// describeStored knows a chunk by its checksum, since its shard changes for many
// reasons. So it does a held document, which others may store again as it was.
func (t *Tree) describeStored(ctx context.Context, e *entry) (string, error) {
	if e.kind != chunk {
		file, err := store.Stat(ctx, t.Source, string(e.Key))
		if err != nil {
			return "", err
		}
		if e.version != nil {
			return journal.SumOf(ctx, file)
		}
		return stamp(file), nil
	}
	file, err := t.shownFile(ctx, string(e.Key))
	if err != nil {
		return "", err
	}
	return journal.SumOf(ctx, file)
}

// stamp stands in for a file's version, which can differ between machines.
func stamp(file store.File) string {
	return fmt.Sprintf("%d@%d", file.Info().Size, file.Info().ModTime.UnixNano())
}

func (t *Tree) shownFile(ctx context.Context, key string) (store.File, error) {
	node, err := t.shown(ctx, key)
	if file, ok := node.(store.File); ok {
		return file, t.v2.Learn(ctx, catalog.Parent(key), path.Base(key), file)
	} else if err != nil {
		return nil, err
	}
	return nil, store.NotFound(key)
}

// deleteFile deletes anything but a chunk.
func (t *Tree) deleteFile(ctx context.Context, to target) error {
	if to.kind == document {
		if err := t.beforeUnlinking(ctx, catalog.Parent(to.key)); err != nil {
			return err
		}
	}
	done, err := t.takeTurn(ctx, objectKey{key: to.key})
	if err != nil {
		return err
	}
	defer done()
	t.mu.Lock()
	e := t.pending[to.key]
	onlyStaged := to.inGrid || e != nil && e.kind == temporary
	if e != nil && !onlyStaged { // a deletion that happens but fails is no conflict for it
		e.Replaces = append(slices.Clip(e.Replaces), absent)
		_ = t.journal.Set(e.Change) // deleting must work on a full disk
	}
	t.mu.Unlock()
	if !onlyStaged && t.chunks != nil { // or a v2 chunk that is stored in folders would come back
		if err := catalog.DeleteNested(ctx, t.Source, to.key); err != nil {
			return err
		}
	}
	if !onlyStaged {
		if err := store.Delete(ctx, t.Source, to.key, store.Condition{}); err != nil {
			return err
		}
		t.keepDir(ctx, catalog.Parent(to.key))
	}
	if e != nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.drop(e)
	}
	return nil
}

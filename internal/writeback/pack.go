package writeback

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// storeBatch writes a batch to one object, again if another writer comes in between.
// It returns the entries that it had to leave out as conflicts, with the reasons.
func (t *Tree) storeBatch(ctx context.Context, key objectKey, batch []*entry) (map[*entry]string, error) {
	conflicts := map[*entry]string{}
	attempt := func() error {
		clear(conflicts)
		switch {
		case key.isShard:
			return t.pack(ctx, key.key, batch, conflicts)
		case isPackingKey(key.key):
			return t.packLoose(ctx, batch[0], conflicts)
		}
		return t.putFile(ctx, batch[0], conflicts)
	}
	err := parallel.Safely(func() error { return store.RetryWrite(ctx, attempt) })
	if err != nil {
		return nil, fmt.Errorf("storing %s: %w", key.key, store.Required(err))
	}
	return conflicts, nil
}

// locateFile returns the directory in which a file that is no shard is stored, and its key
// there. The chunks view shows "0/1" of an old v2 array as "0.1" too, and that stays in its folder.
func (t *Tree) locateFile(ctx context.Context, key string) (store.Dir, string, error) {
	if t.Chunks == nil || !chunkname.IsExact(path.Base(key)) {
		return t.Source, key, nil
	}
	nearest, err := t.Chunks.Nearest(ctx, key)
	if err != nil || nearest.MaybeNested == nil {
		return t.Source, key, err
	}
	return nearest.MaybeNested, relative(key, nearest.Path), nil
}

// putFile stores an entry that is no chunk of a sharded array.
func (t *Tree) putFile(ctx context.Context, e *entry, conflicts map[*entry]string) error {
	dir, key, err := t.locateFile(ctx, string(e.Key))
	if err != nil {
		return err
	}
	condition := store.Condition{Absent: e.exclusive}
	isEdit := e.base != nil && e.version == nil
	if isEdit {
		condition = *e.base
	}
	if e.mayBeOutdated() {
		stored, err := store.Current(ctx, dir, key)
		if err != nil {
			return err
		}
		changed, err := t.changedSinceStaged(ctx, e, stored)
		if err != nil {
			return err
		}
		if changed {
			conflicts[e] = conflictData
			return nil
		}
		// The version is no condition, because a composite may show another than it stores.
		condition.Absent = condition.Absent || stored == nil
	}
	err = store.Put(ctx, dir, key, condition, func(w io.Writer) error {
		return store.Copy(ctx, w, e.Content, store.Range{Length: e.size()})
	})
	if isEdit && errors.Is(err, store.ErrConflict) {
		return errEditedMeanwhile
	}
	if e.exclusive && errors.Is(err, store.ErrConflict) {
		return vfs.Refusal{Errno: syscall.EEXIST}
	}
	return err
}

// pack merges staged chunks with the others of their shard, and replaces that
// unless someone else has done so meanwhile.
func (t *Tree) pack(ctx context.Context, shardKey string, batch []*entry, conflicts map[*entry]string) error {
	arrayPath := string(batch[0].Array)
	array, err := t.arrayToPack(ctx, arrayPath)
	if err != nil {
		return err
	}
	layout, _ := shards.LayoutOf(array) // without one, each entry is a conflict
	staged, position := placeChunks(batch, array, layout, conflicts)
	if len(staged) == 0 {
		return nil
	}
	var metadataStamp string
	if slices.ContainsFunc(batch, (*entry).mayBeOutdated) {
		if metadataStamp, err = t.stampOfMetadata(ctx, arrayPath); err != nil {
			return err
		}
	}
	update, err := t.updater(arrayPath, array, layout).Begin(ctx, position)
	if err != nil {
		return err
	}
	defer t.invalidate(ctx, shardKey) // also if another writer has made the change, and nothing is put
	shardBox := shards.GridOfChunks(array, layout.ChunkShape).Cell(position)
	removed, err := update.Commit(ctx, func(index []int64) (shards.Extent, bool, error) {
		e := staged[shardBox.Position(index)]
		if e == nil {
			return shards.Extent{}, false, nil
		}
		reason, err := t.chunkConflict(ctx, e, update.Shard, index, metadataStamp)
		if reason != "" || err != nil {
			conflicts[e] = reason
			return shards.Extent{}, false, err
		}
		return shards.Extent{File: e.Content, Length: e.size()}, true, nil
	})
	if removed {
		t.pruneAbove(ctx, shardKey, arrayPath)
	}
	return err
}

func (t *Tree) updater(path string, array *meta.Array, layout *shardcodec.Layout) shards.Updater {
	return shards.Updater{
		Dir: store.Sub(t.Source, path), Array: array, Packer: shards.Packer{Layout: layout, Cache: t.Cache},
		ExactDeletes: t.DeleteGrace == 0, DeleteGrace: t.DeleteGrace,
	}
}

// placeChunks returns the entries by their place in the shard, and the shard's position.
// Those that no longer fit the array are conflicts.
func placeChunks(batch []*entry, array *meta.Array, layout *shardcodec.Layout, conflicts map[*entry]string) (staged map[int64]*entry, position []int64) {
	if layout == nil {
		for _, e := range batch {
			conflicts[e] = conflictMetadata
		}
		return nil, nil
	}
	staged = map[int64]*entry{}
	encoding, shardGrid := encodingOf(array, layout), shards.GridOfChunks(array, layout.ChunkShape)
	chunks := grid.Regular(array.Shape, layout.ChunkShape)
	for _, e := range batch {
		index, isChunk := array.Keys.Parse(relative(string(e.Key), string(e.Array)), len(array.Shape))
		if e.Encoding != encoding || !isChunk || e.Content != nil && !chunks.Has(index) {
			conflicts[e] = conflictMetadata
			continue
		}
		position = shardGrid.ChunkOf(index)
		staged[shardGrid.Cell(position).Position(index)] = e
	}
	return staged, position
}

// arrayToPack returns the stored array at path, or nil. Its shape includes the
// growth that is held back, since those chunks go first.
func (t *Tree) arrayToPack(ctx context.Context, path string) (*meta.Array, error) {
	// In this order, one of the two has the new shape while it is being released.
	key := store.Join(path, meta.V3Key)
	_, text, err := t.heldDocument(ctx, key)
	if err != nil {
		return nil, err
	}
	node, err := catalog.Read(ctx, t.storedMetadata(path))
	if err != nil {
		return nil, err
	}
	held := describe(key, text).array
	if node.Array == nil || held == nil || len(held.Shape) != len(node.Array.Shape) {
		return node.Array, nil
	}
	array := *node.Array
	array.Shape = slices.Clone(array.Shape)
	for axis, length := range held.Shape {
		array.Shape[axis] = max(array.Shape[axis], length)
	}
	return &array, nil
}

// pruneAbove removes the directories that a deleted shard leaves empty.
func (t *Tree) pruneAbove(ctx context.Context, key, array string) {
	for dir := catalog.Parent(key); dir != array; dir = catalog.Parent(dir) {
		if t.removeStoredDir(ctx, dir) != nil {
			return
		}
	}
}

func (t *Tree) removeStoredDir(ctx context.Context, key string) error {
	dirs, inner, err := vfs.DirWriterFor(ctx, t.Source, key)
	if dirs == nil {
		return err
	}
	return dirs.RemoveDir(ctx, inner)
}

package writeback

import (
	"context"
	"errors"
	"io"
	"slices"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/sys/contend"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	whyData     = "it has changed in the store since it was staged"
	whyMetadata = "the metadata of its array has changed since it was staged"
)

// attempts is how often an object is written. Each failure is another writer's success.
const attempts = 100

// store writes a batch to one object, again if another writer comes in between.
// It returns the entries that it had to leave out, with the reasons.
func (t *Tree) store(ctx context.Context, key objectKey, batch []*entry) (map[*entry]string, error) {
	conflicts := map[*entry]string{}
	if err := contend.Retry(ctx, attempts, func() error {
		clear(conflicts)
		if key.isShard {
			return t.pack(ctx, key.key, batch, conflicts)
		}
		return t.putFile(ctx, batch[0], conflicts)
	}); err != nil {
		return nil, store.Required(err)
	}
	return conflicts, nil
}

// overtaken reports whether the store's file, or nil for none, is neither what
// a replayed or guarded entry was to replace nor what it would write.
func (t *Tree) overtaken(ctx context.Context, e *entry, stored store.File) (bool, error) {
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

func (t *Tree) putFile(ctx context.Context, e *entry, conflicts map[*entry]string) error {
	key, condition := string(e.Key), store.Condition{Absent: e.exclusive}
	if e.replayed || e.guarded {
		stored, err := contend.Current(ctx, t.Source, key)
		if err != nil {
			return err
		}
		if overtaken, err := t.overtaken(ctx, e, stored); overtaken || err != nil {
			conflicts[e] = whyData
			return err
		}
		if stored == nil { // a composite may show another version than it stores
			condition.Absent = true
		}
	}
	err := store.Put(ctx, t.Source, key, condition, func(w io.Writer) error {
		return store.Copy(ctx, w, e.Content, store.Range{Length: e.size()})
	})
	t.documentChanged(key)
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
	var encoding string
	if layout != nil {
		encoding = encodingOf(array, layout)
	}
	staged := map[int64]*entry{} // by place in the shard
	var position []int64
	for _, e := range batch {
		if layout == nil || e.Encoding != encoding {
			conflicts[e] = whyMetadata
		} else if index, ok := array.Keys.Parse(relative(string(e.Key), arrayPath), len(array.Shape)); !ok ||
			e.Content != nil && !grid.Within(index, grid.Count(array.Shape, layout.ChunkShape)) {
			conflicts[e] = whyMetadata
		} else {
			staged[placeInShard(index, layout.ChunksPerShard())] = e
			position = shardPosition(index, layout.ChunksPerShard())
		}
	}
	if len(staged) == 0 {
		return nil
	}
	updater := shards.Updater{
		Dir: store.Sub(t.Source, arrayPath), Array: array, Packer: shards.Packer{Layout: layout, Cache: t.Cache},
		ExactDeletes: t.DeleteGrace == 0, DeleteGrace: t.DeleteGrace,
	}
	update, err := updater.Begin(ctx, position)
	if err != nil {
		return err
	}
	defer t.forgetShard(context.WithoutCancel(ctx), arrayPath, position)
	perShard := layout.ChunksPerShard()
	removed, err := update.Commit(ctx, func(index []int64) (shards.Extent, bool, error) {
		e := staged[placeInShard(index, perShard)]
		if e == nil {
			return shards.Extent{}, false, nil
		}
		if overtaken, err := t.chunkOvertaken(ctx, e, update.Shard, index); overtaken || err != nil {
			conflicts[e] = whyData
			return shards.Extent{}, false, err
		}
		return shards.Extent{File: e.Content, Length: e.size()}, true, nil
	})
	if removed {
		t.pruneAbove(ctx, shardKey, arrayPath)
	}
	return err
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

// shardPosition returns where in the grid of shards a chunk lies.
func shardPosition(index, perShard []int64) []int64 {
	position := make([]int64, len(index))
	for axis, i := range index {
		position[axis] = i / perShard[axis]
	}
	return position
}

func placeInShard(index, perShard []int64) (place int64) {
	for axis, i := range index {
		place = place*perShard[axis] + i%perShard[axis]
	}
	return place
}

// chunkOvertaken is [Tree.overtaken] for a chunk. Only a replayed one can be.
func (t *Tree) chunkOvertaken(ctx context.Context, e *entry, shard *shards.Shard, index []int64) (bool, error) {
	if !e.replayed {
		return false, nil
	}
	extent, stored, err := shard.Find(ctx, index)
	if err != nil {
		return false, err
	}
	var file store.File
	if stored {
		file = store.Section(extent.File, extent.Offset, extent.Length)
	}
	return t.overtaken(ctx, e, file)
}

// forgetShard makes the view read a shard again.
func (t *Tree) forgetShard(ctx context.Context, array string, position []int64) {
	if t.chunks == nil {
		return
	}
	_, at, reader, err := t.chunks.Nearest(ctx, store.Join(array, "c"))
	if err == nil && reader != nil && at == array && len(position) == len(reader.ShardCounts()) {
		reader.Forget(position)
	} else {
		t.chunks.Changed(array)
	}
}

// pruneAbove removes the directories that a deleted shard leaves empty.
func (t *Tree) pruneAbove(ctx context.Context, key, array string) {
	for dir := catalog.Parent(key); dir != array && t.removeStoredDir(ctx, dir) == nil; {
		dir = catalog.Parent(dir)
	}
}

func (t *Tree) removeStoredDir(ctx context.Context, key string) error {
	dirs, inner, err := vfs.DirWriterFor(ctx, t.Source, key)
	if dirs == nil {
		return err
	}
	return dirs.RemoveDir(ctx, inner)
}

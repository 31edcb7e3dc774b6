package writeback

import (
	"bytes"
	"context"
	"slices"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A storing says how a zarr.json that was written reaches the store.
type storing int

const (
	asWritten storing = iota
	// rewritten: it is stored with the sharding that the view does not show.
	rewritten
	// afterPacking: it is rewritten, and the chunks that came before it are packed first.
	afterPacking
)

// storedDocument turns a zarr.json that was written to the chunks view into the
// one to store, which the caller then holds. Tree.structure is held for writing.
func (t *Tree) storedDocument(ctx context.Context, path string, written *journal.Content, shardsAnew bool) (*journal.Content, storing, error) {
	text, err := readWhole(ctx, written)
	if err != nil {
		return nil, 0, err
	}
	before, err := t.storedArray(ctx, path)
	if err == nil && before != nil && shardsAnew {
		before, err = t.unlessEmpty(ctx, path, before)
	}
	if err != nil {
		return nil, 0, err
	}
	node, invalid := meta.ParseV3(text)
	document, how, err := t.rewrite(ctx, path, before, node, invalid)
	if err == nil && how != asWritten && node.Array != nil {
		node, err = meta.ParseV3(document.JSON())
	}
	if err == nil && (before == nil || difference(before, nil, node.Array) != "") {
		err = t.reconsolidate(ctx, path, node.Array)
	}
	if err != nil {
		return nil, 0, err
	}
	if how == asWritten {
		return written.Hold(), how, nil
	}
	stored := t.journal.NewContent()
	if _, err := stored.WriteAt(document.JSON(), 0); err != nil {
		stored.Release()
		return nil, 0, err
	}
	return stored, how, nil
}

// readWhole returns the text of a document that was written.
func readWhole(ctx context.Context, written *journal.Content) ([]byte, error) {
	if written.Size() > meta.MaxDocumentSize {
		return nil, refuse(syscall.EFBIG, "metadata may have %d bytes at most", meta.MaxDocumentSize)
	}
	return readContent(ctx, written)
}

// unlessEmpty returns the array at path if it has chunks, and otherwise nil.
func (t *Tree) unlessEmpty(ctx context.Context, path string, array *meta.Array) (*meta.Array, error) {
	if err := t.publishBelow(ctx, path); err != nil {
		return nil, err
	}
	if exist, err := t.chunksExist(ctx, path, array); !exist {
		return nil, err
	}
	return array, nil
}

// storedArray returns, in its stored form, the v3 array that is at path, or was
// until its zarr.json was deleted, as editors do to save it.
func (t *Tree) storedArray(ctx context.Context, path string) (*meta.Array, error) {
	node, err := catalog.Read(ctx, t.currentMetadata(path))
	switch {
	case err != nil:
		return nil, err
	case node.Key == meta.V3Key:
		return node.Array, nil
	case node.File != nil || t.unlinked[path] == nil:
		return nil, nil
	}
	// It had no shards left, so any chunks have been written as plain files since.
	if exist, err := t.chunksExist(ctx, path, t.unlinked[path]); exist || err != nil {
		return nil, err
	}
	return t.unlinked[path], nil
}

// rewrite returns the document to store for node, unless that is the one
// written. before is the array that is stored at path, if any, and invalid says why node
// could not be parsed.
func (t *Tree) rewrite(ctx context.Context, path string, before *meta.Array, node meta.Node, invalid error) (meta.Object, storing, error) {
	after := node.Array
	layout, _ := shards.LayoutOf(before)
	if before != nil {
		change := difference(before, layout, after)
		// Staged chunks must reach their shards under the metadata that they were written for.
		if change != "" || !bytes.Equal(before.Fill, after.Fill) || shrinks(before.Shape, after.Shape) {
			if err := t.publishBelow(ctx, path); err != nil {
				return meta.Object{}, asWritten, err
			}
		}
		if change == "" {
			t.warnIfShardsAreFixed(path, before, after, layout)
			return after.DocumentStoredLike(before), storingLike(before, layout), nil
		}
		switch exist, err := t.chunksExist(ctx, path, before); {
		case err != nil:
			return meta.Object{}, asWritten, err
		case exist && invalid != nil:
			return meta.Object{}, asWritten, refuse(syscall.EINVAL, "the array has chunks, and its new metadata is invalid: %v", invalid)
		case exist:
			return meta.Object{}, asWritten, refuse(syscall.EINVAL, "the %s of an array cannot change while it has chunks; delete them first", change)
		}
	}
	if node.Group != nil {
		document, changed, err := t.rewriteGroup(ctx, path, node.Group.Document)
		if !changed {
			return meta.Object{}, asWritten, err
		}
		return document, rewritten, err
	}
	if after == nil {
		return meta.Object{}, asWritten, nil
	}
	return t.shardNewArray(ctx, path, after)
}

// storingLike is for new metadata of a stored array, which has that layout or none.
func storingLike(stored *meta.Array, layout *shardcodec.Layout) storing {
	switch {
	case layout == nil:
		return asWritten
	case isBeingPacked(stored):
		return afterPacking
	}
	return rewritten
}

// shrinks reports whether any axis gets shorter.
func shrinks(before, after []int64) bool {
	for axis := range before {
		if after[axis] < before[axis] {
			return true
		}
	}
	return false
}

// chunksExist looks for a stored chunk or shard.
func (t *Tree) chunksExist(ctx context.Context, path string, array *meta.Array) (bool, error) {
	for key, err := range store.Walk(ctx, store.Sub(t.Source, path)) {
		if _, isChunk := array.Keys.Parse(key, len(array.Shape)); isChunk || err != nil {
			return err == nil, err
		}
	}
	return false, nil
}

// shardNewArray is [Tree.rewrite] for an array that has no chunks, or only loose ones.
func (t *Tree) shardNewArray(ctx context.Context, path string, array *meta.Array) (meta.Object, storing, error) {
	if layout, _ := shards.LayoutOf(array); layout != nil {
		return meta.Object{}, asWritten, refuseOwnShards(path, array)
	}
	if t.ShardShape == nil || len(array.Shape) == 0 || slices.ContainsFunc(array.Codecs, func(c meta.Codec) bool { return c.Name == shardcodec.Name }) {
		return meta.Object{}, asWritten, nil
	}
	if array.Rectilinear != nil { // even if its lengths do not vary yet
		t.warnUnsharded(path, rectilinearObstacle)
		return meta.Object{}, asWritten, nil
	}
	shape, err := t.ShardShape(path, array)
	if err != nil {
		return meta.Object{}, asWritten, refuse(syscall.EINVAL, "%v", err)
	}
	if shape == nil {
		return meta.Object{}, asWritten, nil
	}
	loose, obstacle, err := t.looseChunksOf(ctx, path, array)
	if err != nil {
		return meta.Object{}, asWritten, err
	}
	if obstacle != "" {
		t.warnUnsharded(path, obstacle+"; `zarrfs convert` makes a sharded copy")
		return meta.Object{}, asWritten, nil
	}
	document := array.DocumentWith(shape, []meta.Codec{shardcodec.Codec(array.Chunks, array.Codecs, false)})
	t.makeExact(path)
	if loose {
		return document, afterPacking, nil
	}
	return document, rewritten, nil
}

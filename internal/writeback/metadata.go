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

// storedDocument turns a zarr.json that was written to the chunks view into the
// one to store, which the caller then holds. Tree.structure is held for writing.
func (t *Tree) storedDocument(ctx context.Context, path string, written *journal.Content) (*journal.Content, error) {
	if written.Size() > meta.MaxDocumentSize {
		return nil, refuse(syscall.EFBIG, "metadata may have %d bytes at most", meta.MaxDocumentSize)
	}
	text, err := store.ReadRange(ctx, written, store.Range{Length: written.Size()})
	if err != nil {
		return nil, err
	}
	before, err := t.storedArray(ctx, path)
	if err != nil {
		return nil, err
	}
	node, invalid := meta.ParseV3(text)
	document, rewritten, err := t.rewrite(ctx, path, before, node, invalid)
	if err == nil && rewritten && node.Array != nil {
		node, err = meta.ParseV3(document.JSON())
	}
	if err == nil && (before == nil || difference(before, nil, node.Array) != "") {
		err = t.reconsolidate(ctx, path, node.Array)
	}
	if err != nil {
		return nil, err
	}
	if !rewritten {
		return written.Hold(), nil
	}
	stored := t.journal.NewContent()
	if _, err := stored.WriteAt(document.JSON(), 0); err != nil {
		stored.Release()
		return nil, err
	}
	return stored, nil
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

// rewrite returns the document to store for node, and whether that differs from the one
// written. before is the array that is stored at path, if any, and invalid says why node
// could not be parsed.
func (t *Tree) rewrite(ctx context.Context, path string, before *meta.Array, node meta.Node, invalid error) (meta.Object, bool, error) {
	after := node.Array
	layout, _ := shards.LayoutOf(before)
	if before != nil {
		change := difference(before, layout, after)
		// Staged chunks must reach their shards under the metadata that they were written for.
		if change != "" || !bytes.Equal(before.Fill, after.Fill) || shrinks(before.Shape, after.Shape) {
			if err := t.publishBelow(ctx, path); err != nil {
				return meta.Object{}, false, err
			}
		}
		if change == "" {
			return after.DocumentStoredLike(before), layout != nil, nil
		}
		switch exist, err := t.chunksExist(ctx, path, before); {
		case err != nil:
			return meta.Object{}, false, err
		case exist && invalid != nil:
			return meta.Object{}, false, refuse(syscall.EINVAL, "the array has chunks, and its new metadata is invalid: %v", invalid)
		case exist:
			return meta.Object{}, false, refuse(syscall.EINVAL, "the %s of an array cannot change while it has chunks; delete them first", change)
		}
	}
	if node.Group != nil {
		return t.rewriteGroup(ctx, path, node.Group.Document)
	}
	if after == nil {
		return meta.Object{}, false, nil
	}
	return t.shardNewArray(ctx, path, after)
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

// shardNewArray is [Tree.rewrite] for an array that replaces no chunks.
func (t *Tree) shardNewArray(ctx context.Context, path string, array *meta.Array) (meta.Object, bool, error) {
	if layout, _ := shards.LayoutOf(array); layout != nil {
		return meta.Object{}, false, refuse(syscall.EINVAL, "the chunks view would show this sharded array as unsharded, and take its "+
			"shards for chunks; create it without shards under --shards or --shard-size, or use --view store")
	}
	if t.ShardShape == nil || len(array.Shape) == 0 || slices.ContainsFunc(array.Codecs, func(c meta.Codec) bool { return c.Name == shardcodec.Name }) {
		return meta.Object{}, false, nil
	}
	shape, err := t.ShardShape(path, array)
	if err != nil {
		return meta.Object{}, false, refuse(syscall.EINVAL, "%v", err)
	}
	if shape == nil {
		return meta.Object{}, false, nil
	}
	if exist, err := t.chunksExist(ctx, path, array); exist || err != nil {
		t.Log.Warn("the array stays unsharded, because its chunks came before its metadata", "path", path)
		return meta.Object{}, false, err
	}
	document := array.DocumentWith(shape, []meta.Codec{shardcodec.Codec(array.Chunks, array.Codecs, false)})
	t.makeExact(path)
	return document, true, nil
}

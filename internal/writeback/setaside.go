package writeback

// Only the stored zarr.json of a sharded array says that its files are shards. What
// the chunks view shows, and so whatever a user copies or renames, does not. When
// that document is removed while there are shards, it is therefore set aside under
// another name. Writable mounts hide that name and go on showing the chunks, so
// that they can be deleted or moved in any order, and a zarr.json that comes back
// gets its sharding again. The copy goes with the last chunk.

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/internal/view/chunkview"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const setAsideName = meta.V3Key + ".zarrfs-removed"

// hides reports whether a name is one of zarrfs's own, which the mount does not show.
func (t *Tree) hides(name string) bool {
	return name == Folder || name == packingName || name == setAsideName && t.Chunks != nil
}

// A metadataDir is a stored directory whose zarr.json, if there is none, is the one
// set aside. It is for reading metadata, which is always fetched.
type metadataDir struct {
	store.Dir
	tree *Tree
	path string
	// withHeld puts a document that is held back before the stored one.
	withHeld bool
}

// storedMetadata returns the directory at path with what describes its stored files.
func (t *Tree) storedMetadata(path string) store.Dir {
	return metadataDir{Dir: store.Sub(t.Source, path), tree: t, path: path}
}

// currentMetadata returns the directory at path with the metadata that this mount
// goes by, in its stored form.
func (t *Tree) currentMetadata(path string) store.Dir {
	return metadataDir{Dir: store.Sub(t.Source, path), tree: t, path: path, withHeld: true}
}

// Fetch implements [store.Fetcher].
func (d metadataDir) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	if key != meta.V3Key {
		return store.Fetch(ctx, d.Dir, key, r)
	}
	if d.withHeld {
		held, _, err := d.tree.heldDocument(ctx, store.Join(d.path, key))
		if err != nil {
			return nil, nil, err
		}
		if held != nil {
			data, err := store.ReadRange(ctx, held, r)
			return held, data, err
		}
	}
	file, data, err := store.Fetch(ctx, d.Dir, key, r)
	if !errors.Is(err, store.ErrNotFound) {
		return file, data, err
	}
	if file, data, err = store.Fetch(ctx, d.Dir, setAsideName, r); err != nil {
		return nil, nil, err
	}
	d.tree.noteSetAside(d.path, true)
	return chunkview.RemovedDocument{File: file}, data, nil
}

func (t *Tree) noteSetAside(path string, setAside bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if setAside {
		t.setAside[path] = true
	} else {
		delete(t.setAside, path)
	}
}

func (t *Tree) isSetAside(path string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.setAside[path]
}

// beforeUnlinking stores an array's chunks, and sets its document aside if that
// leaves any shards. Tree.structure is held for writing.
func (t *Tree) beforeUnlinking(ctx context.Context, path string) error {
	node, err := catalog.Read(ctx, t.currentMetadata(path))
	if err != nil {
		return err
	}
	// The v2 view needs the document even without shards, to go on naming the chunks.
	hidesPrefix := t.Decoded != nil && node.Array != nil && node.Array.Keys.Prefixed
	if layout, _ := shards.LayoutOf(node.Array); layout != nil || hidesPrefix {
		t.unlinked[path] = node.Array
		if err := t.publishBelow(ctx, path); err != nil {
			return err
		}
		exist, err := t.chunksExist(ctx, path, node.Array)
		if err != nil {
			return err
		}
		if exist {
			return t.putAside(ctx, path, node.Array)
		}
	}
	return t.deleteSetAside(ctx, path) // which a crash may have left, and would now count
}

func (t *Tree) putAside(ctx context.Context, path string, array *meta.Array) error {
	t.noteSetAside(path, true)
	return store.PutBytes(ctx, t.Source, store.Join(path, setAsideName), store.Condition{}, array.Document.JSON())
}

func (t *Tree) deleteSetAside(ctx context.Context, path string) error {
	if err := store.Delete(ctx, t.Source, store.Join(path, setAsideName), store.Condition{}); err != nil {
		return err
	}
	t.noteSetAside(path, false)
	return nil
}

// finishRemoval deletes a document that was set aside, if its array has no chunks
// left. Tree.structure is held for writing.
func (t *Tree) finishRemoval(ctx context.Context, path string) error {
	if t.Chunks == nil || !t.isSetAside(path) {
		return nil
	}
	node, err := catalog.Read(ctx, t.storedMetadata(path))
	if err != nil {
		return err
	}
	if _, removed := node.File.(chunkview.RemovedDocument); !removed || node.Array == nil {
		return t.deleteSetAside(ctx, path)
	}
	if isBeingPacked(node.Array) { // it has chunks that are not shown yet
		return nil
	}
	if left, err := t.showsChunks(ctx, path); left || err != nil {
		return err
	}
	if err := t.publishBelow(ctx, path); err != nil {
		return err
	}
	// Any shard that is still there has no chunk within the shape.
	var leftovers []string
	for key, err := range store.Walk(ctx, store.Sub(t.Source, path)) {
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
		if _, isShard := node.Array.Keys.Parse(key, len(node.Array.Shape)); isShard && err == nil {
			leftovers = append(leftovers, store.Join(path, key))
		}
	}
	for _, key := range leftovers {
		if err := store.Delete(ctx, t.Source, key, store.Condition{}); err != nil {
			return err
		}
	}
	return t.deleteSetAside(ctx, path)
}

// showsChunks reports whether the mount has any chunk of the array at path.
func (t *Tree) showsChunks(ctx context.Context, path string) (bool, error) {
	if err := t.recheckListing(ctx, path); err != nil {
		return false, err
	}
	for entry, err := range t.list(ctx, path) {
		if err == nil && chunkname.Is(entry.Name) {
			if !entry.IsDir {
				return true, nil
			}
			err = t.checkEmpty(ctx, store.Join(path, entry.Name))
		}
		if errors.Is(err, vfs.Refusal{Errno: syscall.ENOTEMPTY}) {
			return true, nil
		}
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return false, err
		}
	}
	return false, nil
}

// finishRemovalsBelow is [Tree.finishRemoval] for dir and all below it.
func (t *Tree) finishRemovalsBelow(ctx context.Context, dir string) error {
	t.mu.Lock()
	paths := slices.Collect(maps.Keys(t.setAside))
	t.mu.Unlock()
	for _, path := range paths {
		if path != dir && !isBelow(path, dir) {
			continue
		}
		if err := t.finishRemoval(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

// finishRemovals is [Tree.finishRemoval] for the whole tree.
func (t *Tree) finishRemovals(ctx context.Context) error {
	if !t.anySetAside() {
		return nil
	}
	t.structure.Lock()
	defer t.structure.Unlock()
	return t.finishRemovalsBelow(ctx, "")
}

func (t *Tree) anySetAside() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return len(t.setAside) > 0
}

// beforeAdding keeps a new file or directory from being taken for a part of an array
// that has been removed, chunks and all.
func (t *Tree) beforeAdding(ctx context.Context, key string) error {
	if !t.anySetAside() {
		return nil
	}
	to, err := t.classify(ctx, key)
	if err != nil || !to.inGrid || !t.isSetAside(to.array) {
		return err
	}
	t.structure.Lock()
	defer t.structure.Unlock()
	return t.finishRemoval(ctx, to.array)
}

// beforeDescribing is for metadata that is written where an array was removed.
// Tree.structure is held for writing.
func (t *Tree) beforeDescribing(ctx context.Context, key string) error {
	dir := catalog.Parent(key)
	if err := t.finishRemoval(ctx, dir); err != nil {
		return err
	}
	if path.Base(key) != meta.V3Key && t.Decoded == nil && t.isSetAside(dir) {
		return refuse(syscall.EINVAL, "%s cannot describe the shards of the v3 array that was here; delete its chunks first", key)
	}
	return nil
}

package writeback

// The view answers from its caches for as long as its TTL allows. A writer acts on
// those answers: told that a chunk is absent, the kernel never passes on its
// deletion, and a program that changes a part of a chunk starts from fill values. So
// a writable mount asks the store again before it reports an absence, lists chunks
// or opens a file.

import (
	"bytes"
	"context"
	"errors"
	"path"
	"regexp"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// lookupShown is [Tree.shown] for a lookup, whose "not found" holds for the present.
func (t *Tree) lookupShown(ctx context.Context, key string) (store.Node, error) {
	if t.Chunks == nil {
		return t.shown(ctx, key)
	}
	name := path.Base(key)
	if name == meta.V3Key || t.Decoded != nil && isV2Document(name) { // whose presence decides a create-only write
		if err := t.Chunks.Recheck(ctx, catalog.Parent(key)); err != nil {
			return nil, err
		}
	}
	node, err := t.shown(ctx, key)
	if !errors.Is(err, store.ErrNotFound) || !chunkname.Is(name) || temporaryName.MatchString(name) || t.isBeingReplaced(key) {
		return node, err
	}
	mayBeStale, recheckErr := t.recheckChunk(ctx, key)
	if recheckErr != nil {
		return nil, recheckErr
	}
	if mayBeStale {
		return t.shown(ctx, key)
	}
	return nil, err
}

// recheckChunk brings up to date what the view knows about a chunk or a directory
// of chunks. It reports whether the view had anything that could be out of date.
func (t *Tree) recheckChunk(ctx context.Context, key string) (bool, error) {
	to, err := t.classify(ctx, key)
	if err != nil {
		return false, err
	}
	if to.reader == nil {
		return t.mayBeShard(ctx, to), nil
	}
	// While chunks are staged for the shard, another layout would be a conflict in any case.
	if to.kind != chunk || to.outside() || !t.hasStagedChunks(to.shardKey()) {
		if err := t.Chunks.Recheck(ctx, to.array); err != nil {
			return false, err
		}
	}
	return true, t.recheckFile(ctx, key)
}

func (t *Tree) hasStagedChunks(shardKey string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.objects[objectKey{key: shardKey, isShard: true}] != nil
}

// reclassify is [Tree.classify] with the metadata that the store has now.
func (t *Tree) reclassify(ctx context.Context, to target) (target, error) {
	if err := t.Chunks.Recheck(ctx, to.array); err != nil {
		return to, err
	}
	return t.classify(ctx, to.key)
}

// mayBeShard reports whether a key must be classified again, because the view
// may not have seen that another mount has made a sharded array there. A chunk
// that passed for a plain file would replace a whole shard.
func (t *Tree) mayBeShard(ctx context.Context, to target) bool {
	if t.Chunks == nil || to.kind != plain || to.reader != nil || !chunkname.Is(path.Base(to.key)) {
		return false
	}
	for dir := to.array; ; dir = catalog.Parent(dir) {
		_, text, err := store.ReadFile(ctx, t.Source, store.Join(dir, meta.V3Key), meta.MaxDocumentSize)
		if errors.Is(err, store.ErrNotFound) && !to.inArray { // another mount may be packing loose chunks
			_, text, err = store.ReadFile(ctx, t.Source, store.Join(dir, setAsideName), meta.MaxDocumentSize)
		}
		failed := err != nil && !errors.Is(err, store.ErrNotFound)
		if failed || bytes.Contains(text, []byte(shardcodec.Name)) {
			t.invalidateDir(dir)
			return true
		}
		if err == nil || dir == "" || !chunkname.Is(path.Base(dir)) {
			return false
		}
	}
}

// recheckFile brings up to date the cached shard or document that key is read from.
func (t *Tree) recheckFile(ctx context.Context, key string) error {
	to, err := t.classify(ctx, key)
	switch {
	case err != nil:
		return err
	case to.kind == document || to.kind == v2Document:
		return t.Chunks.Recheck(ctx, catalog.Parent(key))
	case to.kind == chunk && !to.outside():
		return to.reader.Recheck(ctx, to.reader.Position(to.index))
	}
	return nil
}

// recheckListing makes the next listing at or below dir show the present chunks.
func (t *Tree) recheckListing(ctx context.Context, dir string) error {
	if t.Chunks == nil {
		return nil
	}
	inside := store.Join(dir, meta.V3Key)
	if err := t.finishPacking(ctx, inside); err != nil {
		return err
	}
	nearest, err := t.Chunks.Nearest(ctx, inside)
	if err != nil {
		return err
	}
	if err := t.Chunks.Recheck(ctx, nearest.Path); err != nil {
		return err
	}
	nearest, err = t.Chunks.Nearest(ctx, inside)
	if nearest.Shards != nil {
		nearest.Shards.Expire()
	}
	return err
}

// checkEmptyNow is [Tree.checkEmpty] without trust in a cached absence.
func (t *Tree) checkEmptyNow(ctx context.Context, dir string) error {
	if err := t.recheckListing(ctx, dir); err != nil {
		return err
	}
	return t.checkEmpty(ctx, dir)
}

var partialSuffix = regexp.MustCompile(`\.[0-9a-f]{32}\.partial$`)

// renamedKey returns the key that zarr-python's temporary file of that name is for.
func renamedKey(temporary string) (key string, ok bool) {
	key = partialSuffix.ReplaceAllString(temporary, "")
	return key, key != temporary
}

// renameWindow is how soon a Zarr library renames a temporary file that it has written.
const renameWindow = time.Second

// isBeingReplaced reports whether zarr-python or TensorStore has just written a temporary
// file for key. The kernel then looks key up only to rename over it, so the answer does
// not matter, and asking the store would cost each new chunk a request.
func (t *Tree) isBeingReplaced(key string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if e := t.partials[key]; e != nil {
		return time.Since(e.modTime) < renameWindow
	}
	// TensorStore's file is still empty while it reads the key or deletes it.
	f, _ := t.nodes[key+".__lock"].(*File)
	return f != nil && f.writers > 0 && f.info.Size > 0 && time.Since(f.info.ModTime) < renameWindow
}

// chunkExists is for a create-only write.
func (t *Tree) chunkExists(ctx context.Context, key string) (bool, error) {
	t.mu.Lock()
	e := t.pending[key]
	t.mu.Unlock()
	if e != nil {
		return e.Content != nil, nil
	}
	if err := t.recheckFile(ctx, key); err != nil {
		return false, err
	}
	_, err := t.shown(ctx, key)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

package writeback

// The view answers from its caches for as long as its TTL allows. A writer acts on
// those answers: told that a chunk is absent, the kernel never passes on its
// deletion, and a program that changes a part of a chunk starts from fill values. So
// a writable mount asks the store again before it reports an absence, lists chunks
// or opens a file.

import (
	"context"
	"errors"
	"path"
	"regexp"
	"time"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// lookupShown is [Tree.shown] for a lookup, whose "not found" holds for the present.
func (t *Tree) lookupShown(ctx context.Context, key string) (store.Node, error) {
	if t.chunks == nil {
		return t.shown(ctx, key)
	}
	name := path.Base(key)
	if name == meta.V3Key { // whose presence decides a create-only write
		if err := t.chunks.Recheck(ctx, catalog.Parent(key)); err != nil {
			return nil, err
		}
	}
	node, err := t.shown(ctx, key)
	if !errors.Is(err, store.ErrNotFound) || !chunkname.Is(name) || temporaryName.MatchString(name) || t.isBeingReplaced(key) {
		return node, err
	}
	if stale, err := t.recheckChunk(ctx, key); err != nil {
		return nil, err
	} else if stale {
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
	if err := t.chunks.Recheck(ctx, to.array); err != nil {
		return false, err
	}
	return true, t.recheckFile(ctx, key)
}

// recheckFile brings up to date the cached shard or document that key is read from.
func (t *Tree) recheckFile(ctx context.Context, key string) error {
	to, err := t.classify(ctx, key)
	switch {
	case err != nil:
		return err
	case to.kind == document:
		return t.chunks.Recheck(ctx, catalog.Parent(key))
	case to.kind == chunk && !to.outside():
		return to.reader.Recheck(ctx, to.reader.Position(to.index))
	}
	return nil
}

// recheckListing makes the next listing at or below dir show the present chunks.
func (t *Tree) recheckListing(ctx context.Context, dir string) error {
	if t.chunks == nil {
		return nil
	}
	inside := store.Join(dir, meta.V3Key)
	_, nearest, _, err := t.chunks.Nearest(ctx, inside)
	if err != nil {
		return err
	}
	if err := t.chunks.Recheck(ctx, nearest); err != nil {
		return err
	}
	_, _, reader, err := t.chunks.Nearest(ctx, inside)
	if reader != nil {
		reader.Expire()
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

// isBeingReplaced reports whether zarr-python has just written a temporary file for
// key. The kernel then looks key up only to rename over it, and asking the store
// would cost each new chunk two requests.
func (t *Tree) isBeingReplaced(key string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	e := t.partials[key]
	return e != nil && time.Since(e.modTime) < time.Second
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

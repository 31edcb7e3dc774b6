package writeback

import (
	"context"
	"errors"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/sys/contend"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const consolidatedKey, entriesKey = "consolidated_metadata", "metadata"

// rewriteGroup gives the arrays in consolidated metadata the shards they have.
func (t *Tree) rewriteGroup(ctx context.Context, path string, document meta.Object) (_ meta.Object, changed bool, _ error) {
	var consolidated, entries meta.Object
	if document.Decode(consolidatedKey, &consolidated) != nil || consolidated.Decode(entriesKey, &entries) != nil {
		return document, false, nil //nolint:nilerr // what is not understood stays as it was written
	}
	rewritten := entries.Clone()
	for name, text := range entries.All() {
		entry, differs, err := t.rewriteEntry(ctx, store.Join(path, name), text)
		if err != nil {
			return document, false, err
		} else if differs {
			rewritten.Set(name, entry)
			changed = true
		}
	}
	consolidated.Set(entriesKey, rewritten)
	document = document.Clone()
	document.Set(consolidatedKey, consolidated)
	return document, changed, nil
}

func (t *Tree) rewriteEntry(ctx context.Context, path string, text []byte) (meta.Object, bool, error) {
	node, _ := meta.ParseV3(text)
	if node.Group != nil {
		return t.rewriteGroup(ctx, path, node.Group.Document)
	} else if node.Array == nil || !store.ValidKey(path) {
		return meta.Object{}, false, nil
	}
	stored, err := t.storedArray(ctx, path)
	layout, _ := shards.LayoutOf(stored)
	if layout == nil {
		return meta.Object{}, false, err
	}
	if change := difference(stored, layout, node.Array); change != "" && difference(stored, nil, node.Array) != "" {
		return meta.Object{}, false, refuse(syscall.EINVAL, "the consolidated metadata gives %s another %s than it has", path, change)
	}
	return withShardsOf(stored, node.Array.Document), true, nil
}

// reconsolidate gives an array, unless that is nil, its shards in consolidated
// metadata that was written before it, as rsync and cp do. Readers trust that
// over the array's own, and would take shards for chunks.
func (t *Tree) reconsolidate(ctx context.Context, path string, stored *meta.Array) error {
	if stored == nil || stored.Format != 3 {
		return nil
	}
	for group := range catalog.Above(path) {
		err := contend.Retry(ctx, attempts, func() error { return t.reconsolidateIn(ctx, group, relative(path, group), stored) })
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return err
		}
	}
	return nil
}

func (t *Tree) reconsolidateIn(ctx context.Context, group, name string, stored *meta.Array) error {
	key := store.Join(group, meta.V3Key)
	_, held, err := t.heldDocument(ctx, key)
	if err == nil && withShardsListed(held, name, stored) != nil { // it would undo the correction later
		err = t.publishBelow(ctx, group)
	}
	if err != nil {
		return err
	}
	file, text, err := store.ReadFile(ctx, t.Source, key, meta.MaxDocumentSize)
	if err != nil {
		return err
	}
	corrected := withShardsListed(text, name, stored)
	if corrected == nil {
		return nil
	}
	defer t.chunks.Changed(group)
	return store.PutBytes(ctx, t.Source, key, contend.Unchanged(file), corrected)
}

// withShardsListed returns a group's document with the shards of one array
// corrected, or nil if they need no correction.
func withShardsListed(text []byte, name string, stored *meta.Array) []byte {
	document, _ := meta.ParseObject(text) // what is not understood has no entries
	var consolidated, entries meta.Object
	_, _ = document.Decode(consolidatedKey, &consolidated), consolidated.Decode(entriesKey, &entries)
	entry, _ := entries.Get(name)
	listed, _ := meta.ParseV3(entry)
	if listed.Array == nil || !differInShardsAlone(listed.Array, stored) {
		return nil
	}
	entries.Set(name, withShardsOf(stored, listed.Array.Document))
	consolidated.Set(entriesKey, entries)
	document.Set(consolidatedKey, consolidated)
	return document.JSON()
}

func differInShardsAlone(a, b *meta.Array) bool {
	shown := *b
	if layout, _ := shards.LayoutOf(b); layout != nil {
		shown.Chunks, shown.Codecs = layout.ChunkShape, layout.Codecs
	}
	layout, _ := shards.LayoutOf(a)
	return difference(a, nil, b) != "" && difference(a, layout, &shown) == ""
}

package writeback

import (
	"context"
	"errors"
	"syscall"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// rewriteGroup gives the arrays in consolidated metadata the shards they have.
func (t *Tree) rewriteGroup(ctx context.Context, group string, document meta.Object) (_ meta.Object, changed bool, _ error) {
	return meta.EditConsolidated(document, func(name string, listed *meta.Array) (meta.Object, error) {
		path := store.Join(group, name)
		if !store.ValidKey(path) {
			return meta.Object{}, nil
		}
		stored, err := t.storedArray(ctx, path)
		layout, _ := shards.LayoutOf(stored)
		if layout == nil {
			return meta.Object{}, err
		}
		if change := difference(stored, layout, listed); change != "" && difference(stored, nil, listed) != "" {
			return meta.Object{}, refuse(syscall.EINVAL, "the consolidated metadata gives %s another %s than it has", path, change)
		}
		return listed.DocumentStoredLike(stored), nil
	})
}

// reconsolidate gives an array, unless that is nil, its shards in consolidated
// metadata that was written before it, as rsync and cp do. Readers trust that
// over the array's own, and would take shards for chunks.
func (t *Tree) reconsolidate(ctx context.Context, path string, stored *meta.Array) error {
	if stored == nil || stored.Format != 3 {
		return nil
	}
	for group := range catalog.Above(path) {
		err := store.RetryWrite(ctx, func() error { return t.reconsolidateIn(ctx, group, relative(path, group), stored) })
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
	return store.PutBytes(ctx, t.Source, key, store.Unchanged(file), corrected)
}

// withShardsListed returns a group's document with the shards of one array
// corrected, or nil if they need no correction.
func withShardsListed(text []byte, name string, stored *meta.Array) []byte {
	document, _ := meta.ParseObject(text) // what is not understood has no entries
	document, changed, _ := meta.EditConsolidated(document, func(at string, listed *meta.Array) (meta.Object, error) {
		if at != name || !differInShardsAlone(listed, stored) {
			return meta.Object{}, nil
		}
		return listed.DocumentStoredLike(stored), nil
	})
	if !changed {
		return nil
	}
	return document.JSON()
}

func differInShardsAlone(a, b *meta.Array) bool {
	layout, _ := shards.LayoutOf(a)
	return difference(a, nil, b) != "" && difference(a, layout, withoutShards(b)) == ""
}

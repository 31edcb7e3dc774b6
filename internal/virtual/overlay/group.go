package overlay

import (
	"context"
	"errors"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A groupKey is a group of one overlay, in the cache.
type groupKey struct {
	overlay *Overlay
	key     string
}

type documentKey struct {
	groupKey
	name       string
	generation int
}

// document returns one of the metadata files of the group at key.
func (o *Overlay) document(ctx context.Context, key, name string) (store.Node, error) {
	o.mu.RLock()
	id, modTime := documentKey{groupKey{o, key}, name, o.generation}, o.changed
	o.mu.RUnlock()
	file, err := cache.Fresh(ctx, o.Cache, id, o.TTL, func(ctx context.Context, previous store.File) (store.File, int64, error) {
		if previous != nil {
			modTime = time.Now()
		}
		file, err := o.makeDocument(ctx, key, name, modTime)
		switch {
		case errors.Is(err, store.ErrNotFound):
			return nil, 0, nil
		case err != nil:
			return nil, 0, err
		case previous != nil && previous.Info().Version == file.Info().Version:
			file = previous
		}
		return file, file.Info().Size, nil
	})
	if err != nil {
		return nil, err
	} else if file == nil {
		return nil, store.NotFound(store.Join(key, name))
	}
	return file, nil
}

func (o *Overlay) makeDocument(ctx context.Context, key, name string, modTime time.Time) (store.File, error) {
	g, err := o.group(ctx, key)
	if err != nil {
		return nil, store.Required(err)
	}
	document, own := g.documents[name]
	if g.format != 0 && name == meta.ConsolidatedKey(g.format) {
		document, own = o.withConsolidated(ctx, g)
	} else if !own {
		return store.Stat(ctx, o.base, store.Join(key, name))
	}
	if !own {
		return nil, store.NotFound(name)
	}
	return store.Bytes(meta.EncodeDocument(document, g.format), modTime), nil
}

// A group is a directory whose metadata the overlay provides: see [Overlay.isGroup].
type group struct {
	key string
	// format is 0 if the base now has an array or invalid metadata here, which is then shown
	// unchanged.
	format    int
	stored    *catalog.Node
	documents map[string]meta.Object // without new consolidated metadata
}

func (o *Overlay) group(ctx context.Context, key string) (g group, err error) {
	g.key = key
	if g.stored, err = o.stored.Node(ctx, key); err != nil || g.stored.Array != nil || g.stored.Invalid != nil {
		return g, err
	}
	if g.format, err = o.FormatAt(ctx, key); err != nil {
		return g, err
	}
	shown := meta.Group{Format: g.format}
	if stored := g.stored.Group; stored != nil {
		shown.Document, shown.Attributes = stored.Document, stored.Attributes.Clone()
	} else {
		shown.Document.Set("zarr_format", g.format)
		if g.format == 3 {
			shown.Document.Set("node_type", "group")
		}
	}
	o.mu.RLock()
	defer o.mu.RUnlock()
	for name, value := range o.attributes[key].All() {
		shown.Attributes.Set(name, value)
	}
	g.documents = meta.Node{Group: &shown}.ParsedDocuments()
	return g, nil
}

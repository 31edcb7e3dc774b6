package catalog

// On a server without listings, the source itself must read metadata to know which
// names are directories. The catalogs above it want the same documents a moment later,
// through any number of wrappers. This file lets them have those without a second request.

import (
	"context"
	"errors"
	"path"
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

type recentKey struct{}

// AcceptRecent returns a context in which a fetch of a metadata document may be
// answered with what the store said at or after since, as Cache-Control allows in
// HTTP. It is a permission only: where it gets lost, the store is asked again.
func AcceptRecent(ctx context.Context, since time.Time) context.Context {
	return context.WithValue(ctx, recentKey{}, since)
}

// ReadDocument is [store.ReadFile] for a metadata document.
func ReadDocument(ctx context.Context, dir store.Dir, key string) (store.File, []byte, error) {
	file, text, err := store.ReadFile(ctx, dir, key, meta.MaxDocumentSize)
	if errors.Is(err, store.ErrChanged) && ctx.Value(recentKey{}) != nil {
		// Only a part of the recent version was kept, and the rest is gone.
		return store.ReadFile(AcceptRecent(ctx, time.Now()), dir, key, meta.MaxDocumentSize)
	}
	return file, text, err
}

// RecentDocuments remembers the metadata documents of a remote tree, for the
// fetches that [AcceptRecent] allows. All other fetches go to the store.
type RecentDocuments struct {
	Root  store.Dir
	Cache *cache.Cache
}

type documentKey struct {
	documents *RecentDocuments
	key       string
}

// A recentDocument is what one request said about a key.
type recentDocument struct {
	file store.File // nil if absent
	// start holds the first bytes, which are all of them unless the document is large.
	start []byte
}

// Fetch is [store.Fetch] for the key of a metadata document, from the root.
func (d *RecentDocuments) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	since, accepted := ctx.Value(recentKey{}).(time.Time)
	if !accepted || r.Offset != 0 || r.Suffix {
		return store.Fetch(ctx, d.Root, key, r)
	}
	known, err := cache.FreshSince(ctx, d.Cache, documentKey{d, key}, since, func(ctx context.Context, previous recentDocument) (recentDocument, int64, error) {
		const fileCost = 512
		current, err := d.refresh(ctx, key, r.Length, previous)
		if errors.Is(err, store.ErrNotFound) {
			return recentDocument{}, int64(len(key)), nil
		}
		return current, fileCost + int64(len(key)+len(current.start)), err
	})
	if err != nil {
		return nil, nil, err
	}
	if known.file == nil {
		return nil, nil, store.NotFound(key)
	}
	_, length := r.Clip(known.file.Info().Size)
	if length > int64(len(known.start)) {
		return store.Fetch(ctx, d.Root, key, r)
	}
	return known.file, slices.Clone(known.start[:length]), nil
}

// refresh reads the first length bytes at key, unless previous is still current.
func (d *RecentDocuments) refresh(ctx context.Context, key string, length int64, previous recentDocument) (recentDocument, error) {
	if len(previous.start) > 0 {
		file, err := store.Stat(ctx, d.Root, key)
		if err != nil {
			return recentDocument{}, err
		}
		if file.Info().Version == previous.file.Info().Version {
			return recentDocument{file, previous.start}, nil
		}
	}
	file, start, err := store.Fetch(ctx, d.Root, key, store.Range{Length: length})
	return recentDocument{file, start}, err
}

// Forget drops what is known of key. It is called after each write.
func (d *RecentDocuments) Forget(key string) {
	if meta.IsDocument(path.Base(key)) {
		d.Cache.Forget(documentKey{d, key})
	}
}

// Package paged reads the small, scattered structures of a file's metadata through the cache,
// so that neighbours share a request.
package paged

import (
	"context"
	"slices"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/store"
)

// One distant page holds all that is needed to open most cloud-optimised files.
const localPageSize, distantPageSize = 8 << 10, 64 << 10

// A Reader reads one version of a file. It keeps nothing outside the cache, and is safe for
// concurrent use.
type Reader struct {
	file    store.File
	cache   *cache.Cache
	class   cache.Class
	version string
	size    int64
	// PageSize is the length above which a read passes the cache by.
	PageSize int64
}

// NewReader returns a reader whose pages have that class in the cache. It does no I/O.
func NewReader(file store.File, c *cache.Cache, class cache.Class) *Reader {
	info := file.Info()
	r := &Reader{file: file, cache: c, class: class, version: info.Version, size: info.Size, PageSize: distantPageSize}
	if info.Local {
		r.PageSize = localPageSize
	}
	return r
}

// Read returns bytes that must not be changed. The caller has checked that the file has them.
func (r *Reader) Read(ctx context.Context, offset, length int64) ([]byte, error) {
	if length == 0 {
		return nil, nil
	}
	if length > r.PageSize {
		return r.readUncached(ctx, offset, length)
	}
	start := offset - offset%r.PageSize
	page, err := r.page(ctx, start)
	if err != nil {
		return nil, err
	}
	page = page[offset-start:]
	if length <= int64(len(page)) {
		return page[:length:length], nil
	}
	next, err := r.page(ctx, start+r.PageSize)
	if err != nil {
		return nil, err
	}
	return slices.Concat(page, next[:length-int64(len(page))]), nil
}

func (r *Reader) readUncached(ctx context.Context, offset, length int64) ([]byte, error) {
	data := make([]byte, length)
	return data, store.ReadFull(ctx, r.file, data, offset)
}

type pageKey struct {
	version     string
	start, size int64
}

func (r *Reader) page(ctx context.Context, start int64) ([]byte, error) {
	return cache.Load(ctx, r.cache, r.class, pageKey{r.version, start, r.PageSize}, func(ctx context.Context) ([]byte, int64, error) {
		const overhead = 256
		page, err := r.readUncached(ctx, start, min(r.PageSize, r.size-start))
		return page, int64(len(page)) + overhead, err
	})
}

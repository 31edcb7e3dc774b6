package disk

import (
	"context"
	"fmt"
	"iter"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// Wrap returns a file or directory whose reads go through the cache. name
// should be the same whenever node is the same place; it affects speed alone.
func (c *Cache) Wrap(node store.Node, name string) store.Node {
	return vfs.WrapFiles(wrapper{c}, node, name)
}

type wrapper struct{ cache *Cache }

func (w wrapper) Found(inner store.File) store.File { return &file{inner, w.cache} }

// Fetch always asks the store which version is current. A one-byte record marks each
// range of a key that has been fetched. With that marker the bytes are likely to be
// here, so only the version is requested. Without it one request gets both.
func (w wrapper) Fetch(ctx context.Context, dir store.Dir, dirKey, key string, r store.Range) (store.File, []byte, error) {
	c := w.cache
	if r.Length == 0 {
		inner, data, err := store.Fetch(ctx, dir, key, r)
		if err != nil {
			return nil, nil, err
		}
		return w.Found(inner), data, nil
	}
	marker, mark := idOf(fmt.Sprint("fetched\x00", store.Join(dirKey, key), r), 0), []byte{1}
	if c.get(marker, mark, 0) {
		current, _, err := w.Fetch(ctx, dir, dirKey, key, store.Range{})
		if err != nil {
			return nil, nil, err
		}
		data, err := store.ReadRange(ctx, current, r)
		return current, data, err
	}
	inner, data, err := store.Fetch(ctx, dir, key, r)
	if err != nil {
		return nil, nil, err
	}
	if !inner.Info().TrustedFrom.IsZero() {
		return w.Found(inner), data, nil
	}
	offset, _ := r.Clip(inner.Info().Size)
	c.keep(inner.Info().Version, data, offset)
	c.put(marker, mark, 0)
	return &file{inner, c}, data, nil
}

// pages cuts p, which stands for the bytes at off, where pages end. It yields
// each piece with its offset.
func pages(p []byte, off int64) iter.Seq2[int64, []byte] {
	return func(yield func(int64, []byte) bool) {
		for len(p) > 0 {
			n := min(int64(len(p)), pageSize-off%pageSize)
			if !yield(off, p[:n]) {
				return
			}
			p, off = p[n:], off+n
		}
	}
}

func (c *Cache) keep(version string, data []byte, off int64) {
	c.misses.Add(int64(len(data)))
	for at, piece := range pages(data, off) {
		c.put(idOf(version, at/pageSize), piece, int(at%pageSize))
	}
}

type file struct {
	store.File
	cache *Cache
}

func (f *file) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	info := f.Info()
	if !info.TrustedFrom.IsZero() {
		return f.File.ReadAt(ctx, p, off) // the next process would not know if it changed
	}
	p, end := store.Clamp(p, off, info.Size)
	// One read from the first gap to the last is cheaper than one for each.
	first, last := int64(len(p)), int64(0)
	for at, piece := range pages(p, off) {
		if !f.cache.get(idOf(info.Version, at/pageSize), piece, int(at%pageSize)) {
			first, last = min(first, at-off), at-off+int64(len(piece))
		}
	}
	gap := p[min(first, last):last]
	if err := store.ReadFull(ctx, f.File, gap, off+first); err != nil {
		return 0, err
	}
	f.cache.keep(info.Version, gap, off+first)
	f.cache.hits.Add(int64(len(p) - len(gap)))
	return len(p), end
}

package objects

import (
	"context"
	"errors"
	"fmt"
	"io/fs"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// A Dir is the keys under one prefix.
type Dir struct {
	bucket *Bucket
	key    string
}

var (
	_ store.Dir        = (*Dir)(nil)
	_ store.Fetcher    = (*Dir)(nil)
	_ store.Writer     = (*Dir)(nil)
	_ vfs.Bucket       = (*Dir)(nil)
	_ vfs.WriteChecker = (*Dir)(nil)
)

// Info is empty: a prefix has no time.
func (d *Dir) Info() store.Info { return store.Info{} }

// Sub returns the directory at key below d without looking for it.
func (d *Dir) Sub(key string) store.Dir { return d.bucket.Dir(store.Join(d.key, key)) }

// Server implements [vfs.Bucket].
func (d *Dir) Server() string { return d.bucket.scope }

// Fetch implements [store.Fetcher].
func (d *Dir) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	f, data, err := d.bucket.fetch(ctx, store.Join(d.key, key), r)
	if errors.Is(err, ErrDirectory) {
		return nil, nil, store.DirectoryAt(key)
	} else if err != nil {
		return nil, nil, d.bucket.count(ctx, err)
	}
	return f, data, nil
}

// Lookup is [Bucket.Find] for a child.
func (d *Dir) Lookup(ctx context.Context, name string) (store.Node, error) {
	if !store.ValidName(name) {
		return nil, store.NotFound(name)
	}
	return d.bucket.Find(ctx, store.Join(d.key, name))
}

// Find is [Bucket.Find] for the key of d itself, or [Bucket.FindDir] if onlyDir is set.
func (d *Dir) Find(ctx context.Context, onlyDir bool) (store.Node, error) {
	if onlyDir || d.key == "" {
		return d.bucket.FindDir(ctx, d.key)
	}
	return d.bucket.Find(ctx, d.key)
}

// Find returns the file or directory at key. If it gets no file and may not
// look for a directory, the error matches [store.ErrUnlistable], and also
// [fs.ErrPermission] if the file was refused.
func (b *Bucket) Find(ctx context.Context, key string) (store.Node, error) {
	if b.knowsDir(key) {
		return b.Dir(key), nil
	}
	f, _, err := b.fetch(ctx, key, store.Range{})
	switch {
	case err == nil && f.Info().Size > 0:
		return f, nil
	case errors.Is(err, ErrDirectory):
		b.sawDir(key)
		return b.Dir(key), nil
	case err != nil && !errors.Is(err, store.ErrNotFound) && (!errors.Is(err, fs.ErrPermission) || StatusOf(err).Unrelated):
		return nil, b.count(ctx, err)
	}
	// Some tools mark a directory with an empty object of the same name.
	dir, dirErr := b.FindDir(ctx, key)
	unlistable := errors.Is(dirErr, store.ErrUnlistable)
	switch {
	case !unlistable && !errors.Is(dirErr, store.ErrNotFound):
		return dir, dirErr
	case err == nil:
		return f, nil
	case !unlistable:
		return nil, b.count(ctx, err)
	case errors.Is(err, store.ErrNotFound):
		return nil, fmt.Errorf("%s is no file, and %w", b.url(key), store.ErrUnlistable)
	}
	return nil, fmt.Errorf("%w; %w", err, store.ErrUnlistable)
}

// FindDir is [Bucket.Find] for a key that can only be a directory.
func (b *Bucket) FindDir(ctx context.Context, key string) (store.Node, error) {
	// The limit is above one, because some servers miscount a directory's own marker.
	const limit = 2
	for page, err := range b.pages(ctx, key, limit) {
		if errors.Is(err, ErrNoIndex) {
			return nil, store.NotFound(b.url(key))
		} else if err != nil {
			return nil, err
		}
		if len(page.Items) > 0 || key == "" {
			b.sawDir(key)
			return b.Dir(key), nil
		}
	}
	return nil, store.NotFound(b.url(key))
}

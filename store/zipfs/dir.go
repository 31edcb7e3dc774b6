package zipfs

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/zarrfs/zarrfs/store"
)

// A dir is known by its key, so that it outlives a version of the archive.
type dir struct {
	archive *archive
	key     string
	modTime time.Time
}

func (d *dir) Info() store.Info { return store.Info{ModTime: d.modTime} }

func (d *dir) Lookup(ctx context.Context, name string) (store.Node, error) {
	if !store.ValidName(name) {
		return nil, store.NotFound(name)
	}
	key := store.Join(d.key, name)
	now, n, err := d.archive.find(ctx, key)
	switch {
	case err != nil:
		return nil, err
	case now.isFile(n):
		return now.open(ctx, n, key)
	}
	return &dir{d.archive, key, now.file.Info().ModTime}, nil
}

func (d *dir) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	key = store.Join(d.key, key)
	now, n, err := d.archive.find(ctx, key)
	if errors.Is(err, store.ErrNotFound) && now.isFile(n) {
		return nil, nil, store.FileAt(now.fileAbove(key), key)
	}
	if err != nil {
		return nil, nil, err
	}
	if !now.isFile(n) {
		return nil, nil, store.DirectoryAt(key)
	}
	file, err := now.open(ctx, n, key)
	if err != nil {
		return nil, nil, err
	}
	data, err := store.ReadRange(ctx, file, r)
	return file, data, err
}

func (d *dir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		now, folder, err := d.archive.find(ctx, d.key)
		if err == nil && now.isFile(folder) {
			err = store.NotFound(d.key)
		}
		if err != nil {
			yield(store.Entry{}, err)
			return
		}
		for n := range now.children(folder) {
			if !yield(store.Entry{Name: string(now.name(n)), IsDir: !now.isFile(n)}, nil) {
				return
			}
		}
	}
}

func (d *dir) Describe(ctx context.Context) (store.Description, error) {
	if d.key != "" {
		return store.Description{}, nil
	}
	now, err := d.archive.current(ctx)
	if err != nil {
		return store.Description{}, err
	}
	return store.Description{Notes: now.notes()}, nil
}

// find is [index.find] in the current version of the archive.
func (a *archive) find(ctx context.Context, key string) (snapshot, id, error) {
	now, err := a.current(ctx)
	if err != nil {
		return now, 0, err
	}
	n, found := now.find(key)
	if !found {
		return now, n, store.NotFound(key)
	}
	return now, n, nil
}

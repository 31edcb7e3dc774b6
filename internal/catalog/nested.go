package catalog

// A v2 array without "dimension_separator" may have its chunks in folders, as
// OME-Zarr 0.2 and older do. Nothing short of asking for every key would prove
// which way a sparse array on a web server is stored, so no guess is made: a chunk
// is the file "0.1" if there is one, and otherwise the file "0/1".

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

var nestedKeys = grid.Keys{Separator: "/"}

// NestedKey returns the second place where the chunk with that key may be, if
// the array has such a place.
func NestedKey(array *meta.Array, key string) (string, bool) {
	if !array.MayBeNested() {
		return "", false
	}
	index, ok := array.Keys.Parse(key, len(array.Shape))
	if !ok {
		return "", false
	}
	return nestedKeys.Format(index), true
}

// nestedIndex returns the chunk that the file at key holds, unless a flat one hides it.
func nestedIndex(ctx context.Context, dir store.Dir, array *meta.Array, key string) ([]int64, bool, error) {
	index, ok := nestedKeys.Parse(key, len(array.Shape))
	if !ok {
		return nil, false, nil
	}
	hidden, err := exists(ctx, dir, array.Keys.Format(index))
	return index, !hidden, err
}

func exists(ctx context.Context, dir store.Dir, key string) (bool, error) {
	_, err := store.Stat(ctx, dir, key)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// ChunkDir returns the array's directory as one in which the keys of array.Keys
// fetch, put and delete its chunks, however those are stored.
func ChunkDir(dir store.Dir, array *meta.Array) store.Dir {
	if _, done := dir.(*chunkDir); done || !array.MayBeNested() {
		return dir
	}
	return &chunkDir{Forward: vfs.Forward{Dir: dir}, array: array}
}

type chunkDir struct {
	vfs.Forward
	array *meta.Array

	// mu guards the fields below, which say where new chunks go.
	mu                  sync.Mutex
	listed, usesFolders bool
}

func (d *chunkDir) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	file, data, err := store.Fetch(ctx, d.Dir, key, r)
	if errors.Is(err, store.ErrNotFound) {
		if nested, ok := NestedKey(d.array, key); ok {
			return d.fetchNested(ctx, nested, r)
		}
	}
	return file, data, err
}

// fetchNested looks in the second place. A file "0" on the way to "0/1" is damage
// if the array has folders of chunks, and is otherwise a stray beside flat ones.
func (d *chunkDir) fetchNested(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	file, data, err := store.Fetch(ctx, d.Dir, key, r)
	if err == nil || errors.Is(err, store.ErrNotFound) {
		return file, data, err
	}
	first, _, _ := strings.Cut(key, "/")
	if isFile, _ := exists(ctx, d.Dir, first); isFile {
		if inFolders, listErr := d.hasFolders(ctx); listErr == nil && !inFolders {
			return nil, nil, store.NotFound(key)
		}
	}
	return nil, nil, err
}

// Put keeps an array that is in folders that way, for the readers that expect it.
func (d *chunkDir) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	nested, ok := NestedKey(d.array, key)
	if !ok {
		return store.Put(ctx, d.Dir, key, c, write)
	}
	inFolder, err := d.hasFolders(ctx)
	if inFolder {
		var hidden bool
		hidden, err = exists(ctx, d.Dir, key)
		inFolder = !hidden
	}
	if err != nil {
		return err
	}
	if inFolder {
		key = nested
	}
	return store.Put(ctx, d.Dir, key, c, write)
}

// hasFolders goes by the first chunk, or folder of chunks, that is listed.
func (d *chunkDir) hasFolders(ctx context.Context) (bool, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.listed {
		return d.usesFolders, nil
	}
	for entry, err := range d.List(ctx) {
		if errors.Is(err, store.ErrUnlistable) {
			break
		} else if err != nil {
			return false, err
		}
		_, isIndex := grid.ParseIndex(entry.Name)
		_, isFlatChunk := d.array.Keys.Parse(entry.Name, len(d.array.Shape))
		d.usesFolders = isIndex && entry.IsDir
		if d.usesFolders || isFlatChunk {
			break
		}
	}
	d.listed = true
	return d.usesFolders, nil
}

// Delete removes the chunk from both places.
func (d *chunkDir) Delete(ctx context.Context, key string, c store.Condition) error {
	nested, ok := NestedKey(d.array, key)
	if !ok {
		return store.Delete(ctx, d.Dir, key, c)
	}
	hidden, err := exists(ctx, d.Dir, key)
	if err != nil {
		return err
	}
	if !hidden {
		return store.Delete(ctx, d.Dir, nested, c)
	}
	// The hidden one goes first, or a reader could get its old values in between.
	if err := store.Delete(ctx, d.Dir, nested, store.Condition{}); err != nil {
		return err
	}
	return store.Delete(ctx, d.Dir, key, c)
}

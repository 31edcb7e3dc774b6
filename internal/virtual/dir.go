package virtual

import (
	"context"
	"errors"
	"iter"
	"strings"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/vfs/chunkname"
	"github.com/zarrfs/zarrfs/internal/vfs/standin"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// An Opener returns an array as it is now, or nil if there is none any more.
// With an error it returns the array as it was last known, if it can.
type Opener func(context.Context) (*Array, error)

// Dir returns the array's directory.
func (open Opener) Dir(modTime time.Time) store.Dir { return &arrayDir{open: open, modTime: modTime} }

// An arrayDir is an array's directory or, unless key is empty, a directory of its chunks.
type arrayDir struct {
	open    Opener
	key     string
	modTime time.Time
}

func (d *arrayDir) Info() store.Info { return store.Info{ModTime: d.modTime} }

func (d *arrayDir) Lookup(ctx context.Context, name string) (store.Node, error) {
	key := store.Join(d.key, name)
	a, openErr := d.open(ctx)
	if a == nil && openErr != nil {
		return nil, store.Required(openErr)
	}
	if a == nil || !store.ValidName(name) {
		return nil, store.NotFound(key)
	}
	if document := a.Documents[key]; document != nil {
		if openErr != nil {
			return standin.Unreadable(ctx, document.Info().Size, openErr)
		}
		return a.withValues(document, d.open), nil
	}
	index, isKey := a.parse(key)
	switch {
	case !isKey:
		return nil, store.NotFound(key)
	case len(index) < len(a.counts):
		return &arrayDir{d.open, key, d.modTime}, nil
	case openErr != nil:
		return standin.Unreadable(ctx, a.EncodedSize, openErr)
	}
	file, err := a.chunk(ctx, d.open, index)
	if err != nil && (a.Stored == nil || !errors.Is(err, store.ErrNotFound)) {
		return standin.Unreadable(ctx, a.EncodedSize, err)
	}
	return file, err
}

func (a *Array) chunk(ctx context.Context, open Opener, index []int64) (store.File, error) {
	if a.Stored != nil {
		return a.Stored(ctx, index)
	}
	return newChunkFile(ctx, open, a, index)
}

// parse returns the index of the chunk at key. For a directory of chunks it returns
// the leading indices that they share.
func (a *Array) parse(key string) ([]int64, bool) {
	index, ok := a.Metadata.Keys.ParseLeading(key, len(a.counts))
	return index, ok && grid.Product(a.counts...) > 0 && grid.Within(index, a.counts)
}

func (d *arrayDir) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	a, err := d.open(ctx)
	if err != nil {
		return store.FailedList(store.Required(err))
	}
	return func(yield func(store.Entry, error) bool) {
		if a == nil {
			return
		}
		for _, name := range a.Documents.Names() {
			if d.key == "" && !yield(store.Entry{Name: name}, nil) {
				return
			}
		}
		if a.listStored(ctx, d.key, yield) {
			return
		}
		for entry := range a.withoutAbsent(ctx, d.key, a.chunkEntries(d.key)) {
			if ctx.Err() != nil {
				yield(store.Entry{}, ctx.Err())
				return
			}
			if !yield(entry, nil) {
				return
			}
		}
	}
}

// listStored lists the directory at key by ListStored, and reports whether that is the way to.
func (a *Array) listStored(ctx context.Context, key string, yield func(store.Entry, error) bool) bool {
	// An array that makes its own chunks has their top directory, whichever are stored.
	if a.ListStored == nil || a.Stored == nil && key == "" && a.Metadata.Keys.Prefixed {
		return false
	}
	for entry, err := range a.storedEntries(ctx, key) {
		if a.Stored == nil && errors.Is(err, store.ErrUnlistable) {
			return false
		}
		if !yield(entry, err) {
			break
		}
	}
	return true
}

// storedEntries yields the entries of the directory at key that are, or lead to, stored chunks.
func (a *Array) storedEntries(ctx context.Context, key string) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		leading, isChunkDir := a.parse(key)
		prefix := key + "/"
		if key == "" {
			leading, isChunkDir, prefix = nil, true, ""
		}
		if !isChunkDir {
			return
		}
		axis, listedDir := len(leading), int64(-1)
		for index, err := range a.ListStored(ctx, leading) {
			if err != nil {
				yield(store.Entry{}, store.Required(err))
				return
			}
			if len(index) != len(a.counts) || !grid.Within(index, a.counts) { // left behind when the array shrank
				continue
			}
			if listedDir >= 0 && index[axis] == listedDir {
				continue
			}
			name, _, isDir := strings.Cut(strings.TrimPrefix(a.Metadata.Keys.Format(index), prefix), "/")
			if !yield(store.Entry{Name: name, IsDir: isDir}, nil) {
				return
			}
			if isDir && key == "" && a.Metadata.Keys.Prefixed { // all others are in "c" too
				return
			}
			if isDir {
				listedDir = index[axis]
			}
		}
	}
}

// chunkEntries yields the chunks, or the directories of chunks, in the directory at key.
func (a *Array) chunkEntries(key string) iter.Seq[store.Entry] {
	return func(yield func(store.Entry) bool) {
		dir, found := chunkname.Top(a.Metadata.Keys, a.counts).At(key)
		if !found {
			return
		}
		for name := range dir.Names() {
			if !yield(store.Entry{Name: name, IsDir: dir.HoldsDirs()}) {
				return
			}
		}
	}
}

// withoutAbsent leaves the chunks that are not stored out of the entries of the directory at
// key. One that fails stays, so that a copy meets the failure.
func (a *Array) withoutAbsent(ctx context.Context, key string, entries iter.Seq[store.Entry]) iter.Seq[store.Entry] {
	if a.Stored == nil {
		return entries
	}
	look := func(_ int, entry store.Entry) (err error) {
		if index, _ := a.parse(store.Join(key, entry.Name)); !entry.IsDir {
			_, err = a.Stored(ctx, index)
		}
		return err
	}
	return func(yield func(store.Entry) bool) {
		var batch []store.Entry
		flush := func() bool {
			for i, err := range parallel.All(batch, look) {
				if !errors.Is(err, store.ErrNotFound) && !yield(batch[i]) {
					return false
				}
			}
			batch = batch[:0]
			return true
		}
		for entry := range entries {
			batch = append(batch, entry)
			if len(batch) == parallel.Requests && !flush() {
				return
			}
		}
		flush()
	}
}

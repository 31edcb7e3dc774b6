package virtual

import (
	"context"
	"fmt"
	"iter"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/vfs"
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

// An arrayDir is an array's directory, or one of its chunks' at key.
type arrayDir struct {
	open    Opener
	key     string
	modTime time.Time
}

func (d *arrayDir) Info() store.Info { return store.Info{ModTime: d.modTime} }

func (d *arrayDir) Lookup(ctx context.Context, name string) (store.Node, error) {
	key := store.Join(d.key, name)
	a, err := d.open(ctx)
	if a == nil && err != nil {
		return nil, store.Required(err)
	} else if a == nil || !store.ValidName(name) {
		return nil, store.NotFound(key)
	}
	index, isKey := a.parse(key)
	switch document := a.documents[key]; {
	case isKey && len(index) < len(a.counts):
		return &arrayDir{d.open, key, d.modTime}, nil
	case !isKey && document == nil:
		return nil, store.NotFound(key)
	case document != nil && err != nil:
		return standin.Unreadable(ctx, document.Info().Size, err)
	case document != nil:
		return a.withValues(document, d.open), nil
	}
	var file *chunk
	if err == nil {
		file, err = d.chunk(ctx, a, index)
	}
	if err != nil {
		return standin.Unreadable(ctx, a.EncodedSize, err)
	}
	return file, nil
}

// parse returns the index of the chunk at key, or the start of those below it.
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
		for _, name := range a.documents.Names() {
			if d.key == "" && !yield(store.Entry{Name: name}, nil) {
				return
			}
		}
		for entry := range a.chunkEntries(d.key) {
			if ctx.Err() != nil {
				yield(store.Entry{}, ctx.Err())
				return
			} else if !yield(entry, nil) {
				return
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

// A chunk is one version of a chunk's file.
type chunk struct {
	store.File
	open    Opener
	array   *Array
	box     grid.Box
	version string // of its values
	// generation is the one in which they had it.
	generation engine.Generation
	// verified is when that version last held, in Unix nanoseconds.
	verified atomic.Int64
}

func (d *arrayDir) chunk(ctx context.Context, a *Array, index []int64) (_ *chunk, err error) {
	c := &chunk{open: d.open, array: a, box: a.Metadata.Grid().Cell(index)}
	c.verified.Store(time.Now().UnixNano())
	if c.version, err = a.Values.Version(ctx, c.box); err != nil {
		return nil, err
	}
	c.generation = a.Values.Generation()
	// A chunk at the edge shows more values once the array has grown.
	filled := c.box.Intersect(grid.Whole(a.Metadata.Shape)).Shape()
	info := store.Info{ModTime: a.ModTime, Version: fmt.Sprint("computed:", a.ID, "/", a.Metadata.Keys.Format(index), filled, "@", c.version)}
	if modified := a.Values.Modified(c.box); modified.After(info.ModTime) {
		info.ModTime = modified
	}
	c.File, err = a.content(ctx, index, info)
	return c, err
}

// PrefersStreaming implements [store.Streamer]. Zarr readers take a chunk in one read.
func (c *chunk) PrefersStreaming() bool { return c.Info().Size >= vfs.MinStreamedRead }

func (c *chunk) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	n, err := c.File.ReadAt(ctx, p, off)
	if n > 0 {
		if err := c.verify(ctx); err != nil {
			return 0, err
		}
	}
	return n, err
}

// verify fails if what was just read may belong to another version.
func (c *chunk) verify(ctx context.Context) error {
	now, verified := time.Now(), time.Unix(0, c.verified.Load())
	if c.array.TTL > 0 && !verified.Before(c.array.Cache.PeriodStart(c.array.TTL)) && !c.array.Values.Disturbed(verified) {
		return nil
	}
	current, err := c.open(ctx)
	if err != nil {
		return store.Required(err)
	}
	rewritten, err := c.array.Values.Rewritten(ctx, c.box, c.version, c.generation)
	if err != nil {
		return err
	} else if current == nil || current.ID != c.array.ID || rewritten {
		return fmt.Errorf("the chunk at %v: %w", c.box.Start, store.ErrChanged)
	}
	c.verified.Store(now.UnixNano())
	return nil
}

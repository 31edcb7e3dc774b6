package virtual

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A chunkFile is one version of a chunk. Its bytes are made from whatever values the
// array has when they are read, so each read is followed by a check of their version.
type chunkFile struct {
	store.File
	open  Opener
	array *Array
	box   grid.Box
	// version is the version of the values in box when the file was opened, and generation
	// is the array's generation at that time.
	version    string
	generation engine.Generation
	// verified is when the version was last confirmed, in Unix nanoseconds.
	verified atomic.Int64
}

func newChunkFile(ctx context.Context, open Opener, a *Array, index []int64) (_ *chunkFile, err error) {
	chunks := a.Metadata.Grid()
	c := &chunkFile{open: open, array: a, box: chunks.Cell(index)}
	c.verified.Store(time.Now().UnixNano())
	c.version, err = a.Values.Version(ctx, c.box)
	if err != nil {
		return nil, err
	}
	c.generation = a.Values.Generation()
	// A chunk at the edge shows more values once the array has grown.
	filled := chunks.Clipped(index).Shape()
	info := store.Info{
		ModTime:  a.ModTime,
		Version:  fmt.Sprint("computed:", a.ID, "/", a.Metadata.Keys.Format(index), filled, "@", c.version),
		Computed: true,
		Inputs:   c.version,
	}
	if modified := a.Values.Modified(c.box); modified.After(info.ModTime) {
		info.ModTime = modified
	}
	c.File, err = a.content(ctx, index, info)
	return c, err
}

// Info asks for streaming if the chunk is large, since Zarr readers take it in one read.
func (c *chunkFile) Info() store.Info {
	info := c.File.Info()
	info.Streaming = info.Size >= vfs.MinStreamedRead
	return info
}

func (c *chunkFile) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	n, err := c.File.ReadAt(ctx, p, off)
	if n > 0 {
		if err := c.verify(ctx); err != nil {
			return 0, err
		}
	}
	return n, err
}

// verify fails if what was just read may belong to another version.
func (c *chunkFile) verify(ctx context.Context) error {
	a := c.array
	now, verified := time.Now(), time.Unix(0, c.verified.Load())
	fresh := a.TTL > 0 && !verified.Before(a.Cache.PeriodStart(a.TTL))
	if fresh && !a.Values.Disturbed(verified) {
		return nil
	}
	current, err := c.open(ctx)
	if err != nil {
		return store.Required(err)
	}
	rewritten, err := a.Values.Rewritten(ctx, c.box, c.version, c.generation)
	if err != nil {
		return err
	}
	if current == nil || current.ID != a.ID || rewritten {
		return fmt.Errorf("the chunk at %v: %w", c.box.Start, store.ErrChanged)
	}
	c.verified.Store(now.UnixNano())
	return nil
}

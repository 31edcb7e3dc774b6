package copy

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/internal/command/dest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/composite"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/store/zipfs"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

var errDiffers = errors.New("differs from the source")

// reject records a failed verification and deletes the file, which could otherwise be
// taken for a good result.
func reject(ctx context.Context, d *dest.Dest, key string, cause error) error {
	if ctx.Err() != nil {
		return cause
	}
	return errors.Join(d.FailVerification(ctx, cause), store.Delete(ctx, d.Dir, key, store.Condition{}))
}

// verify compares what is in d with a piece, byte for byte. In an unfinished
// directory it leaves out the metadata, which is yet to be written.
func (c *Copy) verify(ctx context.Context, d *dest.Dest, p *piece) error {
	if p.document != nil {
		return c.compare(ctx, p, p.key, p.document, d.Dir)
	}
	written, err := c.reopen(ctx, d, p)
	if err != nil {
		return fmt.Errorf("%s %w: %w", p.location, errDiffers, store.Required(err))
	}
	leftOut := func(l listedFile) bool {
		return p.archive && isMacOSFile(l.key) || !p.archive && !d.Finished && meta.IsDocument(l.name)
	}
	var compared, found atomic.Int64
	if err := c.walk(ctx, p.tree, func(ctx context.Context, l listedFile, file store.File) error {
		if leftOut(l) {
			return nil
		}
		compared.Add(1)
		return c.compare(ctx, p, l.key, file, written)
	}); err != nil || p.archive {
		return err
	}
	if err := c.walk(ctx, withoutMarker{written}, func(_ context.Context, l listedFile, _ store.File) error {
		if !leftOut(l) {
			found.Add(1)
		}
		return nil
	}); err != nil {
		return err
	}
	if have, want := found.Load(), compared.Load(); have != want {
		return fmt.Errorf("%s %w: it has %d files, not %d", p.location, errDiffers, have, want)
	}
	return nil
}

// withoutMarker hides the run's work folder. A walk that met it would refuse DEST as
// unfinished.
type withoutMarker struct{ store.Dir }

func (w withoutMarker) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for entry, err := range w.Dir.List(ctx) {
			if entry.Name != store.WorkFolder && !yield(entry, err) {
				return
			}
		}
	}
}

func (c *Copy) reopen(ctx context.Context, d *dest.Dest, p *piece) (store.Dir, error) {
	if !p.archive {
		return store.Sub(d.Dir, p.key), nil
	}
	locate := func(ctx context.Context) (store.File, error) { return store.Stat(ctx, d.Dir, p.key) }
	file, err := locate(ctx)
	if err != nil {
		return nil, err
	}
	archive, err := (&zipfs.FS{Cache: c.source.Cache, TTL: time.Hour}).Open(ctx, p.location.String(), file, locate)
	if err != nil {
		return nil, err
	}
	return rewrap(ctx, archive, p.tree)
}

// rewrap returns archive with the same keys as tree. If tree holds only one folder,
// opening its archive steps into that folder, and rewrap adds it back.
func rewrap(ctx context.Context, archive, tree store.Dir) (store.Dir, error) {
	for key, err := range store.Walk(ctx, tree) {
		if err != nil || isMacOSFile(key) {
			continue // comparing reports the error
		}
		for rest, more := key, true; more; _, rest, more = strings.Cut(rest, "/") {
			if _, err := store.Stat(ctx, archive, rest); err == nil && rest != key {
				return composite.New(composite.Tree{Base: memory.New(nil), Mounts: map[string]store.Dir{key[:len(key)-len(rest)-1]: archive}})
			} else if err == nil {
				break
			}
		}
		break
	}
	return archive, nil
}

func (c *Copy) compare(ctx context.Context, p *piece, key string, file store.File, written store.Dir) error {
	differs := func(how string) error { return fmt.Errorf("%s %w: %s %s", p.location, errDiffers, key, how) }
	copied, err := store.Stat(ctx, written, key)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return differs("is missing")
	case err != nil:
		return err
	case copied.Info().Size != file.Info().Size:
		return differs(fmt.Sprintf("has %d bytes, not %d", copied.Info().Size, file.Info().Size))
	}
	buffer, release, err := c.buffers.take(ctx, 2*c.bufferFor(file), 0)
	if err != nil {
		return err
	}
	defer release()
	half := len(buffer) / 2
	return c.stream(ctx, key, file, 0, buffer[:half], func(want []byte, off int64) error {
		have := buffer[half:][:len(want)]
		if err := store.ReadFull(ctx, copied, have, off); err != nil {
			return fmt.Errorf("cannot read back %s of %s: %w", key, p.location, err)
		}
		if !bytes.Equal(have, want) {
			return differs("has other bytes")
		}
		return nil
	})
}

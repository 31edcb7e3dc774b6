package dest

import (
	"context"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// A prefix is a place in a bucket, where every write is whole and durable.
type prefix struct{ store.Dir }

func openPrefix(at location.Location, opener *remote.Opener) (place, error) {
	if opener == nil {
		return nil, fmt.Errorf("%s: URLs cannot be written here; give a local path", at)
	}
	dir, err := opener.Create(string(at))
	return prefix{dir}, err
}

func (prefix) claim(context.Context) error               { return nil }
func (prefix) start(context.Context, marker, bool) error { return nil }
func (prefix) sync() error                               { return nil }
func (prefix) release(bool)                              {}

func (p prefix) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	return store.Fetch(ctx, p.Dir, key, r)
}

func (p prefix) Put(ctx context.Context, key string, c store.Condition, write func(io.Writer) error) error {
	return store.Put(ctx, p.Dir, key, c, write)
}

func (p prefix) Delete(ctx context.Context, key string, c store.Condition) error {
	return store.Delete(ctx, p.Dir, key, c)
}

func (p prefix) removeAll(ctx context.Context, entry store.Entry, parent string) error {
	key := store.Join(parent, entry.Name)
	if !entry.IsDir {
		return p.Delete(ctx, key, store.Condition{})
	}
	if err := removeEntries(ctx, p, key); err != nil {
		return err
	}
	return vfs.RemoveMarkers(ctx, p.Dir, key)
}

// removeEntries empties the directory at key, but for the names to keep.
func removeEntries(ctx context.Context, p place, key string, keep ...string) error {
	return removeListed(ctx, p, key, store.Sub(p, key).List(ctx), keep...)
}

func removeListed(ctx context.Context, p place, key string, listed iter.Seq2[store.Entry, error], keep ...string) error {
	const atOnce = 32
	var failure error
	files := func(yield func(store.Entry) bool) {
		for entry, err := range listed {
			switch {
			case err != nil:
				failure = err
			case slices.Contains(keep, entry.Name):
			case entry.IsDir:
				failure = p.removeAll(ctx, entry, key)
			case !yield(entry):
				return
			}
			if failure != nil {
				return
			}
		}
	}
	if err := parallel.Each(ctx, atOnce, files, func(ctx context.Context, entry store.Entry) error { return p.removeAll(ctx, entry, key) }); err != nil {
		return err
	}
	return failure
}

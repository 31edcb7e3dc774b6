package references

import (
	"context"
	"errors"
	"iter"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/store"
)

// Folder returns the directory at a location, for a source that names folders of chunks. It
// does no I/O. Every use of one that is missing, or that references may not lead to, fails.
func (t *Targets) Folder(written string) store.Dir { return folder{t, written} }

// Permitted returns where a location is read, if references may lead there.
func (t *Targets) Permitted(ctx context.Context, written string) (_ location.Location, permitted bool) {
	at, _, err := t.permit(ctx, written)
	return at.location(), err == nil
}

// A folder is looked up once in a TTL, and is its own key in the cache.
type folder struct {
	targets *Targets
	written string
}

func (f folder) open(ctx context.Context) (store.Dir, error) {
	t := f.targets
	return cache.Fresh(ctx, t.options.Cache, f, t.options.TTL, func(ctx context.Context, _ store.Dir) (store.Dir, int64, error) {
		at, top, err := t.permit(ctx, f.written)
		if err != nil {
			return nil, 0, err
		}
		above, err := t.dirAbove(ctx, at, top)
		if err != nil {
			return nil, 0, errUnreadable(at, err)
		}
		key, _ := at.below(top)
		dir, err := store.ResolveDir(ctx, above, key)
		if errors.Is(err, store.ErrUnlistable) { // such a server cannot tell whether a folder exists
			return store.Sub(above, key), nodeCost, nil
		}
		if err != nil {
			return nil, 0, errUnreadable(at, err)
		}
		return dir, nodeCost, nil
	})
}

func (f folder) Info() store.Info { return store.Info{} }

func (f folder) Lookup(ctx context.Context, name string) (store.Node, error) {
	dir, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	return dir.Lookup(ctx, name)
}

func (f folder) List(ctx context.Context) iter.Seq2[store.Entry, error] {
	dir, err := f.open(ctx)
	if err != nil {
		return store.FailedList(err)
	}
	return dir.List(ctx)
}

// Fetch implements [store.Fetcher].
func (f folder) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	dir, err := f.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	return store.Fetch(ctx, dir, key, r)
}

// Package zipfs shows zip archives as stores, read in place.
//
// Stored, deflated and Deflate64 entries are supported, with ZIP64, data
// descriptors and data before the archive. The last of several entries with one
// name wins, and a folder that wraps everything else is stepped into.
package zipfs

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/store"
)

// ErrNotZip says that a file does not end as a zip archive does.
var ErrNotZip = errors.New("not a zip archive, or one that is cut short or still being written")

// An FS opens archives. Set its fields before the first use.
type FS struct {
	// Cache holds indexes and inflated entries.
	Cache *cache.Cache
	// TTL is how long an archive may go unchecked for having changed.
	TTL time.Duration
	// Log, unless nil, is told what an archive holds that cannot be shown.
	Log *slog.Logger

	// oversized holds the latest index that is too large for the cache to be relied on to
	// keep it.
	oversized atomic.Pointer[index]
	inflaters sync.Pool
}

// Open returns the content of the archive in file, which messages call name.
// It calls locate for the archive's current version once file is older than
// the TTL or has changed.
func (f *FS) Open(ctx context.Context, name string, file store.File, locate func(context.Context) (store.File, error)) (store.Dir, error) {
	a := f.archive(name, file, locate)
	if _, err := a.current(ctx); err != nil {
		return nil, err
	}
	return a.root(), nil
}

func (f *FS) archive(name string, file store.File, locate func(context.Context) (store.File, error)) *archive {
	a := &archive{fs: f, name: name, locate: locate, modTime: file.Info().ModTime}
	a.seen.Store(&lookup{file, file.Info().Version, time.Now()})
	return a
}

// An archive is a place where a zip is kept, through all its versions.
type archive struct {
	fs      *FS
	name    string
	modTime time.Time
	locate  func(context.Context) (store.File, error)
	seen    atomic.Pointer[lookup] // nil once it is known to be out of date
}

// A lookup is the archive's file as it was found at some time.
type lookup struct {
	file    store.File
	version string
	at      time.Time
}

// A snapshot is one version of an archive.
type snapshot struct {
	*index
	archive *archive
	file    store.File
}

func (a *archive) root() store.Dir { return &dir{archive: a, modTime: a.modTime} }

func (a *archive) current(ctx context.Context) (current snapshot, err error) {
	// The archive may be replaced while its directory is read.
	err = store.RetryRead(ctx, func() error {
		seen, err := a.lookUp(ctx)
		if err != nil {
			return fmt.Errorf("cannot reach the archive %s: %w", a.name, store.Required(err))
		}
		x, err := a.fs.index(ctx, a.name, seen)
		if err != nil {
			a.seen.CompareAndSwap(seen, nil)
			return fmt.Errorf("%s: %w", a.name, store.Required(err))
		}
		current = snapshot{x, a, seen.file}
		return nil
	})
	return current, err
}

// lookUp finds the archive's file again, unless the last lookup is within the TTL.
func (a *archive) lookUp(ctx context.Context) (*lookup, error) {
	now := time.Now()
	if seen := a.seen.Load(); seen != nil && seen.at.After(a.fs.Cache.PeriodStart(a.fs.TTL)) {
		return seen, nil
	}
	file, err := a.locate(ctx)
	if err != nil {
		return nil, err
	}
	seen := &lookup{file, file.Info().Version, now}
	a.seen.Store(seen)
	return seen, nil
}

type indexKey string

func (f *FS) index(ctx context.Context, name string, seen *lookup) (*index, error) {
	if x := f.oversized.Load(); x != nil && x.version == seen.version {
		return x, nil
	}
	// Charging a huge index in full would drop it at once, and so read it
	// again for every key.
	share := f.Cache.Size() / 4
	x, err := cache.Load(ctx, f.Cache, cache.Index, indexKey(seen.version), func(ctx context.Context) (*index, int64, error) {
		x, err := readIndex(ctx, seen.file)
		if err != nil {
			return nil, 0, err
		}
		if f.Log != nil {
			for _, note := range x.notes() {
				f.Log.Warn(note, "archive", name)
			}
		}
		return x, min(x.cost(), share), nil
	})
	if err == nil && x.cost() > share {
		f.oversized.Store(x)
	}
	return x, err
}

package hierarchy

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// A File is one that describes a hierarchy.
type File struct {
	// Find returns the file's current version. It is called once in each TTL, and again
	// as soon as a read finds that the file has changed.
	Find func(ctx context.Context) (store.File, error)
	// Read returns the root of one version, and reads no more than it needs for that.
	// The root stays in memory for as long as the tree does.
	Read func(ctx context.Context, file store.File) (*Node, error)

	Cache *cache.Cache
	TTL   time.Duration
}

// OfFile returns the tree of a file, whose version first was just found, and its first root.
func OfFile(ctx context.Context, file File, first store.File) (store.Dir, *Node, error) {
	f := &followedFile{File: file}
	snapshot, err := f.adopt(ctx, first, time.Now())
	if err != nil {
		return nil, nil, err
	}
	return New(file.Cache, snapshot, f.current), snapshot.Root, nil
}

// A followedFile is read again whenever it has another version.
type followedFile struct {
	File
	known atomic.Pointer[checkedSnapshot]
}

type checkedSnapshot struct {
	*Snapshot
	// at is when the version was last looked up. It is zero once the version is gone.
	at time.Time
}

func (f *followedFile) current(ctx context.Context) (*Snapshot, error) {
	if known := f.known.Load(); f.TTL > 0 && !known.at.Before(f.Cache.PeriodStart(f.TTL)) {
		return known.Snapshot, nil
	}
	// The cache only makes callers share one lookup, so the value costs next to nothing.
	return cache.Fresh(ctx, f.Cache, f, f.TTL, func(ctx context.Context, _ *Snapshot) (*Snapshot, int64, error) {
		began := time.Now()
		file, err := f.Find(ctx)
		if err != nil {
			return nil, 0, err
		}
		snapshot, err := f.adopt(ctx, file, began)
		return snapshot, 0, err
	})
}

// adopt makes file, which was current at that time, the known version.
func (f *followedFile) adopt(ctx context.Context, file store.File, at time.Time) (*Snapshot, error) {
	info := file.Info()
	snapshot := &Snapshot{Version: info.Version, ModTime: info.ModTime, Access: info.Access}
	if known := f.known.Load(); known != nil && known.Version == info.Version {
		snapshot.Root = known.Root
	} else {
		root, err := f.Read(ctx, vfs.OnChange(file, func() { f.expire(info.Version) }))
		if err != nil {
			return nil, err
		}
		snapshot.Root = root
	}
	f.known.Store(&checkedSnapshot{snapshot, at})
	return snapshot, nil
}

// expire has the file looked up again, unless a version after that one is known already.
func (f *followedFile) expire(version string) {
	if known := f.known.Load(); known != nil && known.Version == version {
		f.known.CompareAndSwap(known, &checkedSnapshot{Snapshot: known.Snapshot})
		f.Cache.Forget(f)
	}
}

package hierarchy

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/store"
)

// A File is one that describes a hierarchy.
type File struct {
	// Find returns the file's current version. It is called once in each TTL, and again
	// as soon as a read finds that the file has changed.
	Find func(ctx context.Context) (store.File, error)
	// Read returns the root of one version, and reads no more than it needs for that.
	Read func(ctx context.Context, file store.File) (*Node, error)
	// ReadIsCheap lets the cache drop a small root, so that the trees of thousands of files
	// stay within the budget. Any other stays in memory for as long as the tree does.
	ReadIsCheap bool

	Cache *cache.Cache
	TTL   time.Duration
}

// Held returns the memory that a tree with that root holds outside the cache.
func (f File) Held(root *Node) int64 {
	const smallRoot = 8 << 20
	if f.ReadIsCheap && root.Size() <= min(smallRoot, f.Cache.Size()/8) {
		return 0
	}
	return root.Size()
}

// OfFile returns the tree of a file, whose version first was just found, and its first root.
func OfFile(ctx context.Context, file File, first store.File) (store.Dir, *Node, error) {
	f := &followedFile{File: file}
	snapshot, err := f.adopt(ctx, first, time.Now())
	if err != nil {
		return nil, nil, err
	}
	root, err := snapshot.root(ctx)
	if err != nil {
		return nil, nil, err
	}
	return New(file.Cache, snapshot, f.current), root, nil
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
		snapshot.Root, snapshot.loadRoot = known.Root, known.loadRoot
	} else if err := f.readRoot(ctx, snapshot, onChange(file, func() { f.expire(info.Version) })); err != nil {
		return nil, err
	}
	f.known.Store(&checkedSnapshot{snapshot, at})
	return snapshot, nil
}

type rootKey struct {
	file    *followedFile
	version string
}

// readRoot gives the snapshot of a file its root, or the way to it.
func (f *followedFile) readRoot(ctx context.Context, snapshot *Snapshot, file store.File) error {
	load := func(ctx context.Context) (*Node, error) {
		return cache.Load(ctx, f.Cache, cache.Index, rootKey{f, file.Info().Version}, func(ctx context.Context) (*Node, int64, error) {
			root, err := f.Read(ctx, file)
			if err != nil {
				return nil, 0, store.Required(err)
			}
			return root, root.Size(), nil
		})
	}
	read := load
	if !f.ReadIsCheap {
		read = func(ctx context.Context) (*Node, error) { return f.Read(ctx, file) }
	}
	root, err := read(ctx)
	switch {
	case err != nil:
		return err
	case f.Held(root) == 0:
		snapshot.loadRoot = load
	default:
		snapshot.Root = root
		f.Cache.Forget(rootKey{f, file.Info().Version})
	}
	return nil
}

// expire has the file looked up again, unless a version after that one is known already.
func (f *followedFile) expire(version string) {
	if known := f.known.Load(); known != nil && known.Version == version {
		f.known.CompareAndSwap(known, &checkedSnapshot{Snapshot: known.Snapshot})
		f.Cache.Forget(f)
	}
}

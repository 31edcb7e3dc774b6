// Package writeback makes the store and chunks views writable.
//
// Whatever is written goes to a journal first. A chunk of a sharded array waits
// there until its shard is packed. Metadata that grows an array waits until its
// chunks are stored (held.go). A temporary file never leaves the journal. Any other
// file is stored when its writer closes or renames it, so the store has the
// metadata of a new array before its chunks.
//
// Locks are taken in this order: a File's, Tree.structure, an object's turn,
// Tree.mu.
package writeback

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine/shards"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/vfs/standin"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/internal/writeback/notice"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// DefaultSize is what a zero [Options.Size] means.
const DefaultSize = 4 << 30

// Options configure a [Tree].
type Options struct {
	// View shows Source, and is the store view or the chunks view.
	Source, View store.Dir
	Place        Place
	// Origin is what the store's notices tell others to open for a replay.
	Origin notice.Origin
	// Inherited are journals of this source that are not at Place.
	Inherited []string
	// Size is how many bytes may be staged before writers wait for packing.
	Size int64
	// ShardShape chooses the shards of a new array, or returns nil for none.
	ShardShape func(path string, array *meta.Array) ([]int64, error)
	// DeleteGrace is how long a shard in a bucket may take to be deleted once it has
	// been emptied. Zero is for stores that enforce the condition of a delete.
	DeleteGrace time.Duration
	Cache       *cache.Cache
	Log         *slog.Logger
}

// chunksView is what the chunks view offers to a writer of its source.
type chunksView interface {
	Nearest(ctx context.Context, key string) (dir store.Dir, path string, _ *shards.Reader, _ error)
	Changed(path string)
	Recheck(ctx context.Context, path string) error
	ReadMetadataFrom(dirAt func(path string) store.Dir)
}

// A Tree is a writable view. It is its own top directory.
type Tree struct {
	*Dir
	Options
	chunks  chunksView // nil in the store view
	journal *journal.Journal
	v2      *standin.Memory
	notices notices

	// structure is held for writing while an array's metadata or path changes.
	structure sync.RWMutex
	// unlinked has, by path, the sharded arrays whose zarr.json was deleted. One that
	// comes back, as when an editor saves it, keeps its sharding.
	unlinked map[string]*meta.Array

	mu        sync.Mutex
	nodes     map[string]vfs.MutableNode // those that the client holds
	writing   map[*File]struct{}
	pending   map[string]*entry
	objects   map[objectKey]*object
	conflicts map[journal.ID]*entry
	made      map[string]bool // directories that the store may not show
	names     names           // of pending and made
	turns     map[objectKey]chan struct{}
	// exact has the arrays in which an empty directory of chunks must be made to exist.
	exact      map[string]bool
	recoveries []journal.Recovery

	// held is the history of the metadata that is held back, oldest first. After a
	// failure none of it is tried again before releaseRetry.
	held         []*version
	releaseRetry time.Time
	// setAside has the arrays that are known to have their zarr.json set aside.
	setAside map[string]bool
	// partials has zarr-python's temporary files, by the key that each is for.
	partials map[string]*entry

	// backpressure is held by the writer that is making room in a full stage.
	backpressure sync.Mutex
	allowance    atomic.Int64 // above Size, for what packing cannot free
	published    atomic.Int64
	closed       atomic.Bool
	wake         chan struct{}
	stop         func()
	closeOnce    func() error
}

// Open starts a journal, and replays those that dead owners left.
func Open(ctx context.Context, options Options) (*Tree, error) {
	if options.Size == 0 {
		options.Size = DefaultSize
	}
	t := &Tree{
		Options: options, unlinked: map[string]*meta.Array{}, nodes: map[string]vfs.MutableNode{}, writing: map[*File]struct{}{},
		pending: map[string]*entry{}, objects: map[objectKey]*object{}, conflicts: map[journal.ID]*entry{},
		made: map[string]bool{}, names: names{}, turns: map[objectKey]chan struct{}{}, wake: make(chan struct{}, 1),
		exact: map[string]bool{}, setAside: map[string]bool{}, partials: map[string]*entry{}, v2: new(standin.Memory),
	}
	t.Dir = &Dir{tree: t, modTime: options.View.Info().ModTime}
	t.notices.announced = map[string]bool{}
	t.closeOnce = sync.OnceValue(t.close)
	if view, ok := options.View.(chunksView); ok {
		t.chunks = view
		view.ReadMetadataFrom(t.currentMetadata)
	}
	var err error
	if t.journal, err = journal.Create(t.Place, t.Size); err != nil {
		return nil, fmt.Errorf("cannot stage writes in %s; choose another place with --stage-dir: %w", t.Place.Dir, err)
	}
	if t.journalIsInStore() {
		notice.ShareFolder(t.Place.Dir)
	}
	t.stop = every(journal.BeatInterval, nil, func(context.Context) { t.journal.Beat() })
	undecided, err := t.replay(ctx)
	if err != nil {
		t.stop()
		return nil, errors.Join(err, t.closeJournal())
	}
	stopBeating, stopFlushing := t.stop, every(time.Second, t.wake, t.flusher(undecided))
	stopUpkeep := every(noticeInterval, nil, t.noticeUpkeep())
	t.stop = func() {
		stopUpkeep()
		stopFlushing()
		stopBeating()
	}
	return t, nil
}

// every calls do at each interval, and when woken, until it is stopped.
func every(interval time.Duration, wake <-chan struct{}, do func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		ticker := time.NewTicker(interval)
		defer ticker.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			case <-wake:
			}
			do(ctx)
		}
	})
	return func() { cancel(); running.Wait() }
}

// Journal implements [vfs.MutableRoot].
func (t *Tree) Journal() string { return t.journal.Dir() }

// WatchStaged implements [vfs.Stager].
func (t *Tree) WatchStaged(watcher func(staged bool)) { t.journal.Watch(watcher) }

// Close implements [vfs.MutableRoot].
func (t *Tree) Close() error { return t.closeOnce() }

func (t *Tree) close() error {
	ctx := context.Background()
	t.flushClosed(ctx)
	t.closed.Store(true)
	t.structure.Lock() // so that nothing is on its way in
	t.settleUnrenamed()
	t.structure.Unlock()
	err := t.Publish(ctx, vfs.Unresolved)
	t.stop()
	return errors.Join(err, t.closeJournal())
}

// closeJournal leaves notices in the store for the changes that stay, and no others.
func (t *Tree) closeJournal() error {
	ctx := context.Background()
	if err := errors.Join(t.withdrawNotices(ctx), t.announceAll(ctx)); err != nil {
		t.Log.Error("updating the notices in the store failed", "error", err)
	}
	err := t.journal.Close()
	if t.journalIsInStore() {
		_ = os.Remove(t.Place.Dir) // unless others are using it
	}
	return err
}

// Stats are what `zarrfs status` says about writing.
type Stats struct {
	Journal      string `json:"journal"`
	JournalBytes int64  `json:"journal_bytes"`
	Limit        int64  `json:"limit"`
	Files        int    `json:"files"`
	Bytes        int64  `json:"bytes"`
	Conflicts    int    `json:"conflicts"`
	// Published counts the shards and other files that were stored.
	Published int64 `json:"published"`
}

// Stats returns the counters.
func (t *Tree) Stats() Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	stats := Stats{
		Journal: t.journal.Dir(), JournalBytes: t.journal.Size(), Limit: t.Size,
		Files: len(t.pending), Conflicts: len(t.conflicts), Published: t.published.Load(),
	}
	for _, e := range t.pending {
		stats.Bytes += e.size()
	}
	return stats
}

package writeback

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/internal/vfs/standin"
	"github.com/zarrfs/zarrfs/internal/view/chunkview"
	"github.com/zarrfs/zarrfs/internal/writeback/journal"
	"github.com/zarrfs/zarrfs/internal/writeback/notice"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// DefaultSize is what a zero [Options.Size] means.
const DefaultSize = 4 << 30

// ErrNoJournal says that no journal can be made at [Options.Place].
var ErrNoJournal = errors.New("cannot stage writes")

// Options configure a [Tree].
type Options struct {
	Source store.Dir
	// One of these is set, and is the view of Source to make writable. It has not been used yet.
	Chunks *chunkview.View
	Stored store.Dir
	// Decoded, unless nil, makes the tree show Chunks as Zarr v2: see v2show.go. It is the
	// read-only v2 view of Source, and serves the arrays whose codecs v2 lacks.
	Decoded store.Dir
	Place   Place
	// Origin is what the store's notices tell others to open for a replay.
	Origin notice.Origin
	// Inherited are journals of this source that are not at Place.
	Inherited []string
	// Size is how many bytes may be staged before writers wait for packing.
	Size int64
	// ShardShape chooses the shards of a new array, or returns nil for none.
	ShardShape func(path string, array *meta.Array) ([]int64, error)
	// RequestsShards, unless nil, reports whether the user has named the shape that ShardShape returns.
	RequestsShards func(path string, array *meta.Array) bool
	// UnusedFlags, unless nil, returns a warning for each setting that ShardShape has not needed.
	UnusedFlags func() []string
	// DeleteGrace is how long a shard in a bucket may take to be deleted once it has
	// been emptied. Zero is for stores that enforce the condition of a delete.
	DeleteGrace time.Duration
	Cache       *cache.Cache
	Log         *slog.Logger
}

// A Tree is a writable view. It is its own top directory.
type Tree struct {
	*Dir
	Options
	// view is the top directory of Chunks, or else Stored.
	view     store.Dir
	journal  *journal.Journal
	standIns *standin.Memory
	notices  notices

	// structure is held for writing while an array's metadata or path changes. It guards unlinked.
	structure sync.RWMutex
	// unlinked has, by path, the sharded arrays whose zarr.json was deleted. One that
	// comes back, as when an editor saves it, keeps its sharding.
	unlinked map[string]*meta.Array

	mu sync.Mutex // guards the fields down to recoveries

	// nodes are the files and directories that the client knows, by key.
	nodes map[string]vfs.MutableNode
	// writing has the files that are open for writing.
	writing map[*File]struct{}
	// madeDirs are directories that the store may not show, since they are empty.
	madeDirs map[string]bool
	// children says which directories lead to the keys of pending and madeDirs.
	children childCounts
	// exactFrom says from when on an array's phantom directories are hidden: see griddirs.go.
	exactFrom map[string]time.Time
	// setAside has the arrays that are known to have their zarr.json set aside.
	setAside map[string]bool

	// pending has the latest staged change to each key.
	pending map[string]*entry
	// objects has those of pending that wait to be published, by their file in the store.
	objects map[objectKey]*object
	// objectLocks has a channel for each object that is locked. Unlocking closes it.
	objectLocks map[objectKey]chan struct{}
	// partials has zarr-python's temporary files in pending, by the key that each is for.
	partials map[string]*entry
	// held is the history of the metadata that is held back, oldest first. After a
	// failure none of it is tried again before releaseRetry.
	held         []*version
	releaseRetry time.Time
	// metadataStamps has the stamp of each array's zarr.json, while chunks are staged for it.
	metadataStamps map[string]string
	// packing has the keys in pending that wait for loose chunks to be packed: see loose.go.
	packing map[string]bool
	// v2Written has the metadata that was written to the v2 view, by its node's path.
	v2Written map[string]v2Form
	// warnings are about arrays that lack the shards that were asked for.
	warnings []string
	// conflicts are in the journal, but not in pending.
	conflicts  map[journal.ID]*entry
	recoveries []journal.Recovery

	// backpressure is held by the writer that is making room in a full stage.
	backpressure sync.Mutex
	// allowance is how far the journal may exceed Size, for what packing cannot free.
	allowance atomic.Int64
	published atomic.Int64
	closed    atomic.Bool
	// wake makes the flusher look at once.
	wake           chan struct{}
	stopBackground func()
	closeOnce      func() error
}

func newTree(options Options) *Tree {
	t := &Tree{
		Options:        options,
		standIns:       new(standin.Memory),
		notices:        notices{announced: map[string]bool{}, pins: map[string]int{}},
		unlinked:       map[string]*meta.Array{},
		nodes:          map[string]vfs.MutableNode{},
		writing:        map[*File]struct{}{},
		madeDirs:       map[string]bool{},
		children:       childCounts{},
		exactFrom:      map[string]time.Time{},
		setAside:       map[string]bool{},
		pending:        map[string]*entry{},
		objects:        map[objectKey]*object{},
		objectLocks:    map[objectKey]chan struct{}{},
		partials:       map[string]*entry{},
		metadataStamps: map[string]string{},
		v2Written:      map[string]v2Form{},
		packing:        map[string]bool{},
		conflicts:      map[journal.ID]*entry{},
		wake:           make(chan struct{}, 1),
	}
	t.Size = cmp.Or(t.Size, DefaultSize)
	t.Source = &coherentSource{vfs.Forward{Dir: options.Source}, t}
	t.closeOnce = sync.OnceValue(t.close)
	t.view = t.Stored
	if t.Chunks != nil {
		t.view = t.Chunks.Root()
		t.Chunks.ReadMetadataFrom(t.currentMetadata)
	}
	t.Dir = &Dir{tree: t, modTime: t.view.Info().ModTime}
	return t
}

// Open starts a journal, and replays those that dead owners left.
func Open(ctx context.Context, options Options) (*Tree, error) {
	t := newTree(options)
	var err error
	if t.journal, err = journal.Create(t.Place, t.Size); err != nil {
		return nil, fmt.Errorf("%w in %s: %w", ErrNoJournal, t.Place.Dir, err)
	}
	if t.journalIsInStore() {
		notice.ShareFolder(t.Place.Dir)
	}
	stopBeating := every(journal.BeatInterval, nil, func(context.Context) { t.journal.Beat() })
	undecided, err := t.replay(ctx)
	if err != nil {
		stopBeating()
		return nil, errors.Join(err, t.closeJournal())
	}
	stopFlushing := every(time.Second, t.wake, t.flusher(undecided))
	stopUpkeep := every(noticeInterval, nil, t.noticeUpkeep())
	t.stopBackground = func() {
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
	return func() {
		cancel()
		running.Wait()
	}
}

// Journal implements [vfs.MutableRoot].
func (t *Tree) Journal() string { return t.journal.Dir() }

// WatchStaged implements [vfs.Stager].
func (t *Tree) WatchStaged(watcher func(staged bool)) { t.journal.Watch(watcher) }

// Close implements [vfs.MutableRoot].
func (t *Tree) Close() error { return t.closeOnce() }

func (t *Tree) close() error {
	ctx := context.Background()
	saveErr := t.saveEmptyFiles(ctx)
	t.closed.Store(true)
	t.structure.Lock() // which waits for the writes that are under way
	t.settleUnrenamed()
	t.structure.Unlock()
	err := t.Publish(ctx, vfs.Unresolved)
	t.stopBackground()
	for _, warning := range t.unusedFlags() {
		t.Log.Warn(warning)
	}
	return errors.Join(saveErr, err, t.closeJournal())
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
	// Warnings say where the sharding flags have had no effect so far.
	Warnings []string `json:"warnings,omitempty"`
}

// Stats returns the counters.
func (t *Tree) Stats() Stats {
	t.mu.Lock()
	defer t.mu.Unlock()
	stats := Stats{
		Journal: t.journal.Dir(), JournalBytes: t.journal.Size(), Limit: t.Size,
		Files: len(t.pending), Conflicts: len(t.conflicts), Published: t.published.Load(),
		Warnings: slices.Concat(t.warnings, t.unusedFlags()),
	}
	for _, e := range t.pending {
		stats.Bytes += e.size()
	}
	return stats
}

// Package session puts a source, a cache and a view together, as every command
// needs them.
package session

import (
	"context"
	"io"
	"log/slog"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/session/logs"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/writeback"
	"github.com/zarrfs/zarrfs/store"
)

const (
	localTTL  = time.Second
	remoteTTL = time.Minute
	// ttlPerJoined keeps a mount from spending its time on asking joined stores for changes.
	ttlPerJoined = 10 * time.Millisecond
)

// Options are what users can say about a tree.
type Options struct {
	Source string
	// format is that of the label which [Connect] has cut from Source.
	format string
	Attach []string
	// Concat is [source.Options.Concat]. Selection then chooses the arrays to join.
	Concat string
	// Revision and Pins are those of [source.Options].
	Revision string
	Pins     source.Pins
	// Follow is [source.Options.Follow].
	Follow []string
	View   string
	// Formats and Selection narrow the views that decode.
	Formats   []string
	Selection selection.Flags
	Cache     cache.Options
	// Writing, unless nil, makes a mount writable. StageDir is where its journal
	// goes, and where others are looked for, beside the usual places.
	Writing  *Writing
	StageDir string
	// Remote holds the user's settings for remote stores. [Connect] fills in the cache,
	// source, TTL and log.
	Remote remote.Options
	// TTL is how stale an answer may be. Nil means a default that suits the source.
	TTL *time.Duration
	Log *logs.Log
	// Observe is passed on in [source.Options].
	Observe func(root, path string, access store.Access)
}

// A Tree is an opened source in one view.
type Tree struct {
	Root    store.Dir
	Source  *source.Source
	Cache   *cache.Cache
	Remote  *remote.Opener
	Options Options
	// Stage is Root, once the tree is mounted for writing.
	Stage *writeback.Tree
	TTL   time.Duration
}

// Open opens a source. It reads no chunk and walks no tree.
func Open(ctx context.Context, options Options) (*Tree, error) {
	t, err := Connect(options)
	if err != nil {
		return nil, err
	}
	if err = t.openSource(ctx); err == nil {
		t.Root, err = t.View(ctx, options.View)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Connect returns a tree with only its Cache and Remote, for a command that has no source.
func Connect(given Options) (_ *Tree, err error) {
	t := &Tree{Options: given}
	if rest, format := location.CutFormat(given.Source); format != "" {
		t.Options.Source, t.Options.format = rest, format
	}
	t.Cache = cache.New(given.Cache)
	t.TTL = remoteTTL
	if t.Options.TTL != nil {
		t.TTL = *t.Options.TTL
	}
	options := t.Options.Remote
	options.Cache, options.Source, options.TTL, options.Log = t.Cache, t.Options.Source, t.LayerTTL(), t.Options.Log.Logger
	options.CacheDir, options.CacheDirSize = t.Options.Cache.Dir, t.Options.Cache.DirSize
	if t.Remote, err = remote.New(options); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Close releases the caches.
func (t *Tree) Close() {
	t.Cache.Close()
	if t.Remote == nil {
		return
	}
	if err := t.Remote.Close(); err != nil {
		t.Options.Log.Warn("closing the disk cache failed", "error", err)
	}
}

// Name returns the source without any secrets.
func (t *Tree) Name() string { return location.Location(t.Options.Source).String() }

// KernelTTL is the kernel's half of the TTL. The kernel keeps an answer that long
// however old the answer already was, so the shares of all layers must add up to the
// TTL. It is divided only here and in [Tree.LayerTTL].
func (t *Tree) KernelTTL() time.Duration { return t.TTL / 2 }

// LayerTTL is the TTL of the source, the view and all between them. Their values expire
// together (see [cache.Cache.PeriodStart]), and so take one quarter in all. The last
// quarter is for a backend's memory of directories, which has a clock of its own.
func (t *Tree) LayerTTL() time.Duration { return t.TTL / 4 }

func (t *Tree) openSource(ctx context.Context) error {
	if t.Options.TTL == nil && !location.Location(t.Options.Source).IsURL() && !source.FollowsURL(t.Options.Follow) {
		t.TTL = localTTL
	}
	if err := t.load(ctx); err != nil {
		return err
	}
	// Only now is it known whether a layout file names remote parts, or a pattern very many.
	if suited := defaultTTL(t.Source); t.Options.TTL == nil && suited > t.TTL {
		t.TTL = suited
		if err := t.load(ctx); err != nil {
			return err
		}
	}
	return t.Source.Check(ctx)
}

func defaultTTL(s *source.Source) time.Duration {
	if s.Remote {
		return remoteTTL
	}
	return min(max(localTTL, time.Duration(s.Joined)*ttlPerJoined), remoteTTL)
}

func (t *Tree) load(ctx context.Context) (err error) {
	options := source.Options{
		Cache: t.Cache, TTL: t.LayerTTL(), Format: t.Options.format, Attach: t.Options.Attach, Remote: t.Remote.Open, WrapLocal: t.Remote.WrapLocal,
		Concat: t.Options.Concat, ConcatArrays: t.Options.Selection.Arrays,
		Follow: t.Options.Follow, RemoteTargets: t.Remote.Targets, Bill: t.Remote.Bill,
		Revision: t.Options.Revision, Pins: t.Options.Pins,
		Observe: t.Options.Observe, OpenArchives: t.Options.View != StoreView, Log: t.Options.Log.Logger,
	}
	if t.Options.Writing != nil {
		options.Remote, options.Create = t.openOrCreate, t.Remote.Create
	}
	t.Source, err = source.Load(ctx, t.Options.Source, options)
	return err
}

// Reopen opens the source again, with nothing cached, to see it as it is now. A repository
// stays on its snapshot.
func (t *Tree) Reopen(ctx context.Context) (*Tree, error) {
	options := t.Options
	options.Pins = append(t.Source.Pins(), options.Pins...)
	options.Cache.Dir, options.Remote.CacheLocal = "", false
	options.Log = logs.New(io.Discard, "text") // any warnings have been given
	return Open(ctx, options)
}

// Load opens another source as the tree's own was opened.
func (t *Tree) Load(ctx context.Context, at location.Location) (*source.Source, error) {
	return source.Load(ctx, string(at), source.Options{Cache: t.Cache, TTL: t.LayerTTL(), Remote: t.Remote.Open})
}

// LoadWith is [Tree.Load] for the source of another process, whose warnings are not this one's.
func (t *Tree) LoadWith(ctx context.Context, at location.Location, flags source.Flags) (*source.Source, error) {
	return source.Load(ctx, string(at), source.Options{
		Cache: t.Cache, TTL: t.LayerTTL(), Remote: t.Remote.Open, RemoteTargets: t.Remote.Targets, Log: slog.New(slog.DiscardHandler),
		Attach: flags.Attach, Concat: flags.Concat, Revision: flags.Revision, Follow: flags.Follow,
	})
}

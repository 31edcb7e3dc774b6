// Package zarrfs is where a Go program starts: it opens a SOURCE as the zarrfs
// command does, and serves or copies any tree.
//
// A source, a composite, a set of generated arrays and a view are all a
// [store.Dir], so the packages of this module combine freely:
//
//   - store/... are the backends and composites, and store/storetest tests a new one.
//   - view/chunks, view/v2, view/files and view/stored each turn a tree into another.
//   - mount puts a tree at a directory.
//   - zarr reads and writes regions of arrays, zarr/generate computes arrays, and
//     zarr/convert changes their chunks, shards and codecs.
package zarrfs

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/session"
	"github.com/zarrfs/zarrfs/internal/session/logs"
	"github.com/zarrfs/zarrfs/internal/source/backend"
	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/store"
)

// Options say how sources are reached. They mean what the command's flags of the
// same names do, and have the same defaults.
type Options struct {
	// Concat makes the source a pattern or a folder of stores, joined along that dimension.
	Concat string
	// Revision chooses the commit of an Icechunk repository: "branch.NAME", "tag.NAME" or a snapshot's id.
	Revision string
	// Follow lists where references may lead, each as PREFIX or PREFIX=LOCATION.
	Follow []string
	// Cache is --cache-size, --cache-dir and --cache-dir-size.
	Cache      cache.Options
	CacheLocal bool
	// TTL, unless nil, is the time within which changes to the source show.
	TTL       *time.Duration
	Anonymous bool
	// RequesterPays pays for requests to S3 and GCS, and Google bills BillingProject if that is given.
	RequesterPays  bool
	BillingProject string
	// Headers are of the form "Name: value".
	Headers      []string
	Timeout      time.Duration
	AbsentStatus []int
	// OpenArchives shows x.zarr.zip in a folder as the directory x.zarr, as the
	// command does in every view but "store".
	OpenArchives bool
	// Log hears of trouble that fails no call. Nil means [slog.Default].
	Log *slog.Logger
}

func (o Options) forTree(source string) session.Options {
	view := session.StoreView
	if o.OpenArchives {
		view = session.ChunksView
	}
	return session.Options{
		Source: source, Concat: o.Concat, Revision: o.Revision, Follow: o.Follow, View: view, Cache: o.Cache, TTL: o.TTL,
		Remote: remote.Options{
			Anonymous: o.Anonymous, Headers: o.Headers, Timeout: o.Timeout, AbsentStatus: o.AbsentStatus, CacheLocal: o.CacheLocal,
			Billing: backend.Billing{RequesterPays: o.RequesterPays, Project: o.BillingProject}, StrictConditions: true,
		},
		Log: logs.Over(cmp.Or(o.Log, slog.Default()).Handler()),
	}
}

// A Source is an opened SOURCE.
type Source struct {
	tree *session.Tree
	root store.Dir
}

// Open opens a directory, a zip, a layout file or a shardedstore configuration,
// here or at an http, https, s3, gs or az URL. It reads no chunk and walks no tree.
func Open(ctx context.Context, source string, options Options) (*Source, error) {
	t, err := session.Open(ctx, options.forTree(source))
	if err != nil {
		return nil, err
	}
	t.WarnOfJournalsNear(ctx)
	return &Source{t, t.Source.RootWithOrigins()}, nil
}

// Root returns the keys as they are stored. Directories and buckets can be
// written through it, with [store.Put].
func (s *Source) Root() store.Dir { return s.root }

// Cache returns the memory budget, which views and arrays of the source should share.
func (s *Source) Cache() *cache.Cache { return s.tree.Cache }

// LayerTTL returns the TTL to give a view, an array or a mount of the source. It
// is a share of [Options.TTL], since the kernel adds to the age of what they keep.
func (s *Source) LayerTTL() time.Duration { return s.tree.LayerTTL() }

// Close releases the caches. Nothing that came from the source may be used after it.
func (s *Source) Close() { s.tree.Close() }

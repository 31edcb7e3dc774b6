// Package v2 is the "v2" view: any hierarchy appears as the plainest Zarr v2
// there is. Its arrays are uncompressed, little-endian and in C order, and have
// every chunk. Its groups have consolidated metadata.
package v2

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/view/describe"
	"github.com/zarrfs/zarrfs/store"
)

// Options configure the view.
type Options struct {
	// Cache is the memory budget. It is required.
	Cache *cache.Cache
	// TTL is how long metadata and decoded chunks are used without a check.
	TTL time.Duration
	// Log is told once of each thing that cannot be shown. Nil means [slog.Default].
	Log *slog.Logger
	// Arrays are the paths or globs of the arrays to show. None means all.
	// Slices are windows on dimensions, such as "time=0:365,lat=100:".
	// Select are windows by coordinate values, such as "time=1990:2019,level=500".
	// Chunks are chunk shapes, such as "time=1,lat=-1", "1,512" or "path=1,-1".
	Arrays, Slices, Select, Chunks []string
}

// New returns the view of source. It reads only what it takes to check the selection.
func New(ctx context.Context, source store.Dir, options Options) (store.Dir, error) {
	nodes := catalog.New(source, options.Cache, options.TTL)
	chosen, err := selection.Resolve(nodes.AcceptRecent(ctx), selection.Source{Root: source, Cache: options.Cache, TTL: options.TTL, Growing: true},
		selection.Flags{Arrays: options.Arrays, Slices: options.Slices, Select: options.Select, Chunks: options.Chunks})
	if err != nil {
		return nil, err
	}
	options.Log = cmp.Or(options.Log, slog.Default())
	for _, note := range chosen.Notes() {
		options.Log.Warn(note)
	}
	v := &view{
		Options: options, source: source, catalog: nodes, selection: chosen, account: options.Cache.NewAccount(),
		id: rand.Text(), started: time.Now(), notes: describe.NewLog(options.Log),
	}
	return &dir{view: v}, nil
}

type view struct {
	Options
	source    store.Dir
	catalog   *catalog.Catalog
	selection *selection.Selection
	account   *cache.Account // of all its arrays
	// id sets the versions of the view's chunks apart from those of other views.
	id      string
	started time.Time
	notes   *describe.Log
}

// Package chunks is the "chunks" view: each sharded array appears as an
// unsharded one, with a file for every innermost chunk that is stored. Nothing
// is decoded, and everything else passes through.
package chunks

import (
	"log/slog"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/view/chunkview"
	"github.com/zarrfs/zarrfs/store"
)

// Options configure the view.
type Options struct {
	// Cache is the memory budget. It is required.
	Cache *cache.Cache
	// TTL is how long metadata and shard indexes are used without a check.
	TTL time.Duration
	// Log is told of arrays that are shown as stored. Nil means [slog.Default].
	Log *slog.Logger
}

// New returns the view of source.
func New(source store.Dir, options Options) store.Dir {
	return chunkview.New(source, chunkview.Options(options)).Root()
}

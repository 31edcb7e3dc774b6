package engine

import (
	"context"
	"errors"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// maxUnread is how many objects one call of [RecheckUnread] asks about, at most.
const maxUnread = 64

// RecheckUnread ends the generations of small arrays in which an object that was
// not read has been written. No reader has old values of those, but a program may
// be watching the file's time. It asks about each array once in a TTL.
func RecheckUnread(ctx context.Context, generations []Generation) {
	type check struct {
		Generation
		key   string
		since time.Time
	}
	var checks []check
	for _, g := range generations {
		keys, since := g.table.unreadKeys(maxUnread - len(checks))
		for _, key := range keys {
			checks = append(checks, check{g, key, since})
		}
	}
	ctx, cancel := context.WithTimeout(ctx, maxRecheckTime)
	defer cancel()
	_ = parallel.Slice(ctx, parallel.Requests, checks, func(ctx context.Context, c check) error { // a read reports a failure
		file, err := store.Stat(ctx, c.table.dir, c.key)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
		// A time in the future would end every generation.
		if written := later(file.Info().ModTime, file.Info().ChangeTime); written.After(c.since) && !written.After(time.Now()) {
			c.end()
		}
		return nil
	})
}

// unreadKeys returns the objects that the current generation has not read, and
// when it began. It returns none if the array has more than limit objects, or if
// it returned them within the TTL.
func (t *chunkTable) unreadKeys(limit int) (keys []string, since time.Time) {
	counts := t.meta.Grid().Counts()
	if t.dir == nil || grid.Product(counts...) > int64(limit) {
		return nil, since
	}
	w := &t.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	if t.TTL > 0 && max(w.began, w.unreadAskedAt) >= t.periodStart() {
		return nil, since
	}
	w.unreadAskedAt = t.now()
	for cell := range grid.Whole(counts).Points() {
		if known, found := w.objects[grid.Ravel(cell, counts)]; !found || known.generation != w.generation.Load() {
			keys = append(keys, t.meta.Keys.Format(cell))
		}
	}
	return keys, later(t.epoch, w.changed)
}

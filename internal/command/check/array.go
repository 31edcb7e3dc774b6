package check

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/store"
)

// An arrayCheck is the check of one array.
type arrayCheck struct {
	*checker
	path   string
	array  *engine.Array
	digest *digest
	chunks atomic.Int64
	failed atomic.Bool
}

func (a *arrayCheck) failKey(key string, why error) {
	a.failed.Store(true)
	a.fail(store.Join(a.path, key), why)
}

// objects yields the array's chunks or shards, and reports its other keys.
func (a *arrayCheck) objects(ctx context.Context, found catalog.Found) iter.Seq[catalog.Stored] {
	return func(yield func(catalog.Stored) bool) {
		for stored, err := range storedKeys(ctx, found) {
			switch {
			case err != nil:
				a.failKey(stored.Key, err)
			case stored.Index == nil:
				a.noteFile(a.path, stored.Key)
			case !yield(stored):
				return
			}
		}
	}
}

func (a *arrayCheck) checkObject(ctx context.Context, object catalog.Stored) error {
	metadata := a.array.Metadata()
	var damage damage
	var done atomic.Int64
	err := a.array.VisitObject(ctx, object.Index, func(index []int64, values engine.Values, err error) {
		if err != nil {
			damage.add(index, err)
			return
		}
		a.digest.add(index, values)
		a.chunks.Add(1)
		bytes := weight(metadata, a.array.ChunkGrid().Clipped(index))
		done.Add(bytes)
		a.Progress.Add(bytes)
	})
	a.Progress.Add(weight(metadata, metadata.Grid().Clipped(object.Index)) - done.Load())
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil:
		a.failKey(object.Key, err)
	case damage.count == 1:
		a.failKey(object.Key, damage.first)
	case damage.count > 1:
		a.failKey(object.Key, fmt.Errorf("%d of its chunks fail, first %w", damage.count, damage.first))
	}
	return nil
}

// damage sums up the failed chunks of one object.
type damage struct {
	mu    sync.Mutex
	count int
	index []int64
	first error
}

func (d *damage) add(index []int64, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.count++
	if d.count == 1 || slices.Compare(index, d.index) < 0 {
		d.index, d.first = index, err
	}
}

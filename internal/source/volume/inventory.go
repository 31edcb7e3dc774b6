package volume

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

const (
	// leastSurveyed is the number of chunks from which it pays to find out which are stored.
	leastSurveyed = 1 << 12
	// mostSurveyed is the number of stored chunks at which a survey gives up.
	mostSurveyed = 1 << 16
	// MaxSurveyRequests is how many directories or indexes a [Survey] may read.
	MaxSurveyRequests = 1 << 14
	// surveyRest is how many times its own duration a survey is good for. A walk lists
	// thousands of directories, and must not begin a new survey for each.
	surveyRest = 20
)

// ErrTooMany ends a [Survey] that would take too long.
var ErrTooMany = fmt.Errorf("there are too many chunks: %w", store.ErrUnlistable)

// A Survey calls found with the index of every stored chunk, in any order and from any
// goroutine. It stops at the first error, and must fail if it may have missed a chunk.
type Survey func(ctx context.Context, found func(index []int64) error) error

// An inventory lists the stored chunks of a sparse array, so that `convert`, `copy` and `check`
// take time for those and not for the whole grid. Neither format keeps its chunks in
// the order of Zarr's directories, so it finds them all at once.
//
// It only shortens listings. Every chunk of the grid can be looked up, listed or not.
type inventory struct {
	Options
	survey Survey
	counts []int64
	// took is the duration of the last survey.
	took atomic.Int64
}

// A stock is the result of a survey.
type stock struct {
	// positions are sorted places in the C order of the grid. They count only if complete is set.
	positions []int64
	complete  bool
}

// list implements ListStored of [virtual.Spec].
func (v *inventory) list(ctx context.Context, leading []int64) iter.Seq2[[]int64, error] {
	return func(yield func([]int64, error) bool) {
		oldest := v.Cache.PeriodStart(v.TTL).Add(-surveyRest * time.Duration(v.took.Load()))
		s, err := cache.FreshSince(ctx, v.Cache, v, oldest, v.take)
		if err == nil && !s.complete {
			err = store.ErrUnlistable
		}
		if err != nil {
			yield(nil, err)
			return
		}
		span := grid.Product(v.counts[len(leading):]...)
		start := grid.Ravel(leading, v.counts[:len(leading)]) * span
		first, _ := slices.BinarySearch(s.positions, start)
		for _, position := range s.positions[first:] {
			if position >= start+span || !yield(grid.Unravel(position, v.counts), nil) {
				return
			}
		}
	}
}

// take makes a survey. If that fails the whole grid is listed, and reading meets the failure.
func (v *inventory) take(ctx context.Context, previous *stock) (*stock, int64, error) {
	if previous != nil && !previous.complete {
		return previous, 0, nil // listing the whole grid is never wrong
	}
	var mu sync.Mutex
	var positions []int64
	began, room := time.Now(), mostSurveyed
	err := v.survey(ctx, func(index []int64) error {
		mu.Lock()
		defer mu.Unlock()
		room--
		if room < 0 {
			return ErrTooMany
		}
		if grid.Within(index, v.counts) {
			positions = append(positions, grid.Ravel(index, v.counts))
		}
		return nil
	})
	v.took.Store(int64(time.Since(began)))
	if err != nil {
		return &stock{}, 0, ctx.Err()
	}
	slices.Sort(positions)
	return &stock{slices.Compact(positions), true}, int64(8 * cap(positions)), nil
}

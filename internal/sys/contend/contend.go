// Package contend repeats work on a key that other writers change too.
package contend

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/zarrfs/zarrfs/store"
)

// mostTurns is the longest pause, in units of the time that an attempt took.
const mostTurns = 8

// Retry calls do, at most that often, for as long as another writer comes in
// between. It pauses for a random time, so that rivals fall out of step.
func Retry(ctx context.Context, attempts int, do func() error) error {
	for attempt := 1; ; attempt++ {
		began := time.Now()
		err := do()
		if attempt >= attempts || !errors.Is(err, store.ErrConflict) && !errors.Is(err, store.ErrChanged) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rand.N(time.Duration(min(attempt, mostTurns))*time.Since(began) + time.Millisecond)):
		}
	}
}

// Current returns the version of key that a change starts from, or nil if there is none.
func Current(ctx context.Context, dir store.Dir, key string) (store.File, error) {
	file, err := store.Stat(ctx, dir, key)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	}
	return file, err
}

// Unchanged is the condition that a key still holds that version, or nil for none.
func Unchanged(stored store.File) store.Condition {
	if stored == nil {
		return store.Condition{Absent: true}
	}
	return store.Condition{Version: stored.Info().Version}
}

package store

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"
)

const (
	readAttempts = 5
	// writeAttempts is high because each failure is another writer's success.
	writeAttempts = 1000
	// longestPause bounds the pause between attempts, as a multiple of the time that the
	// last attempt took.
	longestPause = 8
)

// RetryRead calls read again, a few times at most, while it returns
// [ErrChanged]. Each call must look its files up again.
func RetryRead(ctx context.Context, read func() error) error {
	return retry(ctx, readAttempts, read, func(err error) bool { return errors.Is(err, ErrChanged) })
}

// RetryWrite calls update, which reads a key and writes it under a [Condition],
// again while another writer comes in between.
func RetryWrite(ctx context.Context, update func() error) error {
	return retry(ctx, writeAttempts, update, func(err error) bool { return errors.Is(err, ErrConflict) || errors.Is(err, ErrChanged) })
}

// retry pauses for a random time between attempts, so that rivals fall out of
// step. The first attempt is not timed, since it is nearly always the only one.
func retry(ctx context.Context, attempts int, do func() error, isRace func(error) bool) error {
	err := do()
	var took time.Duration
	for attempt := 1; err != nil && attempt < attempts && isRace(err); attempt++ {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rand.N(time.Duration(min(attempt, longestPause))*took + time.Millisecond)):
		}
		began := time.Now()
		err = do()
		took = time.Since(began)
	}
	return err
}

// Current is [Stat] for a key that is about to be changed. It returns nil, and no
// error, if the key is absent.
func Current(ctx context.Context, dir Dir, key string) (File, error) {
	file, err := Stat(ctx, dir, key)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return file, err
}

// Unchanged returns the condition that a key still holds what [Current] returned.
func Unchanged(current File) Condition {
	if current == nil {
		return Condition{Absent: true}
	}
	return Condition{Version: current.Info().Version}
}

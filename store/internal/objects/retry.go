package objects

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/zarrfs/zarrfs/store"
)

const (
	maxAttempts = 8
	// maxStalls is lower, because each one costs a whole timeout.
	maxStalls  = 3
	firstPause = 50 * time.Millisecond
	maxPause   = 5 * time.Second
	// throttleTime is how long a server may ask for fewer requests, however many
	// attempts that takes. S3 needs tens of seconds to scale up for a busy prefix.
	throttleTime = time.Minute
)

// retryBudget counts the failures of one request.
type retryBudget struct {
	faults, stalls int
	throttledSince time.Time
}

// spend notes a transient error, and reports whether to try again.
func (r *retryBudget) spend(err error) bool {
	if StatusOf(err).Throttled {
		if r.throttledSince.IsZero() {
			r.throttledSince = time.Now()
		}
		return time.Since(r.throttledSince) < throttleTime
	}
	r.faults++
	if fault, ok := errors.AsType[*transientError](err); ok && fault.stalled {
		r.stalls++
	}
	return r.faults < maxAttempts && r.stalls < maxStalls
}

// retry calls attempt until it succeeds, fails for good or has failed too
// often. The error names key.
func (b *Bucket) retry(ctx context.Context, key string, attempt func() error) error {
	var budget retryBudget
	backoff := firstPause
	for tries := 1; ctx.Err() == nil; tries++ {
		err := attempt()
		if err == nil || errors.Is(err, store.ErrNotFound) {
			return err
		}
		if ctx.Err() != nil {
			break
		}
		if !IsTransient(err) {
			return fmt.Errorf("%s: %w", b.url(key), err)
		}
		if !budget.spend(err) {
			return fmt.Errorf("%s: gave up after %d attempts: %w", b.url(key), tries, err)
		}
		b.session.Counters.Retries.Add(1)
		b.session.Log.Debug("retrying", "url", b.url(key), "attempt", tries, "error", err)
		pause := max(backoff/2+rand.N(backoff/2), StatusOf(err).RetryAfter)
		backoff = min(2*backoff, maxPause)
		select {
		case <-time.After(min(pause, b.session.Timeout)):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// count adds err to the session's error counter and returns it. Ordinary answers, such
// as an absent key, and cancellations are not counted.
func (b *Bucket) count(ctx context.Context, err error) error {
	answers := []error{store.ErrNotFound, store.ErrChanged, store.ErrConflict, store.ErrUnlistable}
	for _, answer := range answers {
		if errors.Is(err, answer) {
			return err
		}
	}
	if err != nil && ctx.Err() == nil {
		b.session.Counters.Errors.Add(1)
	}
	return err
}

package store

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
)

func TestOnlyRacesAreRetried(t *testing.T) {
	broken := errors.New("broken")
	for _, c := range []struct {
		name  string
		retry func(context.Context, func() error) error
		err   error
		calls int
	}{
		{"read", RetryRead, nil, 1}, {"read", RetryRead, broken, 1}, {"read", RetryRead, ErrConflict, 1},
		{"read", RetryRead, fmt.Errorf("c/0: %w", ErrChanged), readAttempts},
		{"write", RetryWrite, broken, 1}, {"write", RetryWrite, ErrChanged, writeAttempts}, {"write", RetryWrite, ErrConflict, writeAttempts},
	} {
		synctest.Test(t, func(t *testing.T) {
			calls := 0
			err := c.retry(t.Context(), func() error { calls++; return c.err })
			if !errors.Is(err, c.err) || calls != c.calls {
				t.Errorf("a %s that returns %v: %d calls and %v, want %d calls", c.name, c.err, calls, err, c.calls)
			}
		})
	}
}

func TestRetryingEndsWithSuccessOrCancellation(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		results := []error{ErrConflict, ErrChanged, nil, ErrConflict}
		err := RetryWrite(t.Context(), func() error {
			result := results[0]
			results = results[1:]
			return result
		})
		if err != nil || len(results) != 1 {
			t.Errorf("%v, with %d results left", err, len(results))
		}
		ctx, cancel := context.WithCancel(t.Context())
		if err := RetryWrite(ctx, func() error { cancel(); return ErrConflict }); !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
}

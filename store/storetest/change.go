package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/zarrfs/zarrfs/store"
)

// RunChange checks that one version never stands for two contents. It reads the
// file at key, and calls change, after which dir must show other bytes there. The
// best change keeps the size. A dir with a TTL needs one of zero.
func RunChange(t *testing.T, dir store.Dir, key string, change func() error) {
	t.Helper()
	if err := checkChange(t.Context(), dir, key, change); err != nil {
		t.Errorf("%s: %v", key, err)
	}
}

func checkChange(ctx context.Context, dir store.Dir, key string, change func() error) error {
	const limit = 1 << 30
	old, before, err := store.ReadFile(ctx, dir, key, limit)
	if err != nil {
		return err
	}
	oldVersion := old.Info().Version
	if err := change(); err != nil {
		return err
	}
	current, after, err := store.ReadFile(ctx, dir, key, limit)
	switch {
	case err != nil:
		return err
	case bytes.Equal(before, after):
		return errors.New("the change does not show")
	case current.Info().Version == oldVersion:
		return fmt.Errorf("the bytes have changed, but the version is still %q", oldVersion)
	}
	again, err := store.ReadRange(ctx, old, store.Range{Length: limit})
	if errors.Is(err, store.ErrChanged) || err == nil && bytes.Equal(again, before) {
		return nil
	}
	return errors.Join(errors.New("the old version gives neither its own bytes nor store.ErrChanged"), err)
}

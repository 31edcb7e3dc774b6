package storetest

import (
	"errors"
	"io"
	"testing"

	"github.com/zarrfs/zarrfs/store"
)

// RunWriter checks [store.Writer] on a dir that starts out empty.
func RunWriter(t *testing.T, dir store.Dir) {
	t.Helper()
	ctx := t.Context()
	expect := func(step string, err, want error) {
		t.Helper()
		if !errors.Is(err, want) {
			t.Fatalf("%s: %v, want %v", step, err, want)
		}
	}
	want := Sample()
	for key, data := range want {
		expect("create "+key, store.PutBytes(ctx, dir, key, store.Condition{Absent: true}, data), nil)
	}

	const key = "a/c/0/0"
	old, err := store.Stat(ctx, dir, key)
	expect("stat", err, nil)
	unchanged := store.Condition{Version: old.Info().Version}
	expect("create again", store.PutBytes(ctx, dir, key, store.Condition{Absent: true}, []byte("x")), store.ErrConflict)
	broken := errors.New("the producer failed")
	expect("failed write", store.Put(ctx, dir, key, store.Condition{}, func(w io.Writer) error {
		_, _ = w.Write([]byte("half"))
		return broken
	}), broken)
	expect("replace", store.PutBytes(ctx, dir, key, unchanged, []byte("later")), nil)
	expect("replace a stale version", store.PutBytes(ctx, dir, key, unchanged, []byte("x")), store.ErrConflict)
	expect("delete a stale version", store.Delete(ctx, dir, key, unchanged), store.ErrConflict)
	if data, err := store.ReadRange(ctx, old, store.Range{Length: 5}); string(data) != "first" {
		expect("read the replaced version", err, store.ErrChanged)
	}
	want[key] = []byte("final")
	RunChange(t, dir, key, func() error { return store.PutBytes(ctx, dir, key, store.Condition{}, want[key]) })

	for range 2 {
		expect("delete", store.Delete(ctx, dir, "a/.hidden", store.Condition{}), nil)
	}
	expect("replace a deleted key", store.PutBytes(ctx, dir, "a/.hidden", unchanged, []byte("x")), store.ErrConflict)
	delete(want, "a/.hidden")
	Run(t, dir, want)
}

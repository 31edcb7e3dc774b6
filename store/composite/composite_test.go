package composite_test

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/composite"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/store/storetest"
)

// holding returns files that each hold their own key.
func holding(keys ...string) map[string][]byte {
	files := map[string][]byte{}
	for _, key := range keys {
		files[key] = []byte(key)
	}
	return files
}

func wantKeys(t *testing.T, dir store.Dir, want ...string) {
	t.Helper()
	if got := slices.Sorted(maps.Keys(storetest.Contents(t, dir))); !slices.Equal(got, want) {
		t.Errorf("got the keys %q, want %q", got, want)
	}
}

func lazy(dir store.Dir, err error) store.Dir {
	return (&composite.Part{Open: func(context.Context) (store.Dir, error) { return dir, err }}).Dir()
}

func TestWritesGoToTheOwner(t *testing.T) {
	base, part := memory.New(nil), memory.New(nil)
	dir, err := composite.New(composite.Tree{Base: base, Mounts: map[string]store.Dir{"a/c": lazy(part, nil)}})
	testenv.Check(t, err)
	storetest.RunWriter(t, dir)
	wantKeys(t, part, "0/0", "0/10")
	wantKeys(t, base, "ab/0.0", "empty", "zarr.json", "温度 é/100% a+b&c#d?")
	if err := store.PutBytes(t.Context(), dir, "a/c", store.Condition{}, nil); err == nil {
		t.Error("a mount point was overwritten")
	}
}

func TestOverlappingMountsAreRefused(t *testing.T) {
	for _, keys := range [][]string{{"a", "a/b/c"}, {""}, {"a/../b"}} {
		mounts := map[string]store.Dir{}
		for _, key := range keys {
			mounts[key] = memory.New(nil)
		}
		if _, err := composite.New(composite.Tree{Base: memory.New(nil), Mounts: mounts}); err == nil {
			t.Errorf("%q was accepted", keys)
		}
	}
}

func TestAbsentPartIsAFailure(t *testing.T) {
	dir := lazy(nil, store.NotFound("part"))
	_, lookupErr := dir.Lookup(t.Context(), "key")
	_, statErr := store.Stat(t.Context(), dir, "key")
	failures := []error{lookupErr, statErr}
	for _, err := range dir.List(t.Context()) {
		failures = append(failures, err)
	}
	if len(failures) != 3 || slices.ContainsFunc(failures, func(err error) bool { return err == nil || errors.Is(err, store.ErrNotFound) }) {
		t.Errorf("got %v", failures)
	}
}

// fetchOnly is a store in which visiting a directory is an error.
type fetchOnly struct{ store.Dir }

func (fetchOnly) Lookup(context.Context, string) (store.Node, error) {
	return nil, errors.New("a directory was probed")
}

func (f fetchOnly) Fetch(ctx context.Context, key string, r store.Range) (store.File, []byte, error) {
	return store.Fetch(ctx, f.Dir, key, r)
}

// folder keeps each split store under its indices.
type folder struct{ dir store.Dir }

func (f folder) Open(ctx context.Context, index composite.Index) (composite.Shard, error) {
	return f.Create(ctx, index)
}

func (f folder) Create(_ context.Context, index composite.Index) (composite.Shard, error) {
	return composite.Shard{Dir: store.Sub(f.dir, strings.Join(index, "/"))}, nil
}

func (f folder) List(ctx context.Context, leading composite.Index) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for entry, err := range store.Sub(f.dir, strings.Join(leading, "/")).List(ctx) {
			if !yield(entry.Name, err) {
				return
			}
		}
	}
}

func split(base, shards store.Dir, dims int, keys composite.Keys) store.Dir {
	known := func(context.Context) (composite.Keys, error) { return keys, nil }
	return (&composite.Split{Base: base, Dims: dims, Keys: known, Shards: folder{shards}}).Dir()
}

func TestFetchProbesNoDirectory(t *testing.T) {
	remote := func(keys ...string) store.Dir { return lazy(fetchOnly{memory.New(holding(keys...))}, nil) }
	base := remote("g/other/0", "g/v/zarr.json")
	dir, err := composite.New(composite.Tree{Base: base, Mounts: map[string]store.Dir{
		"g/m": remote("x/c/0"),
		"g/v": split(store.Sub(base, "g/v"), remote("3/14/1/5"), 2, composite.Keys{Rank: 4, Prefixed: true, Separator: "/"}),
	}})
	testenv.Check(t, err)
	for _, key := range []string{"g/other/0", "g/m/x/c/0", "g/v/zarr.json", "g/v/c/3/14/1/5"} {
		if _, err := store.Stat(t.Context(), dir, key); err != nil {
			t.Errorf("%s: %v", key, err)
		}
	}
}

func TestSplitKeys(t *testing.T) {
	for _, c := range []struct {
		keys       composite.Keys
		dims       int
		key, inner string
	}{
		{composite.Keys{Rank: 4, Separator: "/"}, 2, "3/14/1/5", "3/14/1/5"},
		{composite.Keys{Rank: 4, Separator: "."}, 2, "3.14.1.5", "3/14/1.5"},
		{composite.Keys{Rank: 2, Prefixed: true, Separator: "/"}, 1, "c/100/5", "100/5"},
		{composite.Keys{Rank: 3, Prefixed: true, Separator: "."}, 1, "c.100.5.6", "100/5.6"},
		{composite.Keys{Rank: 2, Prefixed: true, Separator: "/"}, 2, "c/1/2", "1/2/0"},
		{composite.Keys{Rank: 1, Separator: "."}, 1, "99999999999999999999", "99999999999999999999/0"},
	} {
		t.Run(c.key, func(t *testing.T) {
			shards := memory.New(nil)
			dir := split(memory.New(holding("zarr.json", "7.7")), shards, c.dims, c.keys)
			testenv.Check(t, store.PutBytes(t.Context(), dir, c.key, store.Condition{}, []byte(c.key)))
			wantKeys(t, shards, c.inner)
			storetest.Run(t, dir, holding("zarr.json", c.key))
			if description, _ := store.Describe(t.Context(), dir); len(description.Notes) != 1 {
				t.Errorf("a chunk in the base is hidden, and the notes are %q", description.Notes)
			}
			if err := store.PutBytes(t.Context(), dir, c.key+".partial", store.Condition{}, nil); err == nil || errors.Is(err, store.ErrNotFound) {
				t.Errorf("writing a key that no listing would show: %v", err)
			}
			testenv.Check(t, store.Delete(t.Context(), dir, c.key, store.Condition{}))
			wantKeys(t, shards)
		})
	}
}

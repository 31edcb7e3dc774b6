package storetest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
)

// RunWrapper checks a Dir that shows another one under the same keys. It fails if
// the wrapper hides an optional ability of the inner Dir, such as [store.Fetcher],
// or drops a fact from the [store.Info] of a file. Such a loss shows nowhere else,
// since callers fall back on slower or weaker ways.
func RunWrapper(t *testing.T, wrap func(inner store.Dir) store.Dir) {
	t.Helper()
	if err := checkWrapper(t.Context(), wrap); err != nil {
		t.Fatal(err)
	}
	inner := memory.New(Sample())
	dir := wrap(inner)
	RunChange(t, dir, "a/c/0/0", func() error {
		return store.PutBytes(t.Context(), inner, "a/c/0/0", store.Condition{}, []byte("FIRST"))
	})
}

// checkWrapper checks the top of a wrapped tree, and a directory that is looked up in it.
func checkWrapper(ctx context.Context, wrap func(store.Dir) store.Dir) error {
	var failures []error
	for _, at := range []string{"", "group"} {
		inner := &spyDir{Dir: memory.New(map[string][]byte{"group/folder/file": []byte("bytes")}), log: new(spyLog)}
		dir, err := store.ResolveDir(ctx, wrap(inner), at)
		if err != nil {
			return err
		}
		w := wrapperCheck{dir: dir, log: inner.log, at: at, key: "group/folder/file"}
		if at != "" {
			w.key = "folder/file"
		}
		for _, check := range []func(context.Context) error{w.fetches, w.keepsFacts, w.describes, w.routes, w.writes} {
			if err := check(ctx); err != nil {
				failures = append(failures, fmt.Errorf("%T at %q %w", dir, at, err))
			}
		}
	}
	return errors.Join(failures...)
}

// A wrapperCheck is about dir, which the wrapper shows at the key at. Below it is
// a file at key.
type wrapperCheck struct {
	dir     store.Dir
	log     *spyLog
	at, key string
}

// passedOn fails unless the inner directory has seen the call.
func (w wrapperCheck) passedOn(method string, err error) error {
	if err != nil {
		return fmt.Errorf("fails in %s: %w", method, err)
	}
	if !w.log.saw(method, store.Join(w.at, w.key)) {
		return fmt.Errorf("does not pass %s on", method)
	}
	return nil
}

func (w wrapperCheck) fetches(ctx context.Context) error {
	fetcher, ok := w.dir.(store.Fetcher)
	if !ok {
		return errors.New("is no store.Fetcher")
	}
	_, _, err := fetcher.Fetch(ctx, w.key, store.Range{Length: 1})
	return w.passedOn("Fetch", err)
}

func (w wrapperCheck) keepsFacts(ctx context.Context) error {
	fetched, fetchErr := store.Stat(ctx, w.dir, w.key)
	lookedUp, lookupErr := store.Resolve(ctx, w.dir, w.key)
	if err := errors.Join(fetchErr, lookupErr); err != nil {
		return fmt.Errorf("does not find its file: %w", err)
	}
	for _, node := range []store.Node{fetched, lookedUp} {
		if info := node.Info(); info != withFacts(info) {
			return fmt.Errorf("drops facts about a file: got %+v, want %+v", info, withFacts(info))
		}
	}
	return nil
}

func (w wrapperCheck) describes(ctx context.Context) error {
	description, err := store.Describe(ctx, w.dir)
	if err == nil && !slices.Contains(description.Notes, noteAt(w.at)) {
		err = errors.New("the inner directory's note is missing")
	}
	if err != nil {
		return fmt.Errorf("does not pass Describe on: %w", err)
	}
	return nil
}

func (w wrapperCheck) routes(ctx context.Context) error {
	backend, key, err := vfs.Owner(ctx, w.dir, w.key)
	if spy, ok := backend.(*spyDir); ok {
		w.log.add("Route", store.Join(spy.key, key))
	}
	return w.passedOn("Route", err)
}

func (w wrapperCheck) writes(ctx context.Context) error {
	putErr := store.Put(ctx, w.dir, w.key, store.Condition{}, func(out io.Writer) error {
		store.ExpectSize(out, 0)
		return nil
	})
	deleteErr := store.Delete(ctx, w.dir, w.key, store.Condition{})
	return errors.Join(w.passedOn("Put", putErr), w.passedOn("ExpectSize", nil), w.passedOn("Delete", deleteErr))
}

// withFacts sets every field of info that a wrapper has no reason to change. A
// cache may clear Local, since it is there because the file is slow.
func withFacts(info store.Info) store.Info {
	info.ModTime, info.ChangeTime, info.TrustedFrom = time.Unix(1, 0), time.Unix(2, 0), time.Unix(3, 0)
	info.Access = store.Access{Readers: store.OwnerOnly}
	info.Streaming, info.Computed, info.Inputs = true, true, "inputs"
	return info
}

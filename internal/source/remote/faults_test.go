package remote_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/store"
)

func kindOf(node store.Node, err error) string {
	_, isDir := node.(store.Dir)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return "absent"
	case err != nil:
		return "failure"
	case isDir:
		return "dir"
	}
	return "file"
}

func faultyFiles() map[string][]byte {
	files := map[string][]byte{}
	for i, size := range []int{0, 1, 2, 777, 70_000, 1<<20 + 300_000} {
		files[fmt.Sprintf("c/%d/0", i)] = testenv.Noise(byte(i), size)
	}
	return files
}

// readUnderFaults lets reads fail, but never lie.
func readUnderFaults(t *testing.T, proxy *servers.Proxy, url string, files map[string][]byte) {
	dir := open(t, url, remote.Options{Timeout: 300 * time.Millisecond})
	proxy.Inject(servers.Randomly(1, 0.3, servers.Reset, servers.LoseAnswer, servers.Freeze, servers.ShortBody, servers.FreezeBody,
		servers.ShiftRange, servers.ShortRange, servers.UnlabelledRange, servers.IgnoreRange, servers.IgnoreConditions, 429, 500, 503))
	keys := slices.Sorted(maps.Keys(files))
	const readers, rounds = 16, 12
	var running sync.WaitGroup
	var succeeded atomic.Int64
	for reader := range uint64(readers) {
		running.Go(func() {
			random := rand.New(rand.NewPCG(reader, 0))
			for range rounds {
				key := keys[random.IntN(len(keys))]
				err := readOnce(t, dir, key, files[key], random)
				if err == nil {
					succeeded.Add(1)
				} else if errors.Is(err, store.ErrNotFound) || errors.Is(err, store.ErrChanged) {
					t.Errorf("%s: %v", key, err)
				}
			}
		})
	}
	running.Wait()
	if got := succeeded.Load(); got < readers*rounds/2 {
		t.Errorf("only %d of %d reads succeeded", got, readers*rounds)
	}
}

func readOnce(t *testing.T, dir store.Dir, key string, want []byte, random *rand.Rand) error {
	size := int64(len(want))
	pick := func() store.Range {
		return store.Range{Offset: random.Int64N(size + 2), Length: random.Int64N(size + 2), Suffix: random.IntN(3) == 0}
	}
	check := func(r store.Range, got []byte) {
		if offset, length := r.Clip(size); !bytes.Equal(got, want[offset:offset+length]) {
			t.Errorf("%s: wrong bytes for %+v", key, r)
		}
	}
	if random.IntN(8) == 0 {
		if _, err := store.Resolve(t.Context(), dir, key); err != nil {
			return err
		}
	}
	r := pick()
	file, got, err := store.Fetch(t.Context(), dir, key, r)
	if err != nil {
		return err
	}
	check(r, got)
	if file.Info().Size != size {
		t.Errorf("%s: size %d, want %d", key, file.Info().Size, size)
	}
	r = pick()
	if got, err = store.ReadRange(t.Context(), file, r); err == nil {
		check(r, got)
	}
	return err
}

func TestRandomFaults(t *testing.T) {
	t.Parallel()
	proxy := serve(t, faultyFiles(), true)
	readUnderFaults(t, proxy, proxy.URL, faultyFiles())
}

func TestEachFaultIsOutlasted(t *testing.T) {
	t.Parallel()
	data := testenv.Noise(1, 100_000)
	for name, fault := range map[string]servers.Fault{
		"reset": servers.Reset, "freeze": servers.Freeze, "short body": servers.ShortBody, "frozen body": servers.FreezeBody,
		"429": 429, "500": 500, "503": 503,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proxy := serve(t, map[string][]byte{"key": data}, true)
			dir := open(t, proxy.URL, remote.Options{Timeout: 500 * time.Millisecond})
			proxy.Inject(servers.Script(fault, fault))
			if _, got, err := store.ReadFile(t.Context(), dir, "key", 1<<20); err != nil || !bytes.Equal(got, data) {
				t.Errorf("wrong bytes, or %v", err)
			}
		})
	}
}

func TestLastingFaultsFailAndHeal(t *testing.T) {
	t.Parallel()
	for fault, want := range map[servers.Fault]string{
		servers.Freeze: "--timeout", servers.FreezeBody: "--timeout", servers.Reset: "gave up", 503: "503", 410: "410",
		403: "--absent-status 403", 401: "401",
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			proxy := serve(t, map[string]string{"key": "content"}, true)
			opener := newOpener(t, remote.Options{Timeout: 250 * time.Millisecond})
			node, err := opener.Open(t.Context(), proxy.URL)
			testenv.Check(t, err)
			proxy.Inject(servers.Always(fault))
			_, _, err = store.ReadFile(t.Context(), node.(store.Dir), "key", 100)
			if kindOf(nil, err) != "failure" || !strings.Contains(option.FlagText(err), want) || !strings.Contains(err.Error(), "/key") ||
				errors.Is(err, fs.ErrPermission) != (fault == 401 || fault == 403) ||
				errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v", err)
			}
			if stats := opener.Stats(); stats.Errors != 1 || (stats.Retries > 0) != (fault < 400 || fault == 503) {
				t.Errorf("counted %+v", stats)
			}
			proxy.Inject(nil)
			_, _, err = store.ReadFile(t.Context(), node.(store.Dir), "key", 100)
			testenv.Check(t, err)
		})
	}
}

func TestAbsentStatus(t *testing.T) {
	proxy := serve(t, map[string]string{"key": "content"}, true)
	dir := open(t, proxy.URL, remote.Options{AbsentStatus: []int{403}})
	file, err := store.Stat(t.Context(), dir, "key")
	testenv.Check(t, err)
	proxy.Inject(servers.Always(403))
	if got := kindOf(store.Stat(t.Context(), dir, "key")); got != "absent" {
		t.Errorf("got %s", got)
	}
	if _, err := file.ReadAt(t.Context(), make([]byte, 1), 0); !errors.Is(err, fs.ErrPermission) {
		t.Errorf("reading a file that was there: %v", err)
	}
}

func TestCancellationFreesTheCaller(t *testing.T) {
	proxy := serve(t, map[string]string{"key": "content"}, true)
	dir := open(t, proxy.URL, remote.Options{Timeout: time.Hour})
	file, err := store.Stat(t.Context(), dir, "key")
	testenv.Check(t, err)
	for _, call := range []func(context.Context) error{
		func(ctx context.Context) error { _, err := dir.Lookup(ctx, "key"); return err },
		func(ctx context.Context) error { return store.ReadFull(ctx, file, make([]byte, 1), 0) },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		proxy.Inject(func(*http.Request) servers.Fault { cancel(); return servers.Freeze })
		if err := call(ctx); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
	}
}

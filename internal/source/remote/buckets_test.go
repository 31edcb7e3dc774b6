//go:build integration

package remote_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/source/backend"
	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/storetest"
)

// A bucket is a fresh prefix on a real server, behind a proxy.
type bucket struct {
	*servers.Proxy
	opener *remote.Opener
	url    string
	dir    store.Dir
}

func (b bucket) isAzure() bool { return strings.HasPrefix(b.url, "az:") }

func (b bucket) put(t *testing.T, key string, data []byte) {
	t.Helper()
	testenv.Check(t, store.PutBytes(t.Context(), b.dir, key, store.Condition{}, data))
}

func TestBuckets(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *servers.Server{"minio": servers.MinIO, "gcs": servers.FakeGCS, "azurite": servers.Azurite} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			for name, check := range map[string]func(*testing.T, bucket){
				"contract": checkContract, "opening": checkOpening, "requests": checkRequests, "large": checkLargeWrites,
				"lost answers": checkLostAnswers, "random faults": checkBucketUnderFaults, "deleted": checkDeletedKey, "billed": checkBilling,
			} {
				t.Run(name, func(t *testing.T) {
					b := bucket{Proxy: servers.Through(t, server.URL), url: server.Root + "/" + name}
					servers.Setenv(t, b.URL)
					b.opener = newOpener(t, remote.Options{})
					var err error
					b.dir, err = b.opener.Create(b.url)
					testenv.Check(t, err)
					check(t, b)
				})
			}
		})
	}
}

func checkContract(t *testing.T, b bucket) {
	if enforced, err := b.opener.EnforcesConditions(t.Context(), b.url); !enforced || err != nil {
		t.Errorf("EnforcesConditions = %t, %v", enforced, err)
	}
	storetest.RunWriter(t, b.dir)
}

var missingBucket = regexp.MustCompile("(bucket|container) does not exist")

func checkOpening(t *testing.T, b bucket) {
	b.put(t, "a b/100%.zip", []byte("zip"))
	scheme, _, _ := strings.Cut(b.url, "://")
	for url, want := range map[string]string{
		b.url + "/a b/100%.zip": "file", b.url + "/a b": "dir", b.url + "/a b/": "dir", scheme + "://" + servers.Bucket: "dir",
		b.url + "/a": "absent", b.url + "/a b/100%.zip/": "absent",
		scheme + "://no-such-bucket": "failure", scheme + "://no-such-bucket/key": "failure", b.url + "/../x": "failure",
	} {
		if got := kindOf(b.opener.Open(t.Context(), url)); got != want {
			t.Errorf("%s: %s, want %s", url, got, want)
		}
	}
	missing, err := b.opener.Create(scheme + "://no-such-bucket")
	testenv.Check(t, err)
	if _, err := store.Stat(t.Context(), missing, "c/0"); kindOf(nil, err) != "failure" || !missingBucket.MatchString(err.Error()) {
		t.Errorf("a key in a missing bucket: %v", err)
	}
}

func checkRequests(t *testing.T, b bucket) {
	ctx, data := t.Context(), testenv.Noise(1, 1<<20)
	b.put(t, "a/c/0/0", data)
	expectRequests(t, b.Proxy, "a small put", 1)
	file, index, err := store.Fetch(ctx, b.dir, "a/c/0/0", store.Range{Suffix: true, Length: 100})
	testenv.Check(t, err)
	chunk, err := store.ReadRange(ctx, file, store.Range{Offset: 5000, Length: 300})
	if err != nil || !bytes.Equal(index, data[len(data)-100:]) || !bytes.Equal(chunk, data[5000:5300]) {
		t.Fatalf("wrong bytes, or %v", err)
	}
	if b.isAzure() {
		expectRequests(t, b.Proxy, "a cold chunk, without suffix ranges", 3)
	} else {
		expectRequests(t, b.Proxy, "a cold chunk", 2)
	}
	_, err = store.Stat(ctx, b.dir, "a/c/0/0")
	testenv.Check(t, err)
	expectRequests(t, b.Proxy, "a recheck", 1)

	remembering := open(t, b.url, remote.Options{TTL: time.Hour})
	if strings.HasPrefix(b.url, "gs:") {
		expectRequests(t, b.Proxy, "opening, where a 404 does not say whether the bucket exists", 3)
	} else {
		expectRequests(t, b.Proxy, "opening", 2)
	}
	for range 3 {
		_, err = remembering.Lookup(ctx, "a")
		testenv.Check(t, err)
	}
	expectRequests(t, b.Proxy, "looking up a directory three times", 2)
	if _, err := store.Stat(ctx, remembering, "a/c/9/9"); !errors.Is(err, store.ErrNotFound) {
		t.Error(err)
	}
	expectRequests(t, b.Proxy, "an absent chunk", 1)
}

func checkLargeWrites(t *testing.T, b bucket) {
	ctx, data := t.Context(), testenv.Noise(2, 16<<20+5)
	testenv.Check(t, store.PutBytes(ctx, b.dir, "large", store.Condition{Absent: true}, data))
	requests, _ := b.Take()
	if len(requests) < 4 {
		t.Errorf("%d requests cannot have been an upload in three parts", len(requests))
	}
	if commit := requests[len(requests)-1]; b.isAzure() && (commit.URL.Query().Get("comp") != "blocklist" || commit.Header.Get("If-None-Match") != "*") {
		t.Errorf("the upload ended with %s, without its condition", commit.URL)
	}
	if err := store.PutBytes(ctx, b.dir, "large", store.Condition{Absent: true}, data[1:9<<20]); !errors.Is(err, store.ErrConflict) {
		t.Errorf("creating it again: %v", err)
	}
	b.Take()
	broken := errors.New("the producer failed")
	err := store.Put(ctx, b.dir, "large", store.Condition{}, func(w io.Writer) error {
		_, err := w.Write(data[2 : 9<<20])
		return errors.Join(err, broken)
	})
	requests, _ = b.Take()
	aborted := slices.ContainsFunc(requests, func(r *http.Request) bool { return r.Method == http.MethodDelete })
	// Azure has no request to abort an upload, and a delete there would take the old blob.
	if !errors.Is(err, broken) || aborted == b.isAzure() {
		t.Errorf("a failed upload was not aborted: %v", err)
	}
	if got := storetest.Contents(t, b.dir); len(got) != 1 || !bytes.Equal(got["large"], data) {
		t.Errorf("the bucket holds %d objects, or other bytes", len(got))
	}
}

// onCommit gives the next request that changes a key one fault, after calling first.
func onCommit(fault servers.Fault, first func()) func(*http.Request) servers.Fault {
	next := servers.Script(fault)
	return func(r *http.Request) servers.Fault {
		query := r.URL.Query()
		if r.Method == http.MethodGet || r.Method == http.MethodHead || query.Has("uploads") || query.Has("partNumber") || query.Has("blockid") ||
			query.Get("uploadType") == "resumable" && r.Header.Get("X-Goog-Hash") == "" {
			return servers.None
		}
		fault := next(r)
		if fault != servers.None {
			first()
		}
		return fault
	}
}

func checkLostAnswers(t *testing.T, b bucket) {
	ctx, lost := t.Context(), 0
	loseNext := func() { b.Inject(onCommit(servers.LoseAnswer, func() { lost++ })) }
	current := func(key string) store.Condition {
		file, err := store.Stat(ctx, b.dir, key)
		testenv.Check(t, err)
		return store.Condition{Version: file.Info().Version}
	}
	// Each kind of request is probed now, so that no probe takes a write's fault.
	testenv.Check(t, store.PutBytes(ctx, b.dir, "first", store.Condition{Absent: true}, make([]byte, 8<<20+1)))
	testenv.Check(t, store.PutBytes(ctx, b.dir, "first", current("first"), nil))
	testenv.Check(t, store.Delete(ctx, b.dir, "first", current("first")))
	for _, size := range []int{0, 10, 8<<20 + 1} {
		key := fmt.Sprint(size)
		loseNext()
		testenv.Check(t, store.PutBytes(ctx, b.dir, key, store.Condition{Absent: true}, testenv.Noise(3, size)))
		loseNext()
		if err := store.PutBytes(ctx, b.dir, key, store.Condition{Absent: true}, testenv.Noise(3, min(size, 10))); !errors.Is(err, store.ErrConflict) {
			t.Errorf("%s: creating it again: %v", key, err)
		}
		loseNext()
		testenv.Check(t, store.PutBytes(ctx, b.dir, key, current(key), []byte("new")))
		loseNext()
		testenv.Check(t, store.Delete(ctx, b.dir, key, current(key)))
	}
	b.Inject(nil)
	if left := storetest.Contents(t, b.dir); lost != 12 || len(left) != 0 {
		t.Errorf("lost %d answers, want 12; %d objects are left", lost, len(left))
	}
}

func checkDeletedKey(t *testing.T, b bucket) {
	ctx := t.Context()
	b.put(t, "key", []byte("old"))
	old, err := store.Stat(ctx, b.dir, "key")
	testenv.Check(t, err)
	testenv.Check(t, store.Delete(ctx, b.dir, "key", store.Condition{}))
	if _, err := old.ReadAt(ctx, make([]byte, 3), 0); !errors.Is(err, store.ErrChanged) || errors.Is(err, store.ErrNotFound) {
		t.Errorf("reading a deleted object: %v", err)
	}
	if err := store.PutBytes(ctx, b.dir, "key", store.Condition{Version: old.Info().Version}, nil); !errors.Is(err, store.ErrConflict) {
		t.Errorf("replacing a deleted object: %v", err)
	}
}

func checkBilling(t *testing.T, b bucket) {
	ctx := t.Context()
	dir, err := newOpener(t, remote.Options{Billing: backend.Billing{RequesterPays: true, Project: "mine"}}).Create(b.url)
	testenv.Check(t, err)
	// With their probes, these make every kind of request.
	testenv.Check(t, store.PutBytes(ctx, dir, "key", store.Condition{Absent: true}, make([]byte, 8<<20+1)))
	testenv.Check(t, store.Delete(ctx, dir, "key", store.Unchanged(testenv.Must(store.Stat(ctx, dir, "key")))))
	storetest.Contents(t, dir)
	scheme, _, _ := strings.Cut(b.url, ":")
	want := map[string]string{"s3": "requester", "gs": "mine"}[scheme]
	requests, _ := b.Take()
	for _, r := range requests {
		signed := scheme != "s3" || strings.Contains(r.Header.Get("Authorization"), "x-amz-request-payer")
		if payer(r) != want || !signed {
			t.Errorf("%s %s is paid by %q; signed: %t", r.Method, r.URL, payer(r), signed)
		}
	}
}

func checkBucketUnderFaults(t *testing.T, b bucket) {
	files := faultyFiles()
	for key, data := range files {
		b.put(t, key, data)
	}
	readUnderFaults(t, b.Proxy, b.url, files)
}

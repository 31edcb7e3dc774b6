package s3_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/request"
	"github.com/zarrfs/zarrfs/store/s3"
)

// These tests play the answers of AWS that MinIO does not give.

func bucket(t *testing.T, options s3.Options, handler http.HandlerFunc) store.Dir {
	t.Helper()
	servers.Setenv(t, servers.Web(t, handler))
	return connect(t, options)
}

func connect(t *testing.T, options s3.Options) store.Dir {
	t.Helper()
	options.Timeout = 200 * time.Millisecond
	client, err := s3.New(t.Context(), options)
	testenv.Check(t, err)
	dir, err := client.Dir("s3://bucket/p")
	testenv.Check(t, err)
	return dir
}

func refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	if code != "" {
		fmt.Fprintf(w, "<Error><Code>%s</Code><Message>text</Message></Error>", code)
	}
}

func send(w http.ResponseWriter, r *http.Request, content string) {
	w.Header().Set("ETag", `"tag"`)
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
}

func TestAServerThatRefusesSuffixRanges(t *testing.T) {
	dir := bucket(t, s3.Options{}, func(w http.ResponseWriter, r *http.Request) {
		if asked := r.Header.Get("Range"); asked == "" || strings.HasPrefix(asked, "bytes=-") {
			refuse(w, http.StatusBadRequest, "InvalidRequest")
		} else {
			send(w, r, "0123456789")
		}
	})
	if _, got, err := store.Fetch(t.Context(), dir, "key", store.Range{Suffix: true, Length: 2}); string(got) != "89" {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestOnlyAMissingKeyIsAbsent(t *testing.T) {
	for _, c := range []struct {
		status          int
		code            string
		absent, optedIn bool
	}{
		{404, "NoSuchKey", true, true}, {404, "NoSuchBucket", false, false}, {404, "", false, false},
		{403, "AccessDenied", false, true}, {403, "", false, true}, {403, "InvalidAccessKeyId", false, false},
		{403, "SignatureDoesNotMatch", false, false}, {403, "InvalidObjectState", false, false}, {400, "ExpiredToken", false, false},
	} {
		for i, want := range []bool{c.absent, c.optedIn} {
			options := s3.Options{Options: request.Options{AbsentStatus: []int{403}[:i]}}
			dir := bucket(t, options, func(w http.ResponseWriter, _ *http.Request) { refuse(w, c.status, c.code) })
			_, err := store.Stat(t.Context(), dir, "key")
			if err == nil || errors.Is(err, store.ErrNotFound) != want || errors.Is(err, fs.ErrPermission) != (c.status == 403 && !want) {
				t.Errorf("%+v with %v: %v", c, options.AbsentStatus, err)
			}
		}
	}
}

func TestThrottlingIsRetriedWhateverItsStatus(t *testing.T) {
	for code, status := range map[string]int{"SlowDown": 503, "ThrottlingException": 400, "KMS.ThrottlingException": 400, "RequestLimitExceeded": 403} {
		var refused atomic.Bool
		dir := bucket(t, s3.Options{}, func(w http.ResponseWriter, r *http.Request) {
			if refused.Swap(true) {
				send(w, r, "content")
			} else {
				refuse(w, status, code)
			}
		})
		if _, err := store.Stat(t.Context(), dir, "key"); err != nil {
			t.Errorf("%s: %v", code, err)
		}
	}
}

func TestABucketInAnotherRegion(t *testing.T) {
	var counters request.Counters
	dir := bucket(t, s3.Options{Options: request.Options{Counters: &counters}}, func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/s3/") {
			send(w, r, "content")
			return
		}
		w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
		refuse(w, http.StatusMovedPermanently, "PermanentRedirect")
	})
	for range 2 {
		_, err := store.Stat(t.Context(), dir, "key")
		testenv.Check(t, err)
	}
	if got := counters.Requests.Load(); got != 3 {
		t.Errorf("%d requests, want 3", got)
	}
}

func TestCredentials(t *testing.T) {
	dir := bucket(t, s3.Options{Anonymous: true}, func(w http.ResponseWriter, r *http.Request) {
		if signature := r.Header.Get("Authorization"); signature != "" {
			t.Errorf("signed: %s", signature)
		}
		send(w, r, "content")
	})
	_, err := store.Stat(t.Context(), dir, "key")
	testenv.Check(t, err)

	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	if _, err := store.Stat(t.Context(), connect(t, s3.Options{}), "key"); err == nil || !strings.Contains(option.FlagText(err), "--anonymous") {
		t.Errorf("without credentials: %v", err)
	}

	config := "[default]\ncredential_process = echo hunter2\n"
	t.Setenv("AWS_CONFIG_FILE", testenv.WriteFiles(t, t.TempDir(), map[string]string{"config": config})+"/config")
	if _, err := store.Stat(t.Context(), connect(t, s3.Options{}), "key"); err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("with a broken credential process: %v", err)
	}
}

func TestPagedListingWithMarkersAndTwins(t *testing.T) {
	// A size of 0 is written "!", and a prefix ends in "/".
	pages := [][]string{{"!", "/", "../", "a"}, {}, {"a b+c", "a.b!", "a/"}, {"e!"}, {"e-1", "e/", "z!"}}
	asked := 0
	dir := bucket(t, s3.Options{}, func(w http.ResponseWriter, r *http.Request) {
		asked++
		switch asked {
		case 2:
			refuse(w, http.StatusServiceUnavailable, "SlowDown")
			return
		case 4:
			return // an empty body is no empty page
		}
		page, _ := strconv.Atoi(r.URL.Query().Get("continuation-token"))
		fmt.Fprintf(w, "<ListBucketResult><EncodingType>url</EncodingType><IsTruncated>%t</IsTruncated>", page+1 < len(pages))
		for _, name := range pages[page] {
			if name, empty := strings.CutSuffix(name, "!"); strings.HasSuffix(name, "/") {
				fmt.Fprintf(w, "<CommonPrefixes><Prefix>p/%s</Prefix></CommonPrefixes>", url.QueryEscape(name))
			} else {
				fmt.Fprintf(w, "<Contents><Key>p/%s</Key><Size>%d</Size></Contents>", url.QueryEscape(name), map[bool]int{false: 5}[empty])
			}
		}
		fmt.Fprintf(w, "<NextContinuationToken>%d</NextContinuationToken></ListBucketResult>", page+1)
	})
	var got []store.Entry
	for entry, err := range dir.List(t.Context()) {
		testenv.Check(t, err)
		got = append(got, entry)
	}
	if want := []store.Entry{{Name: "a"}, {Name: "a b+c"}, {Name: "a.b"}, {Name: "e-1"}, {Name: "e", IsDir: true}, {Name: "z"}}; !slices.Equal(got, want) {
		t.Errorf("listed %v, want %v", got, want)
	}
}

func TestCredentialsThatCannotList(t *testing.T) {
	dir := bucket(t, s3.Options{}, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/bucket/p/key" {
			send(w, r, "content")
		} else {
			refuse(w, http.StatusForbidden, "AccessDenied")
		}
	})
	_, err := dir.Lookup(t.Context(), "key")
	testenv.Check(t, err)
	if _, err := dir.Lookup(t.Context(), "other"); !errors.Is(err, store.ErrUnlistable) || !errors.Is(err, fs.ErrPermission) || errors.Is(err, store.ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestAServerThatIgnoresConditionsIsFoundOut(t *testing.T) {
	var methods []string
	dir := bucket(t, s3.Options{}, func(w http.ResponseWriter, r *http.Request) {
		methods = append(methods, r.Method)
		if r.Method == http.MethodGet {
			send(w, r, "first")
		}
	})
	enforced, err := dir.(interface {
		EnforcesConditions(context.Context) (bool, error)
	}).EnforcesConditions(t.Context())
	if enforced || err != nil || methods[len(methods)-1] != http.MethodDelete {
		t.Errorf("got %t, %v after %v", enforced, err, methods)
	}
}

package gcs_test

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/gcs"
)

// These tests play the answers of Google that fake-gcs-server does not give.

func connect(t *testing.T, options gcs.Options) store.Dir {
	t.Helper()
	dir, err := gcs.New(options).Dir("gs://bucket")
	testenv.Check(t, err)
	return dir
}

func bucket(t *testing.T, handler http.HandlerFunc) store.Dir {
	servers.Setenv(t, strings.TrimPrefix(servers.Web(t, handler), "http://"))
	return connect(t, gcs.Options{})
}

// connectAsUser logs in at url, after a first request has failed for want of that.
func connectAsUser(t *testing.T, url string) store.Dir {
	t.Helper()
	t.Setenv("STORAGE_EMULATOR_HOST", "")
	folder := t.TempDir()
	t.Setenv("GOOGLE_APPLICATION_CREDENTIALS", folder+"/user.json")
	signed := connect(t, gcs.Options{Endpoint: url})
	if _, err := store.Stat(t.Context(), signed, "key"); err == nil || !strings.Contains(option.FlagText(err), "--anonymous") {
		t.Errorf("without credentials: %v", err)
	}
	testenv.WriteFiles(t, folder, map[string]string{"user.json": fmt.Sprintf(
		`{"type": "authorized_user", "client_id": "a", "client_secret": "b", "refresh_token": "c", "quota_project_id": "quota", "token_uri": "%s/token"}`, url)})
	return signed
}

func TestAnEndpointWithoutASchemeIsReachedByHTTPS(t *testing.T) {
	server := httptest.NewTLSServer(http.NotFoundHandler())
	defer server.Close()
	dir := connect(t, gcs.Options{Endpoint: server.Listener.Addr().String(), Anonymous: true})
	_, err := store.Stat(t.Context(), dir, "key")
	testenv.WantFailure(t, err, "certificate")
}

func TestCredentials(t *testing.T) {
	grants := 0
	url := servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			grants++
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token": "granted", "expires_in": 3600}`)
			return
		}
		w.Header().Set("X-Goog-Generation", "1")
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("as "+r.Header.Get("Authorization")))
	}))
	signed := connectAsUser(t, url)
	for range 2 {
		for want, dir := range map[string]store.Dir{"as Bearer granted": signed, "as ": connect(t, gcs.Options{Endpoint: url, Anonymous: true})} {
			if _, got, err := store.ReadFile(t.Context(), dir, "key", 100); string(got) != want || grants > 1 {
				t.Errorf("read %q, %v after %d grants, want %q", got, err, grants, want)
			}
		}
	}
}

func TestTheProjectOfTheCredentialsPays(t *testing.T) {
	url := servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"access_token": "granted", "expires_in": 3600}`)
			return
		}
		w.Header().Set("X-Goog-Generation", "1")
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("by "+r.URL.Query().Get("userProject")))
	}))
	for _, name := range []string{"GOOGLE_CLOUD_QUOTA_PROJECT", "GOOGLE_CLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT"} {
		t.Setenv(name, "")
	}
	free := connectAsUser(t, url)
	for want, dir := range map[string]store.Dir{"by ": free, "by quota": connect(t, gcs.Options{Endpoint: url, RequesterPays: true})} {
		if _, got, err := store.ReadFile(t.Context(), dir, "key", 100); string(got) != want {
			t.Errorf("read %q, %v; want %q", got, err, want)
		}
	}
}

func TestATokenThatEndsEarlyIsRenewed(t *testing.T) {
	var grants, oldestValid atomic.Int64
	url := servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == "/token":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token": "%d", "expires_in": 3600}`, grants.Add(1))
		case r.Header.Get("Authorization") < fmt.Sprint("Bearer ", oldestValid.Load()):
			http.Error(w, "Invalid Credentials", http.StatusUnauthorized)
		default:
			w.Header().Set("X-Goog-Generation", "1")
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader("content"))
		}
	}))
	dir := connectAsUser(t, url)
	for _, oldest := range []int64{1, 2, 9} {
		oldestValid.Store(oldest)
		if _, err := store.Stat(t.Context(), dir, "key"); oldest < 9 && err != nil || oldest == 9 && !errors.Is(err, fs.ErrPermission) {
			t.Errorf("with tokens valid from number %d: %v", oldest, err)
		}
	}
}

func TestPagedListing(t *testing.T) {
	pages := map[string]string{
		"":  `"items": [{"name": "b", "size": "1"}], "prefixes": ["a/"], "nextPageToken": "2"`,
		"2": `"nextPageToken": "3"`,
		"3": `"prefixes": ["c/"]`,
	}
	dir := bucket(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"kind": "storage#objects", %s}`, pages[r.URL.Query().Get("pageToken")])
	})
	var got []store.Entry
	for entry, err := range dir.List(t.Context()) {
		testenv.Check(t, err)
		got = append(got, entry)
	}
	if want := []store.Entry{{Name: "a", IsDir: true}, {Name: "b"}, {Name: "c", IsDir: true}}; !slices.Equal(got, want) {
		t.Errorf("listed %v, want %v", got, want)
	}
}

func TestOnlyAMissingObjectIsAbsent(t *testing.T) {
	for text, absent := range map[string]bool{"No such object: bucket/key": true, "The specified bucket does not exist.": false, "<html>": false} {
		dir := bucket(t, func(w http.ResponseWriter, _ *http.Request) { http.Error(w, text, http.StatusNotFound) })
		if _, err := store.Stat(t.Context(), dir, "key"); err == nil || errors.Is(err, store.ErrNotFound) != absent {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func TestAPartThatWasKeptInPartIsSentAgain(t *testing.T) {
	var stored []byte
	puts := 0
	dir := bucket(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			w.Header().Set("Location", "http://elsewhere.invalid/session")
			return
		}
		var first, last int
		var total string
		_, _ = fmt.Sscanf(r.Header.Get("Content-Range"), "bytes %d-%d/%s", &first, &last, &total)
		part, _ := io.ReadAll(r.Body)
		puts++
		if puts == 1 {
			part = part[:256<<10]
		}
		stored = append(stored, part[len(stored)-first:]...)
		if total == "*" {
			w.Header().Set("Range", fmt.Sprintf("bytes=0-%d", len(stored)-1))
			w.WriteHeader(http.StatusPermanentRedirect)
			return
		}
		sum := binary.BigEndian.AppendUint32(nil, crc32.Checksum(stored, crc32.MakeTable(crc32.Castagnoli)))
		fmt.Fprintf(w, `{"crc32c": %q}`, base64.StdEncoding.EncodeToString(sum))
	})
	data := bytes.Repeat([]byte("0123456"), 1_300_000)
	if err := store.PutBytes(t.Context(), dir, "key", store.Condition{}, data); err != nil || !bytes.Equal(stored, data) || puts != 3 {
		t.Errorf("stored %d bytes in %d requests: %v", len(stored), puts, err)
	}
}

func TestOtherBytesStoredIsAFailure(t *testing.T) {
	dir := bucket(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"crc32c": "AAAAAA=="}`) })
	if err := store.PutBytes(t.Context(), dir, "key", store.Condition{}, []byte("data")); err == nil {
		t.Error("no error")
	}
}

package web_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/request"
	"github.com/zarrfs/zarrfs/store/web"
)

func TestTheEndOfAnObjectCostsNoDownloadWithoutSuffixRanges(t *testing.T) {
	const ignores, readsAsPrefix = 0, 1
	data := testenv.Noise(1, 300_000)
	for _, answer := range []int{ignores, readsAsPrefix, 400, 416, 500, 501} {
		t.Run(fmt.Sprint(answer), func(t *testing.T) {
			proxy := servers.Through(t, servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if length, isSuffix := strings.CutPrefix(r.Header.Get("Range"), "bytes=-"); isSuffix {
					switch answer {
					case ignores:
						r.Header.Del("Range")
					case readsAsPrefix:
						r.Header.Set("Range", "bytes=0-"+length)
					default:
						w.WriteHeader(answer)
						return
					}
				}
				w.Header().Set("ETag", `"1"`)
				http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(data))
			})))
			counters := new(request.Counters)
			client := web.New(web.Options{Options: request.Options{Counters: counters}})
			want := []string{"bytes=-100", "bytes=0-0", "bytes=299900-299999"}
			for _, name := range []string{"/a.zarr", "/b.zarr"} {
				_, got, err := store.Fetch(t.Context(), testenv.Must(client.Dir(proxy.URL+name)), "c/0", store.Range{Suffix: true, Length: 100})
				if err != nil || !bytes.Equal(got, data[len(data)-100:]) {
					t.Fatalf("wrong bytes, or %v", err)
				}
				if asked := rangesAsked(proxy); !slices.Equal(asked, want) {
					t.Errorf("%s: asked for %q, want %q", name, asked, want)
				}
				if answer != http.StatusInternalServerError { // which may be a passing fault
					want = want[1:]
				}
			}
			if read := counters.BytesRead.Load(); read != 2*101 {
				t.Errorf("read %d bytes", read)
			}
		})
	}
}

func rangesAsked(proxy *servers.Proxy) (asked []string) {
	requests, _ := proxy.Take()
	for _, r := range requests {
		asked = append(asked, r.Header.Get("Range"))
	}
	return asked
}

func TestSmallObjectsSayNothingAgainstSuffixRanges(t *testing.T) {
	files := map[string]string{"empty": "", "short": "abc", "long": "0123456789"}
	proxy := servers.Through(t, servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/empty" && r.Header.Get("Range") != "" {
			w.WriteHeader(http.StatusRequestedRangeNotSatisfiable)
			return
		}
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(files[r.URL.Path[1:]]))
	})))
	dir := testenv.Must(web.New(web.Options{}).Dir(proxy.URL))
	for _, key := range []string{"empty", "short", "long"} {
		proxy.Take()
		_, got, err := store.Fetch(t.Context(), dir, key, store.Range{Suffix: true, Length: 5})
		if want := files[key][max(0, len(files[key])-5):]; err != nil || string(got) != want {
			t.Errorf("%s: %q, %v", key, got, err)
		}
	}
	if asked := rangesAsked(proxy); !slices.Equal(asked, []string{"bytes=-5"}) {
		t.Errorf("asked for %q", asked)
	}
}

func TestAzureBehindAnotherDomainIsNotAskedForASuffix(t *testing.T) {
	proxy := servers.Through(t, servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Ms-Blob-Type", "BlockBlob")
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("0123456789"))
	})))
	dir := testenv.Must(web.New(web.Options{}).Dir(proxy.URL))
	testenv.Must(store.Stat(t.Context(), dir, "zarr.json"))
	_, got, err := store.Fetch(t.Context(), dir, "c/0", store.Range{Suffix: true, Length: 2})
	if asked := rangesAsked(proxy); string(got) != "89" || !slices.Equal(asked, []string{"bytes=0-0", "bytes=0-0", "bytes=8-9"}) {
		t.Errorf("read %q, %v by asking for %q", got, err, asked)
	}
}

func TestAzureBehindAnotherDomainSaysWhatIsAbsent(t *testing.T) {
	for code, status := range map[string]int{"BlobNotFound": 404, "ContainerNotFound": 404, "ResourceNotFound": 404, "AuthenticationFailed": 403} {
		url := servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("X-Ms-Error-Code", code)
			w.WriteHeader(status)
		}))
		dir := testenv.Must(web.New(web.Options{Options: request.Options{AbsentStatus: []int{403}}}).Dir(url))
		if _, err := store.Stat(t.Context(), dir, "c/0"); err == nil || errors.Is(err, store.ErrNotFound) != (code == "BlobNotFound") {
			t.Errorf("%s: %v", code, err)
		}
	}
}

package remote_test

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/store"
)

func TestOnlyA404ForTheKeyMeansAbsent(t *testing.T) {
	files := servers.Files(testenv.WriteFiles(t, t.TempDir(), map[string]string{"s/zarr.json": v3Array, "blob": "x", "home/x": "x"}), true)
	redirects := map[string]string{
		"/s/c/0/0": "/login?next=/s/c/0/0", "/s/c/0/1": "/mirror/other.zarr/c/0/1", "/s/c/1/0": "/blob", "/s/c/1/1": "/home", "/part.zip": "/login",
	}
	url := servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if target, ok := redirects[r.URL.Path]; ok {
			http.Redirect(w, r, target, http.StatusFound)
		} else {
			files.ServeHTTP(w, r)
		}
	}))
	dir := open(t, url+"/s", remote.Options{})
	for key, want := range map[string]string{"c/0/0": "failure", "c/0/1": "absent", "c/1/0": "file", "c/1/1": "failure"} {
		if got := kindOf(store.Stat(t.Context(), dir, key)); got != want {
			t.Errorf("%s: %s, want %s", key, got, want)
		}
	}
	if got := kindOf(newOpener(t, remote.Options{}).Open(t.Context(), url+"/part.zip")); got != "failure" {
		t.Errorf("an archive: %s", got)
	}
	if got := kindOf(store.Stat(t.Context(), open(t, url+"/s", remote.Options{AbsentStatus: []int{404}}), "c/0/0")); got != "absent" {
		t.Errorf("when the user vouches for the page: %s", got)
	}
}

func TestContentEncodingIsAList(t *testing.T) {
	for _, lines := range [][]string{{"gzip,aws-chunked"}, {"aws-chunked, GZIP"}, {"identity", "x-gzip"}, {"gzip, gzip"}, {"aws-chunked"}, {"gzip, br"}} {
		body, codings := []byte("chunk"), strings.ToLower(strings.Join(lines, ","))
		for range strings.Count(codings, "gzip") {
			var packed bytes.Buffer
			w := gzip.NewWriter(&packed)
			_, _ = w.Write(body)
			_ = w.Close()
			body = packed.Bytes()
		}
		url := servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/key" {
				http.NotFound(w, r)
				return
			}
			w.Header()["Content-Encoding"] = lines
			w.Header().Set("ETag", `"1"`)
			_, _ = w.Write(body)
		}))
		file, got, err := store.ReadFile(t.Context(), open(t, url+"/", remote.Options{}), "key", 100)
		if strings.Contains(codings, "br") {
			if kindOf(file, err) != "failure" {
				t.Errorf("%q gave %q, %v", lines, got, err)
			}
		} else if string(got) != "chunk" {
			t.Errorf("%q gave %q, %v", lines, got, err)
		}
	}
}

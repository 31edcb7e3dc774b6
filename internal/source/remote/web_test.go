package remote_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/storetest"
)

// edited lets edit change the headers and body that handler has produced.
func edited(handler http.Handler, edit func(r *http.Request, header http.Header, body []byte) []byte) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		recorded := httptest.NewRecorder()
		handler.ServeHTTP(recorded, r)
		body := edit(r, recorded.Header(), recorded.Body.Bytes())
		maps.Copy(w.Header(), recorded.Header())
		w.WriteHeader(recorded.Code)
		w.(http.Flusher).Flush()
		_, _ = w.Write(body)
	})
}

func without(handler http.Handler, names ...string) http.Handler {
	return edited(handler, func(_ *http.Request, header http.Header, body []byte) []byte {
		for _, name := range names {
			header.Del(name)
		}
		return body
	})
}

func ignoring(handler http.Handler, name string, when func(value string) bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if when(r.Header.Get(name)) {
			r.Header.Del(name)
		}
		handler.ServeHTTP(w, r)
	})
}

func always(string) bool { return true }

// quirks are the ways in which servers fall short.
var quirks = map[string]func(http.Handler) http.Handler{
	"none":      func(h http.Handler) http.Handler { return h },
	"no ranges": func(h http.Handler) http.Handler { return ignoring(h, "Range", always) },
	"no suffix ranges": func(h http.Handler) http.Handler {
		return ignoring(h, "Range", func(value string) bool { return strings.HasPrefix(value, "bytes=-") })
	},
	"no conditions":       func(h http.Handler) http.Handler { return ignoring(h, "If-Match", always) },
	"no ETag":             func(h http.Handler) http.Handler { return without(h, "ETag") },
	"no length":           func(h http.Handler) http.Handler { return without(h, "Content-Length") },
	"no length or ranges": func(h http.Handler) http.Handler { return without(ignoring(h, "Range", always), "Content-Length") },
	"no Content-Range":    func(h http.Handler) http.Handler { return without(h, "Content-Range") },
	"weak ETag": func(h http.Handler) http.Handler {
		return edited(h, func(_ *http.Request, header http.Header, body []byte) []byte {
			header.Set("ETag", "W/"+header.Get("ETag"))
			return body
		})
	},
	"everything is HTML": func(h http.Handler) http.Handler {
		return edited(h, func(_ *http.Request, header http.Header, body []byte) []byte {
			header.Set("Content-Type", "text/html")
			return body
		})
	},
	"always gzip": func(h http.Handler) http.Handler {
		return edited(ignoring(h, "Range", always), func(r *http.Request, header http.Header, body []byte) []byte {
			if strings.HasSuffix(r.URL.Path, "/") {
				return body
			}
			var packed bytes.Buffer
			w, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
			_, _ = w.Write(body)
			_ = w.Close()
			header.Set("Content-Encoding", "gzip")
			header.Set("Content-Length", fmt.Sprint(packed.Len()))
			return packed.Bytes()
		})
	},
}

func TestWebServersWithQuirks(t *testing.T) {
	t.Parallel()
	for name, quirk := range quirks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files := storetest.Sample()
			root := testenv.WriteFiles(t, t.TempDir(), files)
			url := servers.Web(t, quirk(servers.Files(root, true)))
			storetest.Run(t, open(t, url, remote.Options{}), files)

			dir := open(t, url, remote.Options{})
			old, err := store.Stat(t.Context(), dir, "a/c/0/0")
			testenv.Check(t, err)
			testenv.WriteFiles(t, root, map[string]string{"a/c/0/0": "later"})
			testenv.Check(t, os.Chtimes(filepath.Join(root, "a/c/0/0"), time.Time{}, time.Now().Add(time.Minute)))
			if got, err := store.ReadRange(t.Context(), old, store.Range{Length: 5}); string(got) != "first" && !errors.Is(err, store.ErrChanged) {
				t.Errorf("the replaced version gave %q, %v", got, err)
			}
			if _, got, err := store.ReadFile(t.Context(), dir, "a/c/0/0", 5); string(got) != "later" {
				t.Errorf("the new version gave %q, %v", got, err)
			}
		})
	}
}

func TestAServerWithoutValidatorsIsReadWithAWarning(t *testing.T) {
	files, log := storetest.Sample(), &bytes.Buffer{}
	url := servers.Web(t, without(servers.Files(testenv.WriteFiles(t, t.TempDir(), files), true), "ETag", "Last-Modified"))
	storetest.Run(t, open(t, url, remote.Options{Log: slog.New(slog.NewTextHandler(log, nil))}), files)
	if strings.Count(log.String(), "neither ETag nor") != 1 {
		t.Errorf("logged %s", log)
	}
}

func TestWithoutRangesAnObjectIsDownloadedOnce(t *testing.T) {
	data := testenv.Noise(1, 6<<20)
	proxy := serve(t, map[string][]byte{"shard": data}, true)
	file, err := store.Stat(t.Context(), open(t, proxy.URL, remote.Options{}), "shard")
	testenv.Check(t, err)
	proxy.Inject(servers.Always(servers.IgnoreRange))
	proxy.Take()
	for offset := int64(5 << 20); offset > 2<<20; offset -= 1 << 20 {
		if got, err := store.ReadRange(t.Context(), file, store.Range{Offset: offset, Length: 9}); !bytes.Equal(got, data[offset:offset+9]) {
			t.Errorf("wrong bytes, or %v", err)
		}
	}
	expectRequests(t, proxy, "a try with a range, and a download", 2)
}

func TestAWebPageIsNeitherDataNorAbsence(t *testing.T) {
	files := servers.Files(testenv.WriteFiles(t, t.TempDir(), map[string]string{"s/zarr.json": group}), false)
	url := servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/s/zarr.json" {
			files.ServeHTTP(w, r)
		} else {
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader(`<!doctype html><title>Sign in</title><a href="help">Help me</a>`))
		}
	})) + "/s"
	if _, err := newOpener(t, remote.Options{}).Open(t.Context(), url); kindOf(nil, err) != "failure" || !strings.Contains(option.FlagText(err), "--absent-status 200") {
		t.Errorf("got %v", err)
	}
	dir := open(t, url, remote.Options{AbsentStatus: []int{200}})
	for key, want := range map[string]string{"zarr.json": "file", "c/0": "absent"} {
		file, _, err := store.Fetch(t.Context(), dir, key, store.Range{Suffix: true, Length: 8})
		if got := kindOf(file, err); got != want {
			t.Errorf("%s: %s, want %s", key, got, want)
		}
	}
}

func TestSecretsGoToTheirHostAlone(t *testing.T) {
	elsewhere := serve(t, map[string]string{"s/key": "moved", "other/key": "third party"}, true)
	home := servers.Through(t, servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password != "SECRET" || r.Header.Get("X-Key") != "SECRET" || r.URL.RawQuery != "sig=SECRET%2B":
			w.WriteHeader(http.StatusTeapot)
		case r.URL.Path == "/s/near":
			http.Redirect(w, r, "/s/key", http.StatusFound)
		default:
			http.Redirect(w, r, elsewhere.URL+r.URL.RequestURI(), http.StatusTemporaryRedirect)
		}
	})))
	var shown bytes.Buffer
	url := strings.Replace(home.URL, "//", "//me:SECRET@", 1) + "/s?sig=SECRET%2B"
	opener := newOpener(t, remote.Options{
		Source: url, Headers: []string{"x-key: SECRET"}, Timeout: 200 * time.Millisecond,
		Log: slog.New(slog.NewTextHandler(&shown, &slog.HandlerOptions{Level: slog.LevelDebug})),
	})
	read := func(url, key string) string {
		node, err := opener.Open(t.Context(), url)
		if err != nil {
			fmt.Fprintln(&shown, err)
			return ""
		}
		file, data, err := store.ReadFile(t.Context(), node.(store.Dir), key, 100)
		testenv.Check(t, err)
		fmt.Fprintln(&shown, file.Info().Version)
		return string(data)
	}
	if near, far := read(url, "near"), read(elsewhere.URL+"/other", "key"); near != "moved" || far != "third party" {
		t.Errorf("read %q and %q: %s", near, far, &shown)
	}
	requests, _ := elsewhere.Take()
	for _, r := range requests {
		fmt.Fprintln(&shown, r.URL, r.Header)
	}
	home.Inject(servers.Always(servers.Reset))
	read(url, "key")
	read(strings.Replace(url, "/s?", "/100%?", 1), "key")
	if text := shown.String(); strings.Contains(text, "SECRET") || strings.Contains(text, "Authorization") || !strings.Contains(text, "gave up") {
		t.Error(text)
	}
}

func TestIndexPagesThatHideDotFiles(t *testing.T) {
	files := map[string][]byte{".zgroup": []byte(v2Group), "a b/.zarray": []byte(v2Array(".")), "a b/0.0": []byte("chunk")}
	pages := map[string]string{
		"/": `<html><head><title>Index of /</title></head><body><a href="?C=N;O=D">Name</a><a href="../">../</a>
			<a href="a%20b/"><img></a><A HREF="/a%20b/">a b/</A><a href="http://elsewhere.invalid/x">x</a></body></html>`,
		"/a b/": `<html><title>Index of /a b/</title><a href="/">Parent</a><a href="./0.0">0..&gt;</a></html>`,
	}
	plain := servers.Files(testenv.WriteFiles(t, t.TempDir(), files), false)
	url := servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if page, ok := pages[r.URL.Path]; ok {
			_, _ = io.WriteString(w, page)
		} else {
			plain.ServeHTTP(w, r)
		}
	}))
	storetest.Run(t, open(t, url, remote.Options{}), files)
}

func TestDirectoriesWhoseRedirectIsNotEscaped(t *testing.T) {
	files := map[string][]byte{"a": []byte("file"), "a#b/0": []byte("1"), "a?b/0": []byte("2"), "100%/0": []byte("3"), "a:b/0": []byte("4")}
	storetest.Run(t, open(t, serve(t, files, true).URL+"/?sig=1", remote.Options{}), files)
}

func TestOpeningWebURLs(t *testing.T) {
	files := map[string]string{"s.zarr/zarr.json": group, "bare/a/zarr.json": group, "s.zip": "zip"}
	for _, c := range []struct{ path, withIndex, asSource, asPart string }{
		{"/s.zarr", "dir", "dir", "dir"},
		{"/s.zarr/?x=1", "dir", "dir", "dir"},
		{"/s.zip?x=1", "file", "file", "file"},
		{"/typo.zip", "absent", "absent", "absent"},
		{"/typo.zarr", "absent", "absent", "dir"},
		{"/bare", "dir", "absent", "dir"},
		{"/bare/", "dir", "dir", "dir"},
	} {
		indexed, blind := serve(t, files, true).URL+c.path, serve(t, files, false).URL+c.path
		withIndex := kindOf(newOpener(t, remote.Options{}).Open(t.Context(), indexed))
		asSource := kindOf(newOpener(t, remote.Options{Source: blind}).Open(t.Context(), blind))
		asPart := kindOf(newOpener(t, remote.Options{}).Open(t.Context(), blind))
		if withIndex != c.withIndex || asSource != c.asSource || asPart != c.asPart {
			t.Errorf("got %s, %s, %s, want %+v", withIndex, asSource, asPart, c)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for _, options := range []remote.Options{
		{Headers: []string{"Bearer SECRET"}}, {Headers: []string{"A: SECRET\r\nB: c"}}, {Headers: []string{"range: bytes=0-1"}},
		{AbsentStatus: []int{503}}, {AbsentStatus: []int{429}}, {Timeout: -1},
	} {
		if _, err := remote.New(options); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%+v: %v", options, err)
		}
	}
}

func TestTheDiskCacheServesTheNextOpener(t *testing.T) {
	data := testenv.Noise(1, 2<<20)
	proxy, options := serve(t, map[string][]byte{"shard": data}, true), remote.Options{CacheDir: t.TempDir(), CacheDirSize: 8 << 20}
	for _, limit := range []int64{3 << 20, 1000} {
		_, got, err := store.ReadFile(t.Context(), open(t, proxy.URL, options), "shard", 1<<30)
		if _, sent := proxy.Take(); !bytes.Equal(got, data) || sent > limit {
			t.Errorf("fetched %d bytes, want at most %d; wrong bytes, or %v", sent, limit, err)
		}
	}
}

package remote_test

import (
	"net/http"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/store"
)

func newOpener(t *testing.T, options remote.Options) *remote.Opener {
	t.Helper()
	options.Cache = cache.New(cache.Options{Size: 256 << 20, Dir: t.TempDir()})
	t.Cleanup(options.Cache.Close)
	opener, err := remote.New(options)
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, opener.Close()) })
	return opener
}

// open returns the directory at url, as the SOURCE of an opener of its own.
func open(t *testing.T, url string, options remote.Options) store.Dir {
	t.Helper()
	options.Source = url
	node, err := newOpener(t, options).Open(t.Context(), url)
	testenv.Check(t, err)
	return node.(store.Dir)
}

func serve[Content string | []byte](t *testing.T, files map[string]Content, index bool) *servers.Proxy {
	return servers.Through(t, servers.Web(t, servers.Files(testenv.WriteFiles(t, t.TempDir(), files), index)))
}

func expectRequests(t *testing.T, proxy *servers.Proxy, what string, want int) {
	t.Helper()
	requests, _ := proxy.Take()
	for _, r := range requests {
		if len(requests) != want || r.Method == http.MethodHead {
			t.Errorf("%s: %s %s %s", what, r.Method, r.URL, r.Header.Get("Range"))
		}
	}
	if len(requests) != want {
		t.Errorf("%s took %d requests, want %d", what, len(requests), want)
	}
}

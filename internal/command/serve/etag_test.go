package serve

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
)

// A youngFile has just been written. Its version is trusted once it has been read
// after the clock's tick.
type youngFile struct {
	store.File
	trustedFrom time.Time
}

func (f *youngFile) Info() store.Info {
	info := f.File.Info()
	info.TrustedFrom = f.trustedFrom
	return info
}

func (f *youngFile) ReadAt(ctx context.Context, p []byte, off int64) (int, error) {
	if !time.Now().Before(f.trustedFrom) {
		f.trustedFrom = time.Time{}
	}
	return f.File.ReadAt(ctx, p, off)
}

// A cachingDir gives the same file at each lookup, as a view does within its TTL.
type cachingDir struct {
	store.Dir
	file store.File
}

func (d cachingDir) Lookup(context.Context, string) (store.Node, error) { return d.file, nil }

func TestAYoungFileKeepsItsFirstETag(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		file := &youngFile{store.Bytes([]byte("chunk"), time.Now()), time.Now().Add(time.Second)}
		h := &handler{root: cachingDir{memory.New(nil), file}, options: Options{Log: slog.New(slog.DiscardHandler)}}
		first, second := httptest.NewRecorder(), httptest.NewRecorder()
		request := httptest.NewRequest(http.MethodGet, "/0", nil)
		h.ServeHTTP(first, request)
		request.Header.Set("If-None-Match", first.Header().Get("ETag"))
		h.ServeHTTP(second, request)
		if first.Body.String() != "chunk" || second.Code != http.StatusNotModified {
			t.Errorf("got %q, and then status %d for its ETag", first.Body, second.Code)
		}
	})
}

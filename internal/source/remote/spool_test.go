package remote_test

import (
	"bytes"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/request"
	"github.com/zarrfs/zarrfs/store/web"
)

func TestRangesAreTriedAgainOnceAWholeCopyHasNoRoom(t *testing.T) {
	const size = 2 << 20
	data := testenv.Noise(1, size)
	proxy := serve(t, map[string][]byte{"a": data}, false)
	budget := cache.New(cache.Options{Size: size / 2, Dir: t.TempDir(), DirSize: size})
	defer budget.Close()
	dir := testenv.Must(web.New(web.Options{Options: request.Options{Spool: budget.Inflated}}).Dir(proxy.URL))
	file := testenv.Must(store.Stat(t.Context(), dir, "a"))
	readEnd := func() {
		t.Helper()
		if got, err := store.ReadRange(t.Context(), file, store.Range{Offset: size - 100, Length: 100}); !bytes.Equal(got, data[size-100:]) {
			t.Fatalf("got %d bytes and %v", len(got), err)
		}
	}
	proxy.Inject(servers.Script(servers.ShiftRange)) // once, which makes it download the whole object
	readEnd()
	usurper := testenv.Must(budget.NewScratch(size))
	defer usurper.Close()
	readEnd()
}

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

const spooledSize = 9 << 20

// serveLargeObject returns a function that checks a read of the object's end. The cache has
// room on disk for one copy of it.
func serveLargeObject(t *testing.T) (proxy *servers.Proxy, budget *cache.Cache, readEnd func()) {
	data := testenv.Noise(1, spooledSize)
	proxy = serve(t, map[string][]byte{"a": data}, false)
	budget = cache.New(cache.Options{Size: spooledSize / 2, Dir: t.TempDir(), DirSize: spooledSize})
	t.Cleanup(budget.Close)
	dir := testenv.Must(web.New(web.Options{Options: request.Options{Spool: budget.Inflated}}).Dir(proxy.URL))
	file := testenv.Must(store.Stat(t.Context(), dir, "a"))
	return proxy, budget, func() {
		t.Helper()
		got, err := store.ReadRange(t.Context(), file, store.Range{Offset: spooledSize - 100, Length: 100})
		if !bytes.Equal(got, data[spooledSize-100:]) {
			t.Fatalf("got %d bytes and %v", len(got), err)
		}
	}
}

// downloads counts the requests for a whole object since the last call.
func downloads(proxy *servers.Proxy) (count int) {
	requests, _ := proxy.Take()
	for _, r := range requests {
		if r.Header.Get("Range") == "" {
			count++
		}
	}
	return count
}

func TestAPassingFaultOfRangesCostsNoDownload(t *testing.T) {
	proxy, _, readEnd := serveLargeObject(t)
	for _, fault := range []servers.Fault{servers.ShiftRange, servers.IgnoreRange, servers.UnlabelledRange} {
		proxy.Take()
		proxy.Inject(servers.Script(fault, fault))
		readEnd()
		if count := downloads(proxy); count != 0 {
			t.Errorf("fault %d cost %d downloads of the whole object", fault, count)
		}
	}
}

func TestRangesAreTriedAgainOnceAWholeCopyHasNoRoom(t *testing.T) {
	proxy, budget, readEnd := serveLargeObject(t)
	proxy.Take()
	proxy.Inject(servers.Always(servers.IgnoreRange))
	readEnd()
	if count := downloads(proxy); count != 1 {
		t.Fatalf("the object was downloaded %d times, want once", count)
	}
	proxy.Inject(nil)
	usurper := testenv.Must(budget.NewScratch(spooledSize))
	defer usurper.Close()
	readEnd()
}

func TestAReadNeedsNoRoomOnceTheServerSendsItsRange(t *testing.T) {
	proxy, budget, readEnd := serveLargeObject(t)
	usurper := testenv.Must(budget.NewScratch(spooledSize))
	defer usurper.Close()
	proxy.Take()
	proxy.Inject(servers.Script(servers.ShiftRange, servers.ShiftRange, servers.ShiftRange))
	readEnd()
	if count := downloads(proxy); count != 1 {
		t.Errorf("a download was tried %d times, want once", count)
	}
}

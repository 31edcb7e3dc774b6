package source_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/storetest"
)

// openSigned opens a file of root through a server that wants a signature.
func openSigned(t *testing.T, root, name string, listings bool) store.Dir {
	files := servers.Files(root, listings)
	url := servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.RawQuery != "sig=SECRET" {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		files.ServeHTTP(w, r)
	})) + "/" + name + "?sig=SECRET"
	budget := cache.New(cache.Options{Size: 64 << 20})
	opener, err := remote.New(remote.Options{Cache: budget, Source: url, TTL: time.Hour})
	testenv.Check(t, err)
	t.Cleanup(func() { testenv.Check(t, opener.Close()) })
	return open(t, url, source.Options{Cache: budget, TTL: time.Hour, Remote: opener.Open, OpenArchives: true})
}

func TestRemoteComposite(t *testing.T) {
	document, array := arrayDocument("default", "/", "20", "20", "20", "20")
	root := write(t, "a b/l.yaml", `
zarrfs: 1
base: base.zarr
mounts: {g/z: ../z 1.zip, gone: gone.zip}
array_shards:
  v: {dims: 2, path: "shards/{index}.part"}
  w: {dims: 1, path: "shards/{index}.zip"}
`, "a b/base.zarr/zarr.json", v3Group, "a b/base.zarr/v/"+document, array, "a b/base.zarr/w/"+document, array,
		"z 1.zip", zipped(t, contents("k", "z")), "a b/shards/zarr.json", v3Group,
		"a b/shards/3/14.part/1/5", "v", "a b/shards/12.zip", zipped(t, contents("0/1/2", "w")))
	for _, listings := range []bool{true, false} {
		t.Run(fmt.Sprint(listings), func(t *testing.T) {
			dir := openSigned(t, root, "a%20b/l.yaml", listings)
			storetest.RunKnownKeys(t, dir, contents("g/z/k", "z", "g/zarr.json", v3Group, "v/c/3/14/1/5", "v", "w/c/12/0/1/2", "w"))
			wantAbsent(t, dir, "w/c/13/0/1/2")
			err := statError(t, dir, "gone/k")
			testenv.WantFailure(t, err, "gone.zip")
			if strings.Contains(err.Error(), "SECRET") {
				t.Error(err)
			}
			if listings {
				storetest.Run(t, store.Sub(dir, "v"), contents(document, array, "c/3/14/1/5", "v"))
			}
		})
	}
}

func TestListedPartThatIsGoneFromAServerWithoutListings(t *testing.T) {
	config, _ := saved(t, ".", 1, 3, 1)
	root := strings.TrimSuffix(config, "/store.json")
	testenv.Check(t, os.RemoveAll(root+"/shards/1.zarr"))
	dir := openSigned(t, root, "store.json", false)
	testenv.Check(t, statError(t, dir, "v/2.0"))
	testenv.WantFailure(t, statError(t, dir, "v/1.0"), "1.zarr")
}

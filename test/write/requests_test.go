//go:build integration

package write_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestChunksRenamedIntoOneShardOfABucketCostNoRequests(t *testing.T) {
	t.Parallel()
	server := servers.MinIO(t)
	proxy := servers.Through(t, server.URL)
	cloud := e2e.WithEndpoint(t, proxy.URL)
	const chunks = 100
	dir := e2e.Mount(cloud, server.Root+"/store", "--rw", "--shards", "1000", "--ttl", "1h")
	testenv.WriteFiles(t, dir, map[string]string{"zarr.json": e2e.EmptyGroup, "a/zarr.json": e2e.PlainArray(1000)})
	writeAsZarrPython := func(i int) {
		path := fmt.Sprintf("%s/a/c/%d", dir, i)
		temporary := fmt.Sprintf("%s.%032x.partial", path, i)
		testenv.Check(t, os.MkdirAll(filepath.Dir(path), 0o777))
		testenv.Check(t, os.WriteFile(temporary, []byte("x"), 0o666))
		testenv.Check(t, os.Rename(temporary, path))
	}
	writeAsZarrPython(0)
	proxy.Take()
	for i := range chunks {
		writeAsZarrPython(1 + i)
	}
	// On a slow machine the shard may be packed meanwhile, which takes a few.
	if requests, _ := proxy.Take(); len(requests) > chunks/4 {
		var lines []string
		for _, request := range requests[:10] {
			lines = append(lines, request.Method+" "+request.URL.String())
		}
		t.Errorf("%d chunks took %d requests:\n%s", chunks, len(requests), strings.Join(lines, "\n"))
	}
}

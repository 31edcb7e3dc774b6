//go:build integration

package remote_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// wantFewMetadataRequests counts all requests except those for the shards of the array a.
func wantFewMetadataRequests(t *testing.T, proxy *servers.Proxy, what string) {
	t.Helper()
	requests, _ := proxy.Take()
	var paths []string
	for _, request := range requests {
		if !strings.Contains(request.URL.Path, "/a/c/") {
			paths = append(paths, request.URL.Path)
		}
	}
	slices.Sort(paths)
	if len(paths) > 10 || len(slices.Compact(slices.Clone(paths))) < len(paths) {
		t.Errorf("%s took %d requests for metadata, want at most 10 and none twice: %q", what, len(paths), paths)
	}
}

func TestAFirstValueTakesFewRequests(t *testing.T) {
	t.Parallel()
	const values = "abcdefgh"
	folder := testenv.WriteFiles(t, t.TempDir(), map[string][]byte{
		"s.zarr/zarr.json":   []byte(`{"zarr_format": 3, "node_type": "group"}`),
		"s.zarr/a/zarr.json": e2e.ShardedArray("1, 8", "1, 8", "1, 8"),
		"s.zarr/a/c/0/0":     e2e.PackShard([]byte(values)),
	})
	// These are the keys that numpy and zarr-python ask for. The last has the values.
	for view, keys := range map[string][]string{
		"files":  {"a.npy"},
		"chunks": {"zarr.json", ".zgroup", ".zattrs", ".zmetadata", "a/zarr.json", "a/c/0/0"},
	} {
		for _, lists := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, listings %t", view, lists), func(t *testing.T) {
				proxy := servers.Through(t, servers.Web(t, servers.Files(folder, lists)))
				source, last := proxy.URL+"/s.zarr", keys[len(keys)-1]
				e2e.WantText(t, e2e.Run(t, "cat", "--view", view, "--ttl", "1h", source, last), values)
				wantFewMetadataRequests(t, proxy, "cat")

				dir := e2e.Mount(t, source, "--view", view, "--ttl", "1h")
				var data []byte
				for _, key := range keys {
					data, _ = os.ReadFile(filepath.Join(dir, key)) // the v2 documents are absent
				}
				e2e.WantText(t, string(data), values)
				wantFewMetadataRequests(t, proxy, "a mount")
			})
		}
	}
}

//go:build integration

package views_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// mountEmptyField mounts a field without chunks, of 26 MB a time step, from a
// server whose requests can be counted.
func mountEmptyField(t *testing.T, steps, chunks string) (file string, proxy *servers.Proxy) {
	array := func(shape, chunks, names, attributes string) string {
		return fmt.Sprintf(`{"zarr_format":3,"node_type":"array","shape":[%s],"data_type":"float32","fill_value":0,
			"chunk_grid":{"name":"regular","configuration":{"chunk_shape":[%s]}},"chunk_key_encoding":{"name":"default"},
			"codecs":[{"name":"bytes","configuration":{"endian":"little"}}],"dimension_names":[%s],"attributes":{%s}}`,
			shape, chunks, names, attributes)
	}
	proxy = servers.Through(t, servers.Web(t, servers.Files(testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"zarr.json":       `{"zarr_format":3,"node_type":"group"}`,
		"time/zarr.json":  array(steps, "100", `"time"`, `"units":"hours since 2000-01-01"`),
		"field/zarr.json": array(steps+",1800,3600", chunks, `"time","lat","lon"`, ""),
	}), true)))
	return filepath.Join(mountNetCDF(t, proxy.URL, "--ttl", "1h"), "dataset.nc"), proxy
}

func countRequests(proxy *servers.Proxy) (all int, chunks []string) {
	requests, _ := proxy.Take()
	for _, r := range requests {
		if strings.Contains(r.URL.Path, "/c/") {
			chunks = append(chunks, r.URL.Path)
		}
	}
	return len(requests), chunks
}

func TestNetCDFHeaderCostsTheSameForTenTerabytes(t *testing.T) {
	t.Parallel()
	requestsFor := func(steps string) int {
		file, proxy := mountEmptyField(t, steps, "1,60,60")
		e2e.WantText(t, e2e.Tool(t, "ncdump", "-h", file), "("+steps+" currently)", "float field(time, lat, lon)")
		e2e.Python(t, "readers", "-c", "import sys, netCDF4; netCDF4.Dataset(sys.argv[1])", file)
		all, chunks := countRequests(proxy)
		if len(chunks) > 0 {
			t.Errorf("reading the header fetched %v", chunks)
		}
		return all
	}
	if tiny, vast := requestsFor("1"), requestsFor("400000"); tiny != vast {
		t.Errorf("%d requests for one time step, %d for 10 TB", tiny, vast)
	}
}

// This needs Linux 6.6 or later.
func TestNetCDFPointCostsOneChunk(t *testing.T) {
	t.Parallel()
	file, proxy := mountEmptyField(t, "100", "1,360,360")
	e2e.Tool(t, "h5dump", "-d", "/field", "-s", "50,400,800", "-c", "1,1,1", file)
	if _, chunks := countRequests(proxy); !slices.Equal(chunks, []string{"/field/c/50/1/2"}) {
		t.Errorf("fetched %v", chunks)
	}
}

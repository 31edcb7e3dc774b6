//go:build integration

package write_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// asciiGrid is a raster with the VALUES of write_v2.py.
func asciiGrid() string {
	var text strings.Builder
	text.WriteString("ncols 10\nnrows 12\nxllcorner 0\nyllcorner 0\ncellsize 1\n")
	for value := range 120 {
		fmt.Fprintf(&text, "%d ", value+1)
	}
	return text.String()
}

func TestV2WritersLeaveShardedV3(t *testing.T) {
	t.Parallel()
	store := t.TempDir()
	plain := testenv.WriteFiles(t, t.TempDir(), map[string]string{"grid.asc": asciiGrid()})
	client := func(environment string, args ...string) {
		t.Helper()
		e2e.Python(t, environment, append([]string{"write_v2.py"}, args...)...)
	}
	dir := e2e.Mount(t, store, "--rw", "--view", "v2")
	client("zarr2", "write_zarr2", dir, plain)
	client("readers", "write_xarray", dir, store, plain)
	client("tensorstore", "write_tensorstore", dir)
	e2e.Tool(t, "gdal_translate", "-q", "-of", "Zarr", "-co", "BLOCKSIZE=4,5", "-co", "COMPRESS=GZIP", filepath.Join(plain, "grid.asc"), dir+"/gdal")
	for name, mode := range map[string]string{"ncz": "nczarr", "nc": "zarr"} {
		e2e.Tool(t, "nccopy", "-c", "time/1", filepath.Join(plain, "source.nc"), "file://"+dir+"/"+name+"#mode="+mode+",file")
	}
	e2e.WantText(t, e2e.Tool(t, "ncdump", "file://"+dir+"/ncz#mode=nczarr,file"), "3, 3.5, _, 5 ;")
	e2e.WantText(t, e2e.Log(t, dir), "/bad cannot be stored as Zarr v3")
	e2e.Run(t, "unmount", dir)

	e2e.WantText(t, e2e.Run(t, "info", store+"/v3"), "read-only under --rw --view v2", "crc32c")
	dir = e2e.Mount(t, store, "--rw", "--view", "v2")
	client("zarr2", "update_zarr2", dir, plain)
	client("readers", "update_xarray", dir)
	for _, name := range []string{"ncz#mode=nczarr", "nc#mode=zarr"} {
		e2e.WantText(t, e2e.Tool(t, "ncdump", "file://"+dir+"/"+name+",file"), "3, 3.5, _, 5 ;", `"ab",`)
	}
	e2e.WantText(t, e2e.Tool(t, "gdalinfo", "-mm", dir+"/gdal"), "Min/Max=1.000,120.000", "Origin = (0.0")
	e2e.Run(t, "unmount", dir)
	e2e.WantNoLeftovers(t, store)
	e2e.Run(t, "check", store)
	client("readers", "read_zarr3", store)
	client("tensorstore", "read_tensorstore", store)
}

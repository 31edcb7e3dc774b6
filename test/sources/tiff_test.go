//go:build integration

package sources_test

import (
	"flag"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

var (
	tiffSeed   = flag.String("tiff-seed", "1", "seed of the random TIFFs")
	tiffRounds = flag.Int("tiff-rounds", 1, "how many random TIFFs to write for each CRS")
)

// layoutOfTIFFs returns a layout that has each TIFF of a folder as a group.
func layoutOfTIFFs(t *testing.T, folder string) string {
	parts := map[string]string{}
	for _, path := range testenv.Must(filepath.Glob(filepath.Join(folder, "*.tif"))) {
		parts[strings.TrimSuffix(filepath.Base(path), ".tif")] = path
	}
	if len(parts) == 0 {
		t.Fatal("no TIFF was written")
	}
	return writeJSON(t, map[string]any{"zarrfs": 1, "mounts": parts})
}

func TestRandomTIFFsOfGDALAndTifffile(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "gdalinfo")
	folder := t.TempDir()
	e2e.Python(t, "zarr2", "tiff_gdal.py", "write", folder, *tiffSeed, strconv.Itoa(43**tiffRounds))
	e2e.Python(t, "readers", "tiff_readers.py", "write", folder, *tiffSeed, strconv.Itoa(25**tiffRounds))
	layout, converted := layoutOfTIFFs(t, folder), filepath.Join(folder, "out.zarr")
	e2e.Run(t, "convert", "--verify", layout, converted)
	if wrong := e2e.Python(t, "readers", "tiff_readers.py", "check", folder, e2e.Mount(t, layout), converted); wrong != "" {
		t.Error(wrong)
	}
	if wrong := e2e.Python(t, "zarr2", "tiff_gdal.py", "check", folder, e2e.Mount(t, converted, "--view", "files")); wrong != "" {
		t.Error(wrong)
	}
}

func TestControlPointsRPCsAndMasksFollowAWindow(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "gdalinfo")
	folder := t.TempDir()
	e2e.Python(t, "zarr2", "tiff_gdal.py", "write-scenes", folder)
	layout, converted := layoutOfTIFFs(t, folder), filepath.Join(t.TempDir(), "out.zarr")
	const window = "--slice=x=5:25,y=3:13"
	e2e.Run(t, "convert", window, layout, converted)
	views := []string{e2e.Mount(t, converted, "--view", "files"), e2e.Mount(t, layout, "--view", "files", window)}
	if wrong := e2e.Python(t, "zarr2", "tiff_gdal.py", "check-scenes", folder, views[0], views[1]); wrong != "" {
		t.Error(wrong)
	}
}

// TestTIFFsAreJoinedAndReadBack runs the commands in a script, which has the tools for their results.
func TestTIFFsAreJoinedAndReadBack(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "gdalinfo")
	testenv.NeedFUSE(t)
	e2e.Python(t, "readers", "tiff_joined.py", e2e.Binary(t), t.TempDir(), e2e.MountPoint(t))
}

func TestARemoteCOGOpensInFewRequests(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	e2e.Tool(t, "gdal_translate", "-q", "-of", "COG", "-outsize", "1500", "1500", "-co", "BLOCKSIZE=64", "-co", "COMPRESS=NONE",
		testenv.CaseSource(t, "tiff-cog"), filepath.Join(folder, "a.tif"))
	proxy := servers.Through(t, servers.Web(t, servers.Files(folder, false)))
	e2e.WantText(t, e2e.Run(t, "info", proxy.URL+"/a.tif"), "(band=1, y=1500, x=1500)", "y_1=750")
	if requests, sent := proxy.Take(); len(requests) > 3 || sent > 1<<20 {
		t.Errorf("opening took %d requests and %d bytes", len(requests), sent)
	}
	if got, want := e2e.Run(t, "cat", proxy.URL+"/a.tif", "0/c/0/20/7"), e2e.Run(t, "cat", filepath.Join(folder, "a.tif"), "0/c/0/20/7"); got != want {
		t.Error("a remote tile differs from the local one")
	}
}

//go:build integration

package views_test

import (
	"encoding/json"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func mountV2(t *testing.T, source string, flags ...string) string {
	t.Helper()
	return e2e.Mount(t, source, append(flags, "--view", "v2")...)
}

func TestCorpusThroughTheV2View(t *testing.T) {
	t.Parallel()
	corpus, parts := testenv.Corpus(t), map[string]string{}
	for _, c := range corpus.Cases {
		parts[c.Name] = c.Source
	}
	for _, c := range corpus.Invalid {
		if !strings.HasSuffix(c.Source, ".zip") {
			parts[c.Name] = c.Source
		}
	}
	text, err := json.Marshal(map[string]any{"zarrfs": 1, "mounts": parts})
	testenv.Check(t, err)
	source := filepath.Join(testenv.WriteFiles(t, t.TempDir(), map[string][]byte{"all.json": text}), "all.json")
	for _, flags := range [][]string{nil, {"--chunks", "7,-1"}} {
		dir, want := mountV2(t, source, flags...), map[string]string{}
		for _, c := range corpus.Cases {
			for _, array := range c.Arrays {
				want[filepath.Join(dir, c.Name, array.Path)] = array.SHA256
			}
		}
		for _, c := range corpus.Invalid {
			want[filepath.Join(dir, c.Name, c.Array)] = "error"
		}
		got := e2e.ReadDigests(t, "zarr2", slices.Collect(maps.Keys(want))...)
		for path, digest := range want {
			if !strings.HasPrefix(got[path], digest) {
				t.Errorf("%s with %q: %s, want %s", strings.TrimPrefix(path, dir), flags, got[path], digest)
			}
		}
		t.Logf("zarr-python 2 read %d arrays", len(want))
	}
}

func TestXarrayAndOMEThroughTheV2View(t *testing.T) {
	t.Parallel()
	v3, v2 := testenv.CaseSource(t, "xarray-cf-v3"), testenv.CaseSource(t, "xarray-cf-v2")
	e2e.Python(t, "readers", "-W", "ignore", "-c", `
import sys, numpy, xarray, zarr
v3, v3_view, v2, v2_view, cut, image, image_view = sys.argv[1:]
for source, view in (v3, v3_view), (v2, v2_view):
    for options in {"consolidated": True}, {"consolidated": False}, {"decode_times": False}:
        xarray.testing.assert_identical(xarray.open_zarr(source, **options).load(), xarray.open_zarr(view, **options).load())
    assert zarr.open_group(view, mode="r").metadata.zarr_format == 2
cut = xarray.open_zarr(cut, consolidated=True)
xarray.testing.assert_identical(xarray.open_zarr(v3)[["temperature"]].isel(time=slice(1, 3), lon=slice(2, None)).temperature.variable,
    cut.temperature.variable)
assert set(cut.variables) == {"temperature", "time"} and cut.temperature.encoding["chunks"][:2] == (1, 5), cut

image, image_view = zarr.open_group(image, mode="r"), zarr.open_group(image_view, mode="r")
assert image_view.attrs["multiscales"] == image.attrs["multiscales"], image_view.attrs.asdict()
assert image_view.attrs["omero"]["channels"] == image.attrs["omero"]["channels"] and "ome" not in image_view.attrs
assert image_view["0"].metadata.dimension_separator == "/"`,
		v3, mountV2(t, v3), v2, mountV2(t, v2),
		mountV2(t, v3, "--array", "temperature", "--array", "time", "--slice", "time=1:3,lon=2:", "--chunks", "1,5"),
		testenv.CaseSource(t, "ome-ngff-0.4"), mountV2(t, testenv.CaseSource(t, "ome-ngff-0.5")))
}

func TestGDALReadsAShardedRasterThroughTheV2View(t *testing.T) {
	t.Parallel()
	source := filepath.Join(t.TempDir(), "raster.zarr")
	e2e.Python(t, "readers", "-W", "ignore", "-c", `
import sys, numpy, xarray
raster = xarray.Dataset({"height": (("y", "x"), numpy.arange(60 * 80, dtype="int16").reshape(60, 80))},
    {"y": 9000 - 5.0 - 10 * numpy.arange(60), "x": 1000 + 5.0 + 10 * numpy.arange(80)})
raster.to_zarr(sys.argv[1], zarr_format=3, encoding={"height": {"chunks": (8, 16), "shards": (32, 32)}})`, source)
	for _, flags := range [][]string{nil, {"--slice", "y=20:,x=33:", "--chunks", "4,-1"}} {
		band := `ZARR:"` + mountV2(t, source, flags...) + `":/height`
		if info := e2e.Tool(t, "gdalinfo", "-nomd", band); strings.Contains(info, "NoData") {
			t.Errorf("the default content became a missing value:\n%s", info)
		}
		if got := e2e.Tool(t, "gdallocationinfo", "-valonly", "-geoloc", band, "1705", "8495"); got != "4070\n" {
			t.Errorf("with %q, row 50 and column 70 hold %q", flags, got)
		}
	}
}

// zarr-python 2 takes a chunk whose stat fails for one that is absent.
func TestZarr2SeesAPartGoMissing(t *testing.T) {
	t.Parallel()
	array := zarrtest.Array{Shape: []int64{8, 8}, Chunks: []int64{2, 2}, Shards: []int64{4, 4}, Size: 2}
	folder := testenv.WriteFiles(t, t.TempDir(), array.Files("part.zarr/a"))
	testenv.WriteFiles(t, folder, map[string]string{"all.yaml": "zarrfs: 1\nmounts: {part: part.zarr}"})
	dir := mountV2(t, filepath.Join(folder, "all.yaml"), "--ttl", "0")
	e2e.Python(t, "zarr2", "-c", `
import errno, os, sys, zarr
array = zarr.open_array(sys.argv[1], mode="r")
os.rename(sys.argv[2], sys.argv[2] + ".gone")
try:
    sys.exit(f"read {array[...]}")
except OSError as error:
    assert error.errno == errno.EIO, error
os.rename(sys.argv[2] + ".gone", sys.argv[2])
array[...]`, filepath.Join(dir, "part", "a"), filepath.Join(folder, "part.zarr"))
}

func TestZarr2SeesAStoredV2PartGoMissing(t *testing.T) {
	t.Parallel()
	const array = `{"zarr_format":2,"shape":[1,2],"chunks":[1,1],"dtype":"|u1","fill_value":0,"order":"C","compressor":null,"filters":null,"dimension_separator":`
	folder := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"part/dots/.zarray": array + `"."}`, "part/dots/0.0": "\x07", "part/slashes/.zarray": array + `"/"}`, "part/slashes/0/0": "\x07",
		"all.yaml": "zarrfs: 1\nmounts: {part: part}",
	})
	source := filepath.Join(folder, "all.yaml")
	e2e.Python(t, "zarr2", "-c", `
import errno, os, sys, zarr
part, *mounts = sys.argv[1:]
arrays = [zarr.open_array(f"{mount}/part/{name}", mode="r") for mount in mounts for name in ("dots", "slashes")]
os.rename(part, part + ".gone")
for array in arrays:
    try:
        sys.exit(f"read {array[...]} from {array.store.path}")
    except OSError as error:
        assert error.errno == errno.EIO, error
os.rename(part + ".gone", part)
assert all(array[...].tolist() == [[7, 0]] for array in arrays)`,
		filepath.Join(folder, "part"), e2e.Mount(t, source, "--ttl", "0"), e2e.Mount(t, source, "--ttl", "0", "--view", "store"),
		e2e.Mount(t, source, "--ttl", "0", "--rw", "--stage-dir", t.TempDir()))
}

func TestV2ViewExplainsWhatItRefuses(t *testing.T) {
	t.Parallel()
	e2e.WantText(t, e2e.Try(t, "info", testenv.CaseSource(t, "invalid-unknown-codec")).Stdout, "a is not in the v2 view", "codec")
	source := testenv.CaseSource(t, "xarray-cf-v3")
	e2e.WantExit(t, e2e.Try(t, "ls", "--view", "v2", "--chunks", "lat=1,2", source), 1, `"lat"`, "1 dimensions")
	e2e.WantExit(t, e2e.Try(t, "ls", "--view", "v2", "--chunks", "nothing=1", source), 1, `"nothing"`)
}

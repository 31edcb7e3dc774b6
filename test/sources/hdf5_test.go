//go:build integration

package sources_test

import (
	"bytes"
	"flag"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

var (
	hdf5Files = flag.Int("hdf5-files", 6, "how many random HDF5 and netCDF-4 files each to compare")
	hdf5Seed  = flag.Int("hdf5-seed", 1, "the seed of those files")
)

// withFilters lets netCDF4-python find zstd, bzip2 and Blosc.
func withFilters(t *testing.T) testing.TB {
	environment := filepath.Dir(filepath.Dir(testenv.Python(t, "readers")))
	return e2e.WithEnv(t, "HDF5_PLUGIN_PATH="+filepath.Join(environment, "lib", "hdf5", "plugin"))
}

func TestHDF5(t *testing.T) {
	t.Parallel()
	written := t.TempDir()
	e2e.Python(withFilters(t), "readers", "hdf5_write.py", written, strconv.Itoa(*hdf5Seed), strconv.Itoa(*hdf5Files))
	odd := filepath.Join(written, "odd")
	t.Run("random files", func(t *testing.T) { testRandomHDF5(t, filepath.Join(written, "random")) })
	t.Run("unsupported", func(t *testing.T) { testUnsupportedHDF5(t, filepath.Join(odd, "unsupported.h5")) })
	t.Run("odd", func(t *testing.T) { testOddHDF5(t, filepath.Join(odd, "odd.h5")) })
	t.Run("refused", func(t *testing.T) {
		e2e.WantExit(t, e2e.Try(t, "info", filepath.Join(odd, "maze.h5")), 1, "more than 1048576 groups and datasets")
		e2e.WantExit(t, e2e.Try(t, "info", filepath.Join(odd, "unclosed.h5")), 1, "open for writing", "h5clear")
		e2e.WantExit(t, e2e.Try(t, "mount", "--rw", filepath.Join(odd, "other.h5"), e2e.MountPoint(t)), 1, "cannot be written")
	})
	t.Run("cache image", func(t *testing.T) {
		path := filepath.Join(odd, "image.h5")
		e2e.WantExit(t, e2e.Try(t, "cat", "--view", "files", path, "data.raw"), 1, "cache image", "h5clear -m")
		e2e.Tool(t, "h5clear", "-m", path)
		if got, want := e2e.Run(t, "cat", "--view", "files", path, "data.raw"), "\x01\x01\x02\x02"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
	t.Run("short without fill", func(t *testing.T) {
		got := e2e.Run(t, "cat", "--view", "files", filepath.Join(odd, "short.nc"), "short.raw")
		if want := "\x00\x00\x05" + strings.Repeat("\xff", 9); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func testRandomHDF5(t *testing.T, folder string) {
	all, small := map[string]string{}, map[string]string{}
	for _, entry := range testenv.Must(os.ReadDir(folder)) {
		name := entry.Name()
		all[name] = filepath.Join(folder, name)
		if !strings.HasPrefix(name, "large") {
			small[name] = all[name]
		}
	}
	converted := filepath.Join(t.TempDir(), "all.zarr")
	e2e.Run(t, "convert", "--verify", writeJSON(t, map[string]any{"zarrfs": 1, "mounts": small}), converted)
	mounted := e2e.Mount(t, writeJSON(t, map[string]any{"zarrfs": 1, "mounts": all}))
	compared := e2e.Python(withFilters(t), "readers", "hdf5_compare.py", folder, mounted, converted)
	if got := len(strings.Fields(compared)); got != len(all) {
		t.Errorf("%d of %d files were compared", got, len(all))
	}
}

func testUnsupportedHDF5(t *testing.T, path string) {
	info := e2e.Run(t, "info", path)
	for array, cause := range map[string]string{
		"link": "external link", "outside": "external storage", "virtual": "virtual dataset",
		"szip": "szip", "references": "reference", "ragged": "sequence of variable length",
	} {
		e2e.WantText(t, info, array+" has no files")
		e2e.WantExit(t, e2e.Try(t, "convert", "--array", array, path, filepath.Join(t.TempDir(), "out")), 1, array, cause)
	}
	if wrong := e2e.Python(t, "readers", "hdf5_unsupported.py", e2e.Mount(t, path)); wrong != "" {
		t.Error(wrong)
	}
	converted := filepath.Join(t.TempDir(), "out")
	e2e.WantExit(t, e2e.Try(t, "convert", path, converted), 1, "unsupported")
	e2e.Run(t, "convert", "--array", "sound", path, converted)
	if got := e2e.Run(t, "cat", "--view", "files", converted, "sound.raw"); got != "abc" {
		t.Errorf("got %q", got)
	}
}

func testOddHDF5(t *testing.T, path string) {
	converted := filepath.Join(t.TempDir(), "out")
	e2e.Run(t, "convert", "--verify", path, converted)
	files := e2e.Mount(t, converted, "--view", "files")
	for name, want := range map[string]string{
		"_zarr.json": "abc", "_zarr.json_2": "abc", "_..": "abc", "back%5Cslash": "abc", "caf%E9": "abc", "spaces": "a b\x00\x00", "ended": "a b\x00\x00",
	} {
		if got := e2e.ReadFile(t, files, name+".npy"); !bytes.HasSuffix(got, []byte("\n"+want)) {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
	e2e.WantText(t, e2e.Run(t, "info", path), `"up" is left out`, `"circle" is left out`, `the file calls it "zarr.json"`, `"wide" is shown as its stored bytes`,
		"float64 (x=2, phony_dim_1=4)", "float64 (phony_dim_2=5)", "float32 (element_dim_0_0=0)", "datetime64[s]")
	compact := func(key string) string {
		return strings.Join(strings.Fields(string(e2e.ReadFile(t, converted, key))), "")
	}
	e2e.WantText(t, compact("group/zarr.json"), `"CLASS":"IMAGE"`, `"target":"/null"`, `"z":[1.0,2.0]`)
	e2e.WantText(t, compact("zarr.json"), `{"name":"blue","value":7}`)
}

// A store that was made of a file has a dataset.nc, and that is a source like the file.
func TestOwnNetCDFReadsBack(t *testing.T) {
	t.Parallel()
	originals := map[string]string{}
	for _, name := range []string{"netcdf-4-groups-strings", "netcdf-4-filters", "netcdf-4-dense", "netcdf-4-unlimited", "netcdf-classic"} {
		originals[name] = testenv.CaseSource(t, name)
	}
	first := e2e.Mount(t, writeJSON(t, map[string]any{"zarrfs": 1, "mounts": originals}), "--view", "files")
	computed := map[string]string{}
	for name := range originals {
		computed[name] = filepath.Join(first, name, "dataset.nc")
	}
	second := e2e.Mount(t, writeJSON(t, map[string]any{"zarrfs": 1, "mounts": computed}), "--view", "files")
	for name, original := range originals {
		dump := func(path string) string { return e2e.Tool(t, "ncdump", "-n", "x", path) }
		if got, want := dump(filepath.Join(second, name, "dataset.nc")), dump(original); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestRemoteHDF5TakesFewRequests(t *testing.T) {
	t.Parallel()
	path := testenv.CaseSource(t, "netcdf-4-filters")
	proxy := servers.Through(t, servers.Web(t, servers.Files(filepath.Dir(path), false)))
	got := e2e.Run(t, "cat", "--view", "files", proxy.URL+"/"+filepath.Base(path), "deflate.npy")
	if requests, _ := proxy.Take(); len(requests) > 4 || got != e2e.Run(t, "cat", "--view", "files", path, "deflate.npy") {
		t.Errorf("got other values, or too many requests: %d", len(requests))
	}
}

//go:build integration

package views_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// checkTIFFs has a script write a store and name the flags to mount it with, and
// then compare the mounts with what it wrote. It returns the store.
func checkTIFFs(t *testing.T, environment, script string) string {
	t.Helper()
	python, source := testenv.Python(t, environment), t.TempDir()
	var flagSets [][]string
	testenv.Check(t, json.Unmarshal([]byte(e2e.Output(t, python, script, "write", source)), &flagSets))
	args := []string{script, "check", source}
	for _, flags := range flagSets {
		args = append(args, e2e.Mount(t, source, append(flags, "--view", "files")...))
	}
	t.Log(e2e.Output(t, python, args...))
	return source
}

func TestGDALReadsGeoTIFFs(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "gdalinfo")
	testenv.Program(t, "tiffinfo")
	source := checkTIFFs(t, "zarr2", "tiff_gdal.py")
	e2e.WantText(t, e2e.Run(t, "info", source), `"y" is not evenly spaced`, "WGS 84 is taken", "the WKT is malformed",
		"the coordinates say otherwise", "70000 bands")
}

func TestGDALReadsOverviewsAndDates(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "gdalinfo")
	testenv.Program(t, "tiffinfo")
	source := checkTIFFs(t, "zarr2", "tiff_overviews.py")
	e2e.WantText(t, e2e.Run(t, "info", source), `"/unfit/1/a" is not among its overviews: its type is float32`,
		"it does not cover the same ground", "it has other units, packing or missing values", "is no reduction of")
}

func TestTifffileAndImageJReadStacks(t *testing.T) {
	t.Parallel()
	for _, program := range []string{"imagej", "xvfb-run", "tiffinfo"} {
		testenv.Program(t, program)
	}
	source := checkTIFFs(t, "readers", "tiff_stacks.py")
	e2e.WantText(t, e2e.Run(t, "info", source), "ImageJ cannot open float64", "above 4 GiB", "folded into frames", "cannot be empty")
}

func TestTifffileReadsOMETIFFs(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "tiffinfo")
	source := checkTIFFs(t, "readers", "tiff_ome.py")
	e2e.WantText(t, e2e.Run(t, "info", source), "no type for int64", "the array is missing", "fewer planes", "U+FFFD")
}

func TestTIFFsOfTheCorpus(t *testing.T) {
	t.Parallel()
	testenv.Program(t, "gdalinfo")
	flags, cases := []string{"--view", "files"}, testenv.Corpus(t).Cases
	for _, c := range cases {
		flags = append(flags, "--attach", c.Name+"="+c.Source)
	}
	manifest, err := json.Marshal(cases)
	testenv.Check(t, err)
	list := filepath.Join(t.TempDir(), "cases.json")
	testenv.Check(t, os.WriteFile(list, manifest, 0o600))
	t.Log(e2e.Python(t, "readers", "tiff_corpus.py", list, e2e.Mount(t, t.TempDir(), flags...)))
}

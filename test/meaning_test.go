//go:build integration

package test

import (
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

func TestValuesMeanTheSameInEveryFormat(t *testing.T) {
	useReleaseBuild(t)
	python, source := testenv.Python(t, "readers"), t.TempDir()
	testenv.Run(t, python, "-B", "meaning_xarray.py", "write", source)
	files := mountSource(t, source, "--view", "files", "--ttl", "0")
	sliced := mountSource(t, source, "--view", "files", "--array", "slide", "--slice", "c=1:")
	t.Run("xarray and tifffile", func(t *testing.T) {
		testenv.Run(t, python, "-B", "meaning_xarray.py", "check", source, files, sliced, mountSource(t, source, "--view", "v2"))
	})
	t.Run("GDAL", func(t *testing.T) {
		testenv.Run(t, testenv.Python(t, "zarr2"), "-B", "meaning_gdal.py", source, files)
	})
	surface := filepath.Join(files, "tree/surface/dataset.nc")
	t.Run("CDO", func(t *testing.T) {
		mean := func(file, variable string) string {
			return runTool(t, "cdo", "-s", "-L", "outputtab,date,value", "-fldmean", "-selname,"+variable, file)
		}
		if got, want := mean(surface, "t"), mean(filepath.Join(source, "surface.nc"), "t"); got != want {
			t.Errorf("got %q, but %q for the file that xarray wrote", got, want)
		}
		wantText(t, mean(filepath.Join(files, "v3/dataset.nc"), "beside_nan"), " 2.0000")
	})
	t.Run("netCDF-3", func(t *testing.T) {
		classic := filepath.Join(t.TempDir(), "classic.nc")
		runTool(t, "nccopy", "-k", "classic", surface, classic)
		runTool(t, "ncks", "-O", "-3", surface, classic)
		wantText(t, runTool(t, "ncdump", classic), "t:code = 167 ;", "station(lon, time)")
	})
	t.Run("ImageJ", func(t *testing.T) {
		testenv.Program(t, "imagej")
		stacks := filepath.Join(files, "slide/1/0.tif") + "," + filepath.Join(sliced, "slide/1/0.tif")
		printed := runTool(t, "xvfb-run", "-a", "java", "-Duser.home="+t.TempDir(), "-XX:TieredStopAtLevel=1", "-jar", "/usr/share/java/ij.jar",
			"-batch", testenv.Must(filepath.Abs("meaning_imagej.ijm")), stacks)
		wantText(t, printed, "file 0: 488 0 0 255", "file 0: mCh 255 0 0", "file 1: mCh 255 0 0")
	})
}

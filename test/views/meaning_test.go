//go:build integration

package views_test

import (
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestValuesMeanTheSameInEveryFormat(t *testing.T) {
	t.Parallel()
	python, source := testenv.Python(t, "readers"), t.TempDir()
	e2e.Output(t, python, "meaning_xarray.py", "write", source)
	files := e2e.Mount(t, source, "--view", "files", "--ttl", "0")
	sliced := e2e.Mount(t, source, "--view", "files", "--array", "slide", "--slice", "c=1:")
	t.Run("xarray and tifffile", func(t *testing.T) {
		e2e.Output(t, python, "meaning_xarray.py", "check", source, files, sliced, e2e.Mount(t, source, "--view", "v2"))
	})
	t.Run("GDAL", func(t *testing.T) {
		e2e.Python(t, "zarr2", "meaning_gdal.py", source, files)
	})
	surface := filepath.Join(files, "tree/surface/dataset.nc")
	t.Run("CDO", func(t *testing.T) {
		mean := func(file, variable string) string {
			return e2e.Tool(t, "cdo", "-s", "-L", "outputtab,date,value", "-fldmean", "-selname,"+variable, file)
		}
		if got, want := mean(surface, "t"), mean(filepath.Join(source, "surface.nc"), "t"); got != want {
			t.Errorf("got %q, but %q for the file that xarray wrote", got, want)
		}
		e2e.WantText(t, mean(filepath.Join(files, "v3/dataset.nc"), "beside_nan"), " 2.0000")
	})
	t.Run("netCDF-3", func(t *testing.T) {
		classic := filepath.Join(t.TempDir(), "classic.nc")
		e2e.Tool(t, "nccopy", "-k", "classic", surface, classic)
		e2e.Tool(t, "ncks", "-O", "-3", surface, classic)
		e2e.WantText(t, e2e.Tool(t, "ncdump", classic), "t:code = 167 ;", "station(lon, time)")
	})
	t.Run("ImageJ", func(t *testing.T) {
		testenv.Program(t, "imagej")
		stacks := filepath.Join(files, "slide/1/0.tif") + "," + filepath.Join(sliced, "slide/1/0.tif")
		printed := e2e.Tool(t, "xvfb-run", "-a", "java", "-Duser.home="+t.TempDir(), "-XX:TieredStopAtLevel=1", "-jar", "/usr/share/java/ij.jar",
			"-batch", testenv.Must(filepath.Abs("meaning_imagej.ijm")), stacks)
		e2e.WantText(t, printed, "file 0: 488 0 0 255", "file 0: mCh 255 0 0", "file 1: mCh 255 0 0")
	})
}

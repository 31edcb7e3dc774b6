//go:build integration

package views_test

import (
	"testing"

	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestSelectGivesWhatXarrayDoes(t *testing.T) {
	t.Parallel()
	e2e.Python(t, "readers", "select_xarray.py", e2e.Binary(t), t.TempDir(), e2e.MountPoint(t))
}

func TestWindowOfAPyramidIsWhatGDALCutsFromEachLevel(t *testing.T) {
	t.Parallel()
	e2e.Python(t, "zarr2", "select_gdal.py", e2e.Binary(t), t.TempDir())
}

//go:build integration

package views_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

const attrsLayout = `zarrfs: 1
base:
  base: %d.zarr
  attrs:
    rain: {units: mm, junk: null, _FillValue: -999}
    heat: {_FillValue: -999}
attrs:
  /: {title: Zürich}
  count: {_FillValue: null}
`

const generatedLevel = `  level: {_FillValue: 2.5}
arrays:
  level: {values: [1, 2.5], dims: z}
`

func TestXarraySeesMendedAttributes(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	e2e.Python(t, "readers", "layout_attrs.py", "write", folder)
	save := func(name, text string) string {
		return filepath.Join(testenv.WriteFiles(t, folder, map[string]string{name: text}), name)
	}
	readings := []string{"layout_attrs.py", "check"}
	for _, format := range []int{2, 3} {
		written := save(fmt.Sprint(format, ".yaml"), fmt.Sprintf(attrsLayout, format)+generatedLevel)
		printed := save(fmt.Sprint("printed", format, ".yaml"), e2e.Run(t, "info", "--layout", written))
		copied, converted := filepath.Join(t.TempDir(), "copy.zarr"), filepath.Join(t.TempDir(), "converted.zarr")
		e2e.Run(t, "copy", written, copied)
		e2e.Run(t, "convert", written, converted)
		e2e.Run(t, "check", written)
		readings = append(readings, copied, converted, e2e.Mount(t, printed), e2e.Mount(t, written, "--view", "store"),
			e2e.Mount(t, written, "--view", "v2"), filepath.Join(e2e.Mount(t, written, "--view", "files"), "dataset.nc"))
	}
	e2e.Python(t, "readers", readings...)

	for _, format := range []int{2, 3} {
		mount := e2e.Mount(t, save(fmt.Sprint("writable", format, ".yaml"), fmt.Sprintf(attrsLayout, format)), "--rw")
		e2e.Python(t, "readers", "layout_attrs.py", "edit", mount)
		e2e.Run(t, "sync", mount)
		e2e.Python(t, "readers", "layout_attrs.py", "edited", filepath.Join(folder, fmt.Sprint(format, ".zarr")))
	}
}

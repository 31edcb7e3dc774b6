//go:build integration

package views_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

const arraysLayout = `zarrfs: 1
base: base%[1]d.zarr
mounts: {part: part%[1]d.zarr}
arrays:
  lon:
    range: {start: -179.5, step: 30, count: 12}
    attrs: {units: degrees_east, valid_range: [-180, 180.0]}
  level: {constant: 850}
  code: {dims: [two, nv], dtype: int16, fill_value: -1, values: [[1, null], [3, 4]]}
  name: {dims: two, values: [é, "007"]}
  part/day: {dtype: "datetime64[D]", range: {start: 2020-02-27, step: 2, count: 3}}
  rain: {concat: &years {dim: time, sources: [2020.zarr, 2021.zarr, 2022.zip]}}
  time: {concat: *years}
  time_bnds: {concat: *years, chunks: [-1]}
  files/npy/c: {npy: c.npy}
  files/npy/fortran: {npy: fortran.npy, chunks: [17]}
  files/npy/scalar: {npy: scalar.npy}
  files/npy/empty: {npy: empty.npy}
  files/npy/text: {npy: text.npy}
  files/npy/record: {npy: record.npy}
`

func TestXarrayReadsTheArraysOfALayout(t *testing.T) {
	t.Parallel()
	python, folder := testenv.Python(t, "readers"), t.TempDir()
	e2e.Output(t, python, "-W", "ignore", "generated_layout.py", "write", folder)
	for _, format := range []int{2, 3} {
		name := fmt.Sprint("layout", format, ".yaml")
		testenv.WriteFiles(t, folder, map[string]string{name: fmt.Sprintf(arraysLayout, format)})
		dir := e2e.Mount(t, filepath.Join(folder, name))
		e2e.Output(t, python, "-W", "ignore", "generated_layout.py", "check", folder, dir, fmt.Sprint(format))
	}
}

//go:build integration

package views_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestClassicNetCDF(t *testing.T) {
	t.Parallel()
	source := t.TempDir()
	e2e.Python(t, "readers", "classic_netcdf.py", "write", source)
	mount := e2e.Mount(t, source, "--view", "files", "--formats", "nc3")
	file := func(name string) string { return filepath.Join(mount, name, "dataset.classic.nc") }
	ours, theirs := file("climate"), filepath.Join(source, "climate.nc")
	// wantSame compares what a reader prints for our file and for xarray's.
	wantSame := func(t *testing.T, what string, read func(file string) string) {
		t.Helper()
		if got, want := read(ours), read(theirs); got != want || len(strings.Fields(got)) < 10 {
			t.Errorf("%s gives\n%s\nbut for the file that xarray wrote\n%s", what, got, want)
		}
	}

	t.Run("python", func(t *testing.T) { e2e.Python(t, "readers", "classic_netcdf.py", "check", source, mount) })
	t.Run("ncdump", func(t *testing.T) {
		e2e.WantText(t, e2e.Tool(t, "ncdump", "-k", ours), "64-bit offset")
		e2e.WantText(t, e2e.Tool(t, "ncdump", file("types")), "time = UNLIMITED ; // (2 currently)", "scalar = -5 ;", "flags:flag_values = 1b, 2b ;")
		e2e.WantText(t, e2e.Tool(t, "ncdump", "-k", file("huge")), "cdf5")
		e2e.WantText(t, e2e.Tool(t, "ncdump", "-v", "time", file("huge")), "ushort field(time, y, x) ;", "time = 0, 9007199254740993 ;")
	})
	t.Run("operators", func(t *testing.T) {
		out := filepath.Join(t.TempDir(), "out.nc")
		for _, operator := range [][]string{{"ncra", "-O"}, {"cdo", "-s", "timmean"}, {"cdo", "-s", "fldmean"}} {
			wantSame(t, strings.Join(operator, " "), func(file string) string {
				e2e.Tool(t, operator[0], slices.Concat(operator[1:], []string{file, out})...)
				return e2e.Tool(t, "ncks", "-H", "-C", "-s", "%g ", "-v", "rain,temperature,time", out)
			})
		}
		wantSame(t, "cdo infon", func(file string) string { return e2e.Tool(t, "cdo", "-s", "infon", "-selname,cover", file) })
	})
	t.Run("fortran", func(t *testing.T) {
		reader := filepath.Join(t.TempDir(), "reader")
		e2e.Tool(t, "gfortran", "-o", reader, "testdata/classic_reader.f90", "-l:libnetcdff.so.7")
		for _, name := range []string{"rain", "temperature", "cover"} {
			wantSame(t, name, func(file string) string { return e2e.Output(t, reader, file, name) })
		}
	})
	t.Run("copy can be edited", func(t *testing.T) {
		edited := filepath.Join(testenv.WriteFiles(t, t.TempDir(), map[string][]byte{"copy.nc": e2e.ReadFile(t, ours)}), "copy.nc")
		e2e.Tool(t, "ncatted", "-a", "added,global,c,c,new", edited)
		if got, want := e2e.Tool(t, "ncks", "-H", "-s", "%g ", "-v", "rain", edited), e2e.Tool(t, "ncks", "-H", "-s", "%g ", "-v", "rain", theirs); got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	})
	t.Run("notes", func(t *testing.T) {
		e2e.WantText(t, e2e.Run(t, "info", "--view", "files", "--formats", "nc3", source),
			`"/wide/inexact": left out: netCDF-3 cannot hold the value 9007199254740993`, `"/wide/complex": left out: netCDF-3 has no type`,
			`"/wide/empty": left out: "none" has the length 0`, `"/wide/below": left out: netCDF-3 has no groups`,
			`"time" is not the record dimension`, "the file is CDF-5")
	})
}

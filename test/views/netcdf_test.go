//go:build integration

package views_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func mountNetCDF(t *testing.T, source string, flags ...string) string {
	t.Helper()
	return e2e.Mount(t, source, append([]string{"--view", "files", "--formats", "nc"}, flags...)...)
}

func TestNetCDFCorpus(t *testing.T) {
	t.Parallel()
	cases := map[string]testenv.Case{}
	for _, c := range testenv.Corpus(t).Cases {
		cases[filepath.Join(mountNetCDF(t, c.Source), "dataset.nc")] = c
	}
	text, err := json.Marshal(cases)
	testenv.Check(t, err)
	list := filepath.Join(testenv.WriteFiles(t, t.TempDir(), map[string][]byte{"cases.json": text}), "cases.json")
	if failures := e2e.Python(t, "readers", "netcdf_corpus.py", list); failures != "" {
		t.Error(failures)
	}
}

// netCDFStores holds the stores of netcdf_stores.py and a mount of them.
type netCDFStores struct{ source, mount string }

func (s netCDFStores) file(name string) string { return filepath.Join(s.mount, name, "dataset.nc") }

func TestNetCDF(t *testing.T) {
	t.Parallel()
	s, python := netCDFStores{source: t.TempDir()}, testenv.Python(t, "readers")
	for _, name := range []string{"xarray-cf-v2", "xarray-cf-v3", "nczarr-nccopy", "nczarr-netcdf4", "gdal-georeferenced"} {
		testenv.Check(t, os.CopyFS(filepath.Join(s.source, name), os.DirFS(testenv.CaseSource(t, name))))
	}
	e2e.Output(t, python, "netcdf_stores.py", s.source)
	s.mount = mountNetCDF(t, s.source, "--ttl", "1h")
	t.Run("python", func(t *testing.T) {
		narrowed := mountNetCDF(t, s.source, "--array", "stations3/level", "--array", "cube", "--slice", "time=5:40",
			"--chunks", "stations3/level=4,-1", "--chunks", "cube/field=-1,-1,-1")
		e2e.Output(t, python, "netcdf_readers.py", s.source, s.mount, narrowed)
	})
	t.Run("dumps", s.testDumps)
	t.Run("operators", s.testOperators)
	t.Run("gdal", s.testGDAL)
	t.Run("copy can be edited", s.testEditingACopy)
	t.Run("same bytes", s.testSameBytes)
	t.Run("notes", s.testNotes)
}

// The tools use an older HDF5 and netCDF than Python does.
func (s netCDFStores) testDumps(t *testing.T) {
	for name, want := range map[string][]string{
		"stations2":  {"time = UNLIMITED ; // (200 currently)", `station = "Zürich", "東京", "Oslo" ;`, "level:_FillValue = -999s ;"},
		"types":      {"half = 1.5, _, 65504, Infinityf ;", `"é69999" ;`, "record = {1.5,"},
		"attributes": {`x:_CLASS = "mine" ;`, `string :texts = "a", "", "東京" ;`, "19999 ;"},
		"dimensions": {"double y(x, y) ;", "scalar = 5 ;"},
		"names":      {"東京 = 5 ;"},
		"random":     {":a699 = "},
	} {
		e2e.WantText(t, e2e.Tool(t, "ncdump", s.file(name)), want...)
		e2e.WantText(t, e2e.Tool(t, "h5dump", s.file(name)), "DIMENSION_SCALE")
		e2e.Tool(t, "nccopy", s.file(name), filepath.Join(t.TempDir(), "copy.nc"))
	}
	e2e.WantText(t, e2e.Tool(t, "ncdump", "-h", s.file("crowd")), "v4999:number = 4999 ;", ":a19999 = 19999 ;")
}

func (s netCDFStores) testOperators(t *testing.T) {
	out, climate := filepath.Join(t.TempDir(), "out.nc"), s.file("xarray-cf-v3")
	values := func(file, variable string, flags ...string) []string {
		return strings.Fields(e2e.Tool(t, "ncks", slices.Concat([]string{"-H", "-C", "-s", "%g ", "-v", variable}, flags, []string{file})...))
	}
	e2e.Tool(t, "ncra", "-O", "-d", "time,2,4", "-v", "level", s.file("stations3"), out)
	e2e.Tool(t, "ncpdq", "-O", "-U", out, out)
	if got, want := values(out, "level"), []string{"9", "10", "11"}; !slices.Equal(got, want) {
		t.Errorf("ncra: %v, want %v", got, want)
	}
	for _, operator := range [][]string{{"ncra", "-O"}, {"cdo", "-s", "timmean"}, {"cdo", "-s", "fldmean"}, {"ncks", "-O", "-d", "lat,30.0,50.0"}} {
		resultOf := func(file string) []string {
			e2e.Tool(t, operator[0], slices.Concat(operator[1:], []string{file, out})...)
			return values(out, "rain,temperature,lat,lon")
		}
		if got, want := resultOf(climate), resultOf(filepath.Join(s.source, "by-xarray.nc")); len(got) < 10 || !slices.Equal(got, want) {
			t.Errorf("%v gives %v, but %v for the file that xarray wrote", operator, got, want)
		}
	}
	e2e.WantText(t, e2e.Tool(t, "cdo", "-s", "sinfon", climate), "lonlat", "points=126 (14x9)", "2020-01-02 12:00:00")
	e2e.Tool(t, "ncrcat", "-O", climate, climate, out)
	e2e.WantText(t, e2e.Tool(t, "ncdump", "-h", out), "(10 currently)")
}

func (s netCDFStores) testGDAL(t *testing.T) {
	e2e.WantText(t, e2e.Tool(t, "gdalinfo", "NETCDF:"+s.file("xarray-cf-v3")+":temperature"),
		"Origin = (-12.5000", "NoData Value=-32767", "Offset: 273.15,   Scale:0.01", "Band 5 ")
	want := e2e.Tool(t, "gdal_translate", "-q", "-of", "XYZ", "ZARR:"+filepath.Join(s.source, "gdal-georeferenced")+":/Band1", "/vsistdout/")
	band := "NETCDF:" + s.file("gdal-georeferenced") + ":Band1"
	if got := e2e.Tool(t, "gdal_translate", "-q", "-of", "XYZ", band, "/vsistdout/"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
	e2e.WantText(t, e2e.Tool(t, "gdalsrsinfo", "-o", "epsg", band), "EPSG:32633")
	sliced := filepath.Join(mountNetCDF(t, filepath.Join(s.source, "scene"), "--slice", "y=2:5,x=3:"), "dataset.nc")
	e2e.WantText(t, e2e.Tool(t, "gdalinfo", sliced), "Size is 5, 3", "Origin = (1030.000000000000000,8960.000000000000000)")
	if got := e2e.Tool(t, "gdallocationinfo", "-valonly", "-geoloc", sliced, "1035", "8950"); got != "19\n" {
		t.Errorf("the first pixel of the slice is %q, want 19", got)
	}
}

func (s netCDFStores) testEditingACopy(t *testing.T) {
	for _, name := range []string{"attributes", "stations3"} {
		dir := testenv.WriteFiles(t, t.TempDir(), map[string][]byte{"copy.nc": e2e.ReadFile(t, s.file(name))})
		file := filepath.Join(dir, "copy.nc")
		e2e.Tool(t, "ncatted", "-a", "added,global,c,c,new", "-a", "long,global,o,c,short", file)
		e2e.WantText(t, e2e.Tool(t, "ncdump", file), `:added = "new" ;`, `:long = "short" ;`)
	}
}

func (s netCDFStores) testSameBytes(t *testing.T) {
	for _, name := range []string{"random", "types", "names", "attributes"} {
		other := e2e.Run(t, "cat", "--view", "files", filepath.Join(s.source, name), "dataset.nc")
		if !bytes.Equal(e2e.ReadFile(t, s.file(name)), []byte(other)) {
			t.Errorf("%s differs between a mount and cat", name)
		}
	}
}

func (s netCDFStores) testNotes(t *testing.T) {
	for name, want := range map[string][]string{
		"damaged":    {`"/novel": left out: a file holds at most`, `"/vast": left out`, `"/unknown": left out`, `"/text": its values cannot be read`},
		"names":      {`the array "-a" is shown as "_-a_2"`, `the dimension "x/y" is shown as "x_y"`},
		"dimensions": {`"/a_longer": the dimension "x" is shown as "x_4"`},
		"attributes": {`the attribute "CLASS" is shown as "_CLASS"`},
		"types":      {`"/byte": _FillValue is left out`},
	} {
		e2e.WantText(t, e2e.Try(t, "info", filepath.Join(s.source, name)).Stdout, want...)
	}
}

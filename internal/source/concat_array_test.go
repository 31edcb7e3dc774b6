package source_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/backend"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
)

// oneChunk returns the files of a v2 array.
func oneChunk(name, dtype, shape, attributes string, values any) []string {
	return []string{
		name + "/.zarray", fmt.Sprintf(`{"zarr_format":2,"shape":%s,"chunks":%[1]s,"dtype":%q,"fill_value":null}`, shape, dtype),
		name + "/.zattrs", "{" + attributes + "}", name + "/0", packed(values),
	}
}

// year returns the files of a group with an array v(time, y) and no coordinates.
func year(name, attributes string) []string {
	return append(oneChunk(name+"/v", "|u1", "[1,2]", `"_ARRAY_DIMENSIONS":["time","y"]`+attributes, []byte{}), name+"/.zgroup", `{"zarr_format":2}`)
}

func joining(sources string) []string {
	return []string{"l.yaml", "zarrfs: 1\narrays: {v: {concat: {dim: time, sources: [" + sources + "]}}}"}
}

func tryJoin(t *testing.T, files ...[]string) error {
	t.Helper()
	_, err := load(t, filepath.Join(write(t, slices.Concat(files...)...), "l.yaml"), source.Options{})
	return err
}

const alongY = `"_ARRAY_DIMENSIONS":["y"]`

func TestConcatComparesWhatCoordinatesStandFor(t *testing.T) {
	type coordinate struct {
		dtype, attributes string
		values            any
	}
	tenths := coordinate{"<f8", `,"units":"degrees_north"`, []float64{0.1, 0.2}}
	for name, c := range map[string]struct {
		first, second coordinate
		refusal       string
	}{
		"rounded":  {tenths, coordinate{"<f4", `,"units":"degree_N"`, []float32{0.1, 0.2}}, ""},
		"packed":   {tenths, coordinate{"<i2", `,"scale_factor":0.1`, []int16{1, 2}}, ""},
		"flipped":  {tenths, coordinate{"<f8", ``, []float64{0.2, 0.1}}, "at [0] it is 0.2, not 0.1"},
		"shifted":  {tenths, coordinate{"<f8", ``, []float64{0.1, 0.20001}}, "at [1] it is 0.20001, not 0.2"},
		"units":    {tenths, coordinate{"<f8", `,"units":"km"`, tenths.values}, `its units are "km"`},
		"integers": {coordinate{"<i8", ``, []int64{0, 1 << 60}}, coordinate{"<u8", ``, []int64{0, 1<<60 + 1}}, "at [1]"},
		"text":     {coordinate{"<U1", ``, []rune("ab")}, coordinate{"|S2", ``, []byte("a\x00b\x00")}, ""},
		"names":    {coordinate{"<U1", ``, []rune("ab")}, coordinate{"<U1", ``, []rune("ba")}, `it is "b", not "a"`},
		"epoch": {
			coordinate{"<i4", `,"units":"days since 2020-01-01"`, []int32{1, 2}},
			coordinate{"<i4", `,"units":"days since 2020-01-02"`, []int32{0, 1}}, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			err := tryJoin(t, joining("none, a, b"), year("none", ""), year("a", ""), year("b", ""),
				oneChunk("a/y", c.first.dtype, "[2]", alongY+c.first.attributes, c.first.values),
				oneChunk("b/y", c.second.dtype, "[2]", alongY+c.second.attributes, c.second.values))
			if c.refusal == "" {
				testenv.Check(t, err)
			} else {
				testenv.WantFailure(t, err, `/b: its coordinate "y" differs`, c.refusal)
			}
		})
	}
}

func TestConcatFindsCoordinatesWhereverTheyAre(t *testing.T) {
	differing := func(name, shape, attributes string) []string {
		return slices.Concat(oneChunk("a/"+name, "<i2", shape, attributes, []int16{1, 2}), oneChunk("b/"+name, "<i2", shape, attributes, []int16{3, 4}))
	}
	years := slices.Concat(year("a", `,"coordinates":"lat hour"`), year("b", `,"coordinates":"lat hour"`))
	testenv.WantFailure(t, tryJoin(t, joining("a/v, b/v"), years, differing("y", "[2]", alongY)), `b/v: its coordinate "y"`)
	testenv.WantFailure(t, tryJoin(t, joining("a/g, b/g"), years, year("a/g", ""), year("b/g", ""), differing("y", "[2]", alongY)), `b/g: its coordinate "y"`)
	testenv.WantFailure(t, tryJoin(t, joining("a, b"), years, differing("lat", "[2]", alongY)), `its coordinate "lat"`)
	testenv.Check(t, tryJoin(t, joining("a, b"), years, differing("hour", "[2]", `"_ARRAY_DIMENSIONS":["time"]`)))
}

func TestConcatComparesPlacesOnAMap(t *testing.T) {
	scene := func(name string, code, east int) []string {
		attributes := fmt.Sprintf(`"_ARRAY_DIMENSIONS":["time","y","x"],"proj:code":"EPSG:%d","spatial:transform":[1,0,%d,0,-1,0]`, code, east)
		return oneChunk(name, "|u1", "[1,2,2]", attributes, []byte{})
	}
	scenes := slices.Concat(scene("a", 32633, 0), scene("same", 32633, 0), scene("east", 32633, 2), scene("zone", 32634, 0))
	testenv.Check(t, tryJoin(t, joining("a, same"), scenes))
	testenv.WantFailure(t, tryJoin(t, joining("a, east"), scenes), "east: its geotransform")
	testenv.WantFailure(t, tryJoin(t, joining("a, zone"), scenes), "zone: its CRS is EPSG:32634")
}

func TestConcatNoticesACoordinateThatChanges(t *testing.T) {
	folder := write(t, slices.Concat(joining("a, b"), year("a", ""), year("b", ""),
		oneChunk("a/y", "|u1", "[2]", alongY, []byte{1, 2}), oneChunk("b/y", "|u1", "[2]", alongY, []byte{1, 2}))...)
	root := open(t, filepath.Join(folder, "l.yaml"), source.Options{})
	readAfterWriting := func(values string) error {
		testenv.WriteFiles(t, folder, contents("b/y/0", values))
		_, _, err := store.ReadFile(t.Context(), root, "v/0.0", 1<<10)
		return err
	}
	testenv.WantFailure(t, readAfterWriting("\x02\x01"), `its coordinate "y" differs`)
	testenv.Check(t, readAfterWriting("\x01\x02"))
}

func TestConcatRefusesASourceThatIsListedTwice(t *testing.T) {
	folder := write(t, slices.Concat(year("a", ""), year("b", ""))...)
	testenv.Check(t, os.Symlink("a", filepath.Join(folder, "link")))
	for _, again := range []string{"a", "./b/../a/", "link", "a/v", "{source: link, array: v}", filepath.Join(folder, "a")} {
		testenv.WriteFiles(t, folder, contents(joining("a, b, "+again)...))
		_, err := load(t, filepath.Join(folder, "l.yaml"), source.Options{})
		testenv.WantFailure(t, err, "listed twice")
	}
	for one, other := range map[location.Location]location.Location{
		"HTTPS://Example.org:443/x/../%61.zarr/": "https://example.org/a.zarr",
		"gcs://bucket//a.zarr/":                  "gs://bucket/a.zarr",
	} {
		if backend.Canonical(one) != backend.Canonical(other) {
			t.Errorf("%s is not %s", backend.Canonical(one), backend.Canonical(other))
		}
	}
}

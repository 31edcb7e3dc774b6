package selection_test

import (
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"reflect"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store/memory"
)

// vector returns the files of a Zarr v2 array along x, in one chunk. Values is a slice.
func vector(path, dtype, attributes string, values any) map[string][]byte {
	length := reflect.ValueOf(values).Len()
	return map[string][]byte{
		path + "/.zarray": fmt.Appendf(nil, `{"zarr_format":2,"shape":[%d],"chunks":[%[1]d],"dtype":%q,"fill_value":null,"order":"C","compressor":null,"filters":null}`, length, dtype),
		path + "/.zattrs": []byte(`{` + strings.TrimPrefix(attributes+`,"_ARRAY_DIMENSIONS":["x"]}`, ",")),
		path + "/0":       testenv.Must(binary.Append(nil, binary.LittleEndian, values)),
	}
}

func merged(all ...map[string][]byte) map[string][]byte {
	files := map[string][]byte{}
	for _, some := range all {
		maps.Copy(files, some)
	}
	return files
}

// outcome returns what [describe] gives, or its error as the command prints it.
func outcome(t *testing.T, files map[string][]byte, flags selection.Flags) string {
	got, err := describe(t, memory.New(files), flags)
	if err != nil {
		return option.FlagText(err)
	}
	return got
}

func TestSelectFindsValues(t *testing.T) {
	hours := make([]float64, 72)
	for i := range hours {
		hours[i] = float64(i) * (1.0 / 24)
	}
	for name, test := range map[string]struct {
		dtype, attributes string
		values            any
		want              map[string]string
	}{
		"rising": {"<i4", "", []int32{-20, -10, 0, 10, 20}, map[string]string{
			"-10:10": "[1] [4]", "10:-10": "[1] [4]", "-15.5 : 1e1": "[1] [4]", ":0": "[0] [3]", "0:": "[2] [5]", ":": "[0] [5]", "-20": "[0] [1]",
			"4": "the nearest is 0", "6": "the nearest is 10", "99": "the nearest is 20", "1:9": "the nearest are 0 and 10", "30:": "run from -20 to 20",
			"0:10:2": "cannot have a step", "0,10": "no list", "2020-01": "not a number", "nan": "not a number", "1/2": "not a number",
		}},
		"falling":  {"<f8", "", []float64{60, 30, 0, -30}, map[string]string{"0:30": "[1] [3]", "30:0": "[1] [3]", "30:": "[0] [2]", ":-1": "[3] [4]", "-29": "nearest is -30"}},
		"float32":  {"<f4", "", []float32{30, 30.1, 30.2, 30.3}, map[string]string{"30.1": "[1] [2]", "30.1:30.3": "[1] [4]", "30.100000381469727": "[1] [2]", "30.11": "nearest is 30.1"}},
		"large":    {"<i8", "", []int64{1 << 60, 1<<60 + 1}, map[string]string{"1152921504606846977": "[1] [2]"}},
		"repeated": {"|u1", "", []uint8{1, 2, 2, 3}, map[string]string{"2": "[1] [3]"}},
		"packed": {"<i2", `"scale_factor":-0.10000000149011612,"add_offset":30`, []int16{0, 1, 2, 3},
			map[string]string{"29.9": "[1] [2]", "29.7:29.8": "[2] [4]", "29.86": "nearest is 29.9"}},
		"unordered": {"<i2", "", []int16{180, 270, 0, 90}, map[string]string{"0:90": "not monotonic: it turns back at index 2", "90": "not monotonic"}},
		"with NaN":  {"<f8", "", []float64{1, math.NaN(), 3}, map[string]string{"1:3": "index 1 is missing"}},
		"hours in float days": {"<f8", `"units":"days since 2000-02-28"`, hours, map[string]string{
			"2000-02-29": "[24] [48]", "2000-02": "[0] [48]", "2000": "[0] [72]", "2000-03:2000-02-29": "[24] [72]", "2000-02-29:2000": "[24] [72]",
			"2000-02-28T07": "[7] [8]", "2000-02-28T05:00:2000-02-28 14:00:00": "[5] [15]", "2000-03-01T22:30:": "[71] [72]", ":2000-02-28T01:00": "[0] [2]",
			"2000-02-28T06:2000-02": "[6] [48]", "2000-02-28T08:00+02:00:2000-02-28T07:00Z": "[6] [8]",
			"2000-02-28T06:40": "nearest is 2000-02-28T07:00", "2000-02-28T06:00:75": "the calendar has no", "2001": "nearest is 2000-03-01T23:00",
			"2000-02-30": "the calendar has no", ":20000229": "with hyphens", ":200002": "with hyphens", ":2000060": "with hyphens", ":+200002": "[0] [72]",
		}},
		"360 days": {"<i4", `"units":"days since 0001-02-28","calendar":"360_day"`, []int32{0, 1, 2, 3, 400}, map[string]string{"0001-02-30": "[2] [3]", "1:1": "[0] [4]"}},
		"months":   {"<i4", `"units":"months since 1960-01"`, []int32{0, 1}, map[string]string{"1960": "no unit of a fixed length"}},
		"datetime": {"<M8[h]", "", []int64{-1, 0, 24}, map[string]string{"1969": "[0] [1]", "1970-01-02": "[2] [3]"}},
		"by month": {"<M8[M]", "", []int64{-13, -1, 0, 11, 12}, map[string]string{"1969-12:1970": "[1] [4]", "1968": "[0] [1]"}},
		"duration": {"<m8[s]", "", []int64{0, 3600, 86400}, map[string]string{"1h:1 days": "[1] [3]", "3600": "[1] [2]", "2h": "nearest is 3600 seconds"}},
		"labels": {"|S3", "", [][3]byte{{'r', 'e', 'd'}, {'a', ':', 'b'}, {'n', ',', 'r'}, {'z'}}, map[string]string{
			"red": "[0] [1]", "a:b": "[1] [2]", "n,r": "[2] [3]", "z:a:b": "[1] [4]", "n,r:": "[2] [4]", ":red": "[0] [1]", "blue": "the labels are red, a:b",
		}},
		"text": {"<U2", "", [][2]rune{{'é'}, {'東', '京'}, {'é'}}, map[string]string{"東京": "[1] [2]", "é": "in several places"}},
	} {
		for values, want := range test.want {
			got := outcome(t, vector("x", test.dtype, test.attributes, test.values), selection.Flags{Select: list{"x=" + values}})
			if !strings.Contains(got, want) {
				t.Errorf("%s, x=%s:\n got %s\nwant %s", name, values, got, want)
			}
		}
	}
}

func TestARangeAcrossTheSeamOfTheLongitudesIsPointedOut(t *testing.T) {
	files := vector("lon", "<i2", "", []int16{0, 90, 180, 270, 300})
	files["lon/.zattrs"] = []byte(`{"_ARRAY_DIMENSIONS":["lon"]}`)
	budget := cache.New(cache.Options{Size: 8 << 20})
	defer budget.Close()
	for values, want := range map[string]string{
		"-90:90": "leaves out 270 to 300", "270:450": "leaves out 0 to 90",
		"0:360": "", "-180:360": "", "-10:90": "", "180:90": "", ":90": "", "90": "",
	} {
		source := selection.Source{Root: memory.New(files), Cache: budget}
		notes := testenv.Must(selection.Resolve(t.Context(), source, selection.Flags{Select: list{"lon=" + values}})).Notes()
		if got := strings.Join(notes, "\n"); !strings.Contains(got, want) || (want == "") != (got == "") {
			t.Errorf("lon=%s gives %q, want %q", values, got, want)
		}
	}
	_, err := selection.Resolve(t.Context(), selection.Source{Root: memory.New(files), Cache: budget}, selection.Flags{Select: list{"lon=290:10"}})
	testenv.WantFailure(t, err, "do not wrap around", "lon=10:290")
}

func TestEachGroupIsCutByItsOwnCoordinate(t *testing.T) {
	ints := func(path string, values ...int8) map[string][]byte { return vector(path, "|i1", "", values) }
	files := merged(ints("x", 10, 20, 30), ints("child/a", 0, 0, 0), ints("fine/x", 15, 20, 25, 30), ints("fine/a", 0, 0, 0, 0), ints("other/a", 0, 0))
	for want, flags := range map[string]selection.Flags{
		"child/a[1] [2]; fine/a[1] [3]":                   {Arrays: list{"{child,fine}/a"}, Select: list{"x=20:25"}},
		"child/a[0] [0]; fine/a[2] [3]":                   {Arrays: list{"{child,fine}/a"}, Select: list{"x=22:27"}},
		`in the group "fine", there is no such value`:     {Arrays: list{"{child,fine}/a"}, Select: list{"x=10"}},
		`"x" has 3 values, but the array "other/a" has 2`: {Select: list{"x=20"}},
		"the dimension names are x":                       {Select: list{"y=20"}},
		"want DIMENSION=FROM:TO":                          {Select: list{"x"}},
		`names "x" twice`:                                 {Select: list{"x=1,x=2"}},
		"--slice and --select both cut":                   {Select: list{"x=20"}, Slices: list{"x=:1"}},
		"--slice 0=:1 and --select x=20 both cut":         {Arrays: list{"x"}, Select: list{"x=20"}, Slices: list{"0=:1"}},
	} {
		if got := outcome(t, files, flags); !strings.Contains(got, want) {
			t.Errorf("%+v:\n got %s\nwant %s", flags, got, want)
		}
	}
	if got := outcome(t, ints("a", 1), selection.Flags{Select: list{"x=1"}}); !strings.Contains(got, `no coordinate "x"; --slice cuts by index`) {
		t.Errorf("without a coordinate: %s", got)
	}
}

func TestSliceThatLooksLikeValuesPointsToSelect(t *testing.T) {
	files := vector("x", "|i1", "", []int8{-60, -30, 0, 30, 60})
	for values, pointed := range map[string]bool{
		"2020-03-01:2020-04-01": true, "2020-03-01T06:00:": true, "0.5:2": true, "30:60": true, "60:30": true, "0:30": true, "-60:": true,
		"1:3": false, "0:5": false, "-5:": false, "0:100": false, "70:80": false,
	} {
		chosen, err := selection.Resolve(t.Context(), sourceOf(t, memory.New(files)), selection.Flags{Slices: list{"x=" + values}})
		var said string
		if err != nil {
			said = option.FlagText(err)
		} else {
			said = strings.Join(chosen.Notes(), "\n")
		}
		if strings.Contains(said, "--select") != pointed {
			t.Errorf("x=%s gives %q", values, said)
		}
	}
}

func TestDependenciesAreChosenToo(t *testing.T) {
	one := func(path, attributes string) map[string][]byte { return vector(path, "|i1", attributes, []int8{1}) }
	files := merged(one("x", `"bounds":"x[b]"`), one("x[b]", ""), one("xb", ""), one("crs", ""), one("g/area", ""), one("g/b", ""),
		one("g/a", `"grid_mapping":"crs: x","cell_measures":"area: area","coordinates":"absent"`))
	if got, want := outcome(t, files, selection.Flags{Arrays: list{"g/a"}, Chunks: list{"/x=7"}, Dependencies: true}), "crs; g/a; g/area; x/[7]; x[b]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNumberedAxesAndBareListsAreThoseOfTheNamedArrays(t *testing.T) {
	root := storeOf(map[string]described{
		"a": {"[6,8]", `["y","x"]`, `{}`, ""}, "x": {"[8]", `["x"]`, `{"bounds":"edges"}`, ""}, "edges": {"[8,2]", `["x","nv"]`, `{}`, ""},
	})
	flags := selection.Flags{Arrays: list{"a"}, Slices: list{"0=:3"}, Chunks: list{"1"}, Shards: list{"3", "x=12"}, Dependencies: true}
	if got, err := describe(t, root, flags); err != nil || got != "a[0 0] [3 8]/[1 8]; edges[0 0] [8 2]; x[0] [8]" {
		t.Errorf("got %s, %v", got, err)
	}
	chosen := testenv.Must(selection.Resolve(t.Context(), sourceOf(t, root), flags))
	for chunk, want := range map[int64]string{4: "[12] <nil>", 5: "[] <nil>"} {
		if got := fmt.Sprint(chosen.ShardShape("x", list{"x"}, []int64{8}, []int64{chunk})); got != want {
			t.Errorf("a coordinate in chunks of %d gets the shards %s, want %s", chunk, got, want)
		}
	}
}

func TestEveryLevelOfAPyramidKeepsTheSamePlace(t *testing.T) {
	pyramid := func(layout string, levels map[string]string) *zarrtest.Store {
		nodes := map[string]described{"": {before: `{"multiscales":{"layout":[` + layout + `]}}`}}
		for path, shapeAndNames := range levels {
			shape, names, _ := strings.Cut(shapeAndNames, " ")
			nodes[path] = described{shape, names, "{}", ""}
		}
		return storeOf(nodes)
	}
	placed := pyramid(`{"asset":"0","spatial:transform":[10,0,100,0,-10,900]},{"asset":"1","spatial:transform":[30,0,70,0,-30,900]}`,
		map[string]string{"0/a": `[12,12] ["y","x"]`, "1/b": `[4,5] ["y","x"]`})
	derived := pyramid(`{"asset":"0"},{"asset":"1","derived_from":"0","transform":{"scale":[32,32]}}`, map[string]string{"0": "[100,100] null", "1": "[4,4] null"})
	renamed := pyramid(`{"asset":"b"},{"asset":"a"}`, map[string]string{"a": `[9,9] ["y","x"]`, "b": `[5,5] ["v","u"]`, "u": `[5] ["u"]`})
	coarsestFirst := storeOf(map[string]described{
		"":    {before: `{"multiscales":[{"datasets":[{"path":"0"},{"path":"1"}]}]}`},
		"0/a": {"[4,4]", `["y","x"]`, "{}", ""}, "1/a": {"[8,8]", `["y","x"]`, "{}", ""},
	})
	for _, test := range []struct {
		root  *zarrtest.Store
		flags selection.Flags
		want  string
	}{
		{placed, selection.Flags{Slices: list{"y=3:7,x=-3:"}}, "0/a[3 9] [7 12]; 1/b[1 4] [3 5]"},
		{placed, selection.Flags{Select: list{"y=830:870,x=135"}}, "0/a[3 3] [7 4]; 1/b[1 2] [3 3]"},
		{placed, selection.Flags{Arrays: list{"1"}, Slices: list{"x=1:2"}}, "1/b[0 1] [4 2]"},
		{placed, selection.Flags{Slices: list{"x=1:2"}, Literal: true}, "0/a[0 1] [12 2]; 1/b[0 1] [4 2]"},
		{derived, selection.Flags{Slices: list{"1=30:64"}}, "0[0 30] [100 64]; 1[0 0] [4 2]"},
		{coarsestFirst, selection.Flags{Slices: list{"x=2:5"}}, "0/a[0 1] [4 3]; 1/a[0 2] [8 5]"},
		{renamed, selection.Flags{Slices: list{"x=4:7"}}, "a[0 4] [9 7]; b[0 2] [5 4]; u[2] [4]"},
	} {
		if got, err := describe(t, test.root, test.flags); err != nil || got != test.want {
			t.Errorf("%+v:\n got %s, %v\nwant %s", test.flags, got, err, test.want)
		}
	}
}

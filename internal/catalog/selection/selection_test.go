package selection_test

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog/selection"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func array(names string, shape ...int64) zarrtest.Array {
	a := zarrtest.Array{Shape: shape, Chunks: slices.Repeat([]int64{2}, len(shape)), Size: 1, Absent: 1}
	if names != "" {
		a.Dimensions = strings.Fields(names)
	}
	return a
}

func climate() *zarrtest.Store {
	return zarrtest.NewStore(zarrtest.Files(map[string]zarrtest.Array{
		"temp": array("time lat", 10, 6), "time": array("time", 10), "lat": array("lat", 6),
		"g/height": array("lat", 6), "g/x[1]": array("", 8, 8),
	}))
}

func sourceOf(t *testing.T, root store.Dir) selection.Source {
	budget := cache.New(cache.Options{Size: 16 << 20})
	t.Cleanup(budget.Close)
	return selection.Source{Root: root, Cache: budget, TTL: time.Hour}
}

// describe applies flags, and returns the path, window and chunks of each chosen array.
func describe(t *testing.T, root store.Dir, flags selection.Flags) (string, error) {
	request, err := selection.Parse(flags)
	if err != nil {
		return "", err
	}
	s, err := request.Resolve(t.Context(), sourceOf(t, root))
	if err != nil {
		return "", err
	}
	var arrays []string
	for found, err := range s.Walk(t.Context(), root) {
		testenv.Check(t, err)
		window, err := s.Window(t.Context(), found.Path, found.Array)
		if err != nil {
			return "", err
		}
		text := found.Path
		if s.Sliced() {
			text += fmt.Sprint(window.Start, window.Stop)
		}
		if chunks, given := s.Chunks(found.Path, found.Array.DimensionNames, window.Shape(), found.Array.Chunks); given {
			text += fmt.Sprint("/", chunks)
		}
		arrays = append(arrays, text)
	}
	return strings.Join(arrays, "; "), nil
}

type list = []string

func TestSelections(t *testing.T) {
	for want, flags := range map[string]selection.Flags{
		"g/height; g/x[1]; lat; temp; time": {},
		"g/height; g/x[1]; temp; time":      {Arrays: list{"t*", "/g/"}},
		"g/x[1]; lat":                       {Arrays: list{"g/x[1]", "./lat"}},
		"g/height":                          {Arrays: list{"**/height", "g/height"}},
		"lat[1] [6]; temp[7 1] [10 6]":      {Arrays: list{"{lat,temp}"}, Slices: list{"time = -3:, lat=1:99"}},
		"g/height[0] [6]; g/x[1][2 0] [5 8]; lat[0] [6]; temp[2 0] [5 6]; time[2] [5]":   {Slices: list{"0=2:5"}},
		"g/height[0] [3]; g/x[1][0 0] [8 3]; lat[0] [3]; temp[0 0] [10 3]; time[0] [10]": {Slices: list{"1=:3"}},
		"g/height; g/x[1]/[1 8]; lat; temp/[5 2]; time":                                  {Chunks: list{"1,-1", "temp=5"}},
		"temp[0 0] [4 6]/[4 2]": {Arrays: list{"temp"}, Slices: list{"time=:4"}, Chunks: list{"-1"}},
	} {
		if got, err := describe(t, climate(), flags); err != nil || got != want {
			t.Errorf("%+v:\n got %s, %v\nwant %s", flags, got, err, want)
		}
	}
}

func TestChunksByDimension(t *testing.T) {
	for want, chunks := range map[string]list{
		"g/height; g/x[1]; lat; temp/[10 2]; time/[10]":             {"time=-1"},
		"g/height/[3]; g/x[1]; lat/[3]; temp/[10 3]; time/[10]":     {" time = -1, lat=3"},
		"g/height; g/x[1]; lat; temp; time/[5]":                     {"/time=5"},
		"g/height; g/x[1]; lat; temp/[1 2]; time/[10]":              {"time=1,/time=-1"},
		"g/height/[3]; g/x[1]/[4 4]; lat/[3]; temp/[4 3]; time":     {"4,4", "lat=3"},
		"g/height/[3]; g/x[1]/[1 8]; lat/[3]; temp/[7 3]; time/[1]": {"temp=7,g/x[1]=1,-1,lat=3", "time=1"},
	} {
		if got, err := describe(t, climate(), selection.Flags{Chunks: chunks}); err != nil || got != want {
			t.Errorf("%q:\n got %s, %v\nwant %s", chunks, got, err, want)
		}
	}
}

func TestErrorsSayWhatThereIs(t *testing.T) {
	for want, flags := range map[string]selection.Flags{
		`"rain" matches no array; the arrays are g/height, g/x[1], lat, temp, time`: {Arrays: list{"temp", "rain"}},
		`"../temp" matches no array`:                       {Arrays: list{"../temp"}},
		"the dimension names are lat, time":                {Slices: list{"lon=0:1"}},
		"axis numbers are below 2":                         {Slices: list{"2=0:1"}},
		"has length 10":                                    {Slices: list{"time=10:20"}},
		`both cut the dimension "time"`:                    {Slices: list{"time=0:1,0=1:2"}},
		`names "lat" twice`:                                {Slices: list{"lat=0:1", "lat=1:2"}},
		"cannot have a step":                               {Slices: list{"lat=0:4:2"}},
		"must be above START":                              {Slices: list{"lat=3:3"}},
		"want DIMENSION=START:STOP":                        {Slices: list{"lat=3"}},
		"-1 for a whole axis":                              {Chunks: list{"1,0"}},
		"no dimension; the dimension names are lat, time":  {Chunks: list{"time=1,lon=8"}},
		`names "time" twice`:                               {Chunks: list{"time=1,time=2"}},
		"want lengths such as":                             {Chunks: list{"time=all,lat=2"}},
		"two lists for all arrays":                         {Shards: list{"1", "2"}},
		`--chunks "g" matches no array`:                    {Chunks: list{"g=1"}},
		"the chosen arrays are lat":                        {Arrays: list{"lat"}, Chunks: list{"temp=1"}},
		`2 lengths, but the array "lat" has 1 dimensions`:  {Chunks: list{"lat=1,1"}},
		`2 lengths, but the array "time" has 1 dimensions`: {Arrays: list{"t*"}, Chunks: list{"1,1"}, StrictRank: true},
		"no array has more than 2 dimensions":              {Chunks: list{"1,1,1"}},
	} {
		if _, err := describe(t, climate(), flags); err == nil || !strings.Contains(option.FlagText(err), want) {
			t.Errorf("%+v:\n got %v\nwant %s", flags, err, want)
		}
	}
}

func TestRootArrayIsCalledArray(t *testing.T) {
	for _, name := range []string{"array", "/", "."} {
		flags := selection.Flags{Arrays: list{name}, Chunks: list{name + "=3"}}
		if got, err := describe(t, zarrtest.NewStore(array("", 9).Files("")), flags); err != nil || got != "/[3]" {
			t.Errorf("%q: got %q, %v", name, got, err)
		}
	}
}

func TestReadsNoMoreThanItMust(t *testing.T) {
	root := climate()
	if _, err := (selection.Request{}).Resolve(t.Context(), sourceOf(t, root)); err != nil || root.Requests.Load() != 0 {
		t.Errorf("%d requests, error %v", root.Requests.Load(), err)
	}
	root.Before = func(key string) error {
		// The group above may be a pyramid.
		if strings.Contains(key, "/") && key != "g/height/zarr.json" && (path.Dir(key) != "g" || !meta.IsDocument(path.Base(key))) {
			t.Errorf("read %s", key)
		}
		return nil
	}
	_, err := describe(t, root, selection.Flags{Arrays: list{"g/height"}, Slices: list{"lat=1:"}})
	testenv.Check(t, err)
}

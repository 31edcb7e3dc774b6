package location_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/location"
)

func TestAPatternCoversWhatItMatchesAndAllInThat(t *testing.T) {
	for _, c := range []struct {
		pattern, at location.Location
		want        bool
	}{
		{"/data/*.zarr", "/data/all.zarr", true},
		{"/data/*.zarr", "/data/all.zarr/group", true},
		{"/data/*.zarr", "/data/mnt", false},
		{"/data/*.zarr", "/data/out/all.zarr", false},
		{"/data/*", "/data/.hidden", false},
		{"/data/*", "/data", false},
		{"/data/**/*.zarr", "/data/out/all.zarr", true},
		{"/data/19{90,91}/t.zarr", "/data/1991/t.zarr", true},
		{"s3://bucket/era5/*.zarr", "s3://bucket/era5/all.zarr/", true},
		{"s3://bucket/era5/*.zarr", "s3://other/era5/all.zarr", false},
		{"https://host/a/%2A.zarr?key=1", "https://host/a/b.zarr", true},
	} {
		if got := c.pattern.AsPattern().Covers(c.at); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
	if names := location.Location("https://host/a.zarr?key=*").AsPattern().Names; names != nil {
		t.Errorf("a query gives the pattern %q", names)
	}
}

func TestNamesAreOrderedAsPeopleDo(t *testing.T) {
	want := []string{"", "01", "1", "r2", "r2b", "r9", "r010", "r11", "r100000000000000000000", "é"}
	got := slices.Clone(want)
	slices.Reverse(got)
	slices.SortFunc(got, location.CompareNames)
	if !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestShortNamesTellLocationsApart(t *testing.T) {
	for paths, want := range map[string]string{
		"/a/r1.zarr /a/r2.zarr.zip /a/r3.ozx /a/run.4": "r1 r2 r3 run.4",
		"/a/x/data.zarr /a/y/data.zarr":                "x/data y/data",
	} {
		var locations []location.Location
		for path := range strings.FieldsSeq(paths) {
			locations = append(locations, location.Location(path))
		}
		if got := strings.Join(location.ShortNames(locations), " "); got != want {
			t.Errorf("%s: got %s", paths, got)
		}
	}
}

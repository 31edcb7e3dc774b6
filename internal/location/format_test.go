package location_test

import (
	"testing"

	"github.com/zarrfs/zarrfs/internal/location"
)

func TestCutFormat(t *testing.T) {
	for written, want := range map[string][2]string{
		"precomputed://gs://bucket/em":                   {"gs://bucket/em", "precomputed"},
		"Precomputed://https://host/em/?key=1":           {"https://host/em/?key=1", "precomputed"},
		"precomputed://file:///data/em":                  {"/data/em", "precomputed"},
		"precomputed://em":                               {"em", "precomputed"},
		"gs://bucket/em/|neuroglancer-precomputed:":      {"gs://bucket/em/", "precomputed"},
		"n5://s3://bucket/a.n5/raw":                      {"s3://bucket/a.n5/raw", "n5"},
		"s3://bucket/a.n5/|n5:em/raw/":                   {"s3://bucket/a.n5/em/raw/", "n5"},
		"n5":                                             {"n5", ""},
		"precomputed://":                                 {"precomputed://", ""},
		"https://host/precomputed://not/a/label/at/all/": {"https://host/precomputed://not/a/label/at/all/", ""},
	} {
		if rest, format := location.CutFormat(written); [2]string{rest, format} != want {
			t.Errorf("%s: got %q and %q, want %q", written, rest, format, want)
		}
	}
}

package redact_test

import (
	"testing"

	"github.com/zarrfs/zarrfs/internal/location/redact"
)

func TestURL(t *testing.T) {
	for location, want := range map[string]string{
		"https://host/a.zarr?sig=SECRET#SECRET":         "https://host/a.zarr",
		"https://me:SECRET@host:8/a@b?x=@SECRET":        "https://host:8/a@b",
		"https://me:SE@CRET@host":                       "https://host",
		"https://me:SE/CRET@host/a?SECRET":              "https://host/a",
		"https://me:SE#CRET@host/a":                     "https://host/a",
		"https://me:100%SECRET@host/a":                  "https://host/a",
		"s3://KEY:SE/CRET@bucket/a":                     "s3://bucket/a",
		"http://[::1]:80/a b/":                          "http://[::1]:80/a b/",
		"abfss://c@a.dfs.core.windows.net/k?sig=SECRET": "abfss://c@a.dfs.core.windows.net/k",
		"az://me:SECRET@c/k":                            "az://c/k",
		"s3://SECRET@bucket/k":                          "s3://bucket/k",
		"data/what?.zarr":                               "data/what?.zarr",
	} {
		if got := redact.URL(location); got != want {
			t.Errorf("URL(%q) = %q, want %q", location, got, want)
		}
	}
}

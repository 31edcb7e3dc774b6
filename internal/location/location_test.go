package location_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

func TestSyntaxFollowsTheScheme(t *testing.T) {
	for _, c := range []struct {
		at                         location.Location
		scheme, origin, ext, child string
		inBucket                   bool
	}{
		{"/data/a.ZARR", "", "", ".zarr", "/data/a.ZARR/x y", false},
		{"/odd://name", "", "", "", "/odd:/name/x y", false},
		{"HTTPS://u:p@Host:8/a.zip?k=v.w", "https", "https://host:8", ".zip", "HTTPS://u:p@Host:8/a.zip/x%20y?k=v.w", false},
		{"s3://b/a?c.json", "s3", "", ".json", "s3://b/a?c.json/x y", true},
		{"httpish://b", "httpish", "", "", "httpish://b/x y", true},
	} {
		got := fmt.Sprint(c.at.Scheme(), "|", c.at.WebOrigin(), "|", c.at.Ext(), "|", string(c.at.Join("x y")), "|", c.at.InBucket())
		if want := fmt.Sprint(c.scheme, "|", c.origin, "|", c.ext, "|", c.child, "|", c.inBucket); got != want {
			t.Errorf("%s: got %s, want %s", string(c.at), got, want)
		}
	}
}

func TestFormattingHidesSecrets(t *testing.T) {
	at := location.Location("https://user:secret@host/a/?token=secret")
	if got := fmt.Sprintf("%s %v %s", at, at, at.Name()); got != "https://host/a/ https://host/a/ https://host/a" {
		t.Error(got)
	}
}

func TestContains(t *testing.T) {
	for _, c := range []struct {
		outer, inner location.Location
		want         bool
	}{
		{"/a", "/a", true},
		{"/", "/a/b", true},
		{"/a", "/a/..b", true},
		{"/a", "/ab", false},
		{"/a/b", "/a", false},
		{"/a", "/a/../b", false},
		{"s3://b", "s3://b/k", true},
		{"s3://b/k/", "s3://b/k/l", true},
		{"s3://b", "s3://bb/k", false},
		{"/", "s3://b/k", false},
	} {
		if got := c.outer.Contains(c.inner); got != c.want {
			t.Errorf("%s contains %s: %t", c.outer, c.inner, got)
		}
	}
}

func TestCanonical(t *testing.T) {
	top, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Check(t, err)
	testenv.Check(t, os.Symlink(top, top+"/link"))
	for written, want := range map[string]string{
		top + "/link":              top,
		top + "/link/not/yet":      top + "/not/yet",
		"HTTP://Host:80/a/./b/?q":  "http://host/a/b?q",
		"https://host:80/a%2Db#to": "https://host:80/a-b",
		"S3://Bucket/a//b/":        "s3://Bucket/a/b",
	} {
		if got := string(location.Location(written).Canonical()); got != want {
			t.Errorf("%s: got %s, want %s", written, got, want)
		}
	}
}

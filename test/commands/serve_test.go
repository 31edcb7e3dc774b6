//go:build integration

package commands_test

import (
	"bytes"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store/storetest"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// serveSource serves source until the test ends. The URL ends in a slash.
func serveSource(t *testing.T, source string, flags ...string) string {
	t.Helper()
	return e2e.ReadLine(t, e2e.Start(t, e2e.Zarrfs(t, append([]string{"serve", source, "--listen", "127.0.0.1:0"}, flags...)...)))
}

func TestServeAnswers(t *testing.T) {
	t.Parallel()
	source := e2e.SampleStore(t)
	testenv.Check(t, os.Truncate(source+"/a/c/1", 3))
	testenv.WriteFiles(t, filepath.Dir(source), map[string]string{"secret": "outside"})
	testenv.WriteFiles(t, source, map[string]string{`javascript:<b>"&`: ""})
	url := serveSource(t, source, "--cors", "https://viewer.example")
	ranged, body := e2e.Fetch(t, "GET", url+"a/c/1", "Range", "bytes=-3", "Origin", "https://viewer.example")
	if ranged.Status != 206 || body != "bbb" || ranged.Header.Get("Access-Control-Allow-Origin") != "https://viewer.example" {
		t.Errorf("%+v %q", ranged, body)
	}
	for _, test := range []struct {
		status       int
		method, path string
		headers      []string
	}{
		{304, "GET", "a/c/1", []string{"If-None-Match", ranged.Header.Get("ETag")}},
		{412, "GET", "a/c/0", []string{"If-Match", ranged.Header.Get("ETag")}},
		{200, "HEAD", "a/c/0", []string{"Origin", "https://other.example"}},
		{404, "GET", "a/c/4", nil},
		{500, "GET", "a/c/2", nil},
		{404, "GET", "../secret", nil},
		{404, "GET", "%2e%2e%2fsecret", nil},
		{405, "PUT", "a/c/0", nil},
		{421, "GET", "zarr.json", []string{"Host", "rebound.example"}},
	} {
		if got, _ := e2e.Fetch(t, test.method, url+test.path, test.headers...); got.Status != test.status || got.Header.Get("Access-Control-Allow-Origin") != "" {
			t.Errorf("%+v: %+v", test, got)
		}
	}
	_, page := e2e.Fetch(t, "GET", url)
	e2e.WantText(t, page, `<a href="a/">`, `<a href="javascript%3A%3Cb%3E%22&amp;">javascript:&lt;b&gt;&#34;&amp;</a>`)
}

func TestServeReportsAChunkThatFailsToDecode(t *testing.T) {
	t.Parallel()
	url := serveSource(t, testenv.CaseSource(t, "invalid-chunk-crc"), "--view", "files")
	if got, _ := e2e.Fetch(t, "GET", url+"a.raw", "Range", "bytes=0-9"); got.Status != 500 {
		t.Errorf("%+v", got)
	}
}

func TestClientsReadFromServe(t *testing.T) {
	t.Parallel()
	source := testenv.CaseSource(t, "xarray-cf-v3")
	e2e.Python(t, "readers", "-W", "ignore", "-c", `
import sys, xarray
for consolidated in True, False:
    xarray.testing.assert_identical(*(xarray.open_zarr(at, consolidated=consolidated).load() for at in sys.argv[1:]))`,
		source, strings.TrimSuffix(serveSource(t, source), "/"))

	raster, gdalinfo := testenv.CaseSource(t, "gdal-georeferenced"), testenv.Program(t, "gdalinfo")
	_, checksum, _ := strings.Cut(e2e.Output(t, gdalinfo, "-checksum", `ZARR:"`+raster+`":/Band1`), "Checksum=")
	e2e.WantText(t, e2e.Output(t, gdalinfo, "-checksum", "/vsicurl/"+serveSource(t, raster, "--view", "files")+"Band1.tif"),
		"UTM zone 33N", "Checksum="+strings.Fields(checksum)[0])

	chained := e2e.Mount(t, serveSource(t, testenv.WriteFiles(t, t.TempDir(), storetest.Sample())))
	if !maps.EqualFunc(e2e.ReadTree(t, chained), storetest.Sample(), bytes.Equal) {
		t.Error("another zarrfs read another tree")
	}
}

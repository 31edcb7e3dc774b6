package backend

import (
	"testing"

	"github.com/zarrfs/zarrfs/internal/location"
)

func TestIdentityJoinsTheSpellingsOfABucket(t *testing.T) {
	t.Setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9000/")
	t.Setenv("STORAGE_EMULATOR_HOST", "127.0.0.1:4443")
	for written, want := range map[location.Location]location.Location{
		"GCS://b/k/":                                 "gs://b/k",
		"https://storage.googleapis.com/b/k":         "gs://b/k",
		"http://127.0.0.1:4443/b/k":                  "gs://b/k",
		"https://b.s3.eu-west-1.amazonaws.com/k?sig": "s3://b/k",
		"https://s3.amazonaws.com/b/a%20b":           "s3://b/a b",
		"http://127.0.0.1:9000/b/k":                  "s3://b/k",
		"http://127.0.0.1:9001/b/k/":                 "http://127.0.0.1:9001/b/k",
	} {
		if got := Identity(written); got != want {
			t.Errorf("%s: got %s, want %s", written, got, want)
		}
	}
}

func TestOneRowAddsABackend(t *testing.T) {
	const at = "swift://container/key"
	_, err := For("swift://user:secret@container/key")
	if want := at + ": a URL must start with s3://, gs://, az://, http:// or https://"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
	before := table
	t.Cleanup(func() { table = before })
	table = append(table[:len(table):len(table)], &Backend{Name: "Swift", Scheme: "swift", aliases: []string{"os"}, Writable: true})
	if !IsWritable(at) || IsWritable("https://host/key") || Canonical("os://container/key") != at {
		t.Error("the row has no effect")
	}
	if got := Destinations() + "; " + WritableNames(); got != "a directory, s3://, gs://, az:// or swift://; directories, S3, GCS, Azure and Swift" {
		t.Error(got)
	}
}

func TestTheWebAddressOfAContainerIsOpenedAsOne(t *testing.T) {
	t.Setenv("AZURE_STORAGE_CONNECTION_STRING", "BlobEndpoint=https://data.example.org")
	for at, want := range map[location.Location]string{
		"https://a.blob.core.windows.net/c/k?sig=a":   "Azure",
		"https://data.example.org/c/k":                "Azure",
		"https://data.example.org.example.com/c/k":    "HTTPS",
		"https://a.blob.core.windows.net/in-root.zip": "HTTPS",
		"https://a.z13.web.core.windows.net/c/k":      "HTTPS",
	} {
		if b, err := For(at); err != nil || b.Name != want || HasIndexPages(at) == (want == "Azure") {
			t.Errorf("%s: %+v, %v; want %s", at, b, err, want)
		}
	}
}

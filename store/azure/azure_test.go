package azure

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/request"
)

// These tests play the answers of Azure that Azurite does not give.

func connect(t *testing.T, handler http.HandlerFunc) store.Dir {
	t.Helper()
	return testenv.Must(New(Options{
		Options:          request.Options{AbsentStatus: []int{http.StatusForbidden, http.StatusNotFound}},
		ConnectionString: "SharedAccessSignature=sig=SECRET;BlobEndpoint=" + servers.Web(t, handler),
	}).Dir("az://c"))
}

func fail(w http.ResponseWriter, status int, code string) {
	w.Header().Set("X-Ms-Error-Code", code)
	w.WriteHeader(status)
	fmt.Fprintf(w, "\ufeff<Error><Code>%s</Code><Message>It failed.\nRequestId:1</Message><AuthenticationErrorDetail>SECRET</AuthenticationErrorDetail></Error>", code)
}

func serveBlob(w http.ResponseWriter, r *http.Request, content string) {
	w.Header().Set("ETag", `"1"`)
	http.ServeContent(w, r, "", time.Time{}, strings.NewReader(content))
}

func list(t *testing.T, dir store.Dir) (entries []store.Entry) {
	t.Helper()
	for entry, err := range dir.List(t.Context()) {
		testenv.Check(t, err)
		entries = append(entries, entry)
	}
	return entries
}

func TestOnlyAMissingBlobIsAbsent(t *testing.T) {
	for _, c := range []struct {
		status int
		code   string
		want   error
	}{
		{404, "BlobNotFound", store.ErrNotFound},
		{404, "ContainerNotFound", nil},
		{409, "BlobArchived", nil},
		{404, "ResourceNotFound", fs.ErrPermission},
		{401, "NoAuthenticationInformation", fs.ErrPermission},
		{403, "AuthenticationFailed", fs.ErrPermission},
		{403, "AuthorizationPermissionMismatch", fs.ErrPermission},
		{409, "PublicAccessNotPermitted", fs.ErrPermission},
	} {
		dir := connect(t, func(w http.ResponseWriter, r *http.Request) {
			if c.code == "BlobNotFound" && r.URL.Query().Has("comp") {
				fmt.Fprint(w, "<EnumerationResults><Blobs/></EnumerationResults>")
			} else {
				fail(w, c.status, c.code)
			}
		})
		_, statErr := store.Stat(t.Context(), dir, "c/0")
		_, lookupErr := dir.Lookup(t.Context(), "0")
		for _, err := range []error{statErr, lookupErr} {
			if err == nil || strings.Contains(err.Error(), "SECRET") || errors.Is(err, store.ErrNotFound) != errors.Is(c.want, store.ErrNotFound) ||
				errors.Is(err, fs.ErrPermission) != errors.Is(c.want, fs.ErrPermission) {
				t.Errorf("%s: %v, want %v", c.code, err, c.want)
			}
		}
	}
	dir := testenv.Must(New(Options{ConnectionString: "AccountName=a;AccountKey=aw==;BlobEndpoint=" + servers.Web(t, http.NotFoundHandler())}).Dir("az://c"))
	if _, err := store.Stat(t.Context(), dir, "c/0"); err == nil || errors.Is(err, store.ErrNotFound) {
		t.Errorf("a 404 from another server: %v", err)
	}
}

func TestPagedListing(t *testing.T) {
	blob := func(name, rest string) string { return "<Blob><Name>" + name + "</Name>" + rest + "</Blob>" }
	pages := map[string]string{
		"": blob("a", "<Properties><ResourceType>directory</ResourceType></Properties>") + "<BlobPrefix><Name>a/</Name></BlobPrefix>" +
			blob("b &amp; c", "<Properties><Content-Length>1</Content-Length></Properties>") + "</Blobs><NextMarker>2+ !</NextMarker>",
		"2+ !": "</Blobs><NextMarker>3</NextMarker>",
		"3": blob("d", "<Metadata><Hdi_isfolder>true</Hdi_isfolder></Metadata>") + blob("e", "<Metadata/>") +
			`<BlobPrefix><Name Encoded="true">f%EF%BF%BF%2F</Name></BlobPrefix></Blobs><NextMarker/>`,
	}
	dir := connect(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "\ufeff<?xml version=\"1.0\" encoding=\"utf-8\"?><EnumerationResults><Blobs>%s</EnumerationResults>", pages[r.URL.Query().Get("marker")])
	})
	want := []store.Entry{{Name: "a", IsDir: true}, {Name: "b & c"}, {Name: "d", IsDir: true}, {Name: "e"}, {Name: "f\uffff", IsDir: true}}
	if got := list(t, dir); !slices.Equal(got, want) {
		t.Errorf("listed %v, want %v", got, want)
	}
}

func FuzzListing(f *testing.F) {
	for _, text := range []string{"", "<html/>", "<EnumerationResults><Blobs><Blob><Name>a</Name></Blob></Blobs>", "<EnumerationResults><Containers/></EnumerationResults>"} {
		if _, err := parseListing(strings.NewReader(text)); err == nil {
			f.Errorf("%q passes for a listing", text)
		}
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if page, err := parseListing(strings.NewReader(text)); err != nil && len(page.Items) > 0 {
			t.Errorf("items beside %v", err)
		}
	})
}

func TestHierarchicalNamespace(t *testing.T) {
	kinds := map[string]string{"/c/a": "directory", "/c/a/0": "directory", "/c/empty": "file"}
	dir := connect(t, func(w http.ResponseWriter, r *http.Request) {
		kind, prefix := kinds[r.URL.Path], r.URL.Query().Get("prefix")
		switch {
		case prefix == "empty/":
			fail(w, http.StatusConflict, "PathConflict")
		case prefix != "":
			fmt.Fprint(w, "<EnumerationResults><Blobs/></EnumerationResults>")
		case kind == "":
			fail(w, http.StatusNotFound, "BlobNotFound")
		case r.Method == http.MethodDelete && kinds[r.URL.Path+"/0"] != "":
			fail(w, http.StatusConflict, "DirectoryIsNotEmpty")
		case r.Method == http.MethodDelete:
			delete(kinds, r.URL.Path)
		case r.Header.Get("Range") != "":
			fail(w, http.StatusRequestedRangeNotSatisfiable, "InvalidRange")
		default:
			w.Header().Set("X-Ms-Resource-Type", kind)
			serveBlob(w, r, "")
		}
	})
	_, err := store.Stat(t.Context(), dir, "a/0")
	testenv.WantFailure(t, err, "is a directory")
	if _, isDir := testenv.Must(dir.Lookup(t.Context(), "a")).(store.Dir); !isDir {
		t.Error("a directory is shown as a file")
	}
	if _, isFile := testenv.Must(dir.Lookup(t.Context(), "empty")).(store.File); !isFile {
		t.Error("an empty file is shown as a directory")
	}
	for i, key := range []string{"a", "a/0", "a"} {
		if err := vfs.RemoveMarkers(t.Context(), dir, key); err != nil || len(kinds) != 3-i {
			t.Errorf("after removing %s: %v, %v", key, kinds, err)
		}
	}
}

func TestOnlyARaceIsAConflict(t *testing.T) {
	for code, status := range map[string]int{
		"ConditionNotMet": 412, "BlobAlreadyExists": 409, "InvalidBlockList": 400, "LeaseIdMissing": 412, "BlobImmutableDueToPolicy": 409,
	} {
		dir := connect(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if r.URL.Query().Get("comp") == "block" {
				w.WriteHeader(http.StatusCreated)
			} else {
				fail(w, status, code)
			}
		})
		err := store.PutBytes(t.Context(), dir, "key", store.Condition{}, make([]byte, 8<<20+1))
		isRace := code != "LeaseIdMissing" && code != "BlobImmutableDueToPolicy"
		if err == nil || errors.Is(err, store.ErrConflict) != isRace || !isRace && !strings.Contains(err.Error(), code) {
			t.Errorf("%s: %v", code, err)
		}
	}
}

func TestBlockIDsAreOfTheSizeInUseAndDifferBetweenWriters(t *testing.T) {
	const foreign = "MDAwMDAwMQ=="
	ids := map[string]bool{}
	dir := connect(t, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		id := r.URL.Query().Get("blockid")
		switch {
		case r.Method == http.MethodGet:
			fmt.Fprintf(w, "<BlockList><UncommittedBlocks><Block><Name>%s</Name></Block></UncommittedBlocks></BlockList>", foreign)
		case id != "" && len(id) != len(foreign):
			fail(w, http.StatusBadRequest, "InvalidBlobOrBlock")
		default:
			ids[id] = true
			w.WriteHeader(http.StatusCreated)
		}
	})
	for range 2 {
		testenv.Check(t, store.PutBytes(t.Context(), dir, "key", store.Condition{}, make([]byte, 8<<20+1)))
	}
	delete(ids, "")
	if len(ids) != 4 {
		t.Errorf("two uploads of two blocks used the IDs %v", ids)
	}
}

func TestNamesThatAzureTakesForOthersAreNeitherWrittenNorDeleted(t *testing.T) {
	dir := connect(t, func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s %s was sent", r.Method, r.URL.Path) })
	for key, want := range map[string]string{`a\b`: "backslash", "a.": "dot", "a../0": "dot", "a/0.": "dot"} {
		testenv.WantFailure(t, vfs.CheckWritable(t.Context(), dir, key), want)
		testenv.WantFailure(t, store.PutBytes(t.Context(), dir, key, store.Condition{Absent: true}, nil), want)
		testenv.WantFailure(t, store.Delete(t.Context(), dir, key, store.Condition{}), want)
	}
	testenv.WantFailure(t, vfs.CheckWritable(t.Context(), store.Sub(dir, "out."), "0"), "dot")
	testenv.Check(t, vfs.CheckWritable(t.Context(), dir, ".a/.zarray/0.0"))
}

func TestAReadOrWriteThatMeetsAnotherIsTriedAgain(t *testing.T) {
	var requests atomic.Int32
	dir := connect(t, func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Method == http.MethodHead:
			fail(w, http.StatusNotFound, "BlobNotFound")
		case requests.Add(1)%2 == 1:
			fail(w, http.StatusConflict, "BlobModifiedWhileReading")
		case r.Method == http.MethodPut:
			w.WriteHeader(http.StatusCreated)
		default:
			serveBlob(w, r, "ab")
		}
	})
	testenv.Check(t, store.PutBytes(t.Context(), dir, "key", store.Condition{}, []byte("ab")))
	if _, data, err := store.ReadFile(t.Context(), dir, "key", 2); string(data) != "ab" || err != nil {
		t.Errorf("read %q, %v", data, err)
	}
}

func TestABlobIsNotReadWhileAzureCopiesIt(t *testing.T) {
	dir := connect(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Ms-Copy-Status", strings.TrimPrefix(r.URL.Path, "/c/"))
		serveBlob(w, r, "\x00\x00")
	})
	_, err := store.Stat(t.Context(), dir, "pending")
	testenv.WantFailure(t, err, "still being copied")
	testenv.Must(store.Stat(t.Context(), dir, "success"))
}

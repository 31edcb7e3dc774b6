package remote_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/backend"
	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/store"
)

func payer(r *http.Request) string {
	return r.Header.Get("X-Amz-Request-Payer") + strings.Join(r.URL.Query()["userProject"], ",")
}

// billingServer stands in for S3 and GCS. Its bucket "billed" is Requester Pays, and the
// content of each key is who paid for it.
func billingServer(t *testing.T) {
	servers.Setenv(t, servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isGoogle := strings.Contains(r.URL.Path, "/storage/v1/")
		switch unpaid := payer(r) == "" && strings.Contains(r.URL.Path, "/billed"); {
		case unpaid && isGoogle:
			http.Error(w, "Bucket is a requester pays bucket but no user project provided.", http.StatusBadRequest)
		case unpaid:
			http.Error(w, "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>", http.StatusForbidden)
		case r.URL.Query().Has("delimiter") && isGoogle:
			fmt.Fprint(w, `{"kind": "storage#objects", "items": [{"name": "key", "size": "1"}]}`)
		case r.URL.Query().Has("delimiter"):
			fmt.Fprint(w, `<ListBucketResult><IsTruncated>false</IsTruncated><Contents><Key>key</Key></Contents></ListBucketResult>`)
		case strings.HasSuffix(r.URL.Path, "/key"):
			w.Header().Set("ETag", `"1"`)
			w.Header().Set("X-Goog-Generation", "1")
			http.ServeContent(w, r, "", time.Time{}, strings.NewReader("by "+payer(r)))
		default:
			http.Error(w, "<Error><Code>NoSuchKey</Code></Error>", http.StatusNotFound)
		}
	})))
	for _, name := range []string{"GOOGLE_CLOUD_QUOTA_PROJECT", "GOOGLE_CLOUD_PROJECT", "CLOUDSDK_CORE_PROJECT"} {
		t.Setenv(name, "")
	}
}

func TestTheRefusalOfABilledBucketNamesTheFlag(t *testing.T) {
	billingServer(t)
	for _, url := range []string{"s3://billed/a.zarr", "gs://billed/a.zarr", "s3://billed/a.zip", "gs://billed"} {
		for _, absent := range [][]int{nil, {400, 403}} {
			_, err := newOpener(t, remote.Options{Source: url, AbsentStatus: absent}).Open(t.Context(), url)
			if !errors.Is(err, fs.ErrPermission) || errors.Is(err, store.ErrNotFound) || !strings.Contains(option.FlagText(err), "--requester-pays") {
				t.Errorf("%s with %v: %v", url, absent, err)
			}
		}
	}
	pays := remote.Options{Billing: backend.Billing{RequesterPays: true}}
	_, err := newOpener(t, pays).Open(t.Context(), "gs://billed")
	testenv.WantFailure(t, err, "needs a Google Cloud project")
	t.Setenv("GOOGLE_CLOUD_PROJECT", "usual")
	if _, got, err := store.ReadFile(t.Context(), open(t, "gs://billed", pays), "key", 100); string(got) != "by usual" {
		t.Errorf("read %q, %v", got, err)
	}
	pays.Anonymous = true
	_, err = remote.New(pays)
	testenv.WantFailure(t, err, "cannot go with")
}

func TestOnlyALocalLayoutMakesTheUserPay(t *testing.T) {
	billingServer(t)
	folder := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"parts.yaml": `{zarrfs: 1, mounts: {free: "gs://free", s3: {base: "s3://billed", requester_pays: true}, gs: {base: "gcs://billed", requester_pays: theirs}}}`,
		"top.yaml":   `{zarrfs: 1, requester_pays: top, mounts: {free: {base: "gs://free", requester_pays: false}, s3: "s3://billed", gs: {base: "gs://billed"}}}`,
		"two.yaml":   `{zarrfs: 1, mounts: {a: {base: "gs://billed/a", requester_pays: one}, b: {base: "gs://billed/b", requester_pays: two}}}`,
		"bad.yaml":   `{zarrfs: 1, base: "gs://billed", requester_pays: My Project}`,
	})
	site := servers.Web(t, servers.Files(folder, false))
	load := func(at string, billing backend.Billing) (*source.Source, error) {
		opener := newOpener(t, remote.Options{Source: at, Billing: billing})
		return source.Load(t.Context(), at, source.Options{Remote: opener.Open, Bill: opener.Bill})
	}
	mine := backend.Billing{RequesterPays: true, Project: "mine"}
	for _, c := range []struct {
		at   string
		flag backend.Billing
		want string
	}{
		{folder + "/parts.yaml", backend.Billing{}, "by |by requester|by theirs"},
		{folder + "/top.yaml", backend.Billing{}, "by |by requester|by top"},
		{folder + "/parts.yaml", mine, "by mine|by requester|by mine"},
		{site + "/parts.yaml", backend.Billing{}, "by |refused|refused"},
		{site + "/parts.yaml", mine, "by mine|by requester|by mine"},
	} {
		loaded, err := load(c.at, c.flag)
		testenv.Check(t, err)
		var got []string
		for _, part := range []string{"free", "s3", "gs"} {
			_, data, err := store.ReadFile(t.Context(), loaded.Root, part+"/key", 100)
			if err != nil && !errors.Is(err, store.ErrNotFound) && strings.Contains(option.FlagText(err), "--requester-pays") {
				data = []byte("refused")
			}
			got = append(got, string(data))
		}
		if strings.Join(got, "|") != c.want {
			t.Errorf("%s with %+v: got %q, want %s", c.at, c.flag, got, c.want)
		}
		for _, asJSON := range []bool{false, true} {
			if text := string(testenv.Must(loaded.Layout.Format("", asJSON))); strings.Contains(text, "requester_pays") == strings.HasPrefix(c.at, site) {
				t.Errorf("%s is printed as %s", c.at, text)
			}
		}
	}
	_, err := load(folder+"/two.yaml", backend.Billing{})
	testenv.WantFailure(t, err, "two different values")
	_, err = load(folder+"/bad.yaml", backend.Billing{})
	testenv.WantFailure(t, err, "line 1: requester_pays: want true, false or")
}

//go:build integration

package remote_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestCommandsPayForABilledBucket(t *testing.T) {
	t.Parallel()
	proxy := servers.Through(t, servers.FakeGCS(t).URL)
	cloud := e2e.WithEnv(e2e.WithEndpoint(t, proxy.URL), "GOOGLE_CLOUD_QUOTA_PROJECT=usual")
	wantPayer := func(want string) {
		t.Helper()
		requests, _ := proxy.Take()
		if len(requests) == 0 {
			t.Errorf("%s paid for nothing", want)
		}
		for _, r := range requests {
			if got := r.URL.Query().Get("userProject"); got != want {
				t.Errorf("%s %s is paid by %q, want %q", r.Method, r.URL, got, want)
			}
		}
	}
	const source = "gs://bucket/a.zarr"
	local := testenv.WriteFiles(t, t.TempDir(), map[string]string{"zarr.json": e2e.PlainArray(8), "c/0": "x"})
	e2e.Run(cloud, "copy", "--requester-pays", local, source)
	wantPayer("usual")
	write := e2e.Zarrfs(cloud, "write", source, "--requester-pays=writer")
	write.Stdin = strings.NewReader(e2e.Run(t, "rows", local))
	e2e.WantExit(t, e2e.Finish(t, write), 0)
	wantPayer("writer")
	layout := testenv.WriteFiles(t, t.TempDir(), map[string]string{"a.yaml": "zarrfs: 1\nbase: " + source + "\nrequester_pays: mine\n"})
	e2e.Run(cloud, "copy", "--verify", filepath.Join(layout, "a.yaml"), filepath.Join(t.TempDir(), "copy"))
	wantPayer("mine")
	e2e.Run(cloud, "unmount", e2e.Mount(cloud, source, "-o", "requester_pays=mounter"))
	wantPayer("mounter")

	refusing := e2e.WithEndpoint(t, servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>", http.StatusForbidden)
	})))
	e2e.WantExit(t, e2e.Try(refusing, "info", "s3://bucket/a.zarr"), 1, "--requester-pays")
	e2e.WantExit(t, e2e.Try(refusing, "copy", local, "s3://bucket/a.zarr"), 1, "--requester-pays")
	e2e.WantExit(t, e2e.Try(refusing, "info", "--requester-pays=", source), 2, "ID of a Google Cloud project")
}

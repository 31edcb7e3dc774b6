//go:build integration

package remote_test

import (
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

func TestAzure(t *testing.T) {
	t.Parallel()
	proxy := servers.Through(t, servers.Azurite(t).URL)
	state := t.TempDir()
	owner := e2e.WithEndpoint(t, proxy.URL)
	// The guest has nothing but what is in a URL.
	guest := e2e.WithEnv(owner, "AZURE_STORAGE_CONNECTION_STRING=AccountName=other;AccountKey=aw==;BlobEndpoint=http://127.0.0.1:9", "XDG_STATE_HOME="+state)
	signed := func(path, permissions string) string { return servers.AzureWebURL(proxy.URL, path, permissions) }
	local := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"zarr.json": `{"zarr_format": 3, "node_type": "group"}`, "a/zarr.json": e2e.PlainArray(8), "a/c/0": "x", "a/c/5": "y",
	})
	wantChunks := func(t testing.TB, source, want string, keys ...string) {
		t.Helper()
		dir, got := e2e.Mount(t, source), ""
		for _, key := range keys {
			got += string(e2e.ReadFile(t, dir, key))
		}
		if got != want {
			t.Errorf("%s has the chunks %q, want %q", source, got, want)
		}
	}
	wantNoToken := func(where, text string) {
		t.Helper()
		signature := testenv.Must(url.ParseQuery(servers.AzureSASToken("rwdlc"))).Get("sig")
		if strings.Contains(text, "sig=") || strings.Contains(text, signature) {
			t.Errorf("%s holds the token: %s", where, text)
		}
	}

	const source = "az://bucket/my data.zarr"
	e2e.Run(owner, "convert", "--verify", "--shards", "4", "--codec", "none", local, source)
	wantChunks(owner, "abfss://bucket@devstoreaccount1.dfs.core.windows.net/my data.zarr/", "xy", "a/c/0", "a/c/5")
	wantChunks(guest, signed("/my%20data.zarr", "r"), "xy", "a/c/0", "a/c/5")
	e2e.WantText(t, e2e.Run(guest, "ls", signed("/my%20data.zarr/", "rl")), "zarr.json")
	fromMetadata := filepath.Join(t.TempDir(), "copy")
	e2e.WantExit(t, e2e.Try(guest, "copy", signed("/my%20data.zarr", "r"), fromMetadata), 0, "no complete listing")
	wantChunks(t, fromMetadata, "xy", "a/c/0", "a/c/5")
	e2e.WantExit(t, e2e.Try(owner, "info", "az://missing/a.zarr"), 1, "container does not exist")
	e2e.WantExit(t, e2e.Try(owner, "info", "--anonymous", source), 1, "no credentials were sent")
	e2e.WantExit(t, e2e.Try(owner, "copy", "--overwrite", signed("/my%20data.zarr", "rl"), source), 1, "overlap")
	e2e.WantExit(t, e2e.Try(owner, "copy", "--overwrite", source, signed("/my%20data.zarr/a", "rwdlc")), 1, "overlap")

	write := e2e.Zarrfs(owner, "write", "--create", "az://bucket@devstoreaccount1/written.zarr")
	write.Stdin = strings.NewReader(e2e.Run(t, "rows", local))
	e2e.WantExit(t, e2e.Finish(t, write), 0)
	e2e.Run(owner, "check", "az://bucket/written.zarr")

	// A token that may write makes a web address a destination of every kind.
	e2e.Run(guest, "copy", "--verify", local, signed("/signed/an%20archive.zip", "rwdlc"))
	wantChunks(owner, "az://bucket/signed/an archive.zip", "xy", "a/c/0", "a/c/5")
	e2e.Run(guest, "copy", "--split-array", "a=1", local, signed("/signed/my%20parts.yaml", "rwdlc"))
	wantChunks(guest, signed("/signed/my%20parts.yaml", "rl"), "xy", "a/c/0", "a/c/5")
	dir := e2e.Mount(guest, signed("/signed/new.zarr", "rwdlc"), "--rw", "--shards", "4")
	testenv.WriteFiles(t, dir, map[string]string{"a/zarr.json": e2e.PlainArray(8)})
	testenv.WriteFiles(t, dir, map[string]string{"a/c/0": "first"})
	e2e.Run(guest, "sync", dir)
	testenv.WriteFiles(t, dir, map[string]string{"a/c/1": "second"})
	wantNoToken("the status", e2e.Run(guest, "status", "--json", dir))
	wantNoToken("the mount table", string(e2e.ReadFile(t, "/proc/self/mountinfo")))
	proxy.Inject(servers.Always(http.StatusForbidden))
	refused := e2e.Try(guest, "unmount", "--force", dir)
	proxy.Inject(nil)
	e2e.WantExit(t, refused, 1, "still staged")
	wantNoToken("the error", refused.Stderr)

	stored := filepath.Join(state, "stored")
	e2e.Run(guest, "replay", signed("/signed/new.zarr", "rwdlac")) // as with a token that has been renewed
	wantChunks(owner, "az://bucket/signed/new.zarr", "firstsecond", "a/c/0", "a/c/1")
	e2e.Run(owner, "copy", "--view", "store", "az://bucket/signed", stored)
	testenv.Check(t, filepath.WalkDir(state, func(path string, entry os.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			wantNoToken(path, path+string(e2e.ReadFile(t, path)))
		}
		return err
	}))
	requests, _ := proxy.Take()
	for _, r := range requests {
		if strings.HasPrefix(r.Header.Get("Range"), "bytes=-") {
			t.Errorf("%s was asked for with a suffix range", r.URL.Path)
		}
	}
}

//go:build integration

package write_test

import (
	"errors"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// download returns a local copy of a store in a bucket.
func download(t testing.TB, source string) string {
	t.Helper()
	local := filepath.Join(t.TempDir(), "copy")
	e2e.Run(t, "copy", source, local)
	return local
}

func TestWriteToBuckets(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *servers.Server{"s3": e2e.MinIO, "gcs": servers.FakeGCS} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			proxy := servers.Through(t, server.URL)
			cloud := e2e.WithEndpoint(t, proxy.URL)
			source := server.Root + "/new.zarr"
			dir := e2e.Mount(cloud, source, "--rw", "--shards", "4", "--timeout", time.Second.String())
			testenv.WriteFiles(t, dir, map[string]string{"a/zarr.json": e2e.PlainArray(8), "gone/x": "x"})
			testenv.WriteFiles(t, dir, map[string]string{"a/c/0": "first", "a/c/5": "doomed"})
			e2e.Run(cloud, "sync", dir)
			testenv.Check(t, errors.Join(os.RemoveAll(dir+"/gone"), os.Remove(dir+"/a/c/5"), os.Rename(dir+"/a", dir+"/b")))
			testenv.WriteFiles(t, dir, map[string]string{"b/c/1": "second"})

			proxy.Inject(servers.Randomly(1, 1, 403))
			e2e.WantExit(t, e2e.Try(cloud, "unmount", dir), 1, "still staged", "b/c/1")
			e2e.WantExit(t, e2e.Try(cloud, "unmount", "--force", dir), 1, "still staged", "b/c/1")
			proxy.Inject(nil)
			e2e.WantText(t, e2e.Try(cloud, "info", source).Stderr, "is waiting")
			e2e.Run(cloud, "run", "--rw", source, dir, "--", "true")
			if got := e2e.Run(cloud, "cat", source, "b/c/0") + e2e.Run(cloud, "cat", source, "b/c/1"); got != "firstsecond" {
				t.Errorf("the chunks are %q", got)
			}
			if files := e2e.ReadTree(t, download(cloud, source)); len(files) != 2 {
				t.Errorf("%d objects, want the metadata and one shard", len(files))
			}
		})
	}
}

func TestAServerThatIgnoresConditionsIsRefused(t *testing.T) {
	t.Parallel()
	server := servers.FakeGCS(t)
	target, err := url.Parse(server.URL)
	testenv.Check(t, err)
	cloud := e2e.WithEndpoint(t, servers.Web(t, &httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		query := r.In.URL.Query()
		query.Del("ifGenerationMatch")
		r.Out.URL.RawQuery = query.Encode()
		r.SetURL(target)
	}}))
	e2e.WantExit(t, e2e.Try(cloud, "mount", "--rw", server.Root+"/a.zarr", e2e.MountPoint(t)), 1, "ignores conditional writes")
}

func TestV2AndEarlyChunksInBuckets(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *servers.Server{"s3": e2e.MinIO, "gcs": servers.FakeGCS} {
		t.Run(name, func(t *testing.T) {
			server := start(t)
			cloud := e2e.WithEndpoint(t, server.URL)
			source, flags := server.Root+"/new.zarr", []string{"--rw", "--view", "v2", "--shards", "4"}
			first, second := e2e.Mount(cloud, source, flags...), e2e.Mount(cloud, source, flags...)
			testenv.WriteFiles(t, first, map[string]string{"a/0": "a", "a/1": "b", "a/4": "e", "a/.zattrs": `{"early": 1}`})
			testenv.WriteFiles(t, first, map[string]string{"a/.zarray": v2Array(5)})
			testenv.WriteFiles(t, second, map[string]string{"a/2": "c"})
			pid := e2e.Status(cloud, first).PID
			testenv.WriteFiles(t, first, map[string]string{"a/.zarray": v2Array(6)})
			testenv.WriteFiles(t, first, map[string]string{"a/3": "d", "a/5": "f"})
			killMount(t, pid)
			e2e.Run(cloud, "unmount", second)
			e2e.Run(cloud, "replay", source)

			local := download(cloud, source)
			if files := e2e.ReadTree(t, local); len(files) != 3 {
				t.Errorf("%d objects, want the metadata and two shards", len(files))
			}
			e2e.WantText(t, string(e2e.ReadFile(t, local, "a/zarr.json")), `"early"`)
			var got string
			for _, index := range "012345" {
				got += e2e.Run(t, "cat", local, "a/"+string(index))
			}
			if got != "abcdef" {
				t.Errorf("the chunks are %q", got)
			}
		})
	}
}

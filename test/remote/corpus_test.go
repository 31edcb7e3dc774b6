//go:build integration

package remote_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// Each function puts a folder on a server, by other means than ours, and
// returns its URL and the stand-in for t whose commands reach it.
var corpusServers = map[string]func(t *testing.T, folder string) (string, testing.TB){
	"minio": func(t *testing.T, folder string) (string, testing.TB) {
		server := e2e.MinIO(t)
		rcloneMinIO(t, server.URL, "copy", folder, rcloneRoot(server))
		return server.Root, e2e.WithEndpoint(t, server.URL)
	},
	"gcs": func(t *testing.T, folder string) (string, testing.TB) {
		seed := t.TempDir()
		testenv.Check(t, os.CopyFS(filepath.Join(seed, servers.Bucket), os.DirFS(folder)))
		server, err := servers.StartFakeGCS(testenv.Program(t, "fake-gcs-server"), seed)
		testenv.Check(t, err)
		t.Cleanup(server.Stop)
		return server.Root, e2e.WithEndpoint(t, server.URL)
	},
	"http with index pages": func(t *testing.T, folder string) (string, testing.TB) {
		return servers.Web(t, servers.Files(folder, true)), t
	},
	"http without listings": func(t *testing.T, folder string) (string, testing.TB) {
		return servers.Web(t, servers.Files(folder, false)), t
	},
}

// corpusShare copies every step-th case of the corpus into a new folder.
func corpusShare(t *testing.T, first, step int) (folder string, cases map[string]testenv.Case) {
	folder, cases = t.TempDir(), map[string]testenv.Case{}
	from := filepath.Join(testenv.CorpusDir(), "cases")
	for i, c := range testenv.Corpus(t).Cases {
		readable := slices.Contains(c.ReadBy, "zarr3") || c.Uses("sharding") || strings.HasSuffix(c.Source, ".json")
		if readable && i%step == first%step {
			testenv.Check(t, os.CopyFS(filepath.Join(folder, c.Name), os.DirFS(filepath.Join(from, c.Name))))
			cases[strings.TrimPrefix(c.Source, from+"/")] = c
		}
	}
	return folder, cases
}

// The servers share out the cases, unless ZARRFS_CORPUS asks for a long run.
func TestCorpusFromRemoteServers(t *testing.T) {
	t.Parallel()
	step := len(corpusServers)
	if os.Getenv("ZARRFS_CORPUS") != "" {
		step = 1
	}
	for i, name := range slices.Sorted(maps.Keys(corpusServers)) {
		t.Run(name, func(t *testing.T) {
			folder, cases := corpusShare(t, i, step)
			url, client := corpusServers[name](t, folder)
			all, want := e2e.Mount(client, url+"/"), map[string]string{}
			for key, c := range cases {
				dir := filepath.Join(all, key)
				if slices.Contains([]string{".zip", ".json"}, filepath.Ext(key)) {
					dir = e2e.Mount(client, url+"/"+key)
				}
				for _, array := range c.Arrays {
					want[filepath.Join(dir, array.Path)] = array.SHA256
				}
			}
			got := e2e.ReadDigests(t, "zarr3", slices.Collect(maps.Keys(want))...)
			for path, digest := range want {
				if got[path] != digest {
					t.Errorf("%s: %s, want %s", path, got[path], digest)
				}
			}
			t.Logf("read %d arrays", len(want))
		})
	}
}

func TestEveryViewOfARemoteSourceIsThatOfTheLocalOne(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	testenv.Check(t, os.CopyFS(filepath.Join(folder, "数据 a.zarr"), os.DirFS(testenv.CaseSource(t, "xarray-cf-v3"))))
	small, _ := noisyShard(t, 1, 4, 1000)
	var archive bytes.Buffer
	packer := zip.NewWriter(&archive)
	testenv.Check(t, errors.Join(packer.AddFS(os.DirFS(small)), packer.Close()))
	testenv.WriteFiles(t, folder, map[string]string{
		"b.zip": archive.String(), "layout.yaml": "zarrfs: 1\nmounts: {a: 数据 a.zarr, b: b.zip}",
	})
	read := func(t testing.TB, at, view string) map[string][]byte {
		return e2e.ReadTree(t, e2e.Mount(t, at+"/layout.yaml", "--view", view, "--attach", "c="+at+"/b.zip"))
	}
	local := map[string]map[string][]byte{}
	for _, view := range views(t) {
		local[view] = read(t, folder, view)
	}
	for _, server := range []string{"minio", "gcs", "http with index pages"} {
		t.Run(server, func(t *testing.T) {
			url, client := corpusServers[server](t, folder)
			for view, want := range local {
				if got := read(client, url, view); !maps.EqualFunc(got, want, bytes.Equal) {
					t.Errorf("the %s view differs: %v, want %v", view, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
				}
			}
		})
	}
}

func TestDecodingViewsOfAServerThatDoesNotList(t *testing.T) {
	t.Parallel()
	source := testenv.CaseSource(t, "xarray-cf-v3") // consolidated
	url := servers.Web(t, servers.Files(source, false))
	for _, view := range []string{"v2", "files"} {
		want, got := e2e.ReadTree(t, e2e.Mount(t, source, "--view", view)), e2e.ReadTree(t, e2e.Mount(t, url, "--view", view))
		if len(want) == 0 || !maps.EqualFunc(got, want, bytes.Equal) {
			t.Errorf("the %s view differs: %v, want %v", view, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
		}
	}
}

// views returns the names of all views, from the refusal of an unknown one.
func views(t *testing.T) []string {
	t.Helper()
	refusal := e2e.Try(t, "ls", "--view", "unknown", ".").Stderr
	names := regexp.MustCompile(`one of ([\w, ]+)`).FindStringSubmatch(refusal)
	if names == nil || !strings.Contains(names[1], "files") {
		t.Fatalf("no list of views in: %s", refusal)
	}
	return strings.Split(names[1], ", ")
}

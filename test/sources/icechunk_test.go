//go:build integration

package sources_test

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/icetest"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// icechunkField has four steps of time in two shards. Its values differ with the seed.
func icechunkField(seed uint64) map[string][]byte {
	keys := zarrtest.Array{
		Shape: []int64{4, 6, 8}, Chunks: []int64{1, 6, 8}, Shards: []int64{2, 6, 8}, Size: 2,
		Dimensions: []string{"time", "y", "x"}, Compressor: "zstd", Seed: seed,
	}.Files("rain")
	keys["zarr.json"] = []byte(`{"zarr_format": 3, "node_type": "group"}`)
	return keys
}

func TestCDOReadsAnIcechunkRepositoryInMinIO(t *testing.T) {
	t.Parallel()
	keys, r := icechunkField(1), icetest.New(2)
	r.Commit(keys, nil, "tag.v1")
	r.Commit(icechunkField(2), nil, "branch.main")
	server := e2e.MinIO(t)
	e2e.Run(e2e.WithEndpoint(t, server.URL), "copy", testenv.WriteFiles(t, t.TempDir(), prefixed("r", r.Files)), server.Root+"/all")
	proxy := servers.Through(t, server.URL)
	mounted := e2e.Mount(e2e.WithEndpoint(t, proxy.URL), server.Root+"/all/r", "--view", "files", "--revision", "tag.v1")
	plain := e2e.Mount(t, testenv.WriteFiles(t, t.TempDir(), keys), "--view", "files")

	sums := func(dir string) string {
		return e2e.Tool(t, "cdo", "-s", "-w", "outputf,%.0f", "-fldsum", filepath.Join(dir, "dataset.nc"))
	}
	if got, want := sums(mounted), sums(plain); got != want || len(strings.Fields(got)) != 4 {
		t.Errorf("CDO sums the steps to %q, and in a plain store to %q", got, want)
	}

	chunks := e2e.Mount(e2e.WithEndpoint(t, proxy.URL), server.Root+"/all/r", "--ttl", "0")
	proxy.Take()
	e2e.ReadFile(t, chunks, "rain/c/3/0/0")
	requests, _ := proxy.Take()
	if len(requests) != 3 {
		t.Errorf("a cold chunk took %d requests, want one each for the manifest, the shard's index and the chunk", len(requests))
	}
}

func prefixed(folder string, files map[string][]byte) map[string][]byte {
	moved := map[string][]byte{}
	for key, data := range files {
		moved[folder+"/"+key] = data
	}
	return moved
}

func TestAnIcechunkRepositoryInAZip(t *testing.T) {
	t.Parallel()
	keys, r := icechunkField(1), icetest.New(1)
	snapshot := r.Commit(keys, nil, "branch.main", "tag.v1")
	for _, files := range []map[string][]byte{r.Files, prefixed("repository", r.Files)} {
		var archive bytes.Buffer
		writer := zip.NewWriter(&archive)
		for key, data := range files {
			testenv.Must(testenv.Must(writer.Create(key)).Write(data))
		}
		testenv.Check(t, writer.Close())
		source := filepath.Join(testenv.WriteFiles(t, t.TempDir(), map[string][]byte{"r.zip": archive.Bytes()}), "r.zip")
		e2e.WantText(t, e2e.Run(t, "info", source), "spec version 1", "snapshot  "+snapshot, "branch    "+snapshot+"  main", "tag       "+snapshot+"  v1")
		exported := filepath.Join(t.TempDir(), "out.zarr")
		e2e.Run(t, "copy", source, exported)
		wantIcechunkKeys(t, exported, keys)
	}
}

func wantIcechunkKeys(t *testing.T, dir string, want map[string][]byte) {
	t.Helper()
	if !maps.EqualFunc(e2e.ReadTree(t, dir), want, bytes.Equal) {
		t.Errorf("%s does not have the keys of the commit", dir)
	}
}

func TestAnIcechunkRepositoryIsNotWritten(t *testing.T) {
	t.Parallel()
	r := icetest.New(2)
	r.Commit(icechunkField(1), nil, "branch.main")
	repository := testenv.WriteFiles(t, t.TempDir(), r.Files)
	e2e.WantExit(t, e2e.Try(t, "mount", "--rw", repository, e2e.MountPoint(t)), 1, "Icechunk repository", "zarrfs copy")
	wantIcechunkKeys(t, repository, r.Files)
}

func TestJobsKeepToTheCommitThatTheyBeganWith(t *testing.T) {
	t.Parallel()
	// In a layout the repository is opened only once it is used.
	for name, prefix := range map[string]string{"repo": "", "l.yaml": "part/"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			keys, r, folder := icechunkField(1), icetest.New(2), t.TempDir()
			first := r.Commit(keys, nil, "branch.main")
			source, out := filepath.Join(folder, name), t.TempDir()
			testenv.WriteFiles(t, folder, map[string]string{"l.yaml": "zarrfs: 1\nmounts: {part: repo}"})
			testenv.WriteFiles(t, filepath.Join(folder, "repo"), r.Files)
			npy := func(source, prefix string) string {
				return e2e.Run(t, "cat", "--view", "files", source, prefix+"rain.npy")
			}
			want := npy(source, prefix)

			mounted := e2e.Mount(t, source, "--view", "store", "--ttl", "0")
			e2e.ReadFile(t, mounted, prefix, "rain/zarr.json")
			var plan struct{ Tasks []json.RawMessage }
			testenv.Check(t, json.Unmarshal([]byte(e2e.Run(t, "rows", "--plan", "1", source)), &plan))
			rows := e2e.Run(t, "rows", "--task", string(plan.Tasks[0]), source)
			shared := filepath.Join(out, "shared.zarr")
			e2e.Run(t, "convert", "--start", source, shared)
			e2e.Run(t, "convert", "--part", "0/2", source, shared)
			// A missing chunk interrupts a conversion.
			resumed, chunks := filepath.Join(out, "resumed.zarr"), filepath.Join(folder, "repo", "chunks")
			testenv.Check(t, os.Rename(chunks, chunks+".away"))
			e2e.WantExit(t, e2e.Try(t, "convert", source, resumed), 1, "is missing")
			testenv.Check(t, os.Rename(chunks+".away", chunks))

			r.Commit(icechunkField(2), nil, "branch.main", "tag.v2")
			testenv.WriteFiles(t, filepath.Join(folder, "repo"), r.Files)

			wantIcechunkKeys(t, filepath.Join(mounted, prefix), keys)
			if e2e.Run(t, "rows", "--task", string(plan.Tasks[0]), source) != rows {
				t.Error("the task read another commit than was planned")
			}
			if prefix == "" {
				e2e.WantExit(t, e2e.Try(t, "rows", "--task", string(plan.Tasks[0]), "--revision", "tag.v2", source), 1, "not planned for")
				e2e.WantExit(t, e2e.Try(t, "convert", "--part", "1/2", "--revision", "tag.v2", source, shared), 1, "must not mix commits", first)
			}
			e2e.Run(t, "convert", "--part", "1/2", source, shared)
			e2e.Run(t, "convert", "--finish", "--verify", source, shared)
			e2e.Run(t, "convert", "--resume", source, resumed)
			for _, converted := range []string{shared, resumed} {
				if npy(converted, prefix) != want {
					t.Errorf("%s does not have the values of the first commit", converted)
				}
			}
			if npy(source, prefix) == want {
				t.Error("a new command does not see the new commit")
			}
		})
	}
}

func TestAResumedCopyKeepsToItsCommit(t *testing.T) {
	t.Parallel()
	keys, r := icechunkField(1), icetest.New(1)
	r.Commit(keys, nil, "branch.main")
	folder := testenv.WriteFiles(t, t.TempDir(), r.Files)
	url, dest := servers.Web(t, servers.Files(folder, false)), filepath.Join(t.TempDir(), "out.zarr")
	chunks := filepath.Join(folder, "chunks")
	testenv.Check(t, os.Rename(chunks, chunks+".away"))
	e2e.WantExit(t, e2e.Try(t, "copy", url, dest), 1, "is missing")
	testenv.Check(t, os.Rename(chunks+".away", chunks))
	r.Commit(icechunkField(2), nil, "branch.main")
	testenv.WriteFiles(t, folder, r.Files)
	e2e.Run(t, "copy", "--resume", url, dest)
	wantIcechunkKeys(t, dest, keys)
}

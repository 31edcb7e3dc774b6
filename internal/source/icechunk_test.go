package source_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/icetest"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
)

// commitText commits an array "a" along time, whose one chunk has that text.
func commitText(r *icetest.Repository, text string, refs ...string) {
	length := []int64{int64(len(text))}
	r.Commit(map[string][]byte{
		"zarr.json":   []byte(`{"zarr_format": 3, "node_type": "group"}`),
		"a/zarr.json": zarrtest.Array{Shape: length, Chunks: length, Size: 1, Dimensions: []string{"time"}}.Metadata(),
		"a/c/0":       []byte(text),
	}, nil, refs...)
}

func wantChunk(t *testing.T, dir store.Dir, key, want string) {
	t.Helper()
	if _, got, err := store.ReadFile(t.Context(), dir, key, 100); string(got) != want {
		t.Errorf("%s is %q and %v, want %q", key, got, err, want)
	}
}

func TestAPartStaysOnItsSnapshot(t *testing.T) {
	for _, spec := range []byte{1, 2} {
		r, folder := icetest.New(spec), t.TempDir()
		commitText(r, "first", "tag.v1")
		commitText(r, "second", "branch.main")
		testenv.WriteFiles(t, filepath.Join(folder, "repo"), r.Files)
		testenv.WriteFiles(t, folder, map[string]string{"l.yaml": "zarrfs: 1\nmounts:\n  new: repo\n  old: {base: repo, revision: tag.v1}"})
		layout := filepath.Join(folder, "l.yaml")
		// Nothing fits this cache, so each use opens the part again.
		opened := testenv.Must(source.Load(t.Context(), layout, source.Options{Cache: cache.New(cache.Options{Size: 1})}))
		wantChunk(t, opened.Root, "new/a/c/0", "second")

		commitText(r, "third", "branch.main")
		testenv.WriteFiles(t, filepath.Join(folder, "repo"), r.Files)
		wantChunk(t, opened.Root, "new/a/c/0", "second")
		wantChunk(t, opened.Root, "old/a/c/0", "first")
		wantChunk(t, testenv.Must(source.Open(t.Context(), layout, source.Options{})), "new/a/c/0", "third")

		moved := filepath.Join(t.TempDir(), "moved")
		testenv.Check(t, os.Rename(folder, moved))
		wantChunk(t, testenv.Must(source.Open(t.Context(), filepath.Join(moved, "l.yaml"), source.Options{Pins: opened.Pins()})), "new/a/c/0", "second")
	}
}

func TestARevisionNeedsARepository(t *testing.T) {
	r := icetest.New(2)
	commitText(r, "text", "branch.main")
	folder := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"plain/zarr.json": `{"zarr_format": 3, "node_type": "group"}`,
		"repo.yaml":       "zarrfs: 1\nbase: repo",
		"plain.yaml":      "zarrfs: 1\nbase: plain\nrevision: tag.v1",
		"mounts.yaml":     "zarrfs: 1\nmounts: {a: repo}\nrevision: tag.v1",
		"bare.yaml":       "zarrfs: 1\nbase: repo\nrevision: v1",
	})
	testenv.WriteFiles(t, filepath.Join(folder, "repo"), r.Files)
	for _, c := range []struct{ name, revision, want string }{
		{"plain", "branch.main", "is no Icechunk repository"},
		{"repo.yaml", "branch.main", "put it on the part"},
		{"repo", "main", `Revision: a revision is "branch.main"`},
		{"plain.yaml", "", "is no Icechunk repository"},
		{"mounts.yaml", "", "{base: SOURCE, revision: tag.v1}"},
		{"bare.yaml", "", `line 3: revision: a revision is "branch.v1", "tag.v1"`},
	} {
		_, err := source.Open(t.Context(), filepath.Join(folder, c.name), source.Options{Revision: c.revision})
		testenv.WantFailure(t, err, c.want)
	}
}

func TestRepositoriesAreJoined(t *testing.T) {
	folder := t.TempDir()
	for _, name := range []string{"1", "2"} {
		r := icetest.New(2)
		commitText(r, "old"+name, "tag.v1")
		commitText(r, "new"+name, "branch.main")
		testenv.WriteFiles(t, filepath.Join(folder, "years", name), r.Files)
	}
	for _, written := range []string{"years", "years/*"} {
		root := testenv.Must(source.Open(t.Context(), filepath.Join(folder, written), source.Options{Concat: "time", Revision: "tag.v1"}))
		wantChunk(t, root, "a/c/1", "old2")
	}
	testenv.WriteFiles(t, folder, map[string]string{
		"l.yaml": "zarrfs: 1\nrevision: tag.v1\nconcat: {dim: time, sources: [years/1, {source: years/1, revision: branch.main}]}",
	})
	opened := testenv.Must(source.Load(t.Context(), filepath.Join(folder, "l.yaml"), source.Options{}))
	testenv.WriteFiles(t, folder, map[string][]byte{"printed.yaml": testenv.Must(opened.Layout.Format("", false))})
	for _, root := range []store.Dir{opened.Root, testenv.Must(source.Open(t.Context(), filepath.Join(folder, "printed.yaml"), source.Options{}))} {
		wantChunk(t, root, "a/c/0", "old1")
		wantChunk(t, root, "a/c/1", "new1")
	}
}

func TestARepositoryOnAServerWithoutListings(t *testing.T) {
	for _, spec := range []byte{1, 2} {
		for _, absent := range []int{http.StatusNotFound, http.StatusForbidden} {
			r := icetest.New(spec)
			commitText(r, "first", "tag.v1")
			commitText(r, "second", "branch.main")
			url := servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				if data, found := r.Files[strings.TrimPrefix(request.URL.Path, "/data/r/")]; found {
					http.ServeContent(w, request, "", icetest.Time, bytes.NewReader(data))
				} else {
					w.WriteHeader(absent)
				}
			})) + "/data/r"
			c := cache.New(cache.Options{})
			web := testenv.Must(remote.New(remote.Options{Cache: c, Source: url}))
			opened, err := source.Load(t.Context(), url, source.Options{Cache: c, Remote: web.Open, Revision: "tag.v1"})
			if err != nil {
				t.Fatalf("spec %d, status %d: %v", spec, absent, err)
			}
			wantChunk(t, opened.Root, "a/c/0", "first")
			// Only version 2 has all its branches in one file.
			if got := opened.Repositories(t.Context())[0]; (len(got.Branches) == 1) != (spec == 2) || (got.Note != "") != (spec == 1) {
				t.Errorf("spec %d: got %+v", spec, got)
			}
		}
	}
}

func TestVirtualChunks(t *testing.T) {
	for _, spec := range []byte{1, 2} {
		folder, elsewhere := t.TempDir(), t.TempDir()
		testenv.WriteFiles(t, folder, map[string]string{"files/a b.nc": "0123456789"})
		testenv.WriteFiles(t, elsewhere, map[string]string{"x": "abcdef"})
		target := "file://" + folder + "/files/a%20b.nc"
		now := uint32(time.Now().Unix())
		cases := []struct {
			icetest.Virtual
			want, failure string
		}{
			{Virtual: icetest.Virtual{Location: target, Offset: 1, LastModified: now + 60}, want: "12"},
			{Virtual: icetest.Virtual{Location: "vcc://near/a%20b.nc", Offset: 3}, want: "34"},
			{Virtual: icetest.Virtual{Location: "vcc://moved/x", Offset: 4}, want: "ef"},
			{Virtual: icetest.Virtual{Location: "vcc://unknown/x"}, failure: `no container "unknown"`},
			{Virtual: icetest.Virtual{Location: "vcc://near/../.." + elsewhere + "/x"}, failure: "if you trust the references"},
			{Virtual: icetest.Virtual{Location: target, LastModified: now - 60}, failure: "has changed"},
			{Virtual: icetest.Virtual{Location: target, ETag: "other"}, failure: "has changed"},
			{Virtual: icetest.Virtual{Location: target, Offset: 9}, failure: "too short"},
		}
		virtual := map[string]icetest.Virtual{}
		for i, c := range cases {
			c.Length = 2
			virtual[fmt.Sprint("c/", i)] = c.Virtual
		}
		r := icetest.New(spec)
		r.Containers = map[string]string{"near": "file://" + folder + "/files/", "moved": "s3://gone/prefix/"}
		r.Commit(map[string][]byte{"zarr.json": zarrtest.Array{Shape: []int64{16}, Chunks: []int64{2}, Size: 1}.Metadata()}, virtual, "branch.main")
		repository := testenv.WriteFiles(t, filepath.Join(folder, "repo"), r.Files)
		opened := testenv.Must(source.Load(t.Context(), repository, source.Options{Follow: []string{"s3://gone/prefix=" + elsewhere}}))
		for i, c := range cases {
			if c.failure == "" {
				wantChunk(t, opened.Root, fmt.Sprint("c/", i), c.want)
				continue
			}
			_, _, err := store.ReadFile(t.Context(), opened.Root, fmt.Sprint("c/", i), 100)
			testenv.WantFailure(t, err, c.failure)
		}
		if prefixes := testenv.Must(opened.Prefixes(t.Context())); len(prefixes) != 2 || prefixes[1].Prefix != "s3://gone/prefix/" {
			t.Errorf("spec %d: the prefixes are %+v", spec, prefixes)
		}
	}
}

func TestAChunkIsAsPrivateAsWhatLeadsToIt(t *testing.T) {
	for _, private := range []string{"", "snapshots", "snapshots/*", "manifests", "manifests/*", "chunks", "chunks/*"} {
		r := icetest.New(2)
		commitText(r, "text", "branch.main")
		folder := testenv.WriteFiles(t, t.TempDir(), r.Files)
		testenv.Check(t, os.Chmod(folder, 0o755))
		want := store.Everyone
		if private != "" {
			want = store.OwnerOnly
			testenv.Check(t, os.Chmod(testenv.Must(filepath.Glob(filepath.Join(folder, private)))[0], 0o700))
		}
		file := testenv.Must(store.Stat(t.Context(), testenv.Must(source.Open(t.Context(), folder, source.Options{})), "a/c/0"))
		if got := file.Info().Access.Readers; got != want {
			t.Errorf("with %q private, the readers are %d, want %d", private, got, want)
		}
	}
}

//go:build integration

package sources_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/zarrfs/zarrfs/internal/format/parquet"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
)

// referencesTo returns references whose array "a" is the first bytes of a target, two in each chunk.
func referencesTo(target string, chunks int) string {
	text := fmt.Sprintf(`{".zgroup": {"zarr_format": 2}, "a/.zattrs": {"_ARRAY_DIMENSIONS": ["x"]},
		"a/.zarray": {"zarr_format": 2, "shape": [%d], "chunks": [2], "dtype": "|u1", "fill_value": 0}`, 2*chunks)
	for i := range chunks {
		text += fmt.Sprintf(`, "a/%d": [%q, %d, 2]`, i, target, 2*i)
	}
	return text + "}"
}

func TestReferencesNeedFollowToLeaveTheirFolder(t *testing.T) {
	t.Parallel()
	top := testenv.WriteFiles(t, testenv.Must(filepath.EvalSymlinks(t.TempDir())), map[string]string{
		"my data/x": "abcd", "in/refs.json": referencesTo("../my data/x", 2),
	})
	refs, flag := top+"/in/refs.json", "--follow '"+top+"/my data/'"
	e2e.WantExit(t, e2e.Try(t, "cat", "--view", "files", refs, "a.npy"), 1, flag)
	e2e.WantText(t, e2e.Run(t, "info", refs), "which needs "+flag)
	mounted := e2e.Mount(t, refs)
	e2e.WantErrno(t, mounted+"/a/0", syscall.EIO)
	e2e.WantText(t, e2e.Log(t, mounted), flag)
	e2e.WantText(t, e2e.Run(t, "cat", refs, "a/1", "--follow", top+"/my data"), "cd")
	e2e.WantText(t, e2e.Run(t, "info", "--layout", refs, "--follow", "s3://a=/b"), "follow:", "s3://a=/b")

	// A layout at a URL may follow what it could name as a part, and no more.
	server := httptest.NewServer(http.FileServer(http.Dir(top)))
	t.Cleanup(server.Close)
	testenv.WriteFiles(t, top, map[string]string{
		"in/near.yaml":  "zarrfs: 1\nbase: refs.json\nfollow: [../my data]",
		"in/local.yaml": "zarrfs: 1\nbase: refs.json\nfollow: ../my data=file://" + top + "/my data",
	})
	e2e.WantText(t, e2e.Run(t, "cat", server.URL+"/in/near.yaml", "a/1"), "cd")
	e2e.WantExit(t, e2e.Try(t, "cat", server.URL+"/in/local.yaml", "a/1"), 1, "may not name a local path")
}

func TestReferencesAreReadOnlyAndStayOutOfTheirMount(t *testing.T) {
	t.Parallel()
	mountPoint := e2e.MountPoint(t)
	refs := testenv.WriteFiles(t, t.TempDir(), map[string]string{"refs.json": referencesTo(mountPoint+"/a/0", 1)}) + "/refs.json"
	for _, source := range []string{refs, testenv.CaseSource(t, "kerchunk-nc4-parquet")} {
		e2e.WantExit(t, e2e.Try(t, "mount", "--rw", source, mountPoint), 1, "Kerchunk references, which are read-only")
	}
	e2e.Run(t, "mount", "--follow", mountPoint, refs, mountPoint)
	e2e.WantErrno(t, mountPoint+"/a/0", syscall.EIO)

	for _, target := range []string{"file", "folder/a/0", "/moved/a/0"} {
		mountPoint := e2e.MountPoint(t)
		top := testenv.WriteFiles(t, t.TempDir(), map[string]string{"refs.json": referencesTo(target, 1)})
		testenv.Check(t, os.Symlink(mountPoint, top+"/folder"))
		testenv.Check(t, os.Symlink("folder/a/0", top+"/file"))
		e2e.Run(t, "mount", "--follow", "/moved="+top+"/folder", "--follow", top+"/file", top+"/refs.json", mountPoint)
		e2e.WantErrno(t, mountPoint+"/a/0", syscall.EIO)
		e2e.WantText(t, e2e.Log(t, mountPoint), "leads into the mount itself")
	}
}

func TestOverwriteSparesWhatAMountShows(t *testing.T) {
	t.Parallel()
	top := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"old.zarr/.zgroup": `{"zarr_format": 2}`, "old.zarr/a/0": "ab", "old.zarr/a/.zattrs": `{"_ARRAY_DIMENSIONS": ["x"]}`,
		"old.zarr/a/.zarray": `{"zarr_format": 2, "shape": [2], "chunks": [2], "dtype": "|u1", "fill_value": 0}`,
		"empty/.zgroup":      `{"zarr_format": 2}`, "all.yaml": "zarrfs: 1\nmounts: {part: old.zarr}",
		"refs.json": referencesTo("old.zarr/a/0", 1), "moved.json": referencesTo("/gone/0", 1),
	})
	for name, flags := range map[string][]string{
		"refs.json": nil, "moved.json": {"--follow", "/gone=" + top + "/old.zarr/a"},
		"all.yaml": nil, "old*.zarr": {"--concat", "x"}, "empty": {"--attach", "part=" + top + "/old.zarr"},
	} {
		mounted := e2e.Mount(t, top+"/"+name, flags...)
		e2e.WantExit(t, e2e.Try(t, "convert", "--overwrite", mounted, top+"/old.zarr"), 1, "the destination", "choose one")
		e2e.Run(t, "convert", "--overwrite", mounted, top+"/new.zarr")
	}
	e2e.WantText(t, string(e2e.ReadFile(t, top, "old.zarr/a/0")), "ab")
}

func TestOverwriteNeverDeletesTargets(t *testing.T) {
	t.Parallel()
	top := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"old.zarr/.zgroup": `{"zarr_format": 2}`, "old.zarr/x": "abcd", "out.zarr/.zgroup": `{"zarr_format": 2}`,
		"refs.json": referencesTo("link/x", 2), "far/refs.gz": referencesTo("../old.zarr/x", 2), "moved.json": referencesTo("s3://gone/x", 2),
		"all.yaml": "zarrfs: 1\nmounts: {a: {base: moved.json, follow: s3://gone=old.zarr}}",
	})
	testenv.Check(t, os.Symlink("old.zarr", top+"/link"))
	for _, source := range []string{"refs.json", "far/refs.gz", "all.yaml"} {
		for _, command := range []string{"copy", "convert"} {
			e2e.WantExit(t, e2e.Try(t, command, "--overwrite", top+"/"+source, top+"/old.zarr"), 1, "its references lead to")
		}
	}
	e2e.Run(t, "copy", "--overwrite", top+"/refs.json", top+"/out.zarr")
	e2e.WantText(t, string(e2e.ReadFile(t, top, "out.zarr/a/1")), "cd")
}

func TestCopiesAreAsPrivateAsTargets(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	testenv.Check(t, os.CopyFS(top, os.DirFS(filepath.Dir(testenv.CaseSource(t, "kerchunk-nc4-parquet")))))
	follow := "file:///archive/example=" + top + "/targets"
	for _, mode := range []os.FileMode{0o644, 0o600} {
		testenv.Check(t, os.Chmod(top+"/targets/day0.nc", mode))
		for command, chunk := range map[string]string{"copy": "x/0", "convert": "x/c/0"} {
			out := filepath.Join(t.TempDir(), "out.zarr")
			e2e.Run(t, command, "--follow", follow, top+"/refs.parq", out)
			if got := testenv.Must(os.Stat(filepath.Join(out, chunk))).Mode(); got&0o044 != mode&0o044 {
				t.Errorf("%s of a target with mode %v gave %v", command, mode, got)
			}
		}
	}
}

func TestRemoteReferencesAreMergedAndNeedNoListing(t *testing.T) {
	t.Parallel()
	top := testenv.WriteFiles(t, t.TempDir(), map[string]string{"x": strings.Repeat("ab", 200), "refs": referencesTo("x", 200)})
	testenv.Check(t, os.CopyFS(top, os.DirFS(filepath.Dir(testenv.CaseSource(t, "kerchunk-nc4-joined-parquet")))))
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if info, err := os.Stat(top + r.URL.Path); err != nil || info.IsDir() {
			http.NotFound(w, r)
			return
		}
		if r.URL.Path == "/x" {
			requests.Add(1)
		}
		http.ServeFile(w, r, top+r.URL.Path)
	}))
	t.Cleanup(server.Close)
	e2e.WantText(t, e2e.Run(t, "cat", "--view", "files", server.URL+"/refs", "a.npy"), strings.Repeat("ab", 200))
	if n := requests.Load(); n > 20 {
		t.Errorf("200 neighbours took %d requests", n)
	}

	follow := "file:///archive/example/=" + server.URL + "/targets"
	var report struct {
		References []struct{ Prefix, Location string }
	}
	testenv.Check(t, json.Unmarshal([]byte(e2e.Run(t, "info", "--json", "--follow", follow, server.URL+"/refs.parq")), &report))
	e2e.WantText(t, fmt.Sprint(report), "[{file:///archive/example/ "+server.URL+"/targets/}]")
	mounted := e2e.Mount(t, server.URL+"/refs.parq", "--view", "files", "--follow", follow)
	e2e.Tool(t, "cdo", "-s", "diffn", "-selname,t", "-seltimestep,1/4", mounted+"/dataset.nc", "-selname,t", top+"/targets/day0.nc")
}

func TestStringsAndGRIBInReferences(t *testing.T) {
	t.Parallel()
	array := func(dtype, filter string) string {
		return `{"zarr_format": 2, "shape": [2], "chunks": [2], "order": "C", "fill_value": null, "compressor": null, "dtype": "` + dtype + `", "filters": [` + filter + `]}`
	}
	refs := testenv.WriteFiles(t, t.TempDir(), map[string]string{"refs.json": `{".zgroup": {"zarr_format": 2},
		"s/.zarray": ` + array("|O", `{"id": "json2"}`) + `, "s/0": "[\"a\",\"\\u00e9\",\"|O\",[2]]",
		"g/.zarray": ` + array("<f8", `{"id": "grib", "var": "t"}`) + `, "g/0": "GRIB"}`}) + "/refs.json"
	out := filepath.Join(t.TempDir(), "out.zarr")
	e2e.WantExit(t, e2e.Try(t, "convert", refs, out), 1, "GRIB is not supported")
	e2e.Run(t, "convert", "--array", "s", "--verify", refs, out)
	const read = "import sys, zarr; print([zarr.open_array(p + '/s', mode='r')[:].tolist() for p in sys.argv[1:]])"
	e2e.WantText(t, e2e.Python(t, "readers", "-c", read, e2e.Mount(t, refs), out), "[['a', 'é'], ['a', 'é']]")
}

func TestAFolderOfReferencesIsJoined(t *testing.T) {
	t.Parallel()
	top := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"data/1": "abcd", "data/2": "ef", "1.json": referencesTo("data/1", 2), "2.json": referencesTo("data/2", 1), "notes.json": "{}",
	})
	e2e.WantText(t, e2e.Run(t, "cat", "--view", "files", "--concat", "x", top, "a.npy"), "abcdef")
}

func TestSparseParquetIsFoundWhateverTheServerLists(t *testing.T) {
	t.Parallel()
	rows := e2e.ReadFile(t, testenv.CaseSource(t, "kerchunk-nc4-parquet"), "t/refs.0.parq")
	recordSize := testenv.Must(parquet.Parse(rows)).Rows
	array := fmt.Sprintf(`{"zarr_format": 2, "shape": [%d], "chunks": [1], "dtype": "|u1", "fill_value": 0}`, 70*recordSize)
	top := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"r/.zmetadata": fmt.Sprintf(`{"record_size": %d, "zarr_consolidated_format": 1,
			"metadata": {".zgroup": {"zarr_format": 2}, "a/.zarray": %s, "empty/.zarray": %[2]s}}`, recordSize, array),
		"r/a/refs.2.parq": string(rows),
	})
	files := http.FileServer(http.Dir(top))
	for name, folders := range map[string]http.HandlerFunc{
		"an index":  files.ServeHTTP,
		"not found": http.NotFound,
		"forbidden": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) },
		"a page":    func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>Welcome</html>") },
	} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if strings.HasSuffix(r.URL.Path, "/") {
				folders(w, r)
			} else {
				files.ServeHTTP(w, r)
			}
		}))
		t.Cleanup(server.Close)
		t.Run(name, func(t *testing.T) {
			mounted := e2e.Mount(t, server.URL+"/r")
			e2e.WantErrno(t, mounted+"/a/0", syscall.ENOENT)
			e2e.WantErrno(t, mounted+"/empty/0", syscall.ENOENT)
			e2e.WantText(t, fmt.Sprint(testenv.Must(os.ReadDir(mounted+"/a"))), fmt.Sprint("- ", 2*recordSize))
		})
	}
}

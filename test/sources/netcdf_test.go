//go:build integration

package sources_test

import (
	"bytes"
	"encoding/binary"
	"flag"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/shardcodec"
	"github.com/zarrfs/zarrfs/test/internal/e2e"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

var netCDFFiles = flag.Int("netcdf-files", 8, "how many random netCDF files to compare")

func TestNetCDFKeepsItsMeaning(t *testing.T) {
	t.Parallel()
	written := t.TempDir()
	e2e.Python(t, "readers", "netcdf_meaning.py", "write_all", written, strconv.Itoa(*netCDFFiles))
	series := filepath.Join(written, "series")
	t.Run("random files", func(t *testing.T) { testRandomNetCDF(t, filepath.Join(written, "random")) })
	t.Run("series under CDO", func(t *testing.T) { testSeriesUnderCDO(t, series) })
	t.Run("folders", func(t *testing.T) { testFoldersOfFiles(t, series) })
	t.Run("any name", func(t *testing.T) { testAnyName(t, e2e.ReadFile(t, series, "month9.nc")) })
	t.Run("unsupported", func(t *testing.T) { testUnsupportedArray(t, filepath.Join(written, "unsupported.h5")) })
	t.Run("distant records", func(t *testing.T) { testDistantRecords(t, e2e.ReadFile(t, written, "maps.nc")) })
	t.Run("tiny records", func(t *testing.T) { testTinyRecords(t, filepath.Join(written, "records.nc")) })
}

func testRandomNetCDF(t *testing.T, folder string) {
	parts, converted := map[string]string{}, filepath.Join(t.TempDir(), "all.zarr")
	for _, path := range testenv.Must(filepath.Glob(folder + "/*.nc")) {
		parts[strings.TrimSuffix(filepath.Base(path), ".nc")] = path
	}
	e2e.Run(t, "convert", "--verify", writeJSON(t, map[string]any{"zarrfs": 1, "mounts": parts}), converted)
	e2e.Python(t, "readers", "netcdf_meaning.py", "compare", folder, converted, e2e.Mount(t, converted, "--view", "files", "--formats", "nc,nc3"))
}

// arrayIn returns the metadata of a converted array, and the layout of its shards.
func arrayIn(t *testing.T, store, name string) (*meta.Array, *shardcodec.Layout) {
	array := testenv.Must(meta.ParseV3(e2e.ReadFile(t, store, name, meta.V3Key))).Array
	return array, testenv.Must(shardcodec.Parse(array.Chunks, array.Codecs))
}

func testSeriesUnderCDO(t *testing.T, series string) {
	out := t.TempDir()
	at := func(name string) string { return filepath.Join(out, name) }
	months := []string{series + "/month9.nc", series + "/month10.nc", series + "/month11.nc"}
	e2e.Tool(t, "cdo", slices.Concat([]string{"-s", "mergetime"}, months, []string{at("merged.nc")})...)
	e2e.Run(t, "convert", "--concat", "time", "--verify", "--shards", "time=20", series+"/*.nc", at("stores/all"))
	e2e.Run(t, "convert", "--format", "2", "--select", "time=2000-10", at("stores/all"), at("v2"))
	e2e.Run(t, "copy", at("v2"), at("stores/october"))
	files := e2e.Mount(t, at("stores"), "--view", "files")
	october := files + "/october/dataset.nc"
	e2e.Tool(t, "cdo", "-s", "mergetime", months[0], october, months[2], at("mixed.nc"))
	for _, pair := range [][2]string{{at("merged.nc"), files + "/all/dataset.nc"}, {months[1], october}, {at("merged.nc"), at("mixed.nc")}} {
		if differences := e2e.Tool(t, "cdo", "-s", "diffn", pair[0], pair[1]); differences != "" {
			t.Errorf("%s and %s differ: %s", pair[0], pair[1], differences)
		}
	}
	if got, want := e2e.Tool(t, "ncdump", "-h", "-n", "x", october), e2e.Tool(t, "ncdump", "-h", "-n", "x", months[1]); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	array, layout := arrayIn(t, at("stores/all"), "t2m")
	codecs := string(meta.Marshal(layout.Codecs))
	if !slices.Equal(array.Chunks, []int64{20, 5, 7}) || !strings.Contains(codecs, `"little"}},{"name":"zstd"`) {
		t.Errorf("t2m has shards of %v, and the codecs %s", array.Chunks, codecs)
	}
}

func testFoldersOfFiles(t *testing.T, series string) {
	month := func(number string) []byte { return e2e.ReadFile(t, series, "month"+number+".nc") }
	folders := testenv.WriteFiles(t, t.TempDir(), map[string][]byte{
		"named/9.nc": month("9"), "named/10.NC": month("10"), "named/11.nc.part": month("11"), "named/logs/a.txt": {}, "named/README": {'x'},
		"bare/out_9": month("9"), "bare/out_10": month("10"), "bare/README": {'x'},
		"stores/grid.nc": month("9"),
	})
	e2e.Run(t, "convert", series+"/month10.nc", folders+"/stores/october")
	want := e2e.Run(t, "cat", "--view", "files", "--concat", "time", series+"/month{9,10}.nc", "a.npy")
	for _, folder := range []string{"named", "bare/"} {
		if e2e.Run(t, "cat", "--view", "files", "--concat", "time", folders+"/"+folder, "a.npy") != want {
			t.Errorf("%s is joined to other values than the pattern", folder)
		}
	}
	e2e.WantExit(t, e2e.Try(t, "ls", "--concat", "time", folders+"/stores"), 0, "such as grid.nc, are not joined")
	if e2e.Run(t, "cat", folders, "named/9.nc") != string(month("9")) {
		t.Error("a directory does not show its file as it is")
	}
	e2e.WantExit(t, e2e.Try(t, "convert", folders+"/bare", filepath.Join(t.TempDir(), "out")), 1, "give --concat")

	mounted := e2e.Mount(t, folders+"/named", "--concat", "time", "--ttl", "0")
	for _, last := range []struct {
		month string
		days  int64
	}{{"10", 61}, {"11", 59}, {"10", 61}} {
		testenv.Check(t, e2e.ReplaceFile(folders+"/named/10.NC", month(last.month)))
		if array := testenv.Must(meta.ParseV3(e2e.ReadFile(t, mounted, "a", meta.V3Key))).Array; array.Shape[0] != last.days {
			t.Errorf("with month %s as the last file, the shape is %v", last.month, array.Shape)
		}
	}
}

func testAnyName(t *testing.T, file []byte) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !slices.Contains([]string{"/download", "/a.zip", "/a.yaml", "/a.zarr"}, r.URL.Path) {
			http.NotFound(w, r)
			return
		}
		http.ServeContent(w, r, "", time.Unix(1e9, 0), bytes.NewReader(file))
	}))
	defer server.Close()
	for _, name := range []string{"download?id=7", "a.zip", "a.yaml", "a.zarr"} {
		e2e.WantText(t, e2e.Run(t, "info", server.URL+"/"+name), "t2m")
	}
}

func testDistantRecords(t *testing.T, file []byte) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.ServeContent(w, r, "", time.Unix(1e9, 0), bytes.NewReader(file))
	}))
	t.Cleanup(server.Close)
	mounted := e2e.Mount(t, server.URL+"/maps.nc")
	var want []byte
	for step := range uint32(20) {
		want = binary.BigEndian.AppendUint32(want, step)
	}
	if got := e2e.ReadFile(t, mounted, "time/c/0"); !bytes.Equal(got, want) {
		t.Errorf("the times are %v", got)
	}
	if fetched := e2e.Status(t, mounted).Remote.BytesRead; fetched > int64(len(file)/10) {
		t.Errorf("reading the times fetched %d of the file's %d bytes", fetched, len(file))
	}
}

func testUnsupportedArray(t *testing.T, path string) {
	for _, command := range [][]string{{"convert", path}, {"convert", "--concat", "run", path}} {
		command = append(command, filepath.Join(t.TempDir(), "out.zarr"))
		e2e.WantExit(t, e2e.Try(t, command...), 1, "packed", "scale-offset", "--array")
		e2e.Run(t, append(command, "--array", "fine")...)
	}
}

func testTinyRecords(t *testing.T, path string) {
	const records = 1_299_709
	converted := filepath.Join(t.TempDir(), "records.zarr")
	e2e.Run(t, "convert", path, converted)
	if _, layout := arrayIn(t, converted, "b"); layout.ChunkShape[0] < 100_000 {
		t.Errorf("the chunks have the shape %v", layout.ChunkShape)
	}
	var want []byte
	for i := range uint32(records) {
		want = binary.LittleEndian.AppendUint32(want, i)
	}
	if !strings.HasSuffix(e2e.Run(t, "cat", "--view", "files", converted, "b.npy"), string(want)) {
		t.Error("the values differ")
	}
	testenv.Check(t, os.Truncate(path, e2e.Stat(t, path).Size-12))
	e2e.WantExit(t, e2e.Try(t, "convert", path, converted+"2"), 1, "the file is cut short")
}

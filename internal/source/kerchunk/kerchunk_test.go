package kerchunk_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/pierrec/lz4/v4"
	"github.com/ulikunitz/xz"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/codec/compress"
	"github.com/zarrfs/zarrfs/internal/format/parquet"
	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/source/kerchunk"
	"github.com/zarrfs/zarrfs/internal/source/references"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/memory"
)

const (
	digits = "0123456789"
	group  = `".zgroup": "{\"zarr_format\": 2}"`
	v3     = `{"zarr_format": 3, "node_type": "array", "shape": [2, 2], "data_type": "uint8", "fill_value": 0, "codecs": [{"name": "bytes"}],
		"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [1, 2]}}, "chunk_key_encoding": {"name": "default"}}`
)

func zarray(shape, chunks string) string {
	return `{"zarr_format": 2, "shape": [` + shape + `], "chunks": [` + chunks + `], "dtype": "|u1", "fill_value": 0}`
}

// open opens references that lie beside the file "digits".
func open(t *testing.T, name, text string, budget int64) (store.Dir, error) {
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{name: text, "digits": digits, "zarray": zarray("2", "2")})
	c := cache.New(cache.Options{Size: budget})
	t.Cleanup(c.Close)
	return source.Open(t.Context(), filepath.Join(dir, name), source.Options{Cache: c, TTL: time.Hour})
}

// chunksOf returns all listed files but the metadata.
func chunksOf(ctx context.Context, dir store.Dir) (map[string]string, error) {
	chunks := map[string]string{}
	for key, err := range store.Walk(ctx, dir) {
		if err != nil {
			return nil, err
		}
		_, data, err := store.ReadFile(ctx, dir, key, 1<<20)
		if err != nil {
			return nil, err
		}
		if !strings.Contains(key, ".z") && !strings.HasSuffix(key, ".json") {
			chunks[key] = string(data)
		}
	}
	return chunks, nil
}

func wantChunks(t *testing.T, dir store.Dir, want map[string]string) {
	t.Helper()
	got, err := chunksOf(t.Context(), dir)
	testenv.Check(t, err)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestSpellingsOfJSON(t *testing.T) {
	a := `"a/.zarray": ` + zarray("8", "2")
	for name, c := range map[string]struct {
		text string
		want map[string]string
	}{
		"version 0": {
			`{"a\/0": ["digits", 2, 2], "a/1": "\u0000\"", "a/3": "base64:YWI=", ` + a + `, ` + group + `}`,
			map[string]string{"a/0": "23", "a/1": "\x00\"", "a/3": "ab"},
		},
		"templates come last": {
			"\ufeff" + `{"about": 5, "version": 1, "gen": [], "refs": {` + a + `, "a/0": [ "{{ u }}its" ,` + "\n" + ` 1.0 , 2e0 ], "a/1": ["{{u}}its"]}, "templates": {"u": ".\/dig"}}` + "\n",
			map[string]string{"a/0": "12", "a/1": digits},
		},
		"the later key counts, and strays do not": {
			`{"refs": {` + a + `, "a/0": "xx", "a/0": "yy", "a/4": "zz", "README": "text", "a/.zattrs": {"x": NaN, "y": "}"}}}`,
			map[string]string{"a/0": "yy"},
		},
		"metadata by reference": {`{"0/.zarray": ["zarray"], "0/0": ["digits", 0, 2]}`, map[string]string{"0/0": "01"}},
		"nested keys":           {`{"1/0": "ab", ".zarray": ` + zarray("2, 2", "1, 2") + `}`, map[string]string{"1.0": "ab"}},
		"a scalar":              {`{"g/s/.zarray": ` + zarray("", "") + `, "g/s/0": "a"}`, map[string]string{"g/s/0": "a"}},
		"Zarr v3":               {`{"c/zarr.json": ` + v3 + `, "c/c/1/0": ["digits", 8, 2]}`, map[string]string{"c/c/1/0": "89"}},
	} {
		t.Run(name, func(t *testing.T) {
			dir, err := open(t, "refs.json", c.text, 0)
			testenv.Check(t, err)
			wantChunks(t, dir, c.want)
		})
	}
}

func TestBadJSONIsRefused(t *testing.T) {
	a := `"a/.zarray": ` + zarray("8", "2")
	for text, want := range map[string]string{
		`{"version": 1, "gen": [{"key": "a/{{i}}"}], "refs": {}}`:                    `"gen"`,
		`{"version": 2, "refs": {}}`:                                                 "version 2",
		`{"refs": {` + a + `, "a/0": ["{{v}}", 0, 2]}}`:                              "names no template",
		`{"templates": {"f": "{{c}}"}, "refs": {` + a + `, "a/0": ["{{f}}", 0, 2]}}`: "takes arguments",
		`{` + a + `, "a/0": ["digits", -1, 2]}`:                                      "OFFSET, LENGTH",
		`{` + a + `, "a/0": ["digits", 1]}`:                                          "OFFSET, LENGTH",
		`{` + a + `, "a/0": ["digits", 1, 2, 3]}`:                                    "OFFSET, LENGTH",
		`{` + a + `, "a/0": null}`:                                                   "OFFSET, LENGTH",
		`{` + a + `, "a/0": [null, 1, 2]}`:                                           "names no file",
		`{` + a + `, "a/0": "base64:!"}`:                                             "damaged",
		`{"refs": {` + a + `, "a/0": "ab"}`:                                          "ends early",
		`{` + a + `} {}`:                                                             "follows",
		`{"../.zarray": {}}`:                                                         "no valid key",
		`{"a/0": "ab"}`:                                                              "no Zarr array",
		`{"a/.zarray": ["../zarray"]}`:                                               "Follow",
	} {
		if _, err := open(t, "refs.json", text, 0); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", text, err, want)
		}
	}
}

func TestChunksOfInvalidMetadataAreNotAbsent(t *testing.T) {
	dir := testenv.Must(open(t, "refs.json", `{"a/.zarray": {"zarr_format": 2}, "a/0": "ab"}`, 0))
	_, err := store.Stat(t.Context(), dir, "a/0")
	testenv.WantFailure(t, err, "invalid")
}

func TestCompressedJSONUnderAnyName(t *testing.T) {
	for name, newWriter := range map[string]func(io.Writer) io.WriteCloser{
		"refs.json": func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"refs":      func(w io.Writer) io.WriteCloser { return testenv.Must(compress.NewZstdWriter(w, 0, true)) },
		"refs.yaml": func(w io.Writer) io.WriteCloser { return testenv.Must(xz.NewWriter(w)) },
		"refs.zip":  func(w io.Writer) io.WriteCloser { return lz4.NewWriter(w) },
	} {
		var packed bytes.Buffer
		w := newWriter(&packed)
		fmt.Fprintf(w, `{".zarray": %s, "0": ["digits", 0, 2]}`, zarray("2", "2"))
		testenv.Check(t, w.Close())
		wantChunks(t, testenv.Must(open(t, name, packed.String(), 0)), map[string]string{"0": "01"})
		if _, err := open(t, name, packed.String()[:packed.Len()-3], 0); err == nil {
			t.Errorf("%s opens without its end", name)
		}
	}
}

func TestJSONAloneInAZip(t *testing.T) {
	text := `{".zarray": ` + zarray("2", "2") + `, "0": ["digits", 0, 2]}`
	zipOf := func(names ...string) string {
		var packed bytes.Buffer
		w := zip.NewWriter(&packed)
		for _, name := range names {
			fmt.Fprint(testenv.Must(w.Create(name)), text)
		}
		testenv.Check(t, w.Close())
		return packed.String()
	}
	for _, names := range [][]string{{"refs.json"}, {"R.JSON", "__MACOSX/._R.JSON"}} {
		wantChunks(t, testenv.Must(open(t, "refs.json.zip", zipOf(names...), 0)), map[string]string{"0": "01"})
	}
	several := testenv.Must(open(t, "refs.zip", zipOf("a.json", "b.json"), 0))
	testenv.Must(store.Stat(t.Context(), several, "b.json"))
}

func TestFoldersOfReferencesAreJoined(t *testing.T) {
	references := func(offset int) string {
		return fmt.Sprintf(`{%s, "a/.zarray": %s, "a/.zattrs": {"_ARRAY_DIMENSIONS": ["x"]}, "a/0": ["data/digits", %d, 2]}`, group, zarray("2", "2"), offset)
	}
	top := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"unnamed/1.json.gz": references(0), "unnamed/2.json.gz": references(4), "unnamed/data/digits": digits,
		"mixed/1/.zgroup": `{"zarr_format": 2}`, "mixed/1/a/.zarray": zarray("2", "2"), "mixed/1/a/.zattrs": `{"_ARRAY_DIMENSIONS": ["x"]}`,
		"mixed/2.json": references(0), "mixed/3.json.gz": references(0), "mixed/about.json": `{"title": "none"}`,
	})
	var log strings.Builder
	options := source.Options{Concat: "x", Log: slog.New(slog.NewTextHandler(&log, nil))}
	wantChunks(t, testenv.Must(source.Open(t.Context(), top+"/unnamed", options)), map[string]string{"a/0": "01", "a/1": "45"})
	testenv.Must(source.Open(t.Context(), top+"/mixed", options))
	if !strings.Contains(log.String(), "2 other files, such as 2.json, are not joined") {
		t.Errorf("references are left out with the log %q", &log)
	}
}

func TestManyReferencesInAnyOrderBeyondTheBudget(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var text strings.Builder
	want := map[string]string{}
	for _, n := range random.Perm(12000)[:5000] {
		key, offset := fmt.Sprintf("%c/%d/%d", 'a'+n%2, n/200, n/2%100), random.IntN(10)
		want[key] = digits[offset : offset+1]
		if n%7 == 0 {
			fmt.Fprintf(&text, `%q: %q,`, key, want[key])
		} else {
			fmt.Fprintf(&text, `%q: ["digits", %d, 1],`, key, offset)
		}
	}
	array := strings.Replace(zarray("60, 100", "1, 1"), "{", `{"dimension_separator": "/", `, 1)
	dir := testenv.Must(open(t, "refs.json", `{`+text.String()+`"a/.zarray": `+array+`, "b/.zarray": `+array+`}`, 1<<20))
	wantChunks(t, dir, want)
	for column := range 100 {
		key := fmt.Sprint("b/59/", column)
		if _, err := store.Stat(t.Context(), dir, key); errors.Is(err, store.ErrNotFound) != (want[key] == "") {
			t.Errorf("%s: %v", key, err)
		}
	}
}

func TestParquetIsLoadedAFileAtATime(t *testing.T) {
	from := filepath.Dir(testenv.CaseSource(t, "kerchunk-nc4-joined-parquet"))
	top := t.TempDir()
	testenv.Check(t, os.CopyFS(top, os.DirFS(from)))
	loaded := map[string]bool{}
	dir := testenv.Must(source.Open(t.Context(), top+"/refs.parq", source.Options{
		Follow: []string{"file:///archive/example/=" + top + "/targets"},
		Observe: func(_, path string, _ store.Access) {
			if strings.HasSuffix(path, ".parq") && path != top+"/refs.parq" {
				loaded[strings.TrimPrefix(path, top+"/refs.parq/")] = true
			}
		},
	}))
	testenv.Must(store.Stat(t.Context(), dir, "t/0.0.0"))
	if got := slices.Sorted(maps.Keys(loaded)); !slices.Equal(got, []string{"t/refs.0.parq"}) {
		t.Errorf("one chunk loaded %v", got)
	}

	testenv.Check(t, os.Truncate(top+"/refs.parq/t/refs.0.parq", 1000))
	_, err := chunksOf(t.Context(), store.Sub(dir, "t"))
	testenv.WantFailure(t, err, "t/refs.0.parq")
}

func TestALostParquetFileIsAFailureWhereItCanBeTold(t *testing.T) {
	rows := testenv.Must(os.ReadFile(testenv.CaseSource(t, "kerchunk-nc4-parquet") + "/t/refs.0.parq"))
	recordSize := testenv.Must(parquet.Parse(rows)).Rows
	// The files of the larger array are found by a listing.
	for _, files := range []int{2, 100} {
		top := testenv.WriteFiles(t, t.TempDir(), map[string]string{
			".zmetadata":    fmt.Sprintf(`{"record_size": %d, "metadata": {%s, "a/.zarray": %s}}`, recordSize, group, zarray(fmt.Sprint(files*recordSize), "1")),
			"a/refs.1.parq": string(rows), "a/.DS_Store": "",
		})
		var log strings.Builder
		open := func() store.Dir {
			return testenv.Must(source.Open(t.Context(), top, source.Options{Log: slog.New(slog.NewTextHandler(&log, nil))}))
		}
		list := func(dir store.Dir) error {
			for _, err := range store.Sub(dir, "a").List(t.Context()) {
				if err != nil {
					return err
				}
			}
			return nil
		}
		wantAbsent := func(dir store.Dir) {
			t.Helper()
			if _, err := store.Stat(t.Context(), dir, "a/0"); !errors.Is(err, store.ErrNotFound) {
				t.Errorf("a chunk whose file may have been left out gave %v", err)
			}
			testenv.Check(t, list(dir))
		}
		wantLost := func(dir store.Dir, cause string) {
			t.Helper()
			_, _, err := store.ReadFile(t.Context(), dir, fmt.Sprint("a/", recordSize), 1<<20)
			testenv.WantFailure(t, err, "a/refs.1.parq", cause)
			testenv.WantFailure(t, list(dir), cause)
		}

		running := open()
		wantAbsent(running)
		testenv.Check(t, os.Remove(top+"/a/refs.1.parq"))
		wantLost(running, "was there before")
		wantLost(open(), "as are all of its folder")
		testenv.Check(t, os.RemoveAll(top+"/a"))
		log.Reset()
		wantAbsent(open())
		if !strings.Contains(log.String(), "have no a/refs.0.parq") {
			t.Errorf("the log does not name the absent file: %s", &log)
		}
	}
}

// A resumed run keeps what it made of chunks that are older than itself.
func TestChunksAreNoOlderAndNoMoreReadableThanTheirReferences(t *testing.T) {
	for name, holder := range map[string]string{"kerchunk-nc4-v1": "refs.json", "kerchunk-nc4-parquet": "refs.parq/t/refs.0.parq"} {
		from, top := testenv.CaseSource(t, name), t.TempDir()
		testenv.Check(t, os.CopyFS(top, os.DirFS(filepath.Dir(from))))
		rewritten := time.Now().Add(time.Hour).Truncate(time.Second)
		testenv.Check(t, os.Chtimes(filepath.Join(top, holder), rewritten, rewritten))
		testenv.Check(t, os.Chmod(filepath.Join(top, holder), 0o600))
		options := source.Options{Follow: []string{"file:///archive/example/=" + top + "/targets"}}
		dir := testenv.Must(source.Open(t.Context(), filepath.Join(top, filepath.Base(from)), options))
		got := testenv.Must(store.Stat(t.Context(), dir, "t/0.0.0")).Info()
		if !got.ModTime.Equal(rewritten) || got.Access.Readers != store.OwnerOnly {
			t.Errorf("%s: the chunk is %+v", name, got)
		}
	}
}

func FuzzJSON(f *testing.F) {
	f.Add(`{"version": 1, "templates": {"u": "d"}, "refs": {"a/.zarray": ` + zarray("4", "2") + `, "a/0": ["{{u}}", 0, 2], "a/1": "base64:YWI="}}`)
	f.Add(`{"zarr.json": ` + v3 + `, "c/0/0": ["d"]}`)
	f.Fuzz(func(t *testing.T, text string) {
		c := cache.New(cache.Options{})
		defer c.Close()
		file := store.Bytes([]byte(text), time.Time{})
		testenv.Must(kerchunk.IsJSON(t.Context(), file))
		reader := kerchunk.NewReader(kerchunk.Options{Cache: c, Log: slog.Default(), NewTargets: func(format references.Format) *references.Targets {
			return references.New(references.Options{
				Format: format, Source: "s3://bucket/refs.json", Cache: c,
				Dir: func(location.Location, func(location.Location) error) (store.Dir, error) {
					return memory.New(map[string][]byte{"d": []byte(digits)}), nil
				},
			})
		}})
		root, err := reader.ReadJSON(t.Context(), file)
		if err != nil {
			return
		}
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond) // a decoded array lists its whole grid
		defer cancel()
		if _, err := chunksOf(ctx, hierarchy.New(c, &hierarchy.Snapshot{Root: root}, nil)); errors.Is(err, store.ErrNotFound) {
			t.Errorf("a listed key is absent: %v", err)
		}
	})
}

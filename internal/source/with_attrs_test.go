package source_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/source"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/storetest"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// mended opens a layout of a store with the files in pairs, and returns it with the store's folder.
func mended(t *testing.T, rest string, pairs ...string) (store.Dir, string) {
	t.Helper()
	base := write(t, pairs...)
	folder := write(t, "l.yaml", "zarrfs: 1\nbase: "+base+"\n"+rest)
	return open(t, filepath.Join(folder, "l.yaml"), source.Options{}), base
}

func compactText(t *testing.T, dir store.Dir, key string) string {
	t.Helper()
	_, text, err := store.ReadFile(t.Context(), dir, key, meta.MaxDocumentSize)
	testenv.Check(t, err)
	return strings.Join(strings.Fields(string(text)), "")
}

func wantDocument(t *testing.T, dir store.Dir, key, want string) {
	t.Helper()
	if got := compactText(t, dir, key); !strings.Contains(got, want) {
		t.Errorf("%s is %s, without %s", key, got, want)
	}
}

func TestAttrsInEachKindOfDocument(t *testing.T) {
	const attributes = `{"keep": 1, "units": "C", "gone": 2}`
	_, array := arrayDocument("default", "/", "2")
	array = strings.Replace(array, "{", `{"attributes": `+attributes+`, `, 1)
	group := func(entries string) string {
		return `{"zarr_format": 3, "node_type": "group", "consolidated_metadata": {"kind": "inline", "metadata": {` + entries + `}}}`
	}
	_, zarray := arrayDocument("zarr2", ".", "2")
	dir, _ := mended(t, "attrs: {/: {top: é}, g/a: &a {units: K, gone: null, new: [1.0]}, ./v2/a/: *a, v2: {bare: true}}",
		"zarr.json", group(`"g": `+group(`"a": `+array)), "g/zarr.json", group(`"a": `+array), "g/a/zarr.json", array,
		"v2/.zgroup", v2Group, "v2/a/.zarray", zarray, "v2/a/.zattrs", attributes,
		"v2/.zmetadata", `{"zarr_consolidated_format": 1, "metadata": {".zgroup": `+v2Group+`, "a/.zarray": `+zarray+`, "a/.zattrs": `+attributes+`}}`)
	for _, key := range []string{"zarr.json", "g/zarr.json", "g/a/zarr.json", "v2/a/.zattrs", "v2/.zmetadata"} {
		wantDocument(t, dir, key, `{"keep":1,"units":"K","new":[1.0]}`)
	}
	wantDocument(t, dir, "zarr.json", `"attributes":{"top":"é"}`)
	wantDocument(t, dir, "v2/.zattrs", `{"bare":true}`)
	wantDocument(t, dir, "v2/.zmetadata", `".zattrs":{"bare":true}`)
	wantAbsent(t, dir, ".zattrs", ".zmetadata", "g/a/.zattrs", "v2/zarr.json")
	storetest.Run(t, dir, filesOf(t, dir))
}

func filesOf(t *testing.T, dir store.Dir) map[string][]byte {
	files := map[string][]byte{}
	for key, err := range store.Walk(t.Context(), dir) {
		testenv.Check(t, err)
		_, files[key], err = store.ReadFile(t.Context(), dir, key, meta.MaxDocumentSize)
		testenv.Check(t, err)
	}
	return files
}

func TestAbsentChunksKeepTheirValuesUnderAnotherFillValue(t *testing.T) {
	_, dotted := arrayDocument("zarr2", ".", "2", "2")
	_, nested := arrayDocument("zarr2", "/", "2", "2")
	undeclared := strings.Replace(dotted, `, "dimension_separator": "."`, "", 1)
	for _, c := range []struct{ zarray, stored, shown, absent string }{
		{dotted, "0.1", "0.1", "1.0"}, {nested, "0/1", "0/1", "1/0"}, {undeclared, "0/1", "0.1", "1.0"},
	} {
		dir, _ := mended(t, "attrs: {/: {_FillValue: 255}}", ".zarray", strings.Replace(c.zarray, `"fill_value": 0`, `"fill_value": 7`, 1), c.stored, "x")
		wantDocument(t, dir, ".zarray", `"fill_value":255`)
		files := filesOf(t, dir)
		if string(files[c.shown]) != "x" || string(files[c.absent]) != "\x07" {
			t.Errorf("the files are %q", files)
		}
		storetest.Run(t, dir, files)
		wantAbsent(t, dir, strings.Replace(c.absent, "1", "2", 1))
		for _, key := range []string{c.absent, c.shown} {
			if err := store.Delete(t.Context(), dir, key, store.Condition{}); !errors.Is(err, store.ErrReadOnly) {
				t.Errorf("deleting %s gives %v", key, err)
			}
		}
	}
}

func TestMendedArraysStillCarryTheirValues(t *testing.T) {
	for _, group := range [][]string{{".zgroup", v2Group}, {"zarr.json", v3Group}} {
		dir, _ := mended(t, "arrays: {a: {values: [1, 2], attrs: {units: m}}}\nattrs: {a: {units: km, _FillValue: 2}}", group...)
		node, err := catalog.Read(t.Context(), store.Sub(dir, "a"))
		testenv.Check(t, err)
		if _, computed := node.File.(engine.Computed); !computed || node.Attributes().Value("units") != "km" {
			t.Errorf("beside %s the file is a %T, with %s", group[0], node.File, node.Attributes().JSON())
		}
	}
}

func TestWritersStoreOnlyTheirOwnAttributes(t *testing.T) {
	dir, base := mended(t, "attrs: {/: {units: K, gone: null, added: {a: 1.0, b: 2}, taken: 1}}", ".zgroup", v2Group, ".zattrs", `{"units": "C", "gone": 1}`)
	stale := store.Unchanged(testenv.Must(store.Stat(t.Context(), dir, ".zattrs")))
	written := []byte(`{"units": "K", "added": {"b": 2, "a": 1}, "taken": 5, "own": 3}`)
	testenv.Check(t, store.PutBytes(t.Context(), dir, ".zattrs", stale, written))
	wantDocument(t, open(t, base, source.Options{}), ".zattrs", `{"units":"C","taken":5,"own":3,"gone":1}`)
	wantDocument(t, dir, ".zattrs", `{"units":"K","taken":1,"own":3,"added"`)
	if err := store.PutBytes(t.Context(), dir, ".zattrs", stale, written); !errors.Is(err, store.ErrConflict) {
		t.Errorf("a write over an old version gives %v", err)
	}

	testenv.Check(t, os.Remove(filepath.Join(base, ".zgroup")))
	testenv.Check(t, store.PutBytes(t.Context(), dir, ".zattrs", store.Condition{}, written))
	wantDocument(t, open(t, base, source.Options{}), ".zattrs", `"units":"K"`)
}

func TestMistakesInAttrs(t *testing.T) {
	key, array := arrayDocument("default", "/", "2")
	for attrs, want := range map[string]string{
		"{b: {units: K}}":          "line 3: attrs.b: there is no group or array at this path",
		"{a/c: {units: K}}":        "there is no group or array",
		"{units: K}":               "this needs the attributes of a path",
		"{a: {x: 1}, /a/: {}}":     "this path is already on line 3",
		"{../a: {x: 1}}":           `may not contain ".."`,
		"{a: {_FillValue: -1}}":    "the _FillValue -1 cannot mark a missing uint8",
		"{a: {_FillValue: [1,2]}}": "cannot mark",
	} {
		folder := write(t, "l.yaml", "zarrfs: 1\nbase: s\nattrs: "+attrs, "s/zarr.json", v3Group, "s/a/"+key, array, "s/a/c/0", "x")
		_, err := load(t, filepath.Join(folder, "l.yaml"), source.Options{})
		testenv.WantFailure(t, err, want)
	}
}

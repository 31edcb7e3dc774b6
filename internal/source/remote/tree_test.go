package remote_test

import (
	"errors"
	"fmt"
	"iter"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/store/local"
	"github.com/zarrfs/zarrfs/store/storetest"
)

const (
	group   = `{"zarr_format": 3, "node_type": "group"}`
	v2Group = `{"zarr_format": 2}`
	v3Array = `{"zarr_format": 3, "node_type": "array", "shape": [4, 4], "data_type": "uint8", "fill_value": 0,
		"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2, 2]}},
		"chunk_key_encoding": {"name": "default"}, "codecs": [{"name": "bytes"}]}`
)

func v2Array(separator string) string {
	return fmt.Sprintf(`{"zarr_format": 2, "shape": [4, 4], "chunks": [2, 2], "dtype": "|u1", "fill_value": 0,
		"order": "C", "compressor": null, "filters": null, "dimension_separator": %q}`, separator)
}

func omeGroup(attributes string) string {
	return `{"zarr_format": 3, "node_type": "group", "attributes": {"ome": ` + attributes + `}}`
}

func TestListingsFromMetadata(t *testing.T) {
	const scales = `{"multiscales": [{"datasets": [{"path": "s0"}, {"path": "deep/s1"}, {"path": "../out"}]}]}`
	for name, texts := range map[string]map[string]string{
		"array": {"zarr.json": v3Array, "c/0/1": "x", "c/1/0": "y"},
		"v2 consolidated": {
			".zgroup": v2Group, "g/.zgroup": v2Group, "g/.zattrs": "{}", "g-2/.zgroup": v2Group,
			"g/a/.zarray": v2Array("."), "g/a/1.1": "x", "b/.zarray": v2Array("/"), "b/1/0": "y",
			".zmetadata": fmt.Sprintf(`{"zarr_consolidated_format": 1, "metadata": {".zgroup": %[1]s, "g/.zgroup": %[1]s,
				"g-2/.zgroup": %[1]s, "g/a/.zarray": %s, "b/.zarray": %s}}`, v2Group, v2Array("."), v2Array("/")),
		},
		"v3 consolidated": {
			"g/zarr.json": group, "g/a/zarr.json": v3Array, "g/a/c/0/0": "x",
			"zarr.json": fmt.Sprintf(`{"zarr_format": 3, "node_type": "group",
				"consolidated_metadata": {"kind": "inline", "metadata": {"g": %s, "g/a": %s}}}`, group, v3Array),
		},
		"image with labels": {
			"zarr.json": omeGroup(scales), "s0/zarr.json": v3Array, "s0/c/0/0": "x", "deep/s1/zarr.json": v3Array,
			"labels/zarr.json": omeGroup(`{"labels": ["cells"]}`), "labels/cells/zarr.json": omeGroup(scales),
			"labels/cells/s0/zarr.json": v3Array, "labels/cells/deep/s1/zarr.json": v3Array,
		},
		"plate": {
			".zgroup": v2Group, ".zattrs": `{"plate": {"wells": [{"path": "A/1"}]}}`, "A/.zgroup": v2Group,
			"A/1/.zgroup": v2Group, "A/1/.zattrs": `{"well": {"images": [{"path": "0"}]}}`, "A/1/0/.zarray": v2Array("."),
		},
		"series": {"zarr.json": omeGroup(`{"bioformats2raw.layout": 3}`), "0/zarr.json": v3Array, "1/zarr.json": v3Array},
	} {
		t.Run(name, func(t *testing.T) {
			files := map[string][]byte{}
			for key, text := range texts {
				files[key] = []byte(text)
			}
			storetest.Run(t, open(t, serve(t, files, false).URL+"/", remote.Options{}), files)
		})
	}
}

func TestKnownPathsOpenWhereNothingLists(t *testing.T) {
	proxy := serve(t, map[string]string{"s/zarr.json": group, "s/a/zarr.json": v3Array, "s/a/c/1/1": "x", "s/notes.txt": "n"}, false)
	dir := open(t, proxy.URL+"/s", remote.Options{TTL: time.Hour})
	var failures []error
	for _, err := range dir.List(t.Context()) {
		failures = append(failures, err)
	}
	if len(failures) != 1 || !errors.Is(failures[0], store.ErrUnlistable) {
		t.Errorf("listing gave %v", failures)
	}
	for key, want := range map[string]string{
		"a": "dir", "a/c/0": "dir", "a/c/1/1": "file", "notes.txt": "file", "a/c/0/0": "absent", "a/.zarray": "absent", "b": "absent",
	} {
		if got := kindOf(store.Resolve(t.Context(), dir, key)); got != want {
			t.Errorf("%s: %s, want %s", key, got, want)
		}
	}
	array, err := store.ResolveDir(t.Context(), dir, "a")
	testenv.Check(t, err)
	proxy.Take()
	_, err = store.Resolve(t.Context(), array, "c/1/1")
	testenv.Check(t, err)
	expectRequests(t, proxy, "finding a chunk", 1)
	proxy.Inject(servers.Always(403))
	for _, key := range []string{"a/c/1/0", "other"} {
		if got := kindOf(store.Resolve(t.Context(), dir, key)); got != "failure" {
			t.Errorf("%s, when refused: %s", key, got)
		}
	}
}

func TestFoldersAboveAStoreOpenWhereNothingLists(t *testing.T) {
	dir := open(t, serve(t, map[string]string{"images/v0.4/s/zarr.json": group}, false).URL+"/", remote.Options{})
	for key, want := range map[string]string{"images/v0.4/s/zarr.json": "file", "a.json": "absent", "0.4": "absent", "c.0.4": "absent"} {
		if got := kindOf(store.Resolve(t.Context(), dir, key)); got != want {
			t.Errorf("%s: %s, want %s", key, got, want)
		}
	}
}

func TestAChunkIsNotHiddenByUnreadableMetadata(t *testing.T) {
	proxy := serve(t, map[string]string{"a/zarr.json": strings.Replace(v3Array, "regular", "unheard-of", 1), "a/c/1/1": "x"}, false)
	if got := kindOf(store.Resolve(t.Context(), open(t, proxy.URL+"/a", remote.Options{}), "c/1/1")); got != "file" {
		t.Errorf("in an unknown grid: %s", got)
	}
	part, err := newOpener(t, remote.Options{}).Open(t.Context(), proxy.URL+"/a/c/1")
	testenv.Check(t, err)
	proxy.Inject(servers.Always(403))
	if got := kindOf(part.(store.Dir).Lookup(t.Context(), "1")); got != "failure" {
		t.Errorf("when the metadata is refused too: %s", got)
	}
}

func TestEveryCorpusKeyOpensWhereNothingLists(t *testing.T) {
	t.Parallel()
	for _, c := range testenv.Corpus(t).Cases {
		if info, err := os.Stat(c.Source); err != nil || !info.IsDir() {
			continue
		}
		onDisk, err := new(local.FS).OpenDir(c.Source)
		testenv.Check(t, err)
		dir := open(t, servers.Web(t, servers.Files(c.Source, false))+"/", remote.Options{TTL: time.Hour})
		for _, array := range c.Arrays {
			want, got := slices.Sorted(keysOf(t, store.Sub(onDisk, array.Path))), slices.Sorted(keysOf(t, store.Sub(dir, array.Path)))
			if !slices.Equal(got, want) {
				t.Errorf("%s/%s lists %q, want %q", c.Name, array.Path, got, want)
			}
		}
	}
}

func keysOf(t *testing.T, dir store.Dir) iter.Seq[string] {
	return func(yield func(string) bool) {
		for key, err := range store.Walk(t.Context(), dir) {
			testenv.Check(t, err)
			if !yield(key) {
				return
			}
		}
	}
}

// A static site has pages where somebody made them, and no others.
func TestAPageDoesNotHideWhatTheMetadataKnows(t *testing.T) {
	files := servers.Files(testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"s/zarr.json": group, "s/a/zarr.json": v3Array, "s/a/c/1/1": "x", "s/v2/.zarray": v2Array("/"), "s/v2/1/1": "x",
	}), false)
	for _, pages := range []map[string]string{{"/": "about"}, {"/s/": "a/"}, {"/s/": "a/", "/s/a/": "c/", "/s/v2/": "1/"}} {
		url := servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if link, ok := pages[r.URL.Path]; ok {
				fmt.Fprintf(w, `<html><a href="%s">%[1]s</a></html>`, link)
			} else {
				files.ServeHTTP(w, r)
			}
		}))
		for key, want := range map[string]string{"a/c/1/1": "file", "v2/1/1": "file", "a/c/1/0": "absent", "v2/0/0": "absent", "b": "absent"} {
			if got := kindOf(store.Resolve(t.Context(), open(t, url+"/s", remote.Options{}), key)); got != want {
				t.Errorf("%s, with the pages %v: %s, want %s", key, pages, got, want)
			}
		}
	}
}

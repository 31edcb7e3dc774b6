package remote_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/source/remote"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/servers"
	"github.com/zarrfs/zarrfs/store"
)

// A pageWriter makes the page of a directory. The names of directories end in "/".
type pageWriter func(header http.Header, path string, names []string) string

func serveWithPages(t *testing.T, files map[string]string, page pageWriter) string {
	root := testenv.WriteFiles(t, t.TempDir(), files)
	plain := servers.Files(root, false)
	return servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		entries, err := os.ReadDir(filepath.Join(root, r.URL.Path))
		if err != nil || !strings.HasSuffix(r.URL.Path, "/") {
			plain.ServeHTTP(w, r)
			return
		}
		var names []string
		for _, entry := range entries {
			if entry.IsDir() {
				names = append(names, entry.Name()+"/")
			} else {
				names = append(names, entry.Name())
			}
		}
		w.Header().Set("Content-Type", "text/html")
		_, _ = io.WriteString(w, page(w.Header(), r.URL.Path, names))
	})) + "/s"
}

func links(names []string) string {
	var text strings.Builder
	for _, name := range names {
		fmt.Fprintf(&text, "<a href=%q>%s</a>\n", name, name)
	}
	return text.String()
}

// firstOnly is an index of the first entry, followed by footer.
func firstOnly(footer string) pageWriter {
	return func(_ http.Header, path string, names []string) string {
		return "<title>Index of " + path + "</title>" + links(names[:1]) + footer
	}
}

var incompletePages = map[string]pageWriter{
	"landing page": func(_ http.Header, _ string, names []string) string {
		return "<title>Index of our datasets</title>See " + links([]string{names[0], "dead.pdf"})
	},
	"only links":     func(_ http.Header, _ string, names []string) string { return links(names[:1]) },
	"next in query":  firstOnly(`<a href="?marker=a"><img></a>`),
	"next as a file": firstOnly(`<a href="index2.html"><b>Next</b></a>`),
	"page numbers":   firstOnly(`<a href="/pages/2?dir=s">2</a>`),
	"link relation":  firstOnly(`<link rel="next" href="/x">`),
	"button":         firstOnly(`<button>Load more</button>`),
	"remark":         firstOnly(`<p>This listing is truncated.`),
	"script": func(_ http.Header, path string, _ []string) string {
		return "<h1>Index of " + path + "</h1><script></script>"
	},
	"link header": func(header http.Header, path string, names []string) string {
		header.Set("Link", `<?x>; rel="next"`)
		return firstOnly("")(header, path, names)
	},
	"cut in silence": firstOnly(""),
}

func consolidatedStore() map[string]string {
	return map[string]string{
		"s/zarr.json": fmt.Sprintf(`{"zarr_format": 3, "node_type": "group",
			"consolidated_metadata": {"kind": "inline", "metadata": {"a": %s, "b": %[1]s}}}`, v3Array),
		"s/a/zarr.json": v3Array, "s/a/c/0/0": "x", "s/a/c/0/1": "x", "s/a/c/1/1": "x",
		"s/b/zarr.json": v3Array, "s/b/c/1/0": "x", "s/b/c/1/1": "x",
	}
}

// wantKeys checks that the store at url lists files, which lie below "s/". It
// returns what was logged.
func wantKeys(t *testing.T, url string, files map[string]string) string {
	t.Helper()
	var log bytes.Buffer
	var got []string
	for key := range keysOf(t, open(t, url, remote.Options{TTL: time.Hour, Log: slog.New(slog.NewTextHandler(&log, nil))})) {
		got = append(got, "s/"+key)
	}
	slices.Sort(got)
	if want := slices.Sorted(maps.Keys(files)); !slices.Equal(got, want) {
		t.Errorf("listed %q, want %q", got, want)
	}
	return log.String()
}

func TestAnIncompletePageLosesNothing(t *testing.T) {
	for name, page := range incompletePages {
		t.Run(name, func(t *testing.T) {
			files := consolidatedStore()
			if log := wantKeys(t, serveWithPages(t, files, page), files); strings.Count(log, "cannot be seen") != 1 {
				t.Errorf("logged %q", log)
			}

			// The page alone has to give itself away here, since .zgroup may be hidden.
			files = map[string]string{"s/.zgroup": v2Group, "s/a/.zgroup": v2Group, "s/b/.zgroup": v2Group}
			if name == "cut in silence" {
				files = map[string]string{"s/zarr.json": group, "s/a/zarr.json": group, "s/b/zarr.json": group}
			}
			var last error
			for _, last = range open(t, serveWithPages(t, files, page), remote.Options{}).List(t.Context()) {
				continue
			}
			if !errors.Is(last, store.ErrUnlistable) {
				t.Errorf("the listing of a group that names no members ended with %v", last)
			}
		})
	}
}

func TestWholeIndexesAreBelieved(t *testing.T) {
	files := map[string]string{"s/zarr.json": group, "s/next/2/zarr.json": v3Array, "s/next/2/c/1/1": "x", "s/next/2/c/stray": "x", "s/more": "x"}
	for name, head := range map[string]string{
		"nginx":  `<title>Index of PATH</title><h1>Index of PATH</h1><hr><pre><a href="../">../</a>`,
		"Apache": `<title>Index of /proxied/PATH</title><a href="?C=M;O=A">Last modified</a><a href="../">Parent Directory</a>`,
		"Caddy":  `<title>PATH</title><h1><a href="/s/next/">next</a></h1><a href="?sort=name&offset=0">Name</a><script>"first 1"</script>`,
		"IIS":    `<title>127.0.0.1 - PATH</title><pre><A HREF="/">[To Parent Directory]</A>`,
	} {
		t.Run(name, func(t *testing.T) {
			url := serveWithPages(t, files, func(header http.Header, path string, names []string) string {
				header.Set("Last-Modified", "Mon, 02 Jan 2006 15:04:05 GMT")
				if !strings.HasPrefix(path, "/s/next/") {
					return strings.ReplaceAll(strings.Replace(head, `<a href="/s/next/">next</a>`, "", 1), "PATH", path) + links(names)
				}
				return strings.ReplaceAll(head, "PATH", path) + links(names)
			})
			if log := wantKeys(t, url, files); log != "" {
				t.Errorf("logged %q", log)
			}
		})
	}
}

func TestAStoredIndexMayBeOutOfDate(t *testing.T) {
	files := map[string]string{"s/zarr.json": group, "s/a/zarr.json": v3Array, "s/a/c/1/1": "x"}
	site := maps.Clone(files)
	site["s/index.html"] = "<title>Index of /s/</title>" + links([]string{"a/", "gone/", "zarr.json"})
	plain := servers.Files(testenv.WriteFiles(t, t.TempDir(), site), false)
	url := servers.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/s/" {
			r.URL.Path += "index.html"
		}
		plain.ServeHTTP(w, r)
	}))
	if log := wantKeys(t, url+"/s", files); !strings.Contains(log, "stored file") {
		t.Errorf("logged %q", log)
	}
}

func TestConventionsListWhatTheDiskWould(t *testing.T) {
	image := omeGroup(`{"multiscales": [{"datasets": [{"path": "0"}]}]}`)
	withAttributes := func(text string) string {
		return `{"zarr_format": 3, "node_type": "group", "attributes": ` + text + `}`
	}
	oldArray := strings.Replace(v2Array("."), `, "dimension_separator": "."`, "", 1)
	for name, files := range map[string]map[string]string{
		"bioformats2raw": {
			"s/zarr.json": omeGroup(`{"bioformats2raw.layout": 3}`), "s/OME/METADATA.ome.xml": "<OME/>",
			"s/OME/zarr.json": omeGroup(`{"series": ["0", "1", "2", "overview/x"]}`), "s/0/zarr.json": image, "s/0/0/zarr.json": v3Array,
			"s/2/zarr.json": image, "s/3/zarr.json": image, "s/overview/x/zarr.json": image,
		},
		"XML without a group": {
			"s/.zgroup": v2Group, "s/.zattrs": `{"bioformats2raw.layout": 3}`, "s/OME/METADATA.ome.xml": "<OME/>", "s/0/.zarray": v2Array("."),
		},
		"absent wells and fields": {
			"s/zarr.json":     omeGroup(`{"plate": {"wells": [{"path": "A/1"}, {"path": "A/2"}, {"path": "B/1"}]}}`),
			"s/A/1/zarr.json": omeGroup(`{"well": {"images": [{"path": "0"}, {"path": "1"}]}}`), "s/A/1/1/zarr.json": image,
		},
		"absent labels": {"s/zarr.json": image, "s/0/zarr.json": v3Array, "s/labels/zarr.json": omeGroup(`{"labels": ["gone"]}`)},
		"tables": {
			"s/zarr.json": image, "s/tables/zarr.json": withAttributes(`{"tables": ["t"]}`),
			"s/tables/t/zarr.json": withAttributes(`{"encoding-type": "anndata"}`), "s/tables/t/X/zarr.json": v3Array, "s/tables/t/X/c/0/0": "x",
			"s/tables/t/obs/zarr.json":      withAttributes(`{"encoding-type": "dataframe", "_index": "id", "column-order": ["area"]}`),
			"s/tables/t/obs/id/zarr.json":   v3Array,
			"s/tables/t/obs/area/zarr.json": v3Array, "s/tables/t/uns/zarr.json": group,
		},
		"only consolidated metadata, and later labels": {
			"s/.zgroup": v2Group, "s/a/1.0": "x", "s/labels/.zgroup": v2Group,
			"s/.zmetadata": fmt.Sprintf(`{"zarr_consolidated_format": 1, "metadata": {".zgroup": %s, "a/.zarray": %s}}`, v2Group, v2Array(".")),
		},
		"no separator": {
			"s/.zgroup": v2Group, "s/.zattrs": `{"multiscales": [{"datasets": [{"path": "flat"}, {"path": "nested"}, {"path": "sparse"}]}]}`,
			"s/flat/.zarray": oldArray, "s/flat/1.0": "x", "s/nested/.zarray": oldArray, "s/nested/1/0": "x",
			"s/sparse/.zarray": strings.Replace(oldArray, "[4, 4]", "[14, 14]", 1), "s/sparse/0/2": "x",
		},
	} {
		t.Run(name, func(t *testing.T) {
			url := serve(t, files, false).URL + "/s"
			if log := wantKeys(t, url, files); !strings.Contains(log, "others cannot be seen") {
				t.Errorf("logged %q", log)
			}
			dir := open(t, url, remote.Options{})
			if description, err := store.Describe(t.Context(), dir); len(description.Notes) != 1 {
				t.Errorf("described as %v, %v", description, err)
			}
			for _, key := range []string{"B", "A/2", "labels/gone"} {
				if got := kindOf(store.Resolve(t.Context(), dir, key)); got != "absent" {
					t.Errorf("%s: %s", key, got)
				}
			}
		})
	}
}

func TestAnAttributeThatOnlyLooksLikeAListOfMembersIsNoListing(t *testing.T) {
	files := map[string]string{"s/.zgroup": v2Group, "s/.zattrs": `{"labels": ["cat", "dog"]}`, "s/a/.zarray": v2Array(".")}
	for _, err := range open(t, serve(t, files, false).URL+"/s", remote.Options{}).List(t.Context()) {
		if !errors.Is(err, store.ErrUnlistable) {
			t.Errorf("got %v", err)
		}
	}
}

package layout_test

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store"
)

const sample = `zarrfs: 1
base: base.zarr/
mounts:
  /people/: &people ../people.zarr.zip
  2020: *people
  simulation/fine: s3://bucket/fine.zarr
array_shards:
  volume: {dims: 2, path: "volume_shards/t{index}.zarr"}
`

func TestParse(t *testing.T) {
	want := &layout.Layout{
		Base: &layout.Part{Location: "/data/base.zarr"},
		Mounts: []layout.Mount{
			{Path: "people", Part: layout.Part{Location: "/people.zarr.zip"}},
			{Path: "2020", Part: layout.Part{Location: "/people.zarr.zip"}},
			{Path: "simulation/fine", Part: layout.Part{Location: "s3://bucket/fine.zarr"}},
		},
		ArrayShards: []layout.ArrayShards{{Path: "volume", Dims: 2, Template: &layout.Template{Folder: "/data/volume_shards", Before: "t", After: ".zarr"}}},
	}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	testenv.Check(t, err)
	json := "{\n\t\"zarrfs\": 1, \"base\": \"base.zarr\",\n\t\"mounts\": {\"people\": \"..\\/people.zarr.zip\", \"2020\": \"/people.zarr.zip\", " +
		`"simulation/fine": "s3://bucket/fine.zarr"}, "array_shards": {"volume": {"dims": 2, "path": "volume_shards/t{index}.zarr"}}}`
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", "\r\n"), utf16, "---\n" + sample + "---\n", json} {
		got, err := layout.Parse("/data/layout.yaml", []byte(text))
		testenv.Check(t, err)
		if diff := cmp.Diff(want, got, cmpopts.IgnoreTypes(layout.Origin{})); diff != "" {
			t.Errorf("%q:\n%s", text, diff)
		}
	}
}

func TestMistakesNameLineAndKey(t *testing.T) {
	const start = "zarrfs: 1\nbase: b\n"
	sharded := func(kwargs string) string {
		return `{"name": "ShardedStore", "config": {"args": [{"name": "ZipStore", "config": {"args": ["b"]}}],` + "\n" + `"kwargs": ` + kwargs + `}}`
	}
	for text, want := range map[string]string{
		"":                                       "the file is empty",
		"base: b":                                `line 1: not a zip archive or a layout file, which starts with "zarrfs: 1"`,
		`{"zarr_format": 3}`:                     "give the directory that holds it",
		"new: x\nzarrfs: 2":                      "line 2: zarrfs: this zarrfs reads layout version 1",
		"zarrfs: 1":                              "the layout is empty",
		start + "mount: {}":                      "line 3: mount: unknown key; the keys here are zarrfs, base, concat, mounts",
		start + "base: c":                        "line 3: base: this key is already on line 2",
		start + "mounts: [a]":                    "line 3: mounts: this needs entries",
		start + "mounts:\n\ta: b":                "line 4: found character that cannot start any token; replace its tabs",
		"```yaml\n" + start + "```":              "remove the lines that start with ```",
		"// mine\n{\"zarrfs\": 1}":               `a comment starts with "#"`,
		`{"name": "Other", "config": {}}`:        `must be "ShardedStore"`,
		start + "mounts:\n a:":                   "line 4: mounts.a: the value is missing",
		start + "mounts:\n a: C:\\x":             "line 4: mounts.a: this is a Windows path",
		start + "mounts:\n /: x":                 "line 4: mounts./: a mount needs a path",
		start + "mounts:\n ../a: x":              `line 4: mounts.../a: a path may not contain ".."`,
		start + "mounts:\n a: x\n a/: y":         `line 5: mounts.a/: "a" overlaps "a" on line 4`,
		start + "mounts:\n a: x\n a/b/c: y":      `line 5: mounts.a/b/c: "a/b/c" overlaps "a" on line 4`,
		start + "mounts:\n a/b/c: x\n a: y":      `line 5: mounts.a: "a" overlaps "a/b/c" on line 4`,
		start + "---\n" + start:                  "line 3: a layout file holds one document",
		start + "array_shards:\n v: {dims: 1}":   "line 4: array_shards.v: this needs both dims and path",
		start + "array_shards:\n v:\n  dims: 0":  "line 5: array_shards.v.dims: this needs the number",
		start + "array_shards:\n v:\n  dim: 1":   "line 5: array_shards.v.dim: unknown key",
		start + "array_shards:\n v:\n  path: x":  "line 5: array_shards.v.path: the path must contain {index}",
		start + "array_shards:\n v:\n  path: {}": "line 5: array_shards.v.path: this needs one value; put it in quotes",

		start + "array_shards:\n v:\n  path: s/{index}/../x":                  "line 5: array_shards.v.path: no name after {index}",
		"zarrfs: 1\narray_shards:\n v: {dims: 1, path: '{index}'}":            "line 3: array_shards.v: the array's metadata must be in a base",
		start + "mounts: {v: x}\narray_shards: {.: {dims: 1, path: {index}}}": `line 4: array_shards..: "" overlaps "v"`,

		sharded(`{"shards": `):                                   "line 2: not valid JSON",
		sharded(`{"shards": []}`):                                "line 2: config.kwargs.shards: get_config() never writes a JSON array",
		sharded(`{"shards": {"a": {"name": "system"}}}`):         `shards.a: cannot read a store of class "system"`,
		sharded(`{"shards": {"a": {"name": "DirectoryStore"}}}`): "shards.a: the first of",
		sharded(`{"array_shards": {"v": {"x": {}}}}`):            "array_shards.v.x: the name of a split store must be chunk indices",
		`{"name": "ShardedStore", "version": "0.4.0"}`:           "version: zarrfs knows where shardedstore 0.3",
	} {
		if _, err := layout.Parse("/l.yaml", []byte(text)); err == nil || !strings.HasPrefix(err.Error(), "/l.yaml") || !strings.Contains(err.Error(), want) {
			t.Errorf("%q\n got %v\nwant %s", text, err, want)
		}
	}
}

func TestRemoteLayouts(t *testing.T) {
	const file = "https://me:SECRET@host/a%20b/l.yaml?sig=SECRET/x"
	for written, want := range map[string]location.Location{
		"x y/100%?.zarr":       "https://me:SECRET@host/a%20b/x%20y/100%25%3F.zarr?sig=SECRET/x",
		"../../up.zarr":        "https://me:SECRET@host/up.zarr?sig=SECRET/x",
		"https://other/x.zarr": "https://other/x.zarr",
		"/etc":                 "",
		"~/x":                  "",
		"FILE:///etc":          "",
	} {
		got, err := layout.Parse(file, []byte("zarrfs: 1\nbase: "+written))
		if want == "" {
			if err == nil || !strings.Contains(err.Error(), "may not name a local path") || strings.Contains(err.Error(), "SECRET") {
				t.Errorf("%s: %v", written, err)
			}
		} else if err != nil || got.Base.Location != want {
			t.Errorf("%s: %+v, %v", written, got, err)
		}
	}
	if got := location.Location("s3://bucket/a?b/l.yaml").Join("../c 100%"); got != "s3://bucket/a?b/c 100%" {
		t.Errorf("in a bucket: %s", string(got))
	}
}

func TestAttach(t *testing.T) {
	got, err := layout.Attach(nil, []string{"/a/b/=https://host/x.zip?sig=1", "c=/d=e"})
	if err != nil || got.Mounts[0].Path != "a/b" || got.Mounts[0].Location != "https://host/x.zip?sig=1" || got.Mounts[1].Location != "/d=e" {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, attachments := range [][]string{{"a"}, {"a="}, {"=x"}, {"a=x", "a/b=y"}, {"https://u:SECRET@h/x?sig=SECRET"}, {"a:https://h/x?SECRET=SECRET"}} {
		if _, err := layout.Attach(nil, attachments); err == nil || !strings.HasPrefix(err.Error(), "--attach") || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q: %v", attachments, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	nested, err := os.ReadFile(testenv.CaseSource(f, "composite-nested"))
	testenv.Check(f, err)
	f.Add(nested)
	f.Add([]byte(sample))
	f.Fuzz(func(t *testing.T, text []byte) {
		parsed, err := layout.Parse("https://host/l.yaml?sig=SECRET", text)
		if err != nil {
			if strings.Contains(err.Error(), "sig=SECRET") {
				t.Fatal(err)
			}
			return
		}
		for _, mount := range parsed.Mounts {
			if !store.ValidKey(mount.Path) || mount.Inline == nil && !mount.Location.IsURL() {
				t.Fatalf("accepted %+v", mount)
			}
		}
		for _, shards := range parsed.ArrayShards {
			if template := shards.Template; shards.Dims < 1 || template != nil && (!template.Folder.IsURL() || !store.ValidKey(template.Before+"0"+template.After)) {
				t.Fatalf("accepted %+v", shards)
			}
		}
	})
}

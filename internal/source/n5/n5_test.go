package n5_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/source/n5"
	"github.com/zarrfs/zarrfs/internal/source/volume"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/testenv/zarrtest"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// dataset returns the attributes of bytes in two rows of five, in blocks of three by two. Later keys replace earlier ones.
func dataset(more string) string {
	return `{"dimensions": [5, 2], "blockSize": [3, 2], "dataType": "uint8", "compression": {"type": "raw"}` + more + `}`
}

func cube(more string) string {
	return dataset(`, "dimensions": [8, 8, 8], "blockSize": [8, 8, 8]` + more)
}

func block(mode uint16, rank uint16, values string, numbers ...uint32) string {
	header := testenv.Must(binary.Append(nil, binary.BigEndian, []uint16{mode, rank}))
	return string(testenv.Must(binary.Append(header, binary.BigEndian, numbers))) + values
}

type fixture struct {
	*testing.T
	files *zarrtest.Store
	root  store.Dir
	cache *cache.Cache
}

func try(t *testing.T, certain bool, files map[string]string) (f *fixture, err error) {
	f = &fixture{T: t, files: zarrtest.NewStore(nil), cache: cache.New(cache.Options{})}
	t.Cleanup(f.cache.Close)
	f.write(files)
	f.root, err = n5.Open(t.Context(), f.files, n5.Options{Options: volume.Options{Cache: f.cache, CompleteListings: true}, Certain: certain})
	return f, err
}

func open(t *testing.T, files map[string]string) *fixture {
	t.Helper()
	f, err := try(t, true, files)
	testenv.Check(t, err)
	return f
}

func (f *fixture) write(files map[string]string) {
	for key, text := range files {
		f.files.Write(f, map[string][]byte{key: []byte(text)})
	}
}

// read returns the bytes of an array, with a dot for each zero.
func (f *fixture) read(path string) (string, error) {
	array, err := engine.OpenPath(f.Context(), f.root, path, engine.Options{Cache: f.cache})
	if err != nil {
		return "", err
	}
	values := make([]byte, grid.Product(array.Shape()...))
	err = array.Read(f.Context(), values, grid.Whole(array.Shape()))
	return strings.ReplaceAll(string(values), "\x00", "."), err
}

func (f *fixture) node(path string) *catalog.Node {
	f.Helper()
	node, err := catalog.Read(f.Context(), store.Sub(f.root, path))
	testenv.Check(f, err)
	return node
}

func TestBlocksOfEverySize(t *testing.T) {
	f := open(t, map[string]string{"attributes.json": dataset(""), "0/0": block(0, 2, "abcfgh", 3, 2)})
	for stored, want := range map[string]string{
		block(0, 2, "deij", 2, 2):    "abcdefghij",
		block(0, 2, "DE-IJ-", 3, 2):  "abcDEfghIJ",
		block(0, 2, "d", 1, 1):       "abcd.fgh..",
		block(1, 2, "deij", 2, 2, 4): "abcdefghij",
	} {
		f.write(map[string]string{"1/0": stored})
		if got, err := f.read(""); got != want || err != nil {
			t.Errorf("%q: got %q and %v, want %q", stored, got, err, want)
		}
	}
	for stored, want := range map[string]string{
		"":                            "within its header",
		block(0, 2, "", 2):            "within its header",
		block(0, 2, "dei", 2, 2):      "found 3 bytes",
		block(0, 2, "deijk", 2, 2):    "found 5 bytes",
		block(0, 2, "", 0, 2):         "the length 0",
		block(0, 2, "deijdeij", 4, 2): "the length 4",
		block(0, 1, "de", 2):          "1 dimensions",
		block(1, 2, "dei", 2, 2, 3):   `"varlength"`,
		block(2, 0, "\x00\x01x"):      `"object"`,
		block(3, 2, "deij", 2, 2):     "unknown mode 3",
	} {
		f.write(map[string]string{"1/0": stored})
		_, err := f.read("")
		testenv.WantFailure(t, err, "block 1/0", want)
	}
}

func TestWhatCannotBeReadCostsOnlyItself(t *testing.T) {
	wants := map[string]string{
		dataset(`, "compression": {"type": "lz4"}`): `"n5.lz4"`,
		dataset(`, "dataType": "object"`):           `"n5.object"`,
		dataset(`, "isLabelMultiset": true`):        `"n5.label_multiset"`,
		dataset(`, "compression": null`):            `"compression" is missing`,
		dataset(`, "blockSize": [3]`):               "dimensions",
		`{"dimensions": [`:                          "bad/attributes.json",
	}
	for attributes, want := range wants {
		f := open(t, map[string]string{"bad/attributes.json": attributes, "good/attributes.json": dataset("")})
		_, err := f.read("bad")
		testenv.WantFailure(t, err, want)
		if got, err := f.read("good"); got != ".........." || err != nil {
			t.Errorf("beside %s: got %q and %v", attributes, got, err)
		}
	}
}

func TestWholeNumbersMayHaveAFraction(t *testing.T) {
	f := open(t, map[string]string{"a/attributes.json": dataset(`, "dimensions": [3.0, 1.0], "blockSize": [10.0, 1]`)})
	if array := f.node("a").Array; fmt.Sprint(array.Shape, array.Chunks) != "[1 3] [1 10]" {
		t.Errorf("got the shape %v in chunks of %v", array.Shape, array.Chunks)
	}
}

func TestGroupsAndAttributes(t *testing.T) {
	f := open(t, map[string]string{
		"attributes.json": `{"n5": "4.0.0", "title": "例"}`, "README": "", "a/b/attributes.json": dataset(`, "axes": ["u", "v"], "gain": 2`),
	})
	var paths []string
	for found, err := range catalog.Walk(t.Context(), f.root) {
		testenv.Check(t, err)
		paths = append(paths, found.Path+string(found.Attributes().JSON()))
	}
	want := []string{`{"title":"例"}`, `a{}`, `a/b{"axes":["u","v"],"gain":2}`}
	if got := strings.Join(strings.Fields(strings.Join(paths, "|")), ""); got != strings.Join(want, "|") {
		t.Errorf("got %s, want %s", got, want)
	}
	if a := f.node("a/b").Array; fmt.Sprint(a.Shape, a.Chunks, a.DimensionNames) != "[2 5] [2 3] [v u]" {
		t.Errorf("the array is %+v", a)
	}
	f.write(map[string]string{"a/b/attributes.json": dataset(`, "dimensions": [7, 2]`), "new/attributes.json": dataset("")})
	if got := fmt.Sprint(f.node("a/b").Array.Shape, f.node("new").Array.Shape); got != "[2 7] [2 5]" {
		t.Errorf("after a change, the shapes are %s", got)
	}
	for _, key := range []string{"README", "attributes.json", "absent"} {
		if _, err := f.root.Lookup(t.Context(), key); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("%s: %v", key, err)
		}
	}
}

func TestConventionsBecomeOME(t *testing.T) {
	const (
		axes    = "[{z space nanometer} {y space nanometer} {x space nanometer}] "
		pyramid = axes + "[{s0 [40 5 4] [0 0 0]} {s1 [40 10 8] [0 2.5 2]}]"
		cosem   = `"transform": {"axes": ["z", "y", "x"], "units": ["nm", "nm", "nm"], "scale": [40, %s], "translate": [0, %s]}`
		ngff    = `{"path": %q, "coordinateTransformations": [{"type": "scale", "scale": [%s, 40]}, {"type": "translation", "translation": [%s, 0]}]}`
		pixel   = `"pixelResolution": {"unit": "nm", "dimensions": [4, 5, 40]}`
		halved  = `, "downsamplingFactors": [2, 2, 1]`
	)
	space := func(name string) string { return `{"name": "` + name + `", "type": "space", "unit": "nanometer"}` }
	for name, c := range map[string]struct{ root, group, s0, s1, want string }{
		"n5-viewer":           {"", "", "," + pixel, "," + pixel + halved, pyramid},
		"n5-viewer, old":      {pixel + `, "scales": [[1, 1, 1], [2, 2, 1]]`, "", "", "", pyramid},
		"BigDataViewer":       {`"downsamplingFactors": [[1, 1, 1], [2, 2, 1]]`, `"resolution": [4, 5, 40], "unit": "nm"`, "", "", pyramid},
		"Neuroglancer":        {"", `"axes": ["x", "y", "z"], "units": ["nm", "nm", "nm"], "resolution": [4, 5, 40]`, "", halved, pyramid},
		"own resolutions":     {`"unit": "nm"`, "", `, "resolution": [4, 5, 40]`, `, "resolution": [8, 10, 40], "offset": [2, 2.5, 0]`, pyramid},
		"COSEM":               {"", `"scales": [[1, 1, 1], [2, 2, 1]]`, "," + fmt.Sprintf(cosem, "5, 4", "0, 0"), "," + fmt.Sprintf(cosem, "10, 8", "2.5, 2"), pyramid},
		"Paintera, an offset": {"", `"resolution": [4, 5, 40], "offset": [1, 2, 3]`, "", halved, "[{z space } {y space } {x space }] [{s0 [40 5 4] [3 2 1]} {s1 [40 10 8] [3 4.5 3]}]"},
		"said only in s0":     {"", "", `, "resolution": [4, 5, 40], "offset": [1, 2, 3]`, halved, "[{z space } {y space } {x space }] [{s0 [40 5 4] [3 2 1]} {s1 [40 10 8] [3 4.5 3]}]"},
		"COSEM in s0":         {"", "", "," + fmt.Sprintf(cosem, "5, 4", "0, 0"), halved, pyramid},
		"no factors":          {"", pixel, "", "", axes + "[{s0 [40 5 4] [0 0 0]}]"},
		"axes out of order":   {"", `"axes": ["c", "x", "y"]`, "", halved, ""},
		"OME in N5's order": {"", `"multiscales": [{"axes": [` + space("x") + "," + space("y") + "," + space("z") + `], "datasets": [` +
			fmt.Sprintf(ngff, "s0", "4, 5", "0, 0") + "," + fmt.Sprintf(ngff, "s1", "8, 10", "2, 2.5") + "]}]", "", "", pyramid},
	} {
		f := open(t, map[string]string{
			"attributes.json": "{" + c.root + "}", "g/attributes.json": "{" + c.group + "}", "g/s0/attributes.json": cube(c.s0), "g/s1/attributes.json": cube(c.s1),
		})
		var got string
		for _, image := range testenv.Must(ome.Parse(f.node("g").Attributes())) {
			got = fmt.Sprint(image.Axes, " ", image.Levels)
			if names := f.node("g/s0").Array.DimensionNames; !slices.Equal(names, []string{"z", "y", "x"}) {
				t.Errorf("%s: the dimensions are %q", name, names)
			}
		}
		notes := testenv.Must(store.Describe(t.Context(), store.Sub(f.root, "g"))).Notes
		if got != c.want || (len(notes) == 0) != strings.Contains(c.want, "s1") {
			t.Errorf("%s: got %s with the notes %q, want %s", name, got, notes, c.want)
		}
	}
}

func TestSingleDatasetsWithAResolutionAreImages(t *testing.T) {
	f := open(t, map[string]string{"raw/attributes.json": cube(`, "resolution": [4, 5, 40]`), "table/attributes.json": dataset("")})
	images := testenv.Must(ome.Parse(f.node("").Attributes()))
	if len(images) != 1 || fmt.Sprint(images[0].Name, images[0].Levels) != "raw[{raw [40 5 4] [0 0 0]}]" || f.node("table").Array.DimensionNames != nil {
		t.Errorf("the images are %v", images)
	}
}

func TestRecognition(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  bool
	}{
		"a root":              {map[string]string{"attributes.json": `{"n5": "2.0.0"}`}, true},
		"a dataset":           {map[string]string{"attributes.json": dataset("")}, true},
		"a group":             {map[string]string{"attributes.json": "{}", "a/b/attributes.json": dataset("")}, true},
		"other attributes":    {map[string]string{"attributes.json": `{"colour": 1}`, "a/b": ""}, false},
		"no JSON":             {map[string]string{"attributes.json": "colour"}, false},
		"a folder with Zarr":  {map[string]string{"attributes.json": "{}", "a/attributes.json": dataset(""), "b/zarr.json": "{}"}, false},
		"a damaged container": {map[string]string{"attributes.json": `{"n5": "2`}, true},
	} {
		if _, err := try(t, false, c.files); errors.Is(err, n5.ErrNoContainer) == c.want {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestSparseDatasetsListOnlyTheirBlocks(t *testing.T) {
	f := open(t, map[string]string{"attributes.json": dataset(`, "dimensions": [3000000, 2000000]`), "7/900000": "", "12/3": "", "5/3": "", "5/notes": ""})
	var keys []string
	for key, err := range store.Walk(t.Context(), f.root) {
		testenv.Check(t, err)
		keys = append(keys, key)
	}
	if want := []string{"zarr.json", "c/3/5", "c/3/12", "c/900000/7"}; !slices.Equal(keys, want) {
		t.Errorf("got %q, want %q", keys, want)
	}
}

// FuzzContainer reads a pyramid with any attributes and any first block.
func FuzzContainer(f *testing.F) {
	f.Add(`{"resolution": [4, 5], "units": ["nm", "nm"], "scales": [[1, 1]], "axes": ["x", "y"]}`, dataset(""), block(0, 2, "abcdef", 3, 2))
	f.Add(`{"multiscales": [{"datasets": [{"path": "s0", "transform": {"scale": [1, 2]}}]}]}`, dataset(`, "compression": {"type": "gzip"}`), block(1, 2, "\x1f\x8b", 1, 1, 1))
	f.Fuzz(func(t *testing.T, group, attributes, stored string) {
		f, err := try(t, true, map[string]string{"attributes.json": group, "s0/attributes.json": attributes, "s0/0/0": stored})
		var array *engine.Array
		if err == nil {
			array, err = engine.OpenPath(t.Context(), f.root, "s0", engine.Options{Cache: f.cache})
		}
		if err == nil && grid.Product(array.ChunkShape()...) < 1<<16 {
			err = array.Read(t.Context(), make([]byte, array.Type().Size), grid.Single(make([]int64, len(array.Shape()))))
		}
		if err != nil && (errors.Is(err, store.ErrNotFound) || strings.Contains(err.Error(), "panic: ")) {
			t.Fatal(err)
		}
	})
}

package translate_test

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func v3Array(dataType, fill, attributes, names string) *meta.Array {
	node, err := meta.ParseV3(fmt.Appendf(nil, `{"zarr_format": 3, "node_type": "array", "shape": [4], "data_type": %q,
		"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2]}}, "chunk_key_encoding": "default",
		"codecs": ["bytes", "zstd"], "fill_value": %s, "attributes": %s, "dimension_names": %s}`, dataType, fill, attributes, names))
	if err != nil {
		panic(err)
	}
	return node.Array
}

func v2Array(dtype, fill, attributes string) *meta.Array {
	array, err := meta.ParseV2Array(fmt.Appendf(nil, `{"zarr_format": 2, "shape": [4], "chunks": [2], "dtype": %s,
		"order": "F", "compressor": {"id": "zlib"}, "fill_value": %s}`, dtype, fill), []byte(attributes))
	if err != nil {
		panic(err)
	}
	return array
}

func compact(text []byte) string { return strings.Join(strings.Fields(string(text)), "") }

func ExampleArray() {
	// The first time step is 0, which must not turn into a missing value.
	source := v3Array("int32", "0", `{"units": "days since 2000-01-01"}`, `["time"]`)
	target, _ := translate.Array(source, 2)
	fmt.Println(target.NullFill, translate.SameFill(source, target))
	// Output: true false
}

func TestArrayKeepsMissingApartFromFill(t *testing.T) {
	const x = `"_ARRAY_DIMENSIONS":["x"]`
	for name, c := range map[string]struct {
		source           *meta.Array
		format           int
		fill, attributes string
		same             bool
	}{
		"default content": {v3Array("int16", "0", `{}`, `["x"]`), 2, "null", "{" + x + "}", false},
		"missing integer": {v3Array("int16", "0", `{"_FillValue": -9}`, `["x"]`), 2, "-9", "{" + x + "}", false},
		"missing float":   {v3Array("float32", "2.5", `{"_FillValue": "AAAAAAAABEA="}`, `["x"]`), 2, "2.5", "{" + x + "}", true},
		"NaN":             {v3Array("float32", `"NaN"`, `{}`, `["x"]`), 2, `"NaN"`, "{" + x + "}", true},
		"NaN payload":     {v3Array("float32", `"0x7fc00001"`, `{}`, `null`), 2, `"NaN"`, "{}", false},
		"unnamed":         {v3Array("int16", "7", `{}`, `null`), 2, "7", "{}", true},
		"strings":         {v3Array("string", `"?"`, `{}`, `["x"]`), 2, "null", "{" + x + "}", false},
		"v2 stays":        {v2Array(`">i2"`, "3", "{"+x+"}"), 2, "3", "{" + x + "}", true},
		"v2 float":        {v2Array(`">f4"`, "2.5", "{"+x+"}"), 3, "2.5", `{"_FillValue":"AAAAAAAABEA="}`, true},
		"v2 null":         {v2Array(`"<i2"`, "null", "{"+x+"}"), 3, "0", `{}`, true},
		"v2 attribute":    {v2Array(`"<f8"`, "null", `{"_FillValue": 2.5}`), 3, "0.0", `{"_FillValue":"AAAAAAAABEA="}`, true},
		"v2 unnamed":      {v2Array(`"<i2"`, "0", `{"a": NaN}`), 3, "0", `{"a":NaN}`, true},
	} {
		t.Run(name, func(t *testing.T) {
			target, err := translate.Array(c.source, c.format)
			if err != nil {
				t.Fatal(err)
			}
			documents, err := meta.Node{Array: target}.Documents()
			if err != nil {
				t.Fatal(err)
			}
			document, _ := meta.ParseObject(append(documents[meta.V3Key], documents[meta.V2ArrayKey]...))
			fill, _ := document.Get("fill_value")
			nested, _ := document.Get("attributes")
			attributes := cmp.Or(compact(nested), compact(documents[meta.V2AttributesKey]))
			if same := translate.SameFill(c.source, target); string(fill) != c.fill || attributes != c.attributes || same != c.same {
				t.Errorf("fill %s, attributes %s, same %v; want %s, %s, %v", fill, attributes, same, c.fill, c.attributes, c.same)
			}
			if target.Type.NeedsSwap() || len(target.Codecs) > 1 {
				t.Errorf("not plain: %s", document.JSON())
			}
		})
	}
}

func TestArrayRefusesWhatV3CannotExpress(t *testing.T) {
	if _, err := translate.Array(v2Array(`[["a", "<i2", [2]]]`, "null", "{}"), 3); err == nil {
		t.Error("a record with a shaped field was accepted")
	}
}

func TestGroupMovesOME(t *testing.T) {
	for _, c := range []struct{ at, v2, v3 string }{
		{"", `{"mine":1,"multiscales":[{"axes":[],"datasets":[],"version":"0.4"}],"omero":{"version":"0.4"}}`,
			`{"mine":1,"ome":{"version":"0.5","multiscales":[{"axes":[],"datasets":[]}],"omero":{}}}`},
		{"", `{"plate":{"wells":[],"version":"0.4"}}`, `{"ome":{"version":"0.5","plate":{"wells":[]}}}`},
		{"a/labels", `{"labels":["cells"]}`, `{"ome":{"version":"0.5","labels":["cells"]}}`},
		{"a/pets", `{"labels":["cat"],"well":"deep"}`, `{"labels":["cat"],"well":"deep"}`},
		{"", `{"multiscales":[{"axes":["x"],"datasets":[],"version":"0.3"}]}`, `{"multiscales":[{"axes":["x"],"datasets":[],"version":"0.3"}]}`},
		{"", `{"ome":{"version":"0.6"}}`, `{"ome":{"version":"0.6"}}`},
	} {
		for format, pair := range map[int][2]string{2: {c.v3, c.v2}, 3: {c.v2, c.v3}} {
			attributes, _ := meta.ParseObject([]byte(pair[0]))
			target := translate.Group(&meta.Group{Format: 5 - format, Attributes: attributes}, c.at, format)
			if got := compact(target.Attributes.JSON()); got != pair[1] {
				t.Errorf("%s in v%d is %s, want %s", pair[0], format, got, pair[1])
			}
		}
	}
}

func TestLevelsFitTheirImage(t *testing.T) {
	attributes, _ := meta.ParseObject([]byte(`{"multiscales": [{"axes": [{"name": "x"}], "datasets": [{"path": "s/0"}]}]}`))
	groups := map[string]meta.Node{"image": {Group: &meta.Group{Attributes: attributes}}}
	for at, want := range map[string]string{"image/s/0": "/ [x]", "image/other": ". []"} {
		v2, _ := translate.Array(v2Array(`"<i2"`, "0", "{}"), 2)
		v3, _ := translate.Array(v2, 3)
		translate.FitToImage(v2, at, groups)
		translate.FitToImage(v3, at, groups)
		if got := fmt.Sprintf("%s %v", v2.Keys.Separator, v3.DimensionNames); got != want {
			t.Errorf("%s: %s, want %s", at, got, want)
		}
	}
}

package translate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// reread returns an array as its documents describe it.
func reread(array *meta.Array) *meta.Array {
	return testenv.Must(meta.ParseDocuments(testenv.Must(meta.Node{Array: array}.Documents()))).Array
}

func TestV2ArraysComeBackFromV3(t *testing.T) {
	const delta = `{"id": "delta", "dtype": "<i4", "astype": "<i2"}`
	for fields, refusal := range map[string]string{
		`"dtype": ">i4", "fill_value": -1, "order": "F", "dimension_separator": "/"`:                   "",
		`"dtype": "<f4", "fill_value": "NaN", "compressor": {"id": "zlib", "level": 1}`:                "",
		`"dtype": "<i4", "fill_value": null, "order": "F", "filters": [` + delta + `]`:                 "",
		`"dtype": "<i4", "fill_value": 0, "filters": [` + delta + `, {"id": "delta", "dtype": "<i2"}]`: "",
		`"dtype": "<i4", "fill_value": 0, "filters": [` + delta + `, ` + delta + `]`:                   "delta, delta",
		`"dtype": ">i4", "fill_value": 0, "filters": [{"id": "delta", "dtype": ">i4"}]`:                ">i4",
		`"dtype": "<i4", "fill_value": 0, "compressor": {"id": "imagecodecs_jpeg"}`:                    "imagecodecs_jpeg",
	} {
		zarray := `{"zarr_format": 2, "chunks": [2, 3], "shape": [4, 6], ` + fields + `}`
		written := testenv.Must(meta.ParseV2Array([]byte(zarray), []byte(`{"_ARRAY_DIMENSIONS": ["y", "x"]}`)))
		stored, err := translate.SameChunksInV3(written)
		if err != nil || refusal != "" {
			if refusal == "" || !strings.Contains(fmt.Sprint(err), refusal) {
				t.Errorf("%s: got the error %v, want %q", fields, err, refusal)
			}
			continue
		}
		shown := testenv.Must(translate.SameChunksInV2(reread(stored)))
		if got, want := reread(shown), reread(written); !got.Document.Equal(want.Document) || !got.Attributes.Equal(want.Attributes) {
			t.Errorf("%s comes back as %s with %s", fields, got.Document.JSON(), got.Attributes.JSON())
		}
	}
}

func TestAMissingValueThatIsNotTheFillValueBecomesAnAttribute(t *testing.T) {
	stored := testenv.Must(meta.ParseV3([]byte(`{"zarr_format": 3, "node_type": "array", "shape": [4], "data_type": "float32",
		"fill_value": 0, "attributes": {"_FillValue": "AAAAAAAA+H8="}, "dimension_names": ["x"], "chunk_key_encoding": {"name": "default"},
		"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [1]}}, "codecs": [{"name": "bytes"}]}`))).Array
	shown := reread(testenv.Must(translate.SameChunksInV2(stored)))
	if missing, _ := shown.Attributes.Get("_FillValue"); !shown.NullFill || string(missing) != "NaN" {
		t.Errorf("got %s with %s", shown.Document.JSON(), shown.Attributes.JSON())
	}
}

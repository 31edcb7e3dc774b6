package info_test

import (
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/command/info"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/store/memory"
)

func TestReportHasALineForEachNode(t *testing.T) {
	root := memory.New(map[string][]byte{
		"zarr.json":        []byte(`{"zarr_format":3,"node_type":"group"}`),
		"broken/zarr.json": []byte(`{`),
		"t/zarr.json": []byte(`{"zarr_format":3,"node_type":"array","shape":[6,4],"data_type":"uint8","fill_value":0,
			"chunk_grid":{"name":"regular","configuration":{"chunk_shape":[2,4]}},"chunk_key_encoding":{"name":"default"},
			"dimension_names":["time","x"],"codecs":[{"name":"bytes"}]}`),
	})
	report, err := info.Gather(t.Context(), "test", root)
	testenv.Check(t, err)
	var text strings.Builder
	testenv.Check(t, report.Print(&text))

	const want = `/        v3 group
/broken  invalid
/t       v3 array  uint8 (time=6, x=4)  chunks (2, 4)  codecs bytes
`
	if text.String() != want {
		t.Errorf("got:\n%swant:\n%s", &text, want)
	}
}

func TestSourceWithoutZarrGetsAWarning(t *testing.T) {
	report, err := info.Gather(t.Context(), "photos", memory.New(map[string][]byte{"a.jpg": nil}))
	testenv.Check(t, err)
	if len(report.Warnings) != 1 || !strings.Contains(report.Warnings[0], "no Zarr array or group in photos") {
		t.Errorf("the warnings are %q", report.Warnings)
	}
}

package describe_test

import (
	"log/slog"
	"maps"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/view/describe"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func TestAttributesOfAnArray(t *testing.T) {
	array := testenv.Must(meta.ParseV2Array(
		[]byte(`{"zarr_format": 2, "shape": [4, 6], "chunks": [2, 3], "dtype": "|u1"}`), []byte(`{ "units": "K" }`)))
	want := map[string]string{
		"zarr.node_type": "array", "zarr.format": "2", "zarr.attributes": `{"units":"K"}`,
		"zarr.shape": "[4,6]", "zarr.chunks": "[2,3]", "zarr.dtype": "uint8",
	}
	if got := describe.Attributes(meta.Node{Array: array}); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := describe.Attributes(meta.Node{}); got != nil {
		t.Errorf("a plain directory has %q", got)
	}
}

func TestANoteIsLoggedOnceForEachPath(t *testing.T) {
	var text strings.Builder
	log := describe.NewLog(slog.New(slog.NewTextHandler(&text, nil)))
	for _, path := range []string{"a", "b", "a"} {
		log.Note(path, "unknown codec")
	}
	if strings.Count(text.String(), "unknown codec") != 2 {
		t.Errorf("the log is\n%s", &text)
	}
}

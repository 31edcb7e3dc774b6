package plain

import (
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// newArray returns an array whose values are never read.
func newArray(t *testing.T, name, dtype string, dimensions []string, shape ...int64) *filemap.Array {
	c := cache.New(cache.Options{Size: 1 << 20})
	t.Cleanup(func() { c.Close() })
	metadata := &meta.Array{Format: 3, Shape: shape, Type: testenv.Must(meta.ParseType(dtype)), DimensionNames: dimensions}
	metadata.Fill = make([]byte, metadata.Type.Size)
	return &filemap.Array{Name: name, Array: testenv.Must(virtual.Static(metadata, engine.Options{Cache: c}, engine.Values{}))}
}

func TestHeadersDescribeTheLayout(t *testing.T) {
	for _, c := range []struct {
		array      *filemap.Array
		envi, nrrd string // a part of the header, or of the error
	}{
		{newArray(t, "a", "uint16", nil, 2, 3, 4), "samples = 4\nlines = 3\nbands = 2\n", "type: uint16\ndimension: 3\nsizes: 4 3 2\n"},
		{newArray(t, "a", "bool", []string{"y\n", `"x"`}, 3, 4), "data type = 1\n", `labels: "\"x\"" "y "`},
		{newArray(t, "a", "complex64", nil, 3, 4), "data type = 6\n", "type: float\ndimension: 3\nsizes: 2 4 3\n"},
		{newArray(t, "a", "float64", nil), "does not apply", "type: double\ndimension: 1\nsizes: 1\n"},
		{newArray(t, "a", "float16", nil, 3, 4), "ENVI has no type for float16", "NRRD has no type for float16"},
		{newArray(t, "a%03d", "int32", nil, 3, 4), "bands = 1\n", "cannot refer to a data file of that name"},
		{newArray(t, "a", "str", nil, 3, 4), "does not apply", "does not apply"},
	} {
		check := func(write func(*filemap.Array) (string, error), want string) {
			got, err := write(c.array)
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, want) {
				t.Errorf("%s %v: %q lacks %q", c.array.Type(), c.array.Shape(), got, want)
			}
		}
		check(enviHeader, c.envi)
		check(nrrdHeader, c.nrrd)
	}
}

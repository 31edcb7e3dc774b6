package cf_test

import (
	"testing"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func TestSameMeaning(t *testing.T) {
	with := func(attributes string) *meta.Array {
		const zarray = `{"zarr_format": 2, "shape": [4], "chunks": [2], "dtype": "<i2", "fill_value": null}`
		return testenv.Must(meta.ParseV2Array([]byte(zarray), []byte(attributes)))
	}
	for attributes, want := range map[string]bool{
		`{"title": "new"}`: true, `{"scale_factor": 1.0}`: true,
		`{"units": "K"}`: false, `{"calendar": "noleap"}`: false, `{"scale_factor": 2}`: false, `{"add_offset": 1}`: false,
		`{"_FillValue": 5}`: false, `{"missing_value": 5}`: false, `{"nodata": 5}`: false, `{"_Unsigned": "true"}`: false,
	} {
		if got := cf.SameMeaning(with(`{}`), with(attributes)); got != want {
			t.Errorf("%s: %t, want %t", attributes, got, want)
		}
	}
}

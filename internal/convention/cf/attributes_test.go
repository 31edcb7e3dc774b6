package cf_test

import (
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func object(t *testing.T, text string) meta.Object {
	t.Helper()
	o, err := meta.ParseObject([]byte(text))
	testenv.Check(t, err)
	return o
}

func TestAttributesHaveNCZarrTypesAndNoBookkeeping(t *testing.T) {
	for _, key := range []string{"_nczarr_attr", "_NCZARR_ATTR"} {
		got := cf.Attributes(object(t, `{"b":1,"_ARRAY_DIMENSIONS":[],"a":2,"`+key+`":{"types":{"a":"<i2"}}}`))
		if len(got) != 2 || got[0].Name != "b" || got[0].Type.Kind != meta.Unknown || got[1].Type.String() != "int16" {
			t.Errorf("%s: got %+v", key, got)
		}
	}
}

func TestDimensions(t *testing.T) {
	for _, c := range []struct {
		attributes, extra string
		want              []string
	}{
		{`{}`, ``, []string{""}},
		{`{"_ARRAY_DIMENSIONS":["x"]}`, ``, []string{"x"}},
		{`{}`, `,"_NCZARR_ARRAY":{"dimrefs":["/g/y"],"storage":"chunked"}`, []string{"y"}},
		{`{"_ARRAY_DIMENSIONS":[]}`, `,"_NCZARR_ARRAY":{"dimrefs":[],"storage":"scalar"}`, nil},
		{`{"_ARRAY_DIMENSIONS":["_scalar_"],"_nczarr_array":{"scalar":1}}`, ``, nil},
	} {
		if got := cf.Dimensions(parse(t, 2, "<i2", "0", c.attributes, c.extra)); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestReferences(t *testing.T) {
	got := cf.References(object(t, `{"coordinates":"a  b","units":"m","cell_measures":"area: c","grid_mapping":"d: e","bounds":1}`))
	if want := []string{"a", "b", "c", "d", "e"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

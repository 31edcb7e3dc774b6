package layout_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func TestFormatIsTheInverseOfParse(t *testing.T) {
	const text = `zarrfs: 1
base:
  base: ./~/base.zarr
  array_shards:
    v:
      dims: 2
      shardedstore:
        "0.10": v/0.10.zarr
mounts:
  "0": /data/0.zarr
  'a: #b/数': s3://bucket/a b.zip
array_shards:
  w: {dims: 1, path: 'https://example.org/a%20b/c%20{index}.zarr'}
`
	l, err := layout.Parse("/here/l.yaml", []byte(text))
	testenv.Check(t, err)
	if got, err := l.Format("/here/l.yaml", false); string(got) != text {
		t.Errorf("%s%v", got, err)
	}
	asJSON, err := l.Format("", true)
	testenv.Check(t, err)
	l, err = layout.Parse("/elsewhere/l.json", asJSON)
	testenv.Check(t, err)
	if got, err := l.Format("/here/l.yaml", false); string(got) != text {
		t.Errorf("%s%v", got, err)
	}
}

func TestNumbersOfYAMLSurviveAsJSON(t *testing.T) {
	const numbers = "[.nan, -.inf, .5, 2., +1.5]"
	l, err := layout.Parse("/l.yaml", []byte("zarrfs: 1\narrays: {v: {values: "+numbers+"}}\nattrs: {v: {a: "+numbers+", b: True}}"))
	testenv.Check(t, err)
	again, err := layout.Parse("/l.json", testenv.Must(l.Format("", true)))
	testenv.Check(t, err)
	if got := string(meta.Marshal(again.Attrs[0].Changes)); got != `{"a":[NaN,-Infinity,0.5,2.0,1.5],"b":true}` {
		t.Errorf("the attributes are %s", got)
	}
	if got, want := again.Arrays[0].Values, l.Arrays[0].Values; !reflect.DeepEqual(got, want) {
		t.Errorf("the values are %v, want %v", got, want)
	}
}

func TestFormatKeepsSecrets(t *testing.T) {
	l, err := layout.Parse("https://me:secret@example.org/l.yaml?secret", []byte("zarrfs: 1\nbase: b\narray_shards: {v: {dims: 1, path: '{index}'}}"))
	testenv.Check(t, err)
	if got, err := l.Format("", false); err != nil || strings.Contains(string(got), "secret") {
		t.Errorf("%s%v", got, err)
	}
}

package layout_test

import (
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/source/layout"
	"github.com/zarrfs/zarrfs/internal/testenv"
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

func TestFormatKeepsSecrets(t *testing.T) {
	l, err := layout.Parse("https://me:secret@example.org/l.yaml?secret", []byte("zarrfs: 1\nbase: b\narray_shards: {v: {dims: 1, path: '{index}'}}"))
	testenv.Check(t, err)
	if got, err := l.Format("", false); err != nil || strings.Contains(string(got), "secret") {
		t.Errorf("%s%v", got, err)
	}
}

package codec

import (
	"bytes"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// decodeStrings decodes a chunk of 2 by 2 strings, and joins them with commas.
func decodeStrings(filter, chunk string) (string, error) {
	array, err := meta.ParseV2Array([]byte(`{"zarr_format": 2, "shape": [2, 2], "chunks": [2, 2], "dtype": "|O", "filters": [`+filter+`]}`), nil)
	if err != nil {
		return "", err
	}
	chain, err := NewChain(Spec{Format: 2, Codecs: array.Codecs, Type: array.Type, Shape: array.Chunks})
	if err != nil {
		return "", err
	}
	elements, err := chain.DecodeElements([]byte(chunk))
	return string(bytes.Join(elements, []byte(","))), err
}

func TestJSONStrings(t *testing.T) {
	const filter = `{"id": "json2", "encoding": "utf-8"}`
	for chunk, want := range map[string]string{
		`[["a","\u00e9"],["|O",null],"|O",[2,2]]`: "a,é,|O,",
		`["a","b","c",0,"|O",[4]]`:                "a,b,c,0",
	} {
		if got, err := decodeStrings(filter, chunk); got != want || err != nil {
			t.Errorf("%s gave %q, %v", chunk, got, err)
		}
	}
	for _, chunk := range []string{
		`["a","b","c","|O",[3]]`, `["a","b","c","d","e","|O",[5]]`, `[["a","b"],["c",1.5],"|O",[2,2]]`, `[["a","b"],"c","d","|O",[4]]`,
		`[["a"],["b"],["c"],["d"],"|O",[4]]`, `["a","b","c","d","|O",[4]`, `["a","b","c","d","|O",[4],1]`, `{}`,
	} {
		if got, err := decodeStrings(filter, chunk); err == nil {
			t.Errorf("%s gave %q", chunk, got)
		}
	}
}

func TestHDFStrings(t *testing.T) {
	id := func(text string) string { return text + string(make([]byte, 16-len(text))) }
	chunk := id("\x01\x00\x02") + id("\x02") + id("\x02") + id("\x01\x00\x02")
	for idMap, want := range map[string]string{`{"\u0001\u0000\u0002": "a", "\u0002": "b"}`: "a,b,b,a", `"x"`: "x,x,x,x", `null`: ",,,"} {
		if got, err := decodeStrings(`{"id": "fill_hdf_strings", "dtype": "S16", "id_map": `+idMap+`}`, chunk); got != want || err != nil {
			t.Errorf("%s gave %q, %v", idMap, got, err)
		}
	}
	_, err := decodeStrings(`{"id": "fill_hdf_strings", "dtype": "S16", "id_map": {"\u0002": "b"}}`, chunk)
	testenv.WantFailure(t, err, "no string for the id")
}

func FuzzJSONStrings(f *testing.F) {
	f.Add(`[["a","b"],["c",null],"|O",[2,2]]`)
	f.Fuzz(func(_ *testing.T, chunk string) { _, _ = decodeStrings(`{"id": "json2"}`, chunk) })
}

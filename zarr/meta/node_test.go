package meta_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	v3Array = `{"zarr_format": 3, "node_type": "array", "shape": [5, 4], "data_type": "int16", "fill_value": 1,
		"chunk_grid": {"name": "regular", "configuration": {"chunk_shape": [2, 2]}},
		"chunk_key_encoding": "default", "codecs": [{"name": "bytes", "configuration": {"endian": "big"}}, "crc32c"]}`
	v2Array = `{"zarr_format": 2, "shape": [5, 4], "chunks": [2, 2], "dtype": ">i2", "fill_value": null,
		"order": "F", "filters": [{"id": "shuffle", "elementsize": 2}], "compressor": {"id": "zlib", "level": 1}}`
)

// parseEdited parses a document after setting the given members.
func parseEdited(document, members string) (*meta.Array, error) {
	object := parse(document)
	for key, value := range parse("{" + members + "}").All() {
		object.Set(key, value)
	}
	if document == v2Array {
		return meta.ParseV2Array(object.JSON(), nil)
	}
	node, err := meta.ParseV3(object.JSON())
	return node.Array, err
}

func TestInvalidArrays(t *testing.T) {
	ones := "[1" + strings.Repeat(",1", meta.MaxRank) + "]"
	for _, c := range [][3]string{
		{v3Array, `"zarr_format": 4`, `"zarr_format" is 4`},
		{v3Array, `"node_type": "table"`, `"table"`},
		{v3Array, `"shape": [5]`, "has 1 dimensions"},
		{v3Array, `"shape": [5, -4]`, "negative"},
		{v3Array, `"shape": [5, 4.5]`, `"shape"`},
		{v3Array, `"shape": [5, null]`, `"shape"`},
		{v3Array, `"shape": [4294967296, 4294967296]`, "8 EiB"},
		{v3Array, `"shape": [0, 9223372036854775807]`, "8 EiB"},
		{v3Array, `"chunk_grid": {"name": "rectilinear"}`, `chunk grid "rectilinear"`},
		{v3Array, `"chunk_key_encoding": {"name": "fanout"}`, `"fanout"`},
		{v3Array, `"chunk_key_encoding": {"name": "v2", "configuration": {"separator": "-"}}`, `separator is "-"`},
		{v3Array, `"storage_transformers": [{"name": "manifest"}]`, "manifest"},
		{v3Array, `"extra": {"must_understand": true}`, `unknown field "extra"`},
		{v3Array, `"extra": 1`, `unknown field "extra"`},
		{v3Array, `"dimension_names": ["x"]`, "1 names for 2"},
		{v3Array, `"codecs": [{"configuration": {}}]`, `codec 1: "name" is missing`},
		{v2Array, `"chunks": [2, 0]`, "below 1"},
		{v2Array, `"shape": ` + ones + `, "chunks": ` + ones, "limit of 32"},
		{v2Array, `"order": "Z"`, `"Z"`},
		{v2Array, `"compressor": "zlib"`, "want an object"},
		{v2Array, `"filters": [{}]`, `"id" is missing`},
	} {
		_, err := parseEdited(c[0], c[1])
		checkError(t, err, c[2])
	}
}

func TestUnsupportedArraysStillParse(t *testing.T) {
	for _, c := range [][3]string{
		{v3Array, `"data_type": "complex_bfloat16"`, "complex_bfloat16"},
		{v3Array, `"fill_value": "many"`, "many"},
		{v2Array, `"dtype": "|O", "filters": [{"id": "pickle"}]`, "pickle"},
	} {
		array := testenv.Must(parseEdited(c[0], c[1]))
		checkError(t, array.Unsupported, c[2])
		if !slices.Equal(array.Chunks, []int64{2, 2}) || len(array.Codecs) < 2 {
			t.Errorf("%s: got %+v", c[1], array)
		}
		_, err := meta.Node{Array: array}.Documents()
		checkError(t, err, c[2])
	}
}

func TestDimensionNames(t *testing.T) {
	for members, want := range map[string][]string{
		`"dimension_names": [null, "x"], "attributes": {"_ARRAY_DIMENSIONS": ["a", "b"]}`: {"", "x"},
		`"attributes": {"_ARRAY_DIMENSIONS": ["a", "b"]}`:                                 {"a", "b"},
		`"attributes": {"_ARRAY_DIMENSIONS": ["a"]}`:                                      nil,
		`"attributes": null, "extra": {"must_understand": false}`:                         nil,
	} {
		if got := testenv.Must(parseEdited(v3Array, members)).DimensionNames; !slices.Equal(got, want) {
			t.Errorf("%s: got %q", members, got)
		}
	}
}

func TestV2CodecsAreRecovered(t *testing.T) {
	for _, members := range []string{``, `"order": "C"`, `"compressor": null`, `"filters": null`, `"filters": null, "compressor": null`} {
		array := testenv.Must(parseEdited(v2Array, members))
		written := parse(string(testenv.Must(meta.Node{Array: array}.Documents())[meta.V2ArrayKey]))
		for key := range array.Document.All() {
			if got, want := meta.Marshal(written.Value(key)), meta.Marshal(array.Document.Value(key)); string(got) != string(want) {
				t.Errorf("%s: %s became %s, from %s", members, key, got, want)
			}
		}
	}
}

func TestPackedRecordFillFollowsTheBytesCodec(t *testing.T) {
	array := testenv.Must(parseEdited(v3Array, `"data_type": {"name": "structured", "configuration": {"fields": [["x", "int16"]]}}, "fill_value": "AAE="`))
	if !slices.Equal(array.Fill, []byte{1, 0}) {
		t.Errorf("got %x", array.Fill)
	}
}

const (
	v2Consolidated = `{"zarr_consolidated_format": 1, "metadata": {".zgroup": {"zarr_format": 2},
		"g/.zgroup": {"zarr_format": 2}, "g/a/.zattrs": {"k": NaN}, "g/a/.zarray": ` + v2Array + `, "bad/.zarray": {}}}`
	v3Consolidated = `{"zarr_format": 3, "node_type": "group", "consolidated_metadata": {"kind": "inline", "metadata": {
		"bad": {}, "g": {"zarr_format": 3, "node_type": "group",
		"consolidated_metadata": {"kind": "inline", "metadata": {"a": ` + v3Array + `}}}}}}`
)

func parseConsolidated(key string, text []byte) map[string]meta.Entry {
	if key == meta.V3Key {
		return testenv.Must(testenv.Must(meta.ParseV3(text)).Group.Consolidated())
	}
	return testenv.Must(meta.ParseV2Consolidated(text))
}

func TestConsolidated(t *testing.T) {
	for key, text := range map[string]string{meta.V2ConsolidatedKey: v2Consolidated, meta.V3Key: v3Consolidated} {
		entries := parseConsolidated(key, []byte(text))
		if got := slices.Sorted(maps.Keys(entries)); !slices.Equal(got, []string{"", "bad", "g", "g/a"}) {
			t.Fatalf("%s lists %q", key, got)
		}
		checkError(t, entries["bad"].Err, "zarr_format")
		gotKey, document, err := meta.Consolidate(map[string]meta.Node{"": entries[""].Node, "g": entries["g"].Node, "g/a": entries["g/a"].Node})
		if gotKey != key || err != nil {
			t.Fatalf("got %s, %v; want %s", gotKey, err, key)
		}
		if diff := diffArrays(entries["g/a"].Array, parseConsolidated(key, document)["g/a"].Array); diff != "" {
			t.Error(diff)
		}
	}
}

// FuzzDocuments checks that whatever parses and can be written reads back.
func FuzzDocuments(f *testing.F) {
	for _, seed := range []string{v2Array, v3Array, v2Consolidated, v3Consolidated} {
		f.Add([]byte(seed))
	}
	f.Add(testenv.Must(parseEdited(v3Array, rectilinear("[5, 4]", "[[[1, 2], 4], 3]")+`, "data_type": "float8_e5m2"`)).Document.JSON())
	f.Fuzz(func(t *testing.T, text []byte) {
		entries, _ := meta.ParseV2Consolidated(text)
		node, _ := meta.ParseV3(text)
		if node.Group != nil {
			entries, _ = node.Group.Consolidated()
		}
		v2, _ := meta.ParseV2Array(text, nil)
		for _, entry := range append(slices.Collect(maps.Values(entries)), meta.Entry{Node: node}, meta.Entry{Node: meta.Node{Array: v2}}) {
			if entry.Array == nil || entry.Array.Type.Size > 1000 {
				continue
			}
			documents, err := entry.Documents()
			if err != nil {
				continue
			}
			again, err := parseArray(func(key string) []byte { return documents[key] })
			if err != nil || again.Unsupported != nil || !slices.Equal(again.Shape, entry.Array.Shape) {
				t.Errorf("%s does not read back: %v", documents, err)
			}
		}
	})
}

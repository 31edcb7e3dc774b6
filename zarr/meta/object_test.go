package meta_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func parse(text string) meta.Object { return testenv.Must(meta.ParseObject([]byte(text))) }

func checkError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got the error %v, want %q", err, want)
	}
}

func TestEditingLeavesTheRestAlone(t *testing.T) {
	original := parse("\ufeff" + `{"z": [NaN,-Infinity, {}, []], "gone": 1,` + "\r\n" +
		`"big": 18446744073709551617, "a": 1, "f": 1.0, "s": "NaN \" <\/é>", "a": 2}` + "\r\n")
	edited := original.Clone()
	edited.Delete("gone")
	edited.Set("big", edited.Value("big"))
	edited.Set("new", map[string]any{"y": []float64{2, math.Inf(1), 1e-7}, "x": "<&>"})
	want := `{
  "z": [
    NaN,
    -Infinity,
    {},
    []
  ],
  "big": 18446744073709551617,
  "a": 2,
  "f": 1.0,
  "s": "NaN \" <\/é>",
  "new": {
    "x": "<&>",
    "y": [
      2.0,
      Infinity,
      1e-07
    ]
  }
}
`
	if diff := cmp.Diff(want, string(edited.JSON())); diff != "" {
		t.Error(diff)
	}
	if !original.Has("gone") || original.Has("new") {
		t.Error("editing a clone changed the original")
	}
}

func TestValues(t *testing.T) {
	object := parse(`{"list": [1, 1.0, -Infinity, "\u00e9", null, true, {"k": NaN}], "nan": NaN, "null": null}`)
	want := []any{json.Number("1"), json.Number("1.0"), json.Number("-Infinity"), "é", nil, true, parse(`{"k": NaN}`)}
	if diff := cmp.Diff(want, object.Value("list")); diff != "" {
		t.Error(diff)
	}
	number := 7.0
	if err := object.Decode("null", &number); err != nil || number != 7 {
		t.Errorf("null gave %v, %v", number, err)
	}
	if err := object.Decode("nan", &number); err != nil || !math.IsNaN(number) {
		t.Errorf("NaN gave %v, %v", number, err)
	}
	checkError(t, object.Decode("nan", new(int)), `"nan": found NaN`)
	checkError(t, object.Require("null", &number), `"null" is missing`)
	if got := testenv.Must(json.Marshal(parse(`{"a": [NaN, "NaN"]}`))); string(got) != `{"a":["NaN","NaN"]}` {
		t.Errorf("encoding/json gave %s", got)
	}
}

func TestBadJSON(t *testing.T) {
	for text, want := range map[string]string{
		"":                                     "invalid JSON",
		"{\n\"a\": nan}":                       "line 2",
		`{"a": 1NaN}`:                          "invalid JSON",
		`{"a": -NaN}`:                          "invalid JSON",
		`{NaN: 1}`:                             "invalid JSON",
		`{"a": 1} {}`:                          "invalid JSON",
		`{"a": "unfinished`:                    "invalid JSON",
		`[1]`:                                  "want an object",
		strings.Repeat("[", meta.MaxNesting+1): "nests deeper",
	} {
		_, err := meta.ParseObject([]byte(text))
		checkError(t, err, want)
	}
	_, err := meta.ParseObject(make([]byte, meta.MaxDocumentSize+1))
	checkError(t, err, "limit of 256 MiB")
}

func TestTextThatIsNotUTF8IsRefused(t *testing.T) {
	for _, latin1 := range []string{"{\n\"\xe9\": 1, \"\xe8\": 2}", "{\n\"units\": [\"\xb0C\"]}"} {
		_, err := meta.ParseObject([]byte(latin1))
		checkError(t, err, "line 2 is not UTF-8")
	}
}

func TestNamesWithLoneSurrogatesStayApart(t *testing.T) {
	object := parse(`{"caf\udce9": 0, "caf\uDCE8": 1, "caf\ufffd": 2, "\ud83d\ud83d\ude00\\udce9": 3}`)
	want := []string{`caf\udce9`, `caf\uDCE8`, "caf\ufffd", `\ud83d😀\udce9`}
	for _, o := range []meta.Object{object, parse(string(object.JSON()))} {
		for i, name := range want {
			if value, _ := o.Get(name); o.Len() != len(want) || string(value) != fmt.Sprint(i) {
				t.Errorf("%q is not %d in %s", name, i, o.JSON())
			}
		}
	}
}

func FuzzObject(f *testing.F) {
	f.Add([]byte(`{"a": [1e3, NaN, {"b\"": "\\"}, []], "é": -Infinity}`))
	f.Add([]byte(`{"\udce9": 1, "\udce8": 2}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		object, err := meta.ParseObject(text)
		if err != nil {
			return
		}
		var strict map[string]json.RawMessage
		_ = json.Unmarshal(text, &strict) // which leaves it nil for Python's words
		for key := range strict {
			if strings.ContainsRune(key, utf8.RuneError) && bytes.Contains(bytes.ToLower(text), []byte(`\ud`)) {
				strict = nil // encoding/json may have merged names with lone surrogates
			}
		}
		if strict != nil && len(strict) != object.Len() {
			t.Errorf("found %d keys, encoding/json %d", object.Len(), len(strict))
		}
		for key, value := range object.All() {
			if strict != nil && !bytes.Equal(strict[key], value) {
				t.Errorf("%q is %s, for encoding/json %s", key, value, strict[key])
			}
			meta.Marshal(object.Value(key))
		}
		if again, err := meta.ParseObject(object.JSON()); err != nil || !again.Equal(object) {
			t.Errorf("%s does not read back: %v", object.JSON(), err)
		}
	})
}

func BenchmarkConsolidated(b *testing.B) {
	var listed meta.Object
	for i := range 10_000 {
		listed.Set(fmt.Sprint("group/array", i, "/.zarray"), parse(v2Array))
	}
	document := fmt.Appendf(nil, `{"zarr_consolidated_format": 1, "metadata": %s}`, listed.JSON())
	b.SetBytes(int64(len(document)))
	b.ReportAllocs()
	for b.Loop() {
		testenv.Must(meta.ParseV2Consolidated(document))
	}
}

func TestLargeObjectKeepsOrderThroughChanges(t *testing.T) {
	var object meta.Object
	for i := range 48 {
		object.Set(strconv.Itoa(i), i)
	}
	clone := object.Clone()
	for key := range object.All() {
		if i, _ := strconv.Atoi(key); i%12 != 0 {
			object.Delete(key)
		}
	}
	object.Set("12", "again")
	if got, want := string(meta.Marshal(object)), `{"0":0,"12":"again","24":24,"36":36}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if got, _ := clone.Get("47"); clone.Len() != 48 || string(got) != "47" {
		t.Errorf("the clone has %d keys, and %s at the last", clone.Len(), got)
	}
}

func TestIndentingCannotMultiplyADocument(t *testing.T) {
	text := `{"a":` + strings.Repeat("[", 100) + strings.Repeat("1,", 100_000) + "1" + strings.Repeat("]", 100) + "}"
	object, err := meta.ParseObject([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	if got := object.JSON(); string(got) != text+"\n" {
		t.Errorf("%d bytes became %d", len(text), len(got))
	}
}

func TestTooManyKeysAreRefused(t *testing.T) {
	_, err := meta.ParseObject([]byte("{" + strings.Repeat(`"":1,`, meta.MaxKeys) + `"":1}`))
	if err == nil || !strings.Contains(err.Error(), "more keys than the limit") {
		t.Errorf("got %v", err)
	}
}

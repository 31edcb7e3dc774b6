package meta_test

import (
	"bytes"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const nestedRecord = `[["é", ">i2", [2]], ["b", [["c", ">c8"], ["d", "|S1"]]], ["e", "<u2"]]`

// typeOf parses a name, or the JSON of a v2 record.
func typeOf(text string) meta.DataType {
	if text[0] == '[' {
		return testenv.Must(meta.ParseV2Type([]byte(text)))
	}
	return testenv.Must(meta.ParseType(text))
}

func TestTypeNames(t *testing.T) {
	for spelling, want := range map[string][2]string{
		">i1":            {"int8", "'|i1'"},
		"u2":             {"uint16", "'<u2'"},
		"|b1":            {"bool", "'|b1'"},
		">c16":           {"complex128", "'>c16'"},
		">U3":            {"U3", "'>U3'"},
		"<M8[1μs]":       {"datetime64[us]", "'<M8[us]'"},
		"timedelta64":    {"timedelta64", "'<m8'"},
		"datetime64[5m]": {"datetime64[5m]", "'<M8[5m]'"},
		nestedRecord:     {"V15", `[("\u00e9", '>i2', (2,)), ("b", [("c", '>c8'), ("d", '|S1')]), ("e", '<u2')]`},
	} {
		if got := typeOf(spelling); got.String() != want[0] || got.Descr() != want[1] {
			t.Errorf("%s: got %s and %s, want %s", spelling, got, got.Descr(), want)
		}
	}
	for _, text := range []string{`"<f16"`, `"<i3"`, `"|S0"`, `"<i4[s]"`, `"<M8[weeks]"`, `"|O"`, `"<U999999999"`, `7`, `[]`,
		`[["a", "<i4"], ["a", "<i4"]]`, `[["a", "str"]]`, `[["a", "<i8", [4294967296, 4294967296]]]`, `[["a"]]`} {
		if got, err := meta.ParseV2Type([]byte(text)); err == nil || got.Kind != meta.Unknown {
			t.Errorf("%s passed as %s", text, got)
		}
	}
}

func TestV3Types(t *testing.T) {
	for text, want := range map[string]string{
		`"r24"`:               "V3",
		`{"name": "float16"}`: "float16",
		`"bytes"`:             "bytes",
		`{"name": "numpy.timedelta64", "configuration": {"unit": "generic", "scale_factor": 1}}`:  "timedelta64",
		`{"name": "structured", "configuration": {"fields": [["x", "int8"], ["y", "float32"]]}}`:  `[["x", "|i1"], ["y", "<f4"]]`,
		`{"name": "struct", "configuration": {"fields": [{"name": "x", "data_type": "uint16"}]}}`: `[["x", "<u2"]]`,
	} {
		if got, err := meta.ParseV3Type([]byte(text)); err != nil || !got.Equal(typeOf(want)) {
			t.Errorf("%s: got %s, %v", text, got.Descr(), err)
		}
	}
	for _, name := range []string{"complex_bfloat16", "r12", "r-8", "<f4", "int128", "fixed_length_utf32"} {
		_, err := meta.ParseV3Type(meta.Marshal(name))
		checkError(t, err, name)
	}
}

func TestSwap(t *testing.T) {
	for spelling, want := range map[string]string{
		"<u4": "abcdefghijkl", ">u2": "badcfehgjilk", ">U3": "dcbahgfelkji", ">f8": "hgfedcba",
		">c8": "dcbahgfe", ">c16": "hgfedcbaponmlkji", nestedRecord: "badchgfelkjimno",
	} {
		data := bytes.Repeat([]byte("abcdefghijklmnop")[:len(want)], 3)
		typeOf(spelling).Swap(data)
		if string(data) != strings.Repeat(want, 3) {
			t.Errorf("%s: got %s", spelling, data)
		}
		if typeOf(spelling).Little().NeedsSwap() {
			t.Errorf("%s: Little is not", spelling)
		}
	}
}

// scalars lists a type, a value, its bytes or "bad", and how v3 spells it if
// that differs.
func scalars() [][4]string {
	return [][4]string{
		{"bool", "true", "01"}, {"bool", "1", "01", "true"}, {"bool", "2", "bad"},
		{">i2", "-2", "feff"}, {"int16", "1e3", "e803", "1000"}, {"int16", `"7"`, "0700", "7"},
		{"uint8", "-0.0", "00", "0"}, {"int8", "128", "bad"}, {"uint8", "-1", "bad"}, {"int32", "1.5", "bad"},
		{"int32", `"NaN"`, "bad"}, {"int64", `"NaT"`, "bad"},
		{"uint64", "18446744073709551615", "ffffffffffffffff"},
		{"int64", "9007199254740993", "0100000000002000"},
		{"<M8[s]", `"NaT"`, "0000000000000080", "-9223372036854775808"},
		{"float16", `"NaN"`, "007e"}, {"float32", `NaN`, "0000c07f", `"NaN"`}, {"float64", `"NaN"`, "000000000000f87f"},
		{"float32", `"0x7f800123"`, "2301807f"}, {"float32", `"0x7fc0"`, "bad"}, {"float32", `""`, "bad"},
		{"float32", "-0.0", "00000080"}, {"float32", "1e39", "0000807f", `"Infinity"`}, {"float16", `"-Infinity"`, "00fc"},
		{"float32", "0.1", "cdcccc3d", "0.10000000149011612"},
		{"float16", "1.00048828125000022", "013c", "1.0009765625"}, // just above a tie
		{"complex64", `[1.0,"NaN"]`, "0000803f0000c07f"}, {"complex64", "1", "0000803f00000000", "[1.0,0.0]"},
		{"complex64", "[1]", "bad"},
		{"S3", `"YQ=="`, "610000"}, {"S1", `"YWI="`, "bad"}, {"S1", `"*"`, "bad"}, {"V2", "[1, 255]", "01ff", `"Af8="`},
		{">U2", `"😀"`, "00f6010000000000"}, {"U1", `"ab"`, "bad"}, {"U1", "null", "00000000", `""`},
		{"str", `"é"`, "c3a9"}, {"str", "null", "", `""`}, {"str", "0", "30", `"0"`}, {"bytes", "[97]", "61", `"YQ=="`},
		{`[["a", ">u2"], ["b", "|i1"]]`, `"AAH/"`, "0100ff", `{"a":1,"b":-1}`},
		{`[["a", ">u2"], ["b", "|i1"]]`, `{"a": 1}`, "bad"},
	}
}

func TestScalars(t *testing.T) {
	for _, c := range scalars() {
		element, err := typeOf(c[0]).ParseScalar([]byte(c[1]))
		got := hex.EncodeToString(element)
		if err != nil {
			got = "bad"
		}
		if c[3] == "" {
			c[3] = c[1]
		}
		if got != c[2] {
			t.Errorf("%s %s: got %s, want %s", c[0], c[1], got, c[2])
		} else if text := typeOf(c[0]).FormatScalar(element, 3); err == nil && string(text) != c[3] {
			t.Errorf("%s %s: written as %s, want %s", c[0], c[1], text, c[3])
		}
	}
	if got := typeOf("float32").FormatScalar([]byte{1, 0, 0xc0, 0xff}, 2); string(got) != `"NaN"` {
		t.Errorf("v2 has no hexadecimal fill values, but got %s", got)
	}
}

func FuzzScalar(f *testing.F) {
	for _, c := range scalars() {
		f.Add([]byte(typeOf(c[0]).V2()), []byte(c[1]))
	}
	f.Fuzz(func(t *testing.T, dtype, text []byte) {
		dataType, err := meta.ParseV2Type(dtype)
		if err != nil || dataType.Size > 1000 {
			return
		}
		element, err := dataType.ParseScalar(text)
		if err != nil {
			return
		}
		if !dataType.Variable() && len(element) != dataType.Size {
			t.Fatalf("got %d bytes for %s", len(element), dataType)
		}
		if _, err := dataType.ParseScalar(dataType.FormatScalar(element, 2)); err != nil {
			t.Error(err)
		}
	})
}

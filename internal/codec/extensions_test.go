package codec_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// pack turns the inside of a JSON list into little-endian elements.
func pack(dtype, values string) (data []byte, count int64) {
	var items []json.RawMessage
	testenv.Must(0, meta.Unmarshal([]byte("["+values+"]"), &items))
	for _, item := range items {
		data = append(data, testenv.Must(testenv.Must(meta.ParseType(dtype)).ParseScalar(item))...)
	}
	return data, int64(len(items))
}

// checkValues decodes stored values. If want is empty, that must fail.
func checkValues(t *testing.T, codecs, storedType, stored, dtype, want string) {
	t.Helper()
	data, count := pack(storedType, stored)
	spec := newSpec(3, dtype, codecs+","+little, count)
	if want != "" {
		values, _ := pack(dtype, want)
		checkDecodes(t, spec, data, values)
	} else if _, err := decodeElements(testenv.Must(codec.NewChain(spec)), spec.Type, data); err == nil {
		t.Errorf("%s: %s %s passed as %s", codecs, storedType, stored, dtype)
	}
}

func TestCastValue(t *testing.T) {
	const (
		halves         = "-2.5, -1.5, -0.5, 0.5, 1.5, 2.5, 2.7"
		ties           = "2049, -2049, 2051, 1e-9"
		clamp, wrap    = `, "out_of_range": "clamp"`, `, "out_of_range": "wrap"`
		away, toZero   = `, "rounding": "nearest-away"`, `, "rounding": "towards-zero"`
		up, down       = `, "rounding": "towards-positive"`, `, "rounding": "towards-negative"`
		smallestOfHalf = `"0x0001"`
	)
	for _, c := range [][5]string{
		{"float32", halves, "", "int8", "-2, -2, 0, 0, 2, 2, 3"},
		{"float32", halves, away, "int8", "-3, -2, -1, 1, 2, 3, 3"},
		{"float32", halves, toZero, "int8", "-2, -1, 0, 0, 1, 2, 2"},
		{"float32", halves, up, "int8", "-2, -1, 0, 1, 2, 3, 3"},
		{"float32", halves, down, "int8", "-3, -2, -1, 0, 1, 2, 2"},
		{"float64", ties, "", "float16", "2048, -2048, 2052, 0"},
		{"float64", ties, away, "float16", "2050, -2050, 2052, 0"},
		{"float64", ties, toZero, "float16", "2048, -2048, 2050, 0"},
		{"float64", ties, up, "float16", "2050, -2048, 2052, " + smallestOfHalf},
		{"float64", ties, down, "float16", "2048, -2050, 2050, 0"},
		{"float64", `NaN, -0.0, -Infinity, -1e-60`, "", "float32", `NaN, -0.0, -Infinity, -0.0`},
		{"float64", "1e39", "", "float32", ""},
		{"float64", "1e39, -1e39", clamp, "float32", "Infinity, -Infinity"},
		{"int32", "65519", "", "float16", "65504"},
		{"int32", "65520", "", "float16", ""},
		{"int64", "9007199254740993, -9007199254740993", up, "float64", "9007199254740994, -9007199254740992"},
		{"uint64", "18446744073709551615", toZero, "float32", `"0x5f7fffff"`},
		{"float64", "128.0", "", "int8", ""},
		{"float64", "128.0, -1e300", clamp, "int8", "127, -128"},
		{"float64", "9223372036854775808, -9223372036854775808", clamp, "int64", "9223372036854775807, -9223372036854775808"},
		{"float64", "-0.4, 255.4", "", "uint8", "0, 255"},
		{"float64", "NaN", clamp, "uint8", ""},
		{"float64", "Infinity", clamp, "uint8", ""},
		{"int32", "32768, 32769, -32769", wrap, "int16", "-32768, -32767, 32767"},
		{"int64", "-1", "", "uint64", ""},
		{"uint64", "18446744073709551615", "", "int8", ""},
		{"uint64", "18446744073709551615, 5", clamp, "int64", "9223372036854775807, 5"},
		{"int16", "-1, 256, 7", clamp, "uint8", "0, 255, 7"},
		{"uint8", "0, 1, 2", `, "scalar_map": {"decode": [[0, "NaN"], [2, -1], [2, -2]]}`, "float32", "NaN, 1, -1"},
		{"float32", `"0xffc00001", "+Infinity"`, `, "scalar_map": {"decode": [["NaN", 3], ["Infinity", 4]]}`, "int8", "3, 4"},
	} {
		checkValues(t, named("cast_value", fmt.Sprintf(`"data_type": %q%s`, c[0], c[2])), c[0], c[1], c[3], c[4])
	}
}

func TestScaleOffset(t *testing.T) {
	for _, c := range [][4]string{
		{"int8", ``, "-128, 127", "-128, 127"},
		{"int8", `"scale": -2, "offset": 5`, "-128, 6", "69, 2"},
		{"int8", `"scale": 2`, "3", ""},
		{"int8", `"offset": 1`, "127", ""},
		{"int64", `"scale": -1`, "-9223372036854775808", ""},
		{"int64", `"offset": -1`, "-9223372036854775808", ""},
		{"uint64", `"offset": 1`, "18446744073709551615", ""},
		{"uint16", `"offset": 1000`, "0, 255", "1000, 1255"},
	} {
		checkValues(t, named("scale_offset", c[1]), c[0], c[2], c[0], c[3])
	}
	// The specification's example of floats that are stored as bytes.
	checkValues(t, named("scale_offset", `"offset": -10, "scale": 0.1`)+","+
		named("cast_value", `"data_type": "uint8", "scalar_map": {"encode": [["NaN", 0]], "decode": [[0, "NaN"]]}`),
		"uint8", "0, 1, 255", "float64", "NaN, 0, 2540")
}

func TestPackBits(t *testing.T) {
	for _, c := range [][4]string{
		{"bool", ``, "\x0d\x01", "1, 0, 1, 1, 0, 0, 0, 0, 1"},
		{"bool", `"padding_encoding": "first_byte"`, "\x05\x06", "0, 1, 1"},
		{"uint16", `"last_bit": 11, "padding_encoding": "last_byte"`, "\x23\x61\x45\xff\x0f\x04", "291, 1110, 4095"},
		{"int16", `"first_bit": 4, "last_bit": 7`, "\x7f", "-16, 112"},
		{"int64", ``, "\xfe\xff\xff\xff\xff\xff\xff\xff", "-2"},
		{"complex64", `"first_bit": 16`, "\x80\x3f\x00\xc0", "[1, -2]"},
	} {
		want, count := pack(c[0], c[3])
		spec := newSpec(3, c[0], named("packbits", c[1]), count)
		checkDecodes(t, spec, []byte(c[2]), want)
		checkRefusesWrongLengths(t, spec, []byte(c[2]))
	}
}

// An absent inner chunk is the only place where a value passes through a cast in
// the direction of encoding.
func TestAbsentInnerChunksHoldTheEncodedFill(t *testing.T) {
	const rules = `"data_type": "int8", "out_of_range": "wrap", "scalar_map": {"encode": [["NaN", 9]], "decode": [[9, "NaN"]]}`
	spec := newSpec(3, "float32", named("scale_offset", `"scale": 2`)+","+named("cast_value", rules)+","+
		named("sharding_indexed", `"chunk_shape": [1], "codecs": ["bytes"], "index_codecs": [`+little+`]`), 2)
	index, _ := pack("int64", "-1, -1, 0, 1")
	for fill, read := range map[string]string{"NaN": "NaN", "-3.5": "-3.5", "64": "-64", "-64.5": "63.5", "1e30": "0"} {
		spec.Fill, _ = pack("float32", fill)
		want, _ := pack("float32", read+", 2.5")
		checkDecodes(t, spec, append([]byte{5}, index...), want)
	}
}

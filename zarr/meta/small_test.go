package meta_test

import (
	"fmt"
	"testing"

	"github.com/zarrfs/zarrfs/internal/testenv"
)

// The bits of "NaN" are those that the registry gives for each type.
func TestFillValuesOfSmallTypes(t *testing.T) {
	for _, c := range []struct{ dtype, fill, element, inV3, inV2 string }{
		{"bfloat16", `"NaN"`, "c07f", `"NaN"`, `"NaN"`},
		{"bfloat16", `"0xffc1"`, "c1ff", `"0xffc1"`, `"NaN"`},
		{"bfloat16", `-Infinity`, "80ff", `"-Infinity"`, `"-Infinity"`},
		{"bfloat16", `-9999`, "1cc6", `-9984.0`, `-9984.0`},
		{"bfloat16", `-0.0`, "0080", `-0.0`, `-0.0`},
		{"bfloat16", `1e999`, "807f", `"Infinity"`, `"Infinity"`},
		{"float8_e3m4", `"NaN"`, "78", `"NaN"`, `"NaN"`},
		{"float8_e4m3", `"NaN"`, "7c", `"NaN"`, `"NaN"`},
		{"float8_e4m3fn", `NaN`, "7f", `"NaN"`, `"NaN"`},
		{"float8_e4m3fn", `"0xff"`, "ff", `"0xff"`, `"NaN"`},
		{"float8_e4m3fnuz", `"NaN"`, "80", `"NaN"`, `"NaN"`},
		{"float8_e4m3b11fnuz", `-0.0`, "00", `0.0`, `0.0`},
		{"float8_e5m2", `"NaN"`, "7e", `"NaN"`, `"NaN"`},
		{"float8_e5m2fnuz", `"0x80"`, "80", `"NaN"`, `"NaN"`},
		{"float8_e8m0fnu", `"0xFF"`, "ff", `"NaN"`, `"NaN"`},
		{"float8_e8m0fnu", `1`, "7f", `1.0`, `1.0`},
		{"float6_e2m3fn", `"0xff"`, "3f", `-7.5`, `-7.5`},
		{"float6_e3m2fn", `28`, "1f", `28.0`, `28.0`},
		{"float4_e2m1fn", `"0xf"`, "0f", `-6.0`, `"Dw=="`},
		{"float4_e2m1fn", `"0x03"`, "03", `1.5`, `"Aw=="`},
		{"float4_e2m1fn", `"Cg=="`, "0a", `-1.0`, `"Cg=="`},
		{"int4", `-8`, "f8", `-8`, `-8`},
		{"int2", `"1"`, "01", `1`, `1`},
		{"uint4", `1.5e1`, "0f", `15`, `15`},
		{"uint2", `null`, "00", `0`, `0`},
	} {
		for document, field := range map[string]string{v3Array: "data_type", v2Array: "dtype"} {
			a := testenv.Must(parseEdited(document, fmt.Sprintf(`%q: %q, "fill_value": %s`, field, c.dtype, c.fill)))
			got := fmt.Sprintf("%v %s %s %x %s %s", a.Unsupported, a.Type.V2(), testenv.Must(a.Type.V3()), a.Fill, a.Type.FormatScalar(a.Fill, 3), a.Type.FormatScalar(a.Fill, 2))
			if want := fmt.Sprintf("<nil> %[1]q %[1]q %s %s %s", c.dtype, c.element, c.inV3, c.inV2); got != want {
				t.Errorf("%s: got %s, want %s", c.fill, got, want)
			}
		}
	}
}

func TestValuesThatASmallTypeLacks(t *testing.T) {
	for dtype, fills := range map[string][]string{
		"bfloat16":        {`"0x7f"`, `"0x7fc00000"`, `"one"`, `[1]`, `"Cg=="`},
		"float8_e4m3fn":   {`"Infinity"`, `465`},
		"float8_e5m2fnuz": {`"-Infinity"`},
		"float8_e8m0fnu":  {`-1`, `"Infinity"`},
		"float4_e2m1fn":   {`"NaN"`, `7`},
		"int4":            {`8`, `-9`, `0.5`, `264`, `"NaN"`, `"0x01"`},
		"uint2":           {`-1`, `4`},
	} {
		for _, fill := range fills {
			_, err := typeOf(dtype).ParseScalar([]byte(fill))
			checkError(t, err, "is not a value of type "+dtype)
		}
	}
	array := testenv.Must(parseEdited(v2Array, `"dtype": [["a", "bfloat16"]]`))
	checkError(t, array.Unsupported, "a field of type bfloat16")
}

func TestWidenedMetadataMarksTheSameElements(t *testing.T) {
	const attributes = `{"_FillValue":-9999,"missing_value":[0.1,2,"x",1e300,NaN],"valid_min":0.1}`
	array := testenv.Must(parseEdited(v3Array, `"data_type": "bfloat16", "fill_value": 1.5, "attributes": `+attributes))
	wide := array.Widened()
	want := parse(`{"_FillValue":-9984.0,"missing_value":[0.10009765625,2,"x",1e300,NaN],"valid_min":0.1}`)
	if got := fmt.Sprintf("%s %x", wide.Type, wide.Fill); got != "float32 0000c03f" || !wide.Attributes.Equal(want) {
		t.Errorf("got %s with %s", got, wide.Attributes.JSON())
	}
	if !array.Attributes.Equal(parse(attributes)) {
		t.Errorf("the original now has %s", array.Attributes.JSON())
	}
}

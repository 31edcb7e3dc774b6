package cf_test

import (
	"encoding/hex"
	"fmt"
	"testing"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// parse returns an array of one element, in which a .zarray has extra keys.
func parse(t *testing.T, format int, dtype, fill, attributes, extra string) *meta.Array {
	t.Helper()
	zarray := fmt.Sprintf(`{"zarr_format":2,"shape":[1],"chunks":[1],"dtype":%q,"fill_value":%s%s}`, dtype, fill, extra)
	array, err := meta.ParseV2Array([]byte(zarray), []byte(attributes))
	testenv.Check(t, err)
	array.Format = format
	return array
}

func spell(element []byte, found bool) string {
	if !found {
		return "none"
	}
	return hex.EncodeToString(element)
}

func TestMissing(t *testing.T) {
	for _, c := range []struct {
		format                                   int
		dtype, fill, attributes, missing, noData string
	}{
		{2, ">i2", "-2", `{}`, "feff", "feff"},
		{2, "<i2", "0", `{"_FillValue":5}`, "0000", "0000"},
		{2, "<i2", "null", `{}`, "none", "none"},
		{2, "<i2", "null", `{"_FillValue":99}`, "6300", "6300"},
		{2, "|b1", "false", `{"missing_value":0}`, "none", "none"},
		{3, "<i2", "0", `{}`, "none", "none"},
		{3, "<i2", "0", `{"_FillValue":null}`, "none", "none"},
		{3, "<i2", "0", `{"_FillValue":[-2.0]}`, "feff", "feff"},
		{3, "|u1", "0", `{"_FillValue":-9999}`, "none", "none"},
		{3, "<i2", "0", `{"_FillValue":NaN}`, "none", "none"},
		{3, "<i2", "0", `{"missing_value":7}`, "none", "0700"},
		{3, "<i2", "0", `{"missing_value":[7,8]}`, "none", "0700"},
		{3, "<i2", "0", `{"nodata":-9999}`, "none", "f1d8"},
		{3, "<i2", "-9999", `{}`, "none", "f1d8"},
		{3, "<f4", "-999", `{}`, "none", "00c079c4"},
		{3, "<i2", "-9999", `{"nodata":1}`, "none", "0100"},
		{3, "<i2", "-99", `{}`, "none", "none"},
		{3, "<i2", "999", `{}`, "none", "none"},
		{2, "<i2", "0", `{"nodata":-9999}`, "0000", "f1d8"},
		{3, "<i2", "0", `{"_FillValue":65535,"_Unsigned":"true"}`, "ffff", "ffff"},
		{3, "<i2", "0", `{"_FillValue":65535}`, "none", "none"},
		{3, "<f4", `"NaN"`, `{}`, "0000c07f", "0000c07f"},
		{3, "<f4", `"NaN"`, `{"_FillValue":1}`, "0000803f", "0000803f"},
		{2, "<f4", `"NaN"`, `{"missing_value":1}`, "0000c07f", "0000803f"},
		{3, "<f4", "0", `{"_FillValue":"AAAAAAAA+H8="}`, "0000c07f", "0000c07f"},
		{3, "<f4", "0", `{"_FillValue":"NaN"}`, "0000c07f", "0000c07f"},
		{3, "<f4", "0", `{"_FillValue":1e20}`, "ec78ad60", "ec78ad60"},
		{3, "<c8", "0", `{"_FillValue":["AAAAAAAA8D8=","AAAAAAAAAEA="]}`, "0000803f00000040", "0000803f00000040"},
	} {
		array := parse(t, c.format, c.dtype, c.fill, c.attributes, "")
		if missing, noData := spell(cf.Missing(array)), spell(cf.Interpret(array).NoData()); missing != c.missing || noData != c.noData {
			t.Errorf("%+v: got %s and %s", c, missing, noData)
		}
	}
}

func TestFillValueAttributeIsSpelledAsByXarray(t *testing.T) {
	for _, c := range []struct{ dtype, fill, want string }{
		{"<f2", "1", `"AAAAAAAA8D8="`},
		{"<f4", `"NaN"`, `"AAAAAAAA+H8="`},
		{"<c8", "[1,2]", `["AAAAAAAA8D8=","AAAAAAAAAEA="]`},
		{"<i2", "-2", "-2"},
		{"<M8[s]", "0", ""},
	} {
		array := parse(t, 2, c.dtype, c.fill, "{}", "")
		if got, ok := cf.FillValueAttribute(array.Type, array.Fill); string(got) != c.want || ok != (c.want != "") {
			t.Errorf("%+v: got %s, %v", c, got, ok)
		}
	}
}

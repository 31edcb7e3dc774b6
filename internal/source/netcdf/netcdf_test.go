package netcdf_test

import (
	"encoding/binary"
	"math"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/source/netcdf"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func typeNamed(name string) meta.DataType { return testenv.Must(meta.ParseType(name)) }

// numbers returns an attribute of big-endian values, which are of the named type.
func numbers(name, typeName string, values any) netcdf.Attribute {
	return netcdf.Numbers(name, typeNamed(typeName).Big(), testenv.Must(binary.Append(nil, binary.BigEndian, values)))
}

func TestGroupRecordsWhatZarrHasNoPlaceFor(t *testing.T) {
	group := netcdf.Group{
		Dimensions: []netcdf.Dimension{{Name: "time", Length: 5, Unlimited: true}, {Name: "spare", Length: 3}},
		Variables: []netcdf.Variable{
			{Name: "z", Dimensions: []string{"time"}, Attributes: []netcdf.Attribute{netcdf.Text("_FillValue", []byte("x"))}},
			{Name: "a"},
		},
		Groups: []string{"g"},
		Attributes: []netcdf.Attribute{
			numbers("one", "float32", []float32{0.1}),
			numbers("odd", "float64", []float64{math.NaN(), math.Inf(-1), 2}),
			numbers("none", "int16", []int16{}),
			numbers("large", "uint64", []uint64{math.MaxUint64}),
			netcdf.Text("latin", []byte("\xb0C \xe2\x82!\x00")),
			netcdf.Strings("word", [][]byte{[]byte("é")}),
		},
	}
	want := `{"one":0.10000000149011612,"odd":[NaN,-Infinity,2.0],"none":[],"large":18446744073709551615,"latin":"�C �!","word":"é",` +
		`"_nc_schema":{"version":1,"dimensions":[{"name":"time","unlimited":true},{"name":"spare","length":3}],` +
		`"variables":[{"name":"z","attributes":[{"name":"_FillValue","type":"char","bytes":["eA=="]}]},{"name":"a"}],"groups":["g"],` +
		`"attributes":[{"name":"one","type":"float32"},{"name":"odd","type":"float64"},{"name":"none","type":"int16"},` +
		`{"name":"large","type":"uint64"},{"name":"latin","type":"char","bytes":["sEMg4oIh"]},{"name":"word","type":"string"}]}}`
	if got := string(meta.Marshal(group.ZarrAttributes())); got != want {
		t.Errorf("got\n%s, want\n%s", got, want)
	}
}

func TestFillValueIsSpelledAsXarrayWantsIt(t *testing.T) {
	const key = "_FillValue"
	for _, c := range []struct {
		name             string
		t                meta.DataType
		attributes       []netcdf.Attribute
		want, fill, note string
	}{
		{"float", typeNamed("float32"), []netcdf.Attribute{numbers(key, "float32", float32(1))}, `{"_FillValue":"AAAAAAAA8D8="}`, "1.0", ""},
		{"NaN", typeNamed("float32"), []netcdf.Attribute{numbers(key, "float32", uint32(0x7fc00000))}, `{"_FillValue":"AAAAAAAA+H8="}`, `"NaN"`, ""},
		{"another type", typeNamed("int16"), []netcdf.Attribute{numbers(key, "float64", -999.0)}, `{"_FillValue":-999}`, "-999", ""},
		{
			"unsigned", typeNamed("int8"), []netcdf.Attribute{numbers(key, "int16", int16(255)), netcdf.Text("_Unsigned", []byte("true"))},
			`{"_FillValue":-1,"_Unsigned":"true"}`, "-1", "",
		},
		{"char", netcdf.Char, []netcdf.Attribute{netcdf.Text(key, []byte("x"))}, `{}`, `"eA=="`, ""},
		{"string", typeNamed("str"), []netcdf.Attribute{netcdf.Strings(key, [][]byte{[]byte("NA")})}, `{"missing_value":"NA"}`, `"NA"`, ""},
		{"no integer", typeNamed("int32"), []netcdf.Attribute{numbers(key, "float64", math.NaN())}, `{}`, "0", "NaN is no value of the type int32"},
		{"text", typeNamed("float64"), []netcdf.Attribute{netcdf.Text(key, []byte("-9"))}, `{}`, "0.0", "is left out"},
	} {
		array, notes := netcdf.Variable{Type: c.t, Attributes: c.attributes}.Metadata(nil)
		got, fill, note := string(meta.Marshal(array.Attributes)), string(array.Type.FormatScalar(array.Fill, 3)), strings.Join(notes, "")
		if got != c.want || fill != c.fill || !strings.Contains(note, c.note) || (note == "") != (c.note == "") {
			t.Errorf("%s: got %s, the fill value %s and the note %q; want %s, %s and %q", c.name, got, fill, note, c.want, c.fill, c.note)
		}
	}
}

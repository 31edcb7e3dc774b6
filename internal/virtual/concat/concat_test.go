package concat_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/concat"
	"github.com/zarrfs/zarrfs/store/memory"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A rig makes pieces and joins them.
type rig struct {
	*testing.T
	options engine.Options
	forms   concat.Forms
}

func newRig(t *testing.T) *rig {
	budget := cache.New(cache.Options{Size: 8 << 20})
	t.Cleanup(budget.Close)
	return &rig{T: t, options: engine.Options{Cache: budget, TTL: time.Hour}}
}

func encode(values any) []byte { return testenv.Must(binary.Append(nil, binary.LittleEndian, values)) }

// A series is a stored v2 array of one dimension. Its attributes are members of a JSON object.
type series struct {
	dtype, fill, attributes string
	values                  any
	chunk                   int // 0 for all of it
}

func (r *rig) open(s series) *engine.Array {
	data, size := encode(s.values), testenv.Must(meta.ParseV2Type(meta.Marshal(s.dtype))).Size
	chunk := max(len(data)/size, 1)
	if s.chunk > 0 {
		chunk = s.chunk
	}
	attributes := testenv.Must(meta.ParseObject([]byte("{" + s.attributes + "}")))
	attributes.Set("_ARRAY_DIMENSIONS", []string{"time"})
	fill := "null"
	if s.fill != "" {
		fill = s.fill
	}
	files := map[string][]byte{
		".zarray": fmt.Appendf(nil, `{"zarr_format":2,"shape":[%d],"chunks":[%d],"dtype":%q,"fill_value":%s}`, len(data)/size, chunk, s.dtype, fill),
		".zattrs": attributes.JSON(),
	}
	padded := slices.Concat(data, make([]byte, chunk*size))
	for start := 0; start < len(data); start += chunk * size {
		files[fmt.Sprint(start/size/chunk)] = padded[start : start+chunk*size]
	}
	return testenv.Must(engine.OpenPath(r.Context(), memory.New(files), "", r.options))
}

type openSource struct{ array *engine.Array }

func (s openSource) Open(context.Context) (*engine.Array, error) { return s.array, nil }

func (openSource) Errorf(format string, args ...any) error { return fmt.Errorf(format, args...) }

func (r *rig) join(all ...series) (*concat.Joined, []byte, error) {
	var pieces []concat.Piece
	var plan concat.Plan
	for i, s := range all {
		array := r.open(s)
		form := testenv.Must(r.forms.Of(array.Metadata(), 0, meta.Object{}))
		pieces = append(pieces, concat.Piece{Form: form, Length: array.Shape()[0], Source: openSource{array}})
		if i == 0 {
			plan.Attributes = array.Metadata().Attributes
		}
	}
	joined, err := concat.Join(pieces, plan, r.options)
	if err != nil {
		return nil, nil, err
	}
	block, err := virtual.Read(r.Context(), joined.Array, grid.Whole(joined.Shape()))
	return joined, block.Bytes, err
}

func integers(chunk int, values ...int32) series {
	return series{dtype: "<i4", values: values, chunk: chunk}
}

func TestPiecesNeedNotShareTheirChunks(t *testing.T) {
	joined, got, err := newRig(t).join(integers(2, 1, 2, 3), integers(1), integers(3, 4, 5, 6, 7), integers(2, 8, 9, 10, 11))
	if err != nil || joined.LinesUp || !bytes.Equal(got, encode([]int32{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11})) {
		t.Errorf("got %v and %v", got, err)
	}
}

func TestChunksLineUpIfOnlyTheLastPieceIsRagged(t *testing.T) {
	r := newRig(t)
	joined, _, err := r.join(integers(2, 1, 2), integers(2, 3, 4, 5, 6), integers(2, 7))
	testenv.Check(t, err)
	if piece, index := joined.Locate([]int64{2}); !joined.LinesUp || piece != 1 || index[0] != 1 {
		t.Errorf("chunk 2 is %v of piece %d", index, piece)
	}
	otherFill := series{dtype: "<f4", fill: `"NaN"`, values: []float32{1}}
	for _, pieces := range [][]series{{integers(2, 1), integers(2, 3, 4)}, {{dtype: "<f4", values: []float32{1}}, otherFill}} {
		if joined, _, err := r.join(pieces...); err != nil || joined.LinesUp {
			t.Errorf("%v line up, or give %v", pieces, err)
		}
	}
}

func TestAChunkThatIsAlsoAPiecesIsCachedOnce(t *testing.T) {
	const length, size = 16 << 10, 2 * 4 * 16 << 10
	r, values := newRig(t), make([]int32, length)
	_, _, err := r.join(integers(length, values...), integers(length, values...))
	if cached := r.options.Cache.Stats().Data; err != nil || cached < size || cached > size*3/2 {
		t.Errorf("%d bytes are cached for an array of %d: %v", cached, size, err)
	}
}

func TestValuesKeepTheirMeaning(t *testing.T) {
	since := func(units, calendar string) string { return fmt.Sprintf(`"units":%q,"calendar":%q`, units, calendar) }
	nan, nan32 := math.Float64frombits(0x7ff8<<48), math.Float32frombits(0x7fc<<20)
	for name, c := range map[string]struct {
		first, second series
		want          any
		units         string
	}{
		"epochs": {
			series{dtype: "<i4", fill: "-1", attributes: since("days since 2000-01-01", "standard"), values: []int32{0, 1}},
			series{dtype: "<i4", fill: "-1", attributes: since("days since 2001-01-01", "gregorian"), values: []int32{0, -1, 2}},
			[]int32{0, 1, 366, -1, 368}, "days since 2000-01-01",
		},
		"a finer unit": {
			series{dtype: "<i4", fill: "0", attributes: since("days since 2000-01-01", "360_day"), values: []int32{0, 1}},
			series{dtype: "<i2", attributes: since("hours since 2001-01-01", "360_day"), values: []int16{0, 6}},
			[]int64{0, 24, 8640, 8646}, "hours since 2000-01-01",
		},
		"a shift beyond an int32": {
			series{dtype: "<i4", attributes: since("seconds since 1900-01-01", "noleap"), values: []int32{0}},
			series{dtype: "<i4", attributes: since("seconds since 2000-01-01", "noleap"), values: []int32{1}},
			[]int64{0, 100*365*86400 + 1}, "seconds since 1900-01-01",
		},
		"fractions": {
			series{dtype: "<i8", attributes: since("days since 2000-01-01", ""), values: []int64{0, math.MinInt64}},
			series{dtype: "<f4", attributes: since("days since 2000-02-01", ""), values: []float32{0.5}},
			[]float64{0, nan, 31.5}, "days since 2000-01-01",
		},
		"datetimes": {
			series{dtype: "<M8[D]", values: []int64{1, math.MinInt64}}, series{dtype: "<M8[h]", values: []int64{49}},
			[]int64{24, math.MinInt64, 49}, "",
		},
		"durations": {
			series{dtype: "<i8", attributes: `"units":"days"`, values: []int64{1}}, series{dtype: "<i8", attributes: `"units":"hours"`, values: []int64{30}},
			[]int64{24, 30}, "hours",
		},
		"packing": {
			series{dtype: "<i2", fill: "-1", attributes: `"scale_factor":0.5,"add_offset":10`, values: []int16{2, -1}},
			series{dtype: "|i1", attributes: `"scale_factor":2,"_Unsigned":"true"`, values: []int8{-1}},
			[]float64{11, nan, 510}, "",
		},
		"missing values": {
			series{dtype: "<i2", fill: "7", values: []int16{7, 9}}, series{dtype: "<i2", attributes: `"missing_value":9`, values: []int16{7, 9}},
			[]float32{nan32, 9, 7, nan32}, "",
		},
		"integers": {series{dtype: "|u1", values: []uint8{200}}, series{dtype: "|i1", values: []int8{-3}}, []int16{200, -3}, ""},
		"floats":   {series{dtype: "<f4", values: []float32{0.1}}, series{dtype: "<f8", values: []float64{0.1}}, []float64{float64(float32(0.1)), 0.1}, ""},
		"texts":    {series{dtype: "|S1", values: []byte("a")}, series{dtype: "|S2", values: []byte("bc")}, []byte("a\x00bc"), ""},
	} {
		joined, got, err := newRig(t).join(c.first, c.second)
		if err != nil || !bytes.Equal(got, encode(c.want)) {
			t.Errorf("%s: got %v and %v, want %v", name, got, err, c.want)
			continue
		}
		metadata := joined.Metadata()
		if units, _ := metadata.Attributes.Value("units").(string); units != c.units || cf.Interpret(metadata).Packed() {
			t.Errorf("%s: the attributes are %s", name, metadata.Attributes.JSON())
		}
	}
}

func TestAValidRangeStaysOnlyIfAllPiecesHaveIt(t *testing.T) {
	with := func(attributes string) series {
		return series{dtype: "<i4", attributes: attributes, values: []int32{1}}
	}
	for second, stays := range map[string]bool{`"valid_range":[0,1]`: true, `"valid_range":[0,2]`: false, ``: false} {
		joined, _, err := newRig(t).join(with(`"valid_range":[0,1]`), with(second))
		testenv.Check(t, err)
		if joined.Metadata().Attributes.Has("valid_range") != stays || !joined.LinesUp {
			t.Errorf("beside {%s}, the attributes are %s", second, joined.Metadata().Attributes.JSON())
		}
	}
}

func TestAValidRangeGoesIfTheStoredNumbersMeantOthers(t *testing.T) {
	for attributes, stays := range map[string]bool{`"_Unsigned":"true"`: false, `"scale_factor":2`: false, `"_Unsigned":"false"`: true} {
		with := func(fill string) series {
			return series{dtype: "<i2", fill: fill, attributes: `"valid_max":-6,` + attributes, values: []int16{-7}}
		}
		joined, _, err := newRig(t).join(with("-1"), with("-2"))
		testenv.Check(t, err)
		if joined.Metadata().Attributes.Has("valid_max") != stays {
			t.Errorf("with %s, the attributes are %s", attributes, joined.Metadata().Attributes.JSON())
		}
	}
}

func TestTextOfFixedWidthJoinsThatOfVariableLength(t *testing.T) {
	r := newRig(t)
	files := map[string][]byte{
		".zarray": []byte(`{"zarr_format":2,"shape":[1],"chunks":[1],"dtype":"|O","fill_value":null,"filters":[{"id":"vlen-utf8"}]}`),
		"0":       append(encode([]int32{1, 6}), "longer"...),
	}
	variable := testenv.Must(engine.OpenPath(t.Context(), memory.New(files), "", r.options))
	fixed := r.open(series{dtype: "<U2", values: [][2]rune{{'東', '京'}, {'é'}}})
	var pieces []concat.Piece
	for _, array := range []*engine.Array{fixed, variable} {
		form := testenv.Must(r.forms.Of(array.Metadata(), 0, meta.Object{}))
		pieces = append(pieces, concat.Piece{Form: form, Length: array.Shape()[0], Source: openSource{array}})
	}
	joined := testenv.Must(concat.Join(pieces, concat.Plan{}, r.options))
	got, err := joined.ReadElements(t.Context(), grid.Whole(joined.Shape()))
	if text := string(bytes.Join(got, []byte(","))); text != "東京,é,longer" || err != nil {
		t.Errorf("got %q and %v", text, err)
	}
}

func TestJoinRefusesWhatNoConversionCanJoin(t *testing.T) {
	with := func(attributes string, value int32) series {
		return series{dtype: "<i4", attributes: attributes, values: []int32{value}}
	}
	const january = `"units":"days since 2020-01-01"`
	for want, pieces := range map[string][]series{
		`"units" is "K"`:         {with("", 1), with(`"units":"K"`, 1)},
		`"units" is "MW"`:        {with(`"units":"mW"`, 1), with(`"units":"MW"`, 1)},
		`"units" is "days"`:      {with(january, 1), with(`"units":"days"`, 1)},
		`"calendar" is "noleap"`: {with(january, 1), with(january+`,"calendar":"noleap"`, 1)},
		"no unit of a fixed":     {with(january, 1), with(`"units":"months since 2020-01-01"`, 1)},
		"does not fit its type":  {with(january, 1), with(`"units":"days since 2020-02-01"`, math.MaxInt32)},
		"no type holds both":     {with("", 1), {dtype: "|S4", values: []byte("abcd")}},
		"too large for a float":  {{dtype: "<f4", values: []float32{1}}, {dtype: "<i8", values: []int64{1<<53 + 1}}},
	} {
		_, _, err := newRig(t).join(pieces...)
		testenv.WantFailure(t, err, want)
	}
}

func TestCoordinatesAreComparedByWhatTheyStandFor(t *testing.T) {
	const days = `"units":"days since 2000-01-01"`
	r := newRig(t)
	for _, c := range []struct {
		own, other string
		values     []int32 // of its own; the other has 2 and 4
		want       string
	}{
		{`"scale_factor":2`, ``, []int32{1, 2}, ""},
		{``, ``, []int32{4, 2}, "at [0] it is 4, not 2"},
		{`"units":"degrees_north"`, `"units":"degreeN"`, []int32{2, 4}, ""},
		{`"units":"degC"`, `"units":"degF"`, []int32{2, 4}, `its units are "degC", not "degF"`},
		{`"units":"ms"`, `"units":"m"`, []int32{2, 4}, `its units are "ms", not "m"`},
		{`"units":"days since 2000-01-02"`, days, []int32{1, 3}, ""},
		{`"units":"hours since 2000-01-02"`, days, []int32{24, 72}, ""},
		{days + `,"calendar":"proleptic_gregorian"`, days, []int32{2, 4}, ""},
		{days + `,"calendar":"360_day"`, days, []int32{2, 4}, `its calendar is "360_day", not "standard"`},
	} {
		own, other := series{dtype: "<i4", attributes: c.own, values: c.values}, series{dtype: "<i4", attributes: c.other, values: []int32{2, 4}}
		got, err := concat.FirstDifference(t.Context(), r.open(own), r.open(other))
		if err != nil || got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

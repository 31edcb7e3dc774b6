package concat

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/engine"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func testOptions(t *testing.T) engine.Options {
	c := cache.New(cache.Options{Size: 1 << 20})
	t.Cleanup(func() { c.Close() })
	return engine.Options{Cache: c}
}

func encode(values ...int32) []byte {
	return testenv.Must(binary.Append(nil, binary.LittleEndian, values))
}

// newPiece returns a v3 array of one dimension. Its attributes are members of a JSON object.
func newPiece(t *testing.T, attributes string, fill int32, values ...int32) Piece {
	shape := []int64{int64(len(values))}
	metadata := &meta.Array{
		Format: 3, Shape: shape, Chunks: shape, Type: testenv.Must(meta.ParseType("int32")), Fill: encode(fill),
		DimensionNames: []string{"time"}, Attributes: testenv.Must(meta.ParseObject([]byte("{" + attributes + "}"))),
	}
	array := testenv.Must(virtual.Static(metadata, testOptions(t), engine.Values{Bytes: encode(values...)}))
	return Piece{Array: array, Encoding: metadata.Attributes, Errorf: fmt.Errorf}
}

func TestJoinShiftsTimesInTheirCalendar(t *testing.T) {
	for _, c := range []struct {
		first, second string
		yearLength    int32
	}{{`"standard"`, `"gregorian"`, 366}, {`null`, `"standard"`, 366}, {`"noleap"`, `"365_day"`, 365}, {`"360_day"`, `"360_day"`, 360}} {
		joined, err := Join([]Piece{
			newPiece(t, `"units":"days since 2000-01-01","_FillValue":-1,"calendar":`+c.first, 0, 0, 1),
			newPiece(t, `"units":"days since 2001-01-01","_FillValue":-1,"calendar":`+c.second, 0, 0, -1, 2),
		}, 0, false, testOptions(t))
		testenv.Check(t, err)
		got := testenv.Must(virtual.Read(t.Context(), joined, grid.Whole(joined.Shape())))
		if !slices.Equal(got.Bytes, encode(0, 1, c.yearLength, -1, c.yearLength+2)) {
			t.Errorf("%+v: got %v", c, got.Bytes)
		}
	}
}

func TestJoinRefusesNumbersThatMeanSomethingElse(t *testing.T) {
	for want, second := range map[string]Piece{
		`"scale_factor" is 2`:    newPiece(t, `"scale_factor":2`, 0, 1),
		`"_Unsigned" is "true"`:  newPiece(t, `"_Unsigned":"true"`, 0, 1),
		`"units" is "K"`:         newPiece(t, `"units":"K"`, 0, 1),
		`"calendar" is "noleap"`: newPiece(t, `"calendar":"noleap"`, 0, 1),
		"missing value is 7":     newPiece(t, `"_FillValue":7`, 0, 1),
		"missing value is -9999": newPiece(t, "", -9999, 1),
	} {
		_, err := Join([]Piece{newPiece(t, "", 0, 1), second}, 0, false, testOptions(t))
		testenv.WantFailure(t, err, want)
	}
}

func TestCoordinatesAreComparedByWhatTheyStandFor(t *testing.T) {
	const days = `"units":"days since 2000-01-01"`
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
		{days + `,"calendar":"proleptic_gregorian"`, days, []int32{2, 4}, ""},
		{days + `,"calendar":"360_day"`, days, []int32{2, 4}, `its calendar is "360_day", not "standard"`},
	} {
		got, err := FirstDifference(t.Context(), newPiece(t, c.own, 0, c.values...).Array, newPiece(t, c.other, 0, 2, 4).Array)
		if err != nil || got != c.want {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

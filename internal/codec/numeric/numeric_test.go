package numeric_test

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec/numeric"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func typeNamed(name string) meta.DataType { return testenv.Must(meta.ParseType(name)) }

func apply[To, From any](convert numeric.Func, values []From) ([]To, error) {
	result := make([]To, len(values))
	dst := make([]byte, binary.Size(result))
	if err := convert(dst, testenv.Must(binary.Append(nil, binary.LittleEndian, values))); err != nil {
		return nil, err
	}
	_, err := binary.Decode(dst, binary.LittleEndian, result)
	return result, err
}

func check[To comparable, From any](t *testing.T, convert numeric.Func, values []From, want []To) {
	t.Helper()
	if got, err := apply[To](convert, values); err != nil || !slices.Equal(got, want) {
		t.Errorf("%v: got %v, %v; want %v", values, got, err, want)
	}
}

func TestCastsTruncateWrapAndRoundOnce(t *testing.T) {
	check(t, testenv.Must(numeric.AsType(typeNamed("float32"), typeNamed("int16"))), []float32{1.9, -1.9}, []int16{1, -1})
	check(t, testenv.Must(numeric.AsType(typeNamed("int16"), typeNamed("uint8"))), []int16{-1, 257}, []uint8{255, 1})
	// By way of a float64 this would be a tie, and go down.
	check(t, testenv.Must(numeric.AsType(typeNamed("int64"), typeNamed("float32"))), []int64{1<<60 + 1<<36 + 1}, []float32{1<<60 + 1<<37})
}

func TestUnscale(t *testing.T) {
	check(t, testenv.Must(numeric.Unscale(typeNamed("uint8"), typeNamed("float64"), 4, 1000)), []uint8{0, 1, 255}, []float64{1000, 1000.25, 1063.75})
}

func TestDeltaCarriesItsSumThroughALongChunk(t *testing.T) {
	values, steps := make([]int32, 10_000), slices.Repeat([]int8{-3}, 10_000)
	for i := range values {
		values[i] = -3 * int32(i+1)
	}
	difference := testenv.Must(numeric.Difference(typeNamed("int32"), typeNamed("int8")))
	check(t, difference, values, steps)
	check(t, testenv.Must(numeric.Sum(typeNamed("int8"), typeNamed("int32"))), steps, values)
	if _, err := apply[int8](difference, []int32{0, 200}); err == nil {
		t.Error("a step that does not fit was stored")
	}
}

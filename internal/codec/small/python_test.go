//go:build integration

package small_test

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec/small"
	"github.com/zarrfs/zarrfs/internal/testenv"
)

func TestEveryBitPatternAgreesWithMLDtypes(t *testing.T) {
	var reference map[string]struct{ Patterns, Widened, Numbers, Rounded []byte }
	testenv.Check(t, json.Unmarshal([]byte(testenv.Run(t, testenv.Python(t, "tensorstore"), "-W", "ignore", "testdata/reference.py")), &reference))
	compared := 0
	for name, want := range reference {
		format := small.Named(name)
		if format == nil {
			continue // a later ml_dtypes may have more
		}
		compared++
		inPlace := make([]byte, len(want.Widened))
		format.Widen(inPlace, inPlace[:copy(inPlace, want.Patterns)])
		if !bytes.Equal(inPlace, want.Widened) {
			t.Errorf("%s is widened to other bits", name)
		}
		for at := 0; at < len(want.Numbers); at += 8 {
			number, rounded := math.Float64frombits(binary.LittleEndian.Uint64(want.Numbers[at:])), binary.LittleEndian.Uint64(want.Rounded[at:])
			if element, ok := format.Element(number); !ok || math.Float64bits(format.Float64(element)) != rounded {
				t.Fatalf("%s: %v becomes %v (%t), want %v", name, number, format.Float64(element), ok, math.Float64frombits(rounded))
			}
		}
	}
	if compared != 16 {
		t.Errorf("compared %d types, want all 16", compared)
	}
}

package cf_test

import (
	"encoding/binary"
	"math"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func TestAMissingZeroHasEitherSign(t *testing.T) {
	encode := func(values ...float64) []byte { return testenv.Must(binary.Append(nil, binary.LittleEndian, values)) }
	array := &meta.Array{Format: 2, Type: testenv.Must(meta.ParseType("float64")), Fill: encode(-1)}
	array.Attributes.Set("missing_value", 0)
	stored := encode(1, 0, math.Copysign(0, -1), -1)
	got := make([]byte, len(stored))
	cf.Interpret(array).Unifier()(got, stored)
	if !slices.Equal(got, encode(1, -1, -1, -1)) {
		t.Errorf("got %x", got)
	}
}

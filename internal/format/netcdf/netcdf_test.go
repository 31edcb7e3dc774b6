package netcdf

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// What readers make of whole files is tested in test/, with the real ones.

func TestNamesStayDistinctAndAllowed(t *testing.T) {
	pieces := []string{"a", "_", "2", "-", " ", "/", "\n", "e\u0301", "é", "\xff", "NAME", "_Quantize", strings.Repeat("東", 79)}
	random := rand.New(rand.NewPCG(1, 2))
	wanted := make([]string, 5000)
	for i := range wanted {
		for range random.IntN(5) {
			wanted[i] += pieces[random.IntN(len(pieces))]
		}
	}
	names, owners := newNamespace(wanted, isReservedAttribute), map[string]string{}
	for _, name := range wanted {
		safe := names.safe(name)
		if owner, taken := owners[safe]; taken && owner != name || allowed(safe) != safe || isReservedAttribute(safe) {
			t.Fatalf("%q became %q, as did %q", name, safe, owner)
		}
		owners[safe] = name
	}
	if invented := names.invent("a"); owners[invented] != "" || names.invent("a") != invented {
		t.Errorf("invented %q", invented)
	}
}

func TestTimesKeepTheirMeaning(t *testing.T) {
	for _, c := range []struct {
		unit       string
		time, want int64
	}{
		{"ns", 5, 5},
		{"10s", -3, -30},
		{"10s", notATime, notATime},
		{"10s", math.MaxInt64 / 2, notATime},
		{"2W", 1, 14},
		{"M", 2, 59},
		{"Y", -2, -731},
		{"Y", math.MaxInt64 / 2, notATime},
	} {
		element := binary.LittleEndian.AppendUint64(nil, uint64(c.time))
		got := int64(binary.LittleEndian.Uint64(timeEncoding(meta.DataType{Kind: meta.Datetime, Unit: c.unit}).apply(element)))
		if got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

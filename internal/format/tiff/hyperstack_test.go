package tiff

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zarrfs/zarrfs/internal/convention/ome"
)

func TestArrange(t *testing.T) {
	// Frames, slices, channels, y and x.
	for names, want := range map[string]string{
		",":                 "{[] [] [] 0 1}",
		",,":                "{[] [0] [] 1 2}",
		",,,":               "{[0] [1] [] 2 3}",
		",,,,,":             "{[0 1] [2] [3] 4 5}",
		"t,c,z,y,x":         "{[0] [2] [1] 3 4}",
		"X,Y,Band":          "{[] [] [2] 1 0}",
		"time,station":      "{[] [] [] 0 1}",
		"time,member,lat,x": "{[0] [1] [] 2 3}",
	} {
		var axes []ome.Axis
		for name := range strings.SplitSeq(names, ",") {
			axes = append(axes, ome.Axis{Name: name})
		}
		if got := fmt.Sprint(arrange(axes)); got != want {
			t.Errorf("%q: got %s, want %s", names, got, want)
		}
	}
}

func TestArrangeUsesEachAxisOnce(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	names, types := []string{"", "t", "c", "z", "y", "x"}, []string{"", "", "space", "time", "channel"}
	for range 5000 {
		axes := make([]ome.Axis, 2+random.IntN(6))
		for i := range axes {
			axes[i] = ome.Axis{Name: names[random.IntN(len(names))], Type: types[random.IntN(len(types))]}
		}
		h := arrange(axes)
		order := append(h.planes(), h.y, h.x)
		if distinct := slices.Compact(slices.Sorted(slices.Values(order))); len(order) != len(axes) || len(distinct) != len(axes) {
			t.Fatalf("%v: %v", axes, h)
		}
	}
}

func TestTileSide(t *testing.T) {
	for _, test := range [][3]int64{{256, 9999, 256}, {100, 9999, 400}, {1, 9999, 16}, {999, 9999, 1008}, {512, 20, 32}, {8192, 1e5, 4096}, {5003, 1e5, 1024}} {
		if got := tileSide(test[0], test[1]); got != test[2] {
			t.Errorf("chunks of %d in %d: got %d, want %d", test[0], test[1], got, test[2])
		}
	}
}

package geo

import (
	"math"
	"testing"
)

func float32Centres(g spacing, count int) samples {
	s := samples{}
	for i := range count {
		value := float32(g.edge + (float64(i)+0.5)*g.step)
		s.values = append(s.values, float64(value))
		s.rounding = max(s.rounding, math.Abs(float64(math.Nextafter32(value, 2*value)-value)))
	}
	return s
}

func TestFitUndoesRounding(t *testing.T) {
	for want, count := range map[spacing]int{{-180, 0.1}: 3600, {90, -1.0 / 120}: 21600, {-0.125, 0.25}: 1440, {399960, 10}: 10980} {
		if got, regular := float32Centres(want, count).fit(); got != want || !regular {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestFitRefusesUnevenValues(t *testing.T) {
	for _, values := range [][]float64{{1}, {1, 1}, {0, 1, 2.01, 3}, {0, math.NaN(), 2}, {0, math.Inf(1)}, {178, 179, -180, -179}} {
		if got, regular := (samples{values: values}).fit(); regular {
			t.Errorf("%v fit %v", values, got)
		}
	}
}

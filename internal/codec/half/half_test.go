package half_test

import (
	"math"
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec/half"
)

// Values a hair from a tie are those that rounding through float32 gets wrong.
func TestRoundsOnceAroundEveryTie(t *testing.T) {
	const largest = 0x7bff
	for low := range uint16(largest) {
		tie := (half.Float64(low) + half.Float64(low+1)) / 2
		for value, want := range map[float64]uint16{
			half.Float64(low): low, math.Nextafter(tie, 0): low, tie: low + low%2, math.Nextafter(tie, 1e9): low + 1,
		} {
			if got, negative := half.Bits(value), half.Bits(-value); got != want || negative != want|0x8000 {
				t.Fatalf("±%v gave %#x and %#x, want %#x", value, got, negative, want)
			}
		}
	}
	for value, want := range map[float64]uint16{65519.99999999: largest, 65520: 0x7c00, 1e300: 0x7c00, 1e-300: 0} {
		if got := half.Bits(value); got != want {
			t.Errorf("%v gave %#x, want %#x", value, got, want)
		}
	}
}

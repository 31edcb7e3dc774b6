package tiff

import (
	"math/big"
	"time"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// dates returns a function that spells an element of a coordinate as a date in its
// calendar. That returns "" for an element that is missing, or no date.
func dates(coordinate *meta.Array) func(element []byte) string {
	meaning := cf.Interpret(coordinate)
	t := meaning.Type
	scale, _ := cf.TimescaleOf(t, coordinate.Attributes) // without one, a label has the number and its units
	return func(element []byte) string {
		if !meaning.IsReal() && t.Kind != meta.Datetime {
			return ""
		}
		switch number := meaning.Exact(element); {
		case number == nil:
			return ""
		case t.Unit == "Y":
			return time.Date(1970+int(number.Num().Int64()), 1, 1, 0, 0, 0, 0, time.UTC).Format("2006")
		case t.Unit == "M":
			return time.Date(1970, time.Month(1+number.Num().Int64()), 1, 0, 0, 0, 0, time.UTC).Format("2006-01")
		case scale == nil || scale.Calendar == "":
			return ""
		case t.Kind == meta.Float:
			return scale.Format(roundestTime(scale, number, t.Size))
		default:
			return scale.Format(number)
		}
	}
}

// roundestTime returns the whole hour, minute or second that a float of size bytes was
// rounded from, or else the float. In days, 01:00 would otherwise be 00:59:59.999997.
func roundestTime(scale *cf.Timescale, number *big.Rat, size int) *big.Rat {
	for _, seconds := range []int64{3600, 60, 1} {
		unit := big.NewRat(seconds, 1)
		count, _ := new(big.Rat).SetString(new(big.Rat).Quo(scale.Seconds(number), unit).FloatString(0))
		round := scale.Number(count.Mul(count, unit))
		stored, _ := round.Float64()
		if size < 8 {
			stored = float64(float32(stored))
		}
		if actual, _ := number.Float64(); stored == actual {
			return round
		}
	}
	return number
}

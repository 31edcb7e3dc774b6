package cf_test

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/testenv"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func timescale(units, calendar string) (*cf.Timescale, error) {
	var attributes meta.Object
	attributes.Set("units", units)
	attributes.Set("calendar", calendar)
	return cf.TimescaleOf(meta.DataType{Kind: meta.Int, Size: 8}, attributes)
}

func TestTimescalesCountInTheirCalendar(t *testing.T) {
	for _, c := range []struct{ calendar, from, to, want string }{
		{"", "days since 2001-03-01", "days since 2000-01-01", "1 425"},
		{"Gregorian", "hours since 2000-1-1 6:00", "hours since 2000-01-02", "1 -18"},
		{"365_day", "days since 2001-03-01", "days since 2000-01-01", "1 424"},
		{"noleap", "hours since 2000-03-01 00:00 +02:00", "hours since 2000-02-28", "1 22"},
		{"366_day", "days since 2001-03-01", "days since 2000-01-01", "1 426"},
		{"360_day", "days since 2001-03-01 12:00", "days since 2000-01-01", "1 841/2"},
		{"360_day", "months since 2000-02-30", "days since 2000-01-01", "30 59"},
		{"proleptic_gregorian", "days since 1501-01-01", "days since 1500-01-01", "1 365"},
		{"standard", "days since 1501-01-01", "days since 1500-01-01", "1 366"},
		{"standard", "days since 1582-10-15", "days since 1582-10-04", "1 1"},
		{"standard", "hours since 1948-01-01", "hours since 1-1-1 00:00:0.0", "1 17067072"}, // as in NCEP's reanalysis
		{"julian", "days since 1901-01-01", "days since 1900-01-01", "1 366"},
		{"julian", "days since 1-01-01", "days since -1-01-01", "1 366"},
		{"", "Days since 2001-01-01T00:00:00Z", "hours since 2000-01-01 00:00:00 UTC", "24 8784"},
		{"", "seconds since 2000-01-01 00:00:00.25", "ms since 2000-01-01", "1000 250"},
		{"", "days", "hours", "24 0"},
		{"noleap", "days since 2000-02-29", "days since 2000-01-01", "none"},
		{"standard", "days since 1582-10-10", "days since 2000-01-01", "none"},
		{"standard", "months since 2000-01-01", "days since 2000-01-01", "none"},
		{"none", "days since 2001-01-01", "days since 2000-01-01", "none"},
	} {
		got := "none"
		if from, err := timescale(c.from, c.calendar); err == nil {
			factor, offset := from.To(testenv.Must(timescale(c.to, c.calendar)))
			got = factor.RatString() + " " + offset.RatString()
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestADateStandsForItsWholePeriod(t *testing.T) {
	for _, c := range []struct{ calendar, date, want string }{
		{"", "2000", "0 366"},
		{"noleap", "2000", "0 365"},
		{"360_day", "2000-02", "30 60"},
		{"", "2000-12", "335 366"},
		{"", "2000-01-02", "1 2"},
		{"", "2000-01-01T12", "1/2 13/24"},
		{"", "2000-01-01 12:00", "1/2 721/1440"},
	} {
		start, end, err := testenv.Must(timescale("days since 2000-01-01", c.calendar)).Period(c.date)
		if err != nil || start.RatString()+" "+end.RatString() != c.want {
			t.Errorf("%+v: got %v to %v, %v", c, start, end, err)
		}
	}
}

func TestDatesAreReadAsTheyAreWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(18, 18))
	for _, calendar := range []string{"standard", "proleptic_gregorian", "julian", "noleap", "all_leap", "360_day"} {
		scale := testenv.Must(timescale("seconds since 1582-10-01", calendar))
		for range 1000 {
			seconds := random.Int64N(1<<(1+random.IntN(38))) * (1 - 2*random.Int64N(2))
			date := scale.Format(big.NewRat(seconds, 1))
			if start, _, err := scale.Period(date); err != nil || start.Cmp(big.NewRat(seconds, 1)) != 0 {
				t.Fatalf("%s: %d is %s, and that is %v, %v", calendar, seconds, date, start, err)
			}
			want := time.Unix(time.Date(1582, 10, 1, 0, 0, 0, 0, time.UTC).Unix()+seconds, 0).UTC()
			if calendar == "proleptic_gregorian" && want.Second() != 0 && date != want.Format("2006-01-02T15:04:05") {
				t.Fatalf("%d is %s, want %s", seconds, date, want)
			}
		}
	}
}

func TestTheCommonTimescaleKeepsWholeNumbersWhole(t *testing.T) {
	for want, units := range map[string][]string{
		"days since 2000-01-01":  {"days since 2000-01-01", "days since 2001-01-01"},
		"hours since 2000-01-01": {"days since 2000-01-01", "days since 2000-01-01 06:00"},
		"minutes":                {"hours", "days", "minutes"},
		"days":                   {"weeks", "weeks"},
	} {
		var scales []*cf.Timescale
		for _, text := range units {
			scales = append(scales, testenv.Must(timescale(text, "")))
		}
		if got := cf.CommonTimescale(scales).Units(); got != want {
			t.Errorf("%s give %q, want %q", fmt.Sprint(units), got, want)
		}
	}
}

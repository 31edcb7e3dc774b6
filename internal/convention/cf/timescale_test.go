package cf_test

import (
	"testing"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

func TestEpochShiftCountsInTheCalendar(t *testing.T) {
	for _, c := range []struct{ calendar, from, to, want string }{
		{"", "days since 2001-03-01", "days since 2000-01-01", "425"},
		{"Gregorian", "hours since 2000-1-1 6:00", "hours since 2000-01-02", "-18"},
		{"365_day", "days since 2001-03-01", "days since 2000-01-01", "424"},
		{"noleap", "hours since 2000-03-01 00:00 +02:00", "hours since 2000-02-28", "22"},
		{"366_day", "days since 2001-03-01", "days since 2000-01-01", "426"},
		{"360_day", "days since 2001-03-01 12:00", "days since 2000-01-01", "841/2"},
		{"proleptic_gregorian", "days since 1501-01-01", "days since 1500-01-01", "365"},
		{"standard", "days since 1501-01-01", "days since 1500-01-01", "none"},
		{"noleap", "days since 2000-02-29", "days since 2000-01-01", "none"},
		{"julian", "days since 2001-01-01", "days since 2000-01-01", "none"},
		{"", "days since 2001-01-01", "hours since 2000-01-01", "none"},
	} {
		var attributes meta.Object
		attributes.Set("calendar", c.calendar)
		got := "none"
		if shift, ok := cf.EpochShift(c.from, c.to, cf.Calendar(attributes)); ok {
			got = shift.RatString()
		}
		if got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

package cf

import (
	"math/big"
	"regexp"
	"strings"
	"time"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

var paddableField = regexp.MustCompile(`\b\d\b`)

// parseDate reads a Gregorian date as NumPy and UDUNITS write it, and keeps its zone.
func parseDate(text string) (time.Time, bool) {
	whole, fraction, split := strings.Cut(strings.TrimSuffix(strings.TrimSpace(text), " UTC"), ".")
	text = paddableField.ReplaceAllString(strings.Replace(whole, "T", " ", 1), "0$0")
	if split {
		text += "." + fraction
	}
	for _, layout := range []string{"2006-01", "2006-01-02", "2006-01-02 15", "2006-01-02 15:04", "2006-01-02 15:04:05"} {
		for _, zone := range []string{"", "Z07:00", " Z07:00"} {
			if date, err := time.Parse(layout+zone, text); err == nil {
				return date, true
			}
		}
	}
	return time.Time{}, false
}

// unitLength returns the length of a unit of NumPy's or of UDUNITS', or 0.
func unitLength(unit string) time.Duration {
	for length, names := range map[time.Duration]string{
		7 * 24 * time.Hour: "W", 24 * time.Hour: "D d day days", time.Hour: "h hr hour hours", time.Minute: "m min minute minutes",
		time.Second: "s sec second seconds", time.Millisecond: "ms milliseconds", time.Microsecond: "us microseconds", time.Nanosecond: "ns nanoseconds",
	} {
		if strings.Contains(" "+names+" ", " "+unit+" ") {
			return length
		}
	}
	return 0
}

// between counts the units from one date to another, which may be too far apart
// for a Duration.
func between(from, to time.Time, unit time.Duration) *big.Rat {
	nanoseconds := new(big.Int).Mul(big.NewInt(to.Unix()-from.Unix()), big.NewInt(int64(time.Second)))
	nanoseconds.Add(nanoseconds, big.NewInt(int64(to.Nanosecond()-from.Nanosecond())))
	return new(big.Rat).SetFrac(nanoseconds, big.NewInt(int64(unit)))
}

// Ticks returns a date such as "2020-01-31 12:00" as a datetime64 of that unit. It
// reports false unless that is exact.
func Ticks(text, unit string) (int64, bool) {
	date, ok := parseDate(text)
	date = date.UTC()
	if months := map[string]int{"M": 1, "Y": 12}[unit]; months > 0 {
		count := ((date.Year()-1970)*12 + int(date.Month()) - 1) / months
		return int64(count), ok && date.Equal(time.Unix(0, 0).UTC().AddDate(0, count*months, 0))
	}
	if !ok || unitLength(unit) == 0 {
		return 0, false
	}
	ticks := between(time.Unix(0, 0), date, unitLength(unit))
	return ticks.Num().Int64(), ticks.IsInt() && ticks.Num().IsInt64()
}

// Calendar returns the calendar that a time coordinate's attributes name, in one
// spelling for each of CF's calendars.
func Calendar(attributes meta.Object) string {
	name, _ := attributes.Value("calendar").(string)
	name = strings.ToLower(name)
	switch name {
	case "", "gregorian":
		return "standard"
	case "365_day":
		return "noleap"
	case "366_day":
		return "all_leap"
	}
	return name
}

// EpochShift returns what to add to times in units such as "days since 2021-01-01"
// for them to be in other units. The calendar is spelled as by [Calendar]. It
// reports false unless the units differ only in their date, and it can count the
// days between the dates.
func EpochShift(from, to, calendar string) (*big.Rat, bool) {
	fromUnit, fromText, _ := strings.Cut(from, " since ")
	toUnit, toText, _ := strings.Cut(to, " since ")
	fromDate, fromOK := instant(fromText, calendar)
	toDate, toOK := instant(toText, calendar)
	unit := unitLength(fromUnit)
	if !fromOK || !toOK || unit == 0 || unit != unitLength(toUnit) {
		return nil, false
	}
	return between(toDate, fromDate, unit), true
}

// instant puts a date of a calendar on a time line, so that the distance between
// two results is that between their dates in the calendar.
func instant(text, calendar string) (time.Time, bool) {
	date, ok := parseDate(text)
	year, month, day := date.Date()
	dayOfYear := func(like int) int { return time.Date(like, month, day, 0, 0, 0, 0, time.UTC).YearDay() }
	const commonYear, leapYear = 2001, 2000
	var days int
	switch calendar {
	case "proleptic_gregorian":
		return date, ok
	case "standard": // which is Julian until October 1582
		return date, ok && year > 1582
	case "noleap":
		days = 365*year + dayOfYear(commonYear)
		ok = ok && (month != time.February || day <= 28)
	case "all_leap":
		days = 366*year + dayOfYear(leapYear)
	case "360_day":
		days = 360*year + 30*int(month) + day
		ok = ok && day <= 30
	default:
		return date, false
	}
	return time.Date(0, time.January, days, date.Hour(), date.Minute(), date.Second(), date.Nanosecond(), fixedZone(date)), ok
}

// fixedZone returns the offset of a date as a zone that has it on every day.
func fixedZone(date time.Time) *time.Location {
	_, offset := date.Zone()
	return time.FixedZone("", offset)
}

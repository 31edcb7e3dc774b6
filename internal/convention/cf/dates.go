package cf

import (
	"math/big"
	"regexp"
	"strings"
	"time"
)

var paddableField = regexp.MustCompile(`\b\d\b`)

// parseDate reads a Gregorian date as NumPy and UDUNITS write it.
func parseDate(text string) (time.Time, bool) {
	whole, fraction, split := strings.Cut(strings.TrimSuffix(strings.TrimSpace(text), " UTC"), ".")
	text = paddableField.ReplaceAllString(strings.Replace(whole, "T", " ", 1), "0$0")
	if split {
		text += "." + fraction
	}
	for _, layout := range []string{"2006-01", "2006-01-02", "2006-01-02 15", "2006-01-02 15:04", "2006-01-02 15:04:05"} {
		for _, zone := range []string{"", "Z07:00", " Z07:00"} {
			if date, err := time.Parse(layout+zone, text); err == nil {
				return date.UTC(), true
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
	if months := map[string]int{"M": 1, "Y": 12}[unit]; months > 0 {
		count := ((date.Year()-1970)*12 + int(date.Month()) - 1) / months
		return int64(count), ok && date.Equal(time.Unix(0, 0).UTC().AddDate(0, count*months, 0))
	} else if !ok || unitLength(unit) == 0 {
		return 0, false
	}
	ticks := between(time.Unix(0, 0), date, unitLength(unit))
	return ticks.Num().Int64(), ticks.IsInt() && ticks.Num().IsInt64()
}

// EpochShift returns what to add to times in units such as "days since 2021-01-01"
// for them to be in other units. It reports false unless those differ only in their
// date, and both dates are Gregorian in that calendar.
func EpochShift(from, to, calendar string) (*big.Rat, bool) {
	fromUnit, fromText, _ := strings.Cut(from, " since ")
	toUnit, toText, _ := strings.Cut(to, " since ")
	fromDate, fromOK := parseDate(fromText)
	toDate, toOK := parseDate(toText)
	unit := unitLength(fromUnit)
	gregorian := calendar == "proleptic_gregorian" ||
		(calendar == "" || calendar == "standard" || calendar == "gregorian") && min(fromDate.Year(), toDate.Year()) > 1582
	if !fromOK || !toOK || !gregorian || unit == 0 || unit != unitLength(toUnit) {
		return nil, false
	}
	return between(toDate, fromDate, unit), true
}

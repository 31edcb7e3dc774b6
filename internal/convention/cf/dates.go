package cf

import (
	"fmt"
	"math/big"
	"regexp"
	"strconv"
	"strings"
)

const secondsPerDay = 24 * 60 * 60

// datePattern matches a date as NumPy, ISO 8601 and UDUNITS write it. Everything after
// the year may be left out, from the right.
var datePattern = regexp.MustCompile(`^([+-]?\d{1,9})(?:-(\d\d?)(?:-(\d\d?)` +
	`(?:(?:T|\s+)(\d\d?)(?::(\d\d?)(?::(\d\d?)(\.\d{0,30})?)?)?)?` +
	`\s*(?:Z|UTC|GMT|([+-])(\d\d?)(?::?(\d\d))?|\s0?0:00)?)?)?$`)

// period returns the seconds, from the calendar's day 0, at which a date begins and ends.
// A date stands for as long as its last field does: "1990" is a year, and "1990-06" a month.
func (c calendar) period(text string) (start, end *big.Rat, err error) {
	fields := datePattern.FindStringSubmatch(strings.TrimSpace(text))
	if fields == nil {
		return nil, nil, fmt.Errorf("%q is not a date such as 1990, 1990-06 or 1990-06-15T12:00", text)
	}
	const year, month, dayOfMonth, hour, minute, second, fraction, zoneSign, zoneHour, zoneMinute = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10
	number := func(field int, otherwise int64) int64 {
		if n, err := strconv.ParseInt(fields[field], 10, 64); err == nil {
			return n
		}
		return otherwise
	}
	date := day{number(year, 0), number(month, 1), number(dayOfMonth, 1)}
	days, exists := c.number(date)
	if !exists || number(hour, 0) > 23 || number(minute, 0) > 59 || number(second, 0) > 59 {
		return nil, nil, fmt.Errorf("the calendar has no %s", strings.TrimSpace(text))
	}
	zone := 3600*number(zoneHour, 0) + 60*number(zoneMinute, 0)
	if fields[zoneSign] == "-" {
		zone = -zone
	}
	start = big.NewRat(days*secondsPerDay+3600*number(hour, 0)+60*number(minute, 0)+number(second, 0)-zone, 1)

	length := big.NewRat(1, 1)
	switch digits := strings.TrimPrefix(fields[fraction], "."); {
	case digits != "":
		part, _ := new(big.Rat).SetString("0." + digits)
		start.Add(start, part)
		length.SetString(fmt.Sprint("1e-", len(digits)))
	case fields[second] != "":
	case fields[minute] != "":
		length.SetInt64(60)
	case fields[hour] != "":
		length.SetInt64(3600)
	case fields[dayOfMonth] != "":
		length.SetInt64(secondsPerDay)
	default:
		nextMonth := number(month, 12) + 1
		length.SetInt64((c.firstOfMonth(c.astronomical(date.year), nextMonth) - days) * secondsPerDay)
	}
	return start, length.Add(start, length), nil
}

// format spells an instant as ISO 8601 does, to the microsecond, and leaves out a time of
// day or seconds that are zero.
func (c calendar) format(seconds *big.Rat) string {
	const perSecond, perDay, maxDays = 1_000_000, secondsPerDay * 1_000_000, 1 << 40
	rounded, _ := new(big.Int).SetString(new(big.Rat).Mul(seconds, big.NewRat(perSecond, 1)).FloatString(0), 10)
	days, rest := new(big.Int).DivMod(rounded, big.NewInt(perDay), new(big.Int))
	if days.CmpAbs(big.NewInt(maxDays)) > 0 {
		return "a date out of range"
	}
	d, ofDay := c.dayAt(days.Int64()), rest.Int64()
	text := fmt.Sprintf("%.4d-%02d-%02d", d.year, d.month, d.day)
	if minutes := ofDay / perSecond / 60; ofDay != 0 {
		text += fmt.Sprintf("T%02d:%02d", minutes/60, minutes%60)
	}
	if ofMinute := ofDay % (60 * perSecond); ofMinute != 0 {
		text += fmt.Sprintf(":%02d", ofMinute/perSecond) + strings.TrimRight(fmt.Sprintf(".%06d", ofMinute%perSecond), ".0")
	}
	return text
}

// Ticks returns a date such as "2020-01-31 12:00" as a datetime64 of that unit. It
// reports false unless that is exact.
func Ticks(text, unit string) (int64, bool) {
	gregorian := calendars["proleptic_gregorian"]
	start, _, err := gregorian.period(text)
	// A bare number is a count, and no year.
	if err != nil || !strings.Contains(strings.TrimLeft(strings.TrimSpace(text), "-"), "-") {
		return 0, false
	}
	if months := map[string]int64{"M": 1, "Y": 12}[unit]; months > 0 {
		days := start.Quo(start, big.NewRat(secondsPerDay, 1))
		if !days.IsInt() {
			return 0, false
		}
		d := gregorian.dayAt(days.Num().Int64())
		count := (d.year-1970)*12 + d.month - 1
		return count / months, d.day == 1 && count%months == 0
	}
	scale, ok := numpyScale(unit)
	if !ok {
		return 0, false
	}
	ticks := scale.Number(start)
	return ticks.Num().Int64(), ticks.IsInt() && ticks.Num().IsInt64()
}

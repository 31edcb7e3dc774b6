package cf

import (
	"sort"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Calendar returns the calendar that a time coordinate's attributes name, in one
// spelling for each of CF's calendars.
func Calendar(attributes meta.Object) string {
	name, _ := attributes.Value("calendar").(string)
	name = strings.ToLower(strings.TrimSpace(name))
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

// A calendar numbers its days. Those of the real world number them alike, so that a day
// is the same in all of them. Its years are astronomical: 0 is the one before 1.
type calendar struct {
	// firstOfMonth returns the number of a month's first day. The month may be 13.
	firstOfMonth func(year, month int64) int64
	// world is the same for calendars that share their days.
	world string
	// skipsYearZero says that dates spell the year before 1 as -1.
	skipsYearZero bool
	// reformed says that it goes from 4 to 15 October 1582.
	reformed bool
}

var calendars = map[string]calendar{
	"proleptic_gregorian": {firstOfMonth: gregorianDay, world: "real"},
	"julian":              {firstOfMonth: julianDay, world: "real", skipsYearZero: true},
	"standard":            {firstOfMonth: mixedDay, world: "real", skipsYearZero: true, reformed: true},
	// Its dates are Gregorian, but name other instants than those of UTC.
	"tai":      {firstOfMonth: gregorianDay, world: "tai"},
	"noleap":   {firstOfMonth: func(year, month int64) int64 { return 365*year + daysBefore(month, false) }, world: "noleap"},
	"all_leap": {firstOfMonth: func(year, month int64) int64 { return 366*year + daysBefore(month, true) }, world: "all_leap"},
	"360_day":  {firstOfMonth: func(year, month int64) int64 { return 360*year + 30*(month-1) }, world: "360_day"},
}

// daysBefore returns how many days of a year lie before a month.
func daysBefore(month int64, leapYear bool) int64 {
	days := [...]int64{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}[month-1]
	if leapYear && month > 2 {
		days++
	}
	return days
}

// multiplesBelow counts the multiples of n from 0 up to but not including year, and is
// negative for a year below 0.
func multiplesBelow(year, n int64) int64 {
	if year <= 0 {
		return year / n
	}
	return (year + n - 1) / n
}

func gregorianDay(year, month int64) int64 {
	leapDays := multiplesBelow(year, 4) - multiplesBelow(year, 100) + multiplesBelow(year, 400)
	return 365*year + leapDays + daysBefore(month, year%4 == 0 && (year%100 != 0 || year%400 == 0))
}

func julianDay(year, month int64) int64 {
	const lead = 2 // by which its year 0 began before the Gregorian one
	return 365*year + multiplesBelow(year, 4) + daysBefore(month, year%4 == 0) - lead
}

// The reform of the calendar left out some days of one month.
const (
	reformYear, reformMonth    = 1582, 10
	lastJulianDay, daysSkipped = 4, 10
)

func mixedDay(year, month int64) int64 {
	if year < reformYear || year == reformYear && month <= reformMonth {
		return julianDay(year, month)
	}
	return gregorianDay(year, month)
}

// A day is a date as people write it.
type day struct{ year, month, day int64 }

// astronomical returns the number of a year that dates spell so.
func (c calendar) astronomical(year int64) int64 {
	if c.skipsYearZero && year < 0 {
		return year + 1
	}
	return year
}

// number returns the number of a day, and whether the calendar has that day.
func (c calendar) number(d day) (int64, bool) {
	if d.month < 1 || d.month > 12 || d.day < 1 || c.skipsYearZero && d.year == 0 {
		return 0, false
	}
	year, before := c.astronomical(d.year), d.day-1
	if c.reformed && year == reformYear && d.month == reformMonth && d.day > lastJulianDay {
		before -= daysSkipped
		if before < lastJulianDay {
			return 0, false
		}
	}
	number := c.firstOfMonth(year, d.month) + before
	return number, number < c.firstOfMonth(year, d.month+1)
}

// dayAt is the inverse of [calendar.number].
func (c calendar) dayAt(number int64) day {
	// A year has from 355 to 366 days, so it lies between these two.
	least, most := min(number/355, number/366)-1, max(number/355, number/366)+1
	year := least + int64(sort.Search(int(most-least), func(i int) bool { return c.firstOfMonth(least+int64(i)+1, 1) > number }))
	month := int64(1)
	for c.firstOfMonth(year, month+1) <= number {
		month++
	}
	d := day{year, month, number - c.firstOfMonth(year, month) + 1}
	if c.reformed && year == reformYear && month == reformMonth && d.day > lastJulianDay {
		d.day += daysSkipped
	}
	if c.skipsYearZero && year <= 0 {
		d.year--
	}
	return d
}

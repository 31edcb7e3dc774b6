package cf

import (
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Timescale says which instants or durations the numbers of an array stand for. All its
// arithmetic is exact. An instant is given in seconds, which compare only among
// timescales that are [Timescale.Compatible].
type Timescale struct {
	// Calendar is spelled as by [Calendar]. It is empty for durations.
	Calendar string
	// unit and epoch are in seconds, and since is the epoch as it was written.
	unit, epoch *big.Rat
	since       string
}

// A timeUnit has its name in CF first, and then those of UDUNITS and NumPy.
type timeUnit struct {
	names   []string
	seconds *big.Rat
}

// timeUnits are those that all readers know, the longest first.
var timeUnits = []timeUnit{
	{[]string{"days", "day", "d", "D"}, big.NewRat(secondsPerDay, 1)},
	{[]string{"hours", "hour", "hrs", "hr", "h"}, big.NewRat(3600, 1)},
	{[]string{"minutes", "minute", "mins", "min"}, big.NewRat(60, 1)},
	{[]string{"seconds", "second", "secs", "sec", "s"}, big.NewRat(1, 1)},
	{[]string{"milliseconds", "millisecond", "msec", "ms"}, big.NewRat(1, 1e3)},
	{[]string{"microseconds", "microsecond", "usec", "us", "μs"}, big.NewRat(1, 1e6)},
	{[]string{"nanoseconds", "nanosecond", "nsec", "ns"}, big.NewRat(1, 1e9)},
}

// unitSeconds returns the length of a unit, or nil. Months and years have one only in
// calendars where all are alike.
func unitSeconds(name, calendar string) *big.Rat {
	if len(name) > 2 {
		name = strings.ToLower(name)
	}
	for _, unit := range timeUnits {
		if slices.Contains(unit.names, name) {
			return unit.seconds
		}
	}
	switch name = strings.TrimSuffix(name, "s"); {
	case name == "week":
		return big.NewRat(7*secondsPerDay, 1)
	case name == "month" && calendar == "360_day":
		return big.NewRat(30*secondsPerDay, 1)
	case name == "common_year":
		return big.NewRat(365*secondsPerDay, 1)
	}
	return nil
}

var sincePattern = regexp.MustCompile(`(?i)^\s*(\S+)\s+since\s+(.*\S)\s*$`)

// TimescaleOf returns the timescale of numbers of type t with those attributes: that of a
// datetime64 or timedelta64, of units such as "days since 1850-01-01", or of a duration such as
// "hours". It returns nil for anything else, and an error for dates that cannot be worked out.
func TimescaleOf(t meta.DataType, attributes meta.Object) (*Timescale, error) {
	if t.Kind == meta.Datetime || t.Kind == meta.Timedelta {
		scale, ok := numpyScale(t.Unit)
		if !ok {
			return nil, fmt.Errorf("the unit of %s has no fixed length", t)
		}
		if t.Kind == meta.Timedelta {
			scale = &Timescale{unit: scale.unit, epoch: new(big.Rat)}
		}
		return scale, nil
	}
	units, _ := attributes.Value("units").(string)
	if parts := sincePattern.FindStringSubmatch(units); parts != nil {
		return newTimescale(parts[1], parts[2], Calendar(attributes))
	}
	if unit := unitSeconds(strings.TrimSpace(units), ""); unit != nil {
		return &Timescale{unit: unit, epoch: new(big.Rat)}, nil
	}
	return nil, nil
}

func newTimescale(unit, since, calendarName string) (_ *Timescale, err error) {
	c, known := calendars[calendarName]
	if !known {
		return nil, fmt.Errorf("dates cannot be counted in the calendar %q", calendarName)
	}
	s := &Timescale{Calendar: calendarName, unit: unitSeconds(unit, calendarName), since: since}
	if s.unit == nil {
		return nil, fmt.Errorf("%q is no unit of a fixed length in the calendar %q", unit, calendarName)
	}
	s.epoch, _, err = c.period(since)
	if err != nil {
		return nil, fmt.Errorf("its units do not count from a date of the calendar %q: %w", calendarName, err)
	}
	return s, nil
}

// numpyScale returns the timescale of a datetime64 with a unit such as "10ms".
func numpyScale(unit string) (*Timescale, bool) {
	base := strings.TrimLeft(unit, "0123456789")
	multiple, _ := strconv.ParseInt(strings.TrimSuffix(unit, base), 10, 64) // 0 if there is none
	if name, differs := map[string]string{"W": "weeks", "m": "minutes"}[base]; differs {
		base = name
	}
	s, err := newTimescale(base, "1970-01-01", "proleptic_gregorian")
	if err != nil {
		return nil, false
	}
	s.unit = new(big.Rat).Mul(s.unit, big.NewRat(max(multiple, 1), 1))
	return s, true
}

// Seconds returns the instant or duration that a number stands for.
func (s *Timescale) Seconds(number *big.Rat) *big.Rat {
	seconds := new(big.Rat).Mul(number, s.unit)
	return seconds.Add(seconds, s.epoch)
}

// Number is the inverse of [Timescale.Seconds].
func (s *Timescale) Number(seconds *big.Rat) *big.Rat {
	number := new(big.Rat).Sub(seconds, s.epoch)
	return number.Quo(number, s.unit)
}

// Period returns the numbers at which a date begins and ends; the end is not part of it.
// A date lasts as long as its last field does: "1990" is a year, and "1990-06-15T12" an hour.
// The timescale must have a calendar.
func (s *Timescale) Period(date string) (start, end *big.Rat, err error) {
	start, end, err = calendars[s.Calendar].period(date)
	if err != nil {
		return nil, nil, err
	}
	return s.Number(start), s.Number(end), nil
}

// Format spells a number as a date such as 1990-06-15T12:00, or as a duration.
func (s *Timescale) Format(number *big.Rat) string {
	if s.Calendar == "" {
		value, _ := number.Float64()
		return fmt.Sprint(value, " ", s.Units())
	}
	return calendars[s.Calendar].format(s.Seconds(number))
}

// Units returns the units attribute, or "" if CF has no name for the unit.
func (s *Timescale) Units() string {
	for _, unit := range timeUnits {
		if unit.seconds.Cmp(s.unit) != 0 {
			continue
		}
		if s.Calendar == "" {
			return unit.names[0]
		}
		return unit.names[0] + " since " + s.since
	}
	return ""
}

// Compatible reports whether both are durations, or count the days of the same world.
func (s *Timescale) Compatible(other *Timescale) bool {
	return calendars[s.Calendar].world == calendars[other.Calendar].world
}

// To returns how a number becomes one of a compatible timescale: number*factor + offset.
func (s *Timescale) To(other *Timescale) (factor, offset *big.Rat) {
	return new(big.Rat).Quo(s.unit, other.unit), other.Number(s.epoch)
}

// CommonTimescale returns the one in which whole numbers of all the compatible scales are
// whole numbers too. It has the first's calendar and epoch, and its unit if that will do.
func CommonTimescale(scales []*Timescale) *Timescale {
	common := *scales[0]
	isInexact := func(s *Timescale) bool {
		factor, offset := s.To(&common)
		return !factor.IsInt() || !offset.IsInt()
	}
	for _, unit := range timeUnits {
		if common.Units() != "" && !slices.ContainsFunc(scales, isInexact) {
			break
		}
		if unit.seconds.Cmp(scales[0].unit) < 0 {
			common.unit = unit.seconds
		}
	}
	return &common
}

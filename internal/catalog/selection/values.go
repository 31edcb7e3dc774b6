package selection

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"sort"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A valueRange is what --select asks of one dimension. What its values mean depends on the
// coordinate, so they stay text until that is known.
type valueRange struct {
	text              string
	dimension, values string
}

// parseRanges parses a list such as "time=1990:2019,band=red". A comma that no DIMENSION=
// follows belongs to a label.
func parseRanges(list string) ([]valueRange, error) {
	var items []string
	for item := range strings.SplitSeq(strings.TrimRight(list, ", "), ",") {
		if len(items) > 0 && !strings.Contains(item, "=") {
			items[len(items)-1] += "," + item
		} else {
			items = append(items, item)
		}
	}
	ranges := make([]valueRange, len(items))
	for i, item := range items {
		dimension, values, _ := strings.Cut(item, "=")
		ranges[i] = valueRange{strings.TrimSpace(item), strings.TrimSpace(dimension), strings.TrimSpace(values)}
		if ranges[i].dimension == "" || ranges[i].values == "" {
			return nil, option.Errorf("--select %q: want DIMENSION=FROM:TO or DIMENSION=VALUE, such as time=1990:2019,level=500", ranges[i].text)
		}
	}
	return ranges, nil
}

var (
	hasTimeOfDay   = regexp.MustCompile(`\d(T|\s+)\d`)
	startsWithTime = regexp.MustCompile(`^\d\d?(\D|$)`)
	compactDate    = regexp.MustCompile(`^\d{8}`)
	compactPeriod  = regexp.MustCompile(`^\d{6,7}$`) // a month, or a day of the year
	duration       = regexp.MustCompile(`^(.*\d\.?)\s*(\pL+)$`)
)

// splitBounds splits at each colon that is not part of a time of day.
func splitBounds(values string) []string {
	var bounds []string
	for piece := range strings.SplitSeq(values, ":") {
		if last := len(bounds) - 1; last >= 0 && hasTimeOfDay.MatchString(bounds[last]) && startsWithTime.MatchString(piece) {
			bounds[last] += ":" + piece
		} else {
			bounds = append(bounds, piece)
		}
	}
	for i := range bounds {
		bounds[i] = strings.TrimSpace(bounds[i])
	}
	return bounds
}

// A span is the indices of one axis from start up to stop.
type span struct {
	start, stop int64
	// whyEmpty is set if a range of values leaves nothing.
	whyEmpty error
}

// A numberLine is a monotonic coordinate of numbers or times.
type numberLine struct {
	length     int
	descending bool
	// at returns a value, and the distance below which a number is taken to mean that value.
	at func(i int) (value *big.Rat, tolerance float64)
	// scale is nil unless the values are dates or durations.
	scale *cf.Timescale
}

func (l numberLine) hasDates() bool { return l.scale != nil && l.scale.Calendar != "" }

// rising returns the k-th lowest value.
func (l numberLine) rising(k int) (value *big.Rat, tolerance float64) {
	if l.descending {
		k = l.length - 1 - k
	}
	value, tolerance = l.at(k)
	if l.hasDates() {
		return roundestTime(l.scale, value, tolerance), 0
	}
	return value, tolerance
}

// roundestTime undoes the rounding of a time that is stored as a float, such as 1/24 of a
// day. Otherwise one o'clock could fall into the hour before it.
func roundestTime(scale *cf.Timescale, value *big.Rat, tolerance float64) *big.Rat {
	if tolerance == 0 {
		return value
	}
	// Times are mostly computed, and so may be rounded more than once.
	approximate, _ := value.Float64()
	tolerance = max(tolerance, 4*spacing(approximate, 8))
	for _, step := range []*big.Rat{big.NewRat(3600, 1), big.NewRat(60, 1), big.NewRat(1, 1), big.NewRat(1, 1e3), big.NewRat(1, 1e6)} {
		steps, _ := new(big.Rat).SetString(new(big.Rat).Quo(scale.Seconds(value), step).FloatString(0))
		if round := scale.Number(steps.Mul(steps, step)); distance(round, value) <= tolerance {
			return round
		}
	}
	return value
}

func distance(a, b *big.Rat) float64 {
	difference, _ := new(big.Rat).Sub(a, b).Float64()
	return math.Abs(difference)
}

// spacing returns the distance from a float of that many bytes to the next larger one.
func spacing(value float64, size int) float64 {
	if value == 0 {
		return 0
	}
	digits := map[int]int{2: 11, 4: 24, 8: 53}[size]
	_, exponent := math.Frexp(value)
	return math.Ldexp(1, exponent-digits)
}

// A bound is a number, or the period of a date. The zero bound is an open end.
type bound struct {
	start *big.Rat
	// end is nil for a number. It is not part of the period.
	end *big.Rat
}

func (l numberLine) parse(text string) (b bound, err error) {
	switch {
	case text == "":
		return b, nil
	case strings.Contains(text, ","):
		return b, errors.New("give one value or one range, and no list")
	case l.hasDates() && compactDate.MatchString(text):
		return b, fmt.Errorf("write %s with hyphens, as in 1990-06-15", text)
	case l.hasDates() && compactPeriod.MatchString(text):
		return b, fmt.Errorf("write %s with hyphens, as in 1990-06 or 1990-06-15, or as +%[1]s if it is a year", text)
	case l.hasDates():
		b.start, b.end, err = l.scale.Period(text)
		return b, err
	}
	number, factor := text, big.NewRat(1, 1)
	if parts := duration.FindStringSubmatch(text); parts != nil && l.scale != nil {
		var attributes meta.Object
		attributes.Set("units", parts[2])
		if given, _ := cf.TimescaleOf(meta.DataType{}, attributes); given != nil {
			number = parts[1]
			factor, _ = given.To(l.scale)
		}
	}
	if _, err := strconv.ParseFloat(number, 64); err == nil {
		b.start, _ = new(big.Rat).SetString(number)
	}
	if b.start == nil {
		return b, fmt.Errorf("%q is not a number, and the coordinate holds no dates or labels", text)
	}
	b.start.Mul(b.start, factor)
	return b, nil
}

// compare says whether a value lies below the bound (-1), within it (0) or above it (1).
func (b bound) compare(value *big.Rat, tolerance float64) int {
	order := value.Cmp(b.start)
	if distance(value, b.start) < tolerance || order > 0 && b.end != nil && value.Cmp(b.end) < 0 {
		return 0
	}
	return order
}

// between returns the ranks, from the lowest value, of those from low to high.
func (l numberLine) between(low, high bound) (first, end int) {
	end = l.length
	if low.start != nil {
		first = sort.Search(l.length, func(k int) bool { return low.compare(l.rising(k)) >= 0 })
	}
	if high.start != nil {
		end = sort.Search(l.length, func(k int) bool { return high.compare(l.rising(k)) > 0 })
	}
	return first, max(first, end)
}

// find returns the indices of a range or of a single value.
func (l numberLine) find(values string) (span, error) {
	texts := splitBounds(values)
	if len(texts) > 2 {
		return span{}, errors.New("a range is FROM:TO, and cannot have a step")
	}
	low, err := l.parse(texts[0])
	if err != nil {
		return span{}, err
	}
	high, err := l.parse(texts[len(texts)-1])
	if err != nil {
		return span{}, err
	}
	if low.start != nil && high.start != nil && high.compare(low.start, 0) > 0 {
		low, high = high, low
	}
	first, end := l.between(low, high)
	switch {
	case l.length == 0:
		return span{whyEmpty: errors.New("the coordinate has no values")}, nil
	case first == end && len(texts) == 1:
		return span{}, fmt.Errorf("there is no such value; the nearest is %s", l.format(l.nearest(low, first)))
	case first == end && first > 0 && first < l.length:
		return span{whyEmpty: fmt.Errorf("no value lies in that range; the nearest are %s and %s", l.format(first-1), l.format(first))}, nil
	case first == end:
		return span{whyEmpty: fmt.Errorf("no value lies in that range; the values run from %s to %s", l.format(0), l.format(l.length-1))}, nil
	case l.descending:
		first, end = l.length-end, l.length-first
	}
	return span{start: int64(first), stop: int64(end)}, nil
}

// nearest returns the rank of the value that is nearest to b, which lies just below the
// value of rank k.
func (l numberLine) nearest(b bound, k int) int {
	if k == 0 || k == l.length {
		return min(k, l.length-1)
	}
	below, _ := l.rising(k - 1)
	above, _ := l.rising(k)
	end := b.end
	if end == nil {
		end = b.start
	}
	if distance(below, b.start) <= distance(above, end) {
		return k - 1
	}
	return k
}

// surrounds reports whether each bound of a range lies between the lowest and the highest
// value.
func (l numberLine) surrounds(values string) bool {
	return l.length > 0 && !slices.ContainsFunc(splitBounds(values), func(text string) bool {
		b, err := l.parse(text)
		return err != nil || b.start != nil && (b.compare(l.rising(0)) > 0 || b.compare(l.rising(l.length-1)) < 0)
	})
}

// format spells the k-th lowest value with the fewest digits that select it.
func (l numberLine) format(k int) string {
	value, tolerance := l.rising(k)
	if l.hasDates() {
		return l.scale.Format(value)
	}
	text := value.RatString()
	if !value.IsInt() {
		const mostDecimals = 20
		approximate, _ := value.Float64()
		text = strconv.FormatFloat(approximate, 'g', -1, 64)
		for decimals := range mostDecimals {
			if short, _ := new(big.Rat).SetString(value.FloatString(decimals)); distance(short, value) < tolerance {
				text = value.FloatString(decimals)
				break
			}
		}
	}
	if l.scale != nil {
		return strings.TrimSpace(text + " " + l.scale.Units())
	}
	return text
}

// findLabels returns the indices of one label, or of those from one label to another in the
// order in which they are stored.
func findLabels(labels []string, values string) (span, error) {
	if slices.Contains(labels, values) || !strings.Contains(values, ":") {
		return findLabel(labels, values)
	}
	// Labels may contain colons, so each is tried as the one between the two.
	var failure error
	for at, character := range values {
		if character != ':' {
			continue
		}
		from, to := span{}, span{start: int64(len(labels)), stop: int64(len(labels))}
		var fromErr, toErr error
		if label := strings.TrimSpace(values[:at]); label != "" {
			from, fromErr = findLabel(labels, label)
		}
		if label := strings.TrimSpace(values[at+1:]); label != "" {
			to, toErr = findLabel(labels, label)
		}
		if fromErr == nil && toErr == nil {
			return span{start: min(from.start, to.start), stop: max(from.stop, to.stop)}, nil
		}
		failure = fromErr
		if failure == nil {
			failure = toErr
		}
	}
	return span{}, failure
}

func findLabel(labels []string, label string) (span, error) {
	start := slices.Index(labels, label)
	if start < 0 {
		return span{}, fmt.Errorf("there is no label %q; %s", label, listChoices("labels", labels))
	}
	stop := start + 1
	for stop < len(labels) && labels[stop] == label {
		stop++
	}
	if slices.Contains(labels[stop:], label) {
		return span{}, option.Errorf("the label %q is in several places; choose one by index with --slice", label)
	}
	return span{start: int64(start), stop: int64(stop)}, nil
}

package selection

import (
	"context"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/sys/option"
)

// dateOrDecimal matches what follows the = of a slice that cannot be meant as indices.
var dateOrDecimal = regexp.MustCompile(`\d-\d|\d\.|\.\d|\d[eE][-+]?\d`)

// clipped reports whether a bound lies beyond an axis of that length.
func (c cut) clipped(length int64) bool {
	return slices.ContainsFunc([]int64{c.start, c.stop}, func(bound int64) bool { return bound != openEnd && (bound > length || bound < -length) })
}

// meantAsValues reports whether a cut that is empty or clipped on an axis would make sense
// as values of its coordinate.
func (s *Selection) meantAsValues(ctx context.Context, c cut, a arrayAxis) bool {
	if a.array == nil {
		return false
	}
	start, stop := c.within(a.length())
	if start < stop && !c.clipped(a.length()) {
		return false
	}
	// The slice itself does not need the coordinate, so a failure only costs the hint.
	coordinate, _, err := s.coordinateOf(ctx, a)
	if err != nil || coordinate.problem != nil {
		return false
	}
	values := c.text[strings.LastIndexByte(c.text, '=')+1:]
	found, err := coordinate.find(values)
	return err == nil && found.start < found.stop && (start == stop || coordinate.line.surrounds(values))
}

// checkSeam looks for a range of longitudes that seems to be meant across the seam of the grid,
// as CDO would take it. It refuses one that would give the opposite region, and warns of one
// that gives only a part.
func (s *Selection) checkSeam(ctx context.Context, a arrayAxis, r valueRange) (notes []string, _ error) {
	texts := splitBounds(r.values)
	if len(texts) != 2 || !slices.Contains([]string{"lon", "long", "longitude"}, strings.ToLower(r.dimension)) {
		return nil, nil
	}
	coordinate, _, err := s.coordinateOf(ctx, a)
	if err != nil || coordinate.problem != nil || coordinate.labels != nil {
		return nil, err
	}
	line := coordinate.line
	from, _ := line.parse(texts[0]) // the range has been found already
	to, _ := line.parse(texts[1])
	if from.start == nil || to.start == nil {
		return nil, nil
	}
	backwards := from.start.Cmp(to.start) > 0
	if backwards {
		from, to = to, from
	}
	first, end := line.between(from, to)
	if backwards && !line.descending && first < end && distance(from.start, to.start) > 180 {
		return nil, option.Errorf("--select %s: longitudes do not wrap around; select each side of the seam by itself, or write %s=%s:%s for what lies between",
			r.text, r.dimension, texts[1], texts[0])
	}
	for _, turn := range []*big.Rat{big.NewRat(360, 1), big.NewRat(-360, 1)} {
		low, high := bound{start: new(big.Rat).Add(from.start, turn)}, bound{start: new(big.Rat).Add(to.start, turn)}
		if otherFirst, otherEnd := line.between(low, high); otherFirst < otherEnd && (otherFirst < first || otherEnd > end) {
			note := fmt.Sprintf("--select %s leaves out %s to %s, since longitudes do not wrap around", r.text, line.format(otherFirst), line.format(otherEnd-1))
			return []string{note}, nil
		}
	}
	return nil, nil
}

// clippedNote is the warning for a cut that is clipped, and may be meant as values.
func clippedNote(c cut, length int64) string {
	start, stop := c.within(length)
	return fmt.Sprintf("--slice %s counts indices, and is clipped to %d:%d; for coordinate values use --select %[1]s", c.text, start, stop)
}

package selection

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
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

// clippedNote is the warning for a cut that is clipped, and may be meant as values.
func clippedNote(c cut, length int64) string {
	start, stop := c.within(length)
	return fmt.Sprintf("--slice %s counts indices, and is clipped to %d:%d; for coordinate values use --select %[1]s", c.text, start, stop)
}

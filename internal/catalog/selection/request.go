// Package selection is what --array, --slice, --select, --chunks and --shards mean,
// for every view and command that has them.
//
// A [Request] is what the user wrote. Resolving it against a store checks that
// everything in it names something, and gives a [Selection] to apply.
package selection

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// RootName is what users call an array at the root, whose path is "".
const RootName = "array"

// Flags are the values of the flags, which can each be repeated.
type Flags struct {
	// Arrays are paths or globs. A group stands for all arrays below it.
	Arrays []string
	// Slices are lists such as "time=0:365,lat=100:" or "0=-10:".
	Slices []string
	// Select are lists such as "time=1990:2019,level=500".
	Select []string
	// Chunks and Shards are lists such as "time=-1,lat=8", "1,512" or "path=1,-1".
	Chunks, Shards []string
	// StrictRank refuses a list without a path that is longer than a chosen
	// array's rank. Otherwise such an array keeps its shape.
	StrictRank bool
	// Dependencies also chooses the coordinates, bounds and grid mappings of the chosen arrays.
	Dependencies bool
	// Literal takes every name in Chunks and Shards as a path, and cuts the same indices at
	// every level of a pyramid.
	Literal bool
}

// A Request is parsed [Flags]. The zero Request selects everything.
type Request struct {
	patterns       []string
	cuts           []cut
	ranges         []valueRange
	chunks, shards shapes
	strictRank     bool
	dependencies   bool
	literal        bool
}

// Parse checks the syntax of the flags. Its errors are errors of usage.
func Parse(flags Flags) (r Request, err error) {
	for _, pattern := range flags.Arrays {
		r.patterns = append(r.patterns, cleanPath(pattern))
	}
	for _, list := range flags.Slices {
		for text := range strings.SplitSeq(list, ",") {
			c, err := parseCut(strings.TrimSpace(text))
			if err != nil {
				return r, err
			}
			if slices.ContainsFunc(r.cuts, func(other cut) bool { return other.dimension == c.dimension }) {
				return r, option.Errorf("--slice names %q twice", c.dimension)
			}
			r.cuts = append(r.cuts, c)
		}
	}
	for _, list := range flags.Select {
		if err := r.addRanges(list); err != nil {
			return r, err
		}
	}
	if r.chunks, err = parseShapes("--chunks", flags.Chunks, flags.Literal); err != nil {
		return r, err
	}
	r.shards, err = parseShapes("--shards", flags.Shards, flags.Literal)
	r.strictRank, r.dependencies, r.literal = flags.StrictRank, flags.Dependencies, flags.Literal
	return r, err
}

func (r *Request) addRanges(list string) error {
	ranges, err := parseRanges(list)
	for _, added := range ranges {
		if _, taken := r.rangeOf(added.dimension); taken {
			return option.Errorf("--select names %q twice", added.dimension)
		}
		if slices.ContainsFunc(r.cuts, func(c cut) bool { return c.dimension == added.dimension }) {
			return option.Errorf("--slice and --select both cut the dimension %q", added.dimension)
		}
		r.ranges = append(r.ranges, added)
	}
	return err
}

func (r Request) rangeOf(dimension string) (valueRange, bool) {
	for _, candidate := range r.ranges {
		if candidate.dimension == dimension {
			return candidate, true
		}
	}
	return valueRange{}, false
}

func cleanPath(path string) string {
	names := strings.Split(path, "/")
	return strings.Join(slices.DeleteFunc(names, func(name string) bool { return name == "" || name == "." }), "/")
}

// matches reports whether pattern names the array at path or a group above it.
// A name that looks like a glob also matches itself.
func matches(pattern, path string) bool {
	if path == "" {
		path = RootName
	}
	for {
		if matched, _ := doublestar.Match(pattern, path); matched || pattern == path || pattern == "" {
			return true
		}
		slash := strings.LastIndexByte(path, '/')
		if slash < 0 {
			return false
		}
		path = path[:slash]
	}
}

// A cut is a half-open range of one dimension. Negative bounds count from the end.
type cut struct {
	text        string
	dimension   string // a name, or an axis number
	start, stop int64
}

// openEnd is the stop of a cut that gives none.
const openEnd = math.MaxInt64

func parseCut(text string) (cut, error) {
	malformed := option.Errorf("--slice %q: want DIMENSION=START:STOP, such as 0=100: or time=0:365; for coordinate values use --select", text)
	equals := strings.LastIndexByte(text, '=')
	if equals < 1 {
		return cut{}, malformed
	}
	c := cut{text: text, dimension: strings.TrimSpace(text[:equals]), stop: openEnd}
	if dateOrDecimal.MatchString(text[equals+1:]) {
		return c, option.Errorf("--slice %q: a slice counts indices; for coordinate values use --select %[1]q", text)
	}
	bounds := strings.Split(text[equals+1:], ":")
	if len(bounds) > 2 {
		return c, option.Errorf("--slice %q: a slice cannot have a step", text)
	} else if len(bounds) < 2 {
		return c, malformed
	}
	for i, target := range []*int64{&c.start, &c.stop} {
		if bound := strings.TrimSpace(bounds[i]); bound != "" {
			var err error
			if *target, err = strconv.ParseInt(bound, 10, 64); err != nil {
				return c, malformed
			}
		}
	}
	if (c.start < 0) == (c.stop < 0) && c.stop <= c.start {
		return c, option.Errorf("--slice %q is empty: STOP is not included, and must be above START; for coordinate values, in either order, use --select", text)
	}
	return c, nil
}

// axis returns the axis that the cut names by number.
func (c cut) axis() (int, bool) {
	axis, ok := grid.ParseIndex(c.dimension)
	return int(axis), ok
}

// within returns the range on an axis of that length, clipped as in Python.
func (c cut) within(length int64) (start, stop int64) {
	clip := func(bound int64) int64 {
		if bound < 0 {
			bound += length
		}
		return min(max(bound, 0), length)
	}
	return clip(c.start), max(clip(c.stop), clip(c.start))
}

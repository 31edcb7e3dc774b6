package selection

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// wholeAxis stands for an axis's length in a list.
const wholeAxis = -1

// shapes are the lengths that --chunks or --shards gives.
type shapes struct {
	flag string
	// bare is the list for all arrays.
	bare   []int64
	byPath map[string][]int64
	// byName has the single lengths that follow a name without a slash. Such a name is a
	// dimension, or else an array at the top.
	byName map[string]int64
}

func parseShapes(flag string, specs []string, namesArePaths bool) (shapes, error) {
	s := shapes{flag: flag, byPath: map[string][]int64{}, byName: map[string]int64{}}
	for _, spec := range specs {
		lists, valid := splitLists(spec)
		if !valid {
			return s, option.Errorf("%s %q: want lengths such as time=-1,lat=8 or 1,512 or PATH=1,512, with -1 for a whole axis", flag, spec)
		}
		for _, list := range lists {
			if err := s.add(list, namesArePaths); err != nil {
				return s, err
			}
		}
	}
	return s, nil
}

// A lengthList is the lengths that follow one name, or that have none.
type lengthList struct {
	name    string
	hasName bool
	lengths []int64
}

// splitLists parses a text such as "time=-1,temp=1,8". A name may contain commas.
func splitLists(spec string) (lists []lengthList, valid bool) {
	nameStart := ""
	for item := range strings.SplitSeq(spec, ",") {
		equals := strings.LastIndexByte(item, '=')
		length, err := strconv.ParseInt(strings.TrimSpace(item[equals+1:]), 10, 64)
		switch {
		case equals < 0 && (err != nil || nameStart != ""):
			nameStart += item + ","
			continue
		case err != nil || length < 1 && length != wholeAxis:
			return nil, false
		case equals >= 0:
			lists = append(lists, lengthList{name: strings.TrimSpace(nameStart + item[:equals]), hasName: true})
			nameStart = ""
		case lists == nil:
			lists = []lengthList{{}}
		}
		last := &lists[len(lists)-1]
		last.lengths = append(last.lengths, length)
	}
	return lists, nameStart == ""
}

// SeparateLists returns valid values of --chunks or --shards with one list in each, so that
// "time=1,temp=1,8" becomes "time=1" and "temp=1,8".
func SeparateLists(specs []string) (separate []string) {
	for _, spec := range specs {
		lists, _ := splitLists(spec)
		for _, list := range lists {
			var lengths []string
			for _, length := range list.lengths {
				lengths = append(lengths, strconv.FormatInt(length, 10))
			}
			text := strings.Join(lengths, ",")
			if list.hasName {
				text = list.name + "=" + text
			}
			separate = append(separate, text)
		}
	}
	return separate
}

func (s *shapes) add(list lengthList, isPath bool) error {
	path := cleanPath(list.name)
	mayBeDimension := !isPath && len(list.lengths) == 1 && path != "" && !strings.Contains(list.name, "/")
	switch {
	case !list.hasName && s.bare != nil:
		return option.Errorf("%s has two lists for all arrays; write PATH= before the list for one array", s.flag)
	case !list.hasName:
		s.bare = list.lengths
	case mayBeDimension && s.byName[path] != 0, !mayBeDimension && s.byPath[path] != nil:
		return option.Errorf("%s names %q twice", s.flag, path)
	case mayBeDimension:
		s.byName[path] = list.lengths[0]
	default:
		s.byPath[path] = list.lengths
	}
	return nil
}

// own returns the list that was given for the array at path alone, if any. Dimensions has
// a name or "" for each of its axes.
func (s shapes) own(path string, dimensions []string) []int64 {
	name := cmp.Or(path, RootName)
	switch {
	case s.byPath[name] != nil:
		return s.byPath[name]
	case s.byPath[path] != nil:
		return s.byPath[path]
	case s.byName[name] != 0 && len(dimensions) > 0 && !slices.Contains(dimensions, name):
		return []int64{s.byName[name]}
	}
	return nil
}

// apply returns current with the lengths that are given for the array at path. Its own list
// comes before a dimension's length, and that before the list for all arrays.
func (s shapes) apply(path string, dimensions []string, shape, current []int64) (_ []int64, applied bool) {
	dimensions = padded(dimensions, len(shape))
	own, bare := s.own(path, dimensions), s.bare
	if own != nil || len(bare) > len(shape) {
		bare = nil
	}
	if len(own) > len(shape) {
		own = nil
	}
	result := slices.Clone(current)
	for axis, name := range dimensions {
		switch {
		case axis < len(own):
			result[axis] = own[axis]
		case s.byName[name] != 0:
			result[axis] = s.byName[name]
		case axis < len(bare):
			result[axis] = bare[axis]
		default:
			continue
		}
		if result[axis] == wholeAxis {
			result[axis] = max(shape[axis], 1)
		}
		applied = true
	}
	return result, applied
}

// Unmatched returns a warning for each name with one length that is neither one of the arrays
// nor a dimension of one. It is for arrays that are in no store yet, by path.
func (r Request) Unmatched(arrays map[string]*meta.Array) (warnings []string) {
	known := map[string]bool{}
	for path, array := range arrays {
		known[cmp.Or(path, RootName)] = true
		for _, name := range array.DimensionNames {
			known[name] = true
		}
	}
	for _, lists := range r.lists() {
		for _, name := range slices.Sorted(maps.Keys(lists.byName)) {
			if !known[name] {
				warnings = append(warnings, fmt.Sprintf("%s %q matches no array and no dimension, and has no effect", lists.flag, name))
			}
		}
	}
	return warnings
}

// padded returns a name, or "", for each of that many axes.
func padded(dimensions []string, rank int) []string {
	names := make([]string, rank)
	copy(names, dimensions)
	return names
}

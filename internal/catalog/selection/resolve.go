package selection

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// mostListed is the most names that an error lists as choices.
const mostListed = 20

// A Source is the store to which a request applies.
type Source struct {
	Root store.Dir
	// Metadata, unless nil, is a tree with copies of Root's metadata that is quicker to read.
	Metadata store.Dir
	// Cache holds metadata and coordinates for at most TTL. A request that only has
	// patterns needs none.
	Cache *cache.Cache
	TTL   time.Duration
	// Growing allows an array to be longer or shorter than the coordinate beside it, as it
	// is in the middle of an append.
	Growing bool
}

func (s Source) metadata() store.Dir {
	if s.Metadata != nil {
		return s.Metadata
	}
	return s.Root
}

// Resolve checks the request against the arrays in source. A pattern, path, dimension or
// value that matches nothing is an error that says what there is. It reads metadata and
// coordinates only until everything has matched, and so nothing for the zero Request.
func (r Request) Resolve(ctx context.Context, source Source) (*Selection, error) {
	root := source.metadata()
	s := &Selection{
		request: r, source: source, catalog: catalog.New(root, source.Cache, source.TTL),
		byName: map[string]cut{}, imageAxes: map[int][]string{},
	}
	if r.dependencies {
		if err := s.addDependencies(ctx); err != nil {
			return nil, err
		}
	}
	survey := newSurvey(r, s)
	survey.images = &imageAxes{catalog.TreeOf(root), map[string]meta.Node{}, s.imageAxes}
	if survey.complete() {
		return s, nil
	}
	var failure error
	for found, err := range s.Walk(ctx, root) {
		if err != nil {
			failure = cmp.Or(failure, err)
		} else if err := survey.add(ctx, found); err != nil {
			return nil, err
		} else if survey.complete() {
			break
		}
	}
	err := cmp.Or(survey.checkPaths(ctx, root), survey.checkLists(), survey.bindCuts(ctx), survey.checkRanges(), ctx.Err())
	switch {
	case err != nil && errors.Is(failure, store.ErrUnlistable):
		return nil, option.Errorf("%w; %w, so name each array with --array", err, failure)
	case err != nil && failure != nil:
		return nil, fmt.Errorf("%w; part of the source could not be read: %w", err, store.Required(failure))
	case err != nil:
		return nil, err
	}
	return s, nil
}

// A survey collects the paths, dimension names and lengths of the chosen arrays, against
// which a request is checked.
type survey struct {
	Request
	selection *Selection
	// unmatched has the --array patterns, and the paths and names in --chunks and --shards, that no
	// array has matched so far.
	unmatched map[flagPath]bool
	// longest has the greatest length of each dimension, by name.
	longest map[string]int64
	// examples has an axis of that length, where an array itself names the dimension.
	examples map[string]arrayAxis
	// unmet has the dimensions of --select in which nothing has been found so far, each with
	// the first reason, or nil.
	unmet map[string]error
	// kinds has one array for each list of dimension names, with the greatest
	// length of each axis.
	kinds   map[string]*meta.Array
	maxRank int
	images  *imageAxes
}

type flagPath struct {
	flag, path string
	// mayBeDimension is set for the keys of [shapes.byName].
	mayBeDimension bool
}

func newSurvey(r Request, selection *Selection) *survey {
	s := &survey{
		Request: r, selection: selection, unmatched: map[flagPath]bool{}, longest: map[string]int64{},
		examples: map[string]arrayAxis{}, unmet: map[string]error{}, kinds: map[string]*meta.Array{},
	}
	for _, wanted := range r.ranges {
		s.unmet[wanted.dimension] = nil
	}
	for _, pattern := range r.patterns {
		s.unmatched[flagPath{flag: "--array", path: pattern}] = true
	}
	for _, lists := range r.lists() {
		for path := range lists.byPath {
			s.unmatched[flagPath{lists.flag, path, false}] = true
		}
		for name := range lists.byName {
			s.unmatched[flagPath{lists.flag, name, true}] = true
		}
	}
	return s
}

func (r Request) lists() []shapes { return []shapes{r.chunks, r.shards} }

// complete reports whether further arrays could make no difference.
func (s *survey) complete() bool {
	for _, c := range s.cuts {
		start, stop := c.within(s.longest[c.dimension])
		if _, isNumber := c.axis(); isNumber || start == stop || len(s.images.byRank) > 0 {
			return false
		}
	}
	longestList := max(len(s.chunks.bare), len(s.shards.bare))
	return len(s.unmatched)+len(s.unmet) == 0 && longestList <= s.maxRank && (longestList == 0 || !s.strictRank)
}

func (s *survey) add(ctx context.Context, found catalog.Found) error {
	for _, pattern := range s.patterns {
		if matches(pattern, found.Path) {
			delete(s.unmatched, flagPath{flag: "--array", path: pattern})
		}
	}
	array := found.Array
	if array == nil {
		return nil
	}
	rank := len(array.Shape)
	names, err := s.images.add(ctx, found, s.Request)
	if err != nil {
		return err
	}
	if names == nil {
		names = padded(array.DimensionNames, rank)
	}
	for _, lists := range s.lists() {
		for _, path := range []string{found.Path, cmp.Or(found.Path, RootName)} {
			delete(s.unmatched, flagPath{lists.flag, path, false})
			if rank > 0 {
				delete(s.unmatched, flagPath{lists.flag, path, true})
			}
		}
		for _, name := range names {
			delete(s.unmatched, flagPath{lists.flag, name, true})
		}
		list := lists.own(found.Path, names)
		if list == nil && s.strictRank {
			list = lists.bare
		}
		if len(list) > rank {
			return option.Errorf("%s gives %d lengths, but the array %q has %d dimensions; shorten the list or leave the array out with --array",
				lists.flag, len(list), cmp.Or(found.Path, RootName), rank)
		}
	}
	s.maxRank = max(s.maxRank, rank)
	if !s.selection.dependencies[found.Path] {
		s.addKind(array)
	}
	for axis, length := range array.Shape {
		if name := names[axis]; name != "" {
			s.longest[name] = max(s.longest[name], length)
		}
		if name := dimension(array, axis); name != "" && length == s.longest[name] {
			s.examples[name] = arrayAxis{found.Path, array, axis}
		}
		if err := s.tryRange(ctx, arrayAxis{found.Path, array, axis}); err != nil {
			return err
		}
	}
	return nil
}

func (s *survey) addKind(array *meta.Array) {
	key := fmt.Sprintf("%d %q", len(array.Shape), array.DimensionNames)
	if s.kinds[key] == nil {
		s.kinds[key] = &meta.Array{Shape: make([]int64, len(array.Shape)), DimensionNames: array.DimensionNames}
	}
	for axis, length := range array.Shape {
		s.kinds[key].Shape[axis] = max(s.kinds[key].Shape[axis], length)
	}
}

// tryRange cuts an axis, if --select names it. A range may be empty in some groups, as long
// as it is not in all.
func (s *survey) tryRange(ctx context.Context, a arrayAxis) error {
	wanted, named := s.rangeOf(a.name())
	if !named {
		return nil
	}
	part, err := s.selection.cutAxis(ctx, a)
	if err != nil {
		return err
	}
	if _, unmet := s.unmet[a.name()]; unmet && part.start < part.stop {
		notes, err := s.selection.checkSeam(ctx, a, wanted)
		if err != nil {
			return err
		}
		s.selection.notes = append(s.selection.notes, notes...)
	}
	if reason, unmet := s.unmet[a.name()]; unmet && part.start == part.stop {
		s.unmet[a.name()] = cmp.Or(reason, part.whyEmpty)
	} else {
		delete(s.unmet, a.name())
	}
	return nil
}

func (s *survey) checkRanges() error {
	for _, r := range s.ranges {
		reason, unmet := s.unmet[r.dimension]
		_, exists := s.longest[r.dimension]
		switch {
		case !unmet:
		case reason != nil:
			return reason
		case exists:
			return option.Errorf("--select %s: no array has a coordinate with such values; --slice cuts by index", r.text)
		default:
			return option.Errorf("--select %s: no array has that dimension; %s", r.text, listChoices("dimension names", slices.Sorted(maps.Keys(s.longest))))
		}
	}
	return nil
}

func (s *survey) checkPaths(ctx context.Context, root store.Dir) error {
	if len(s.unmatched) == 0 {
		return nil
	}
	first := slices.MinFunc(slices.Collect(maps.Keys(s.unmatched)), func(a, b flagPath) int {
		return cmp.Or(cmp.Compare(a.flag, b.flag), cmp.Compare(a.path, b.path))
	})
	among, which := &Selection{}, ""
	if first.flag != "--array" && len(s.patterns) > 0 {
		among.request.patterns, which = s.patterns, "chosen "
	}
	var paths []string
	for found, err := range among.Walk(ctx, root) {
		if err == nil {
			paths = append(paths, cmp.Or(found.Path, RootName))
		}
		if len(paths) > mostListed {
			break
		}
	}
	if first.mayBeDimension {
		return option.Errorf("%s %q matches no %sarray and no dimension; %s, and %s", first.flag, first.path, which,
			listChoices("dimension names", slices.Sorted(maps.Keys(s.longest))), listChoices(which+"arrays", paths))
	}
	return option.Errorf("%s %q matches no %sarray; %s", first.flag, first.path, which, listChoices(which+"arrays", paths))
}

func (s *survey) checkLists() error {
	for _, lists := range s.lists() {
		if len(lists.bare) > s.maxRank {
			return option.Errorf("%s gives %d lengths, but no array has more than %d dimensions", lists.flag, len(lists.bare), s.maxRank)
		}
	}
	return nil
}

// bindCuts enters each cut under the names of the dimensions that it means.
func (s *survey) bindCuts(ctx context.Context) error {
	byName := s.selection.byName
	for _, c := range s.cuts {
		names, length, found := s.meaning(c)
		if !found {
			return option.Errorf("--slice %s: no array has that dimension; %s, and axis numbers are below %d",
				c.text, listChoices("dimension names", slices.Sorted(maps.Keys(s.longest))), s.maxRank)
		}
		start, stop := c.within(length)
		switch asValues := s.selection.meantAsValues(ctx, c, s.examples[c.dimension]); {
		case start == stop && asValues:
			return option.Errorf("--slice %s is empty: it counts indices, and that dimension has length %d; for coordinate values use --select %[1]s", c.text, length)
		case start == stop:
			return option.Errorf("--slice %s is empty: that dimension has length %d", c.text, length)
		case asValues:
			s.selection.notes = append(s.selection.notes, clippedNote(c, length))
		}
		for _, name := range names {
			if r, taken := s.rangeOf(name); taken {
				return option.Errorf("--slice %s and --select %s both cut the dimension %q", c.text, r.text, name)
			}
			if other, taken := byName[name]; taken && other != c {
				return option.Errorf("--slice %s and %s both cut the dimension %q", other.text, c.text, name)
			}
			byName[name] = c
		}
	}
	return nil
}

// meaning returns the named dimensions that a cut applies to, and the greatest
// length that it meets. An axis number counts the axes of the main arrays, so
// that axis 0 of temperature(time, lat) cuts the coordinate time but not lat.
func (s *survey) meaning(c cut) (names []string, length int64, found bool) {
	length, found = s.longest[c.dimension]
	if found {
		names = []string{c.dimension}
	}
	axis, isNumber := c.axis()
	for _, array := range s.kinds {
		if !isNumber || axis >= len(array.Shape) {
			continue
		}
		if name := dimension(array, axis); name == "" {
			length, found = max(length, array.Shape[axis]), true
		} else if s.isMain(array) {
			names, length, found = append(names, name), max(length, s.longest[name]), true
		}
	}
	return names, length, found
}

// isMain reports whether array shares no dimension with one of higher rank.
func (s *survey) isMain(array *meta.Array) bool {
	for _, other := range s.kinds {
		shared := func(name string) bool { return name != "" && slices.Contains(other.DimensionNames, name) }
		if len(other.Shape) > len(array.Shape) && slices.ContainsFunc(array.DimensionNames, shared) {
			return false
		}
	}
	return true
}

func listChoices(what string, names []string) string {
	switch {
	case len(names) == 0:
		return "there are no " + what
	case len(names) > mostListed:
		return fmt.Sprintf("the %s include %s", what, strings.Join(names[:mostListed], ", "))
	}
	return fmt.Sprintf("the %s are %s", what, strings.Join(names, ", "))
}

// Resolve is [Parse] and [Request.Resolve] in one.
func Resolve(ctx context.Context, source Source, flags Flags) (*Selection, error) {
	request, err := Parse(flags)
	if err != nil {
		return nil, err
	}
	return request.Resolve(ctx, source)
}

package selection

import (
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/store"
)

// A Selection is a [Request] that fits a store. The zero Selection is everything.
type Selection struct {
	request Request
	source  Source
	catalog *catalog.Catalog // of the source's metadata
	notes   []string
	// byName has the cuts of named dimensions, whether asked for by name or by number.
	byName map[string]cut
	// dependencies has the paths that are chosen only because others refer to them. Lists for
	// all arrays and axis numbers were not written with those in mind.
	dependencies map[string]bool
	// imageAxes has names for the axes of arrays that have none, by rank.
	imageAxes map[int][]string
}

// A pathKey is a path as one selection sees it. Each kind of cached answer has its own type.
type pathKey struct {
	selection *Selection
	path      string
}

// Notes are warnings about the request, a sentence each.
func (s *Selection) Notes() []string { return s.notes }

// Includes reports whether the array at path is chosen.
func (s *Selection) Includes(path string) bool { return s.request.Includes(path) }

// Includes is [Selection.Includes] for a store that the request has not been checked against.
func (r Request) Includes(path string) bool {
	return len(r.patterns) == 0 || slices.ContainsFunc(r.patterns, func(pattern string) bool { return matches(pattern, path) })
}

// Rank returns the place of the first pattern that chooses the array at path, so that
// arrays can follow the order in which they were asked for. Those that are not chosen
// come last.
func (s *Selection) Rank(path string) int {
	rank := 0
	for _, pattern := range s.request.patterns {
		for _, alternative := range alternatives(pattern) {
			if matches(alternative, path) {
				return rank
			}
			rank++
		}
	}
	return rank
}

// alternatives splits a pattern at its first braces, so that "{tas,pr}" ranks tas
// before pr. The pattern itself comes last, for whatever the others miss.
func alternatives(pattern string) []string {
	before, rest, _ := strings.Cut(pattern, "{")
	list, after, closed := strings.Cut(rest, "}")
	var patterns []string
	if closed && !strings.Contains(list, "{") {
		for choice := range strings.SplitSeq(list, ",") {
			if choice != "" {
				patterns = append(patterns, before+choice+after)
			}
		}
	}
	return append(patterns, pattern)
}

// Enters reports whether a chosen array could lie below the group at path.
func (s *Selection) Enters(path string) bool {
	return path == "" || s.Includes(path) ||
		slices.ContainsFunc(s.request.patterns, func(pattern string) bool { return leadsThrough(pattern, path) })
}

func leadsThrough(pattern, path string) bool {
	if strings.HasPrefix(pattern, path+"/") {
		return true
	}
	parts := strings.Split(pattern, "/")
	for i, name := range strings.Split(path, "/") {
		// A part is invalid on its own if braces around a slash were split.
		if parts[i] == "**" || !doublestar.ValidatePattern(parts[i]) {
			return true
		}
		if i == len(parts)-1 || !doublestar.MatchUnvalidated(parts[i], name) {
			return false
		}
	}
	return true
}

// Chunks returns the chunk shape for the array at path, whose window has that shape, and
// whether --chunks applies to the array. Axes that the flag leaves out keep their length
// in current.
func (s *Selection) Chunks(path string, dimensions []string, shape, current []int64) (_ []int64, given bool) {
	chunks := s.request.chunks
	if s.dependencies[path] {
		chunks.bare = nil
	}
	return chunks.apply(path, s.axisNames(dimensions, len(shape)), shape, current)
}

// axisNames returns a name, or "", for each axis of an array with those dimension names.
func (s *Selection) axisNames(dimensions []string, rank int) []string {
	if strings.Join(dimensions, "") == "" {
		dimensions = s.imageAxes[rank]
	}
	return padded(dimensions, rank)
}

// Walk is [catalog.Walk] for the chosen arrays, and for the nodes with invalid
// metadata that could be chosen arrays. Paths without globs need no listing.
func (s *Selection) Walk(ctx context.Context, root store.Dir) iter.Seq2[catalog.Found, error] {
	return func(yield func(catalog.Found, error) bool) {
		bases := s.bases()
		if len(bases) > 0 && bases[0] != "" {
			if node, err := catalog.Read(ctx, root); err != nil || node.Array != nil {
				bases = []string{""}
			}
		}
		for _, base := range bases {
			for found, err := range catalog.Walk(ctx, store.Sub(root, base)) {
				found.Path = store.Join(base, found.Path)
				failed := err != nil && s.Enters(found.Path)
				chosen := err == nil && (found.Array != nil || found.Invalid != nil) && s.Includes(found.Path)
				if (failed || chosen) && !yield(found, err) {
					return
				}
			}
		}
	}
}

// bases returns directories, none below another, that hold all chosen arrays.
func (s *Selection) bases() []string {
	if len(s.request.patterns) == 0 {
		return []string{""}
	}
	var bases []string
	for _, base := range s.request.patterns {
		if special := strings.IndexAny(base, `*?[{\`); special >= 0 {
			base = base[:max(strings.LastIndexByte(base[:special], '/'), 0)]
		}
		if base == "" || store.ValidKey(base) {
			bases = append(bases, base)
		}
	}
	slices.Sort(bases)
	all := slices.Compact(bases)
	return slices.DeleteFunc(slices.Clone(all), func(base string) bool {
		return base != "" && slices.ContainsFunc(all, func(above string) bool { return above == "" || strings.HasPrefix(base, above+"/") })
	})
}

// Named returns the sorted children of the group at path that --array names
// without a glob, which can be found where nothing can be listed.
func (s *Selection) Named(path string) []string {
	var names []string
	for _, base := range s.bases() {
		if below, found := strings.CutPrefix("/"+base, strings.TrimSuffix("/"+path, "/")+"/"); found && below != "" {
			name, _, _ := strings.Cut(below, "/")
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

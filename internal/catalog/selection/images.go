package selection

import (
	"context"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/ome"
	"github.com/zarrfs/zarrfs/internal/sys/option"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// imageAxes lets a request use the axis names of OME images whose arrays have none
// of their own, as up to version 0.4. Such a name stands for that axis of every
// unnamed array of the same rank.
type imageAxes struct {
	catalog.Tree
	groups map[string]meta.Node
	// byRank has the names of the first image of each rank.
	byRank map[int][]string
}

// add returns the OME axis names of an array that has no dimension names, and records
// them for its rank. It returns nil unless the array is a level of an image and the request
// may give a dimension by name.
func (a *imageAxes) add(ctx context.Context, found catalog.Found, r Request) ([]string, error) {
	cuts := r.cuts
	byName := func(c cut) bool { _, isNumber := c.axis(); return !isNumber }
	usesNames := slices.ContainsFunc(cuts, byName) || len(r.chunks.byName)+len(r.shards.byName) > 0
	if found.Array == nil || strings.Join(found.Array.DimensionNames, "") != "" || !usesNames {
		return nil, nil
	}
	rank := len(found.Array.Shape)
	axes, _, err := ome.Find(ctx, a, found.Path)
	if err != nil || len(axes) != rank || rank == 0 {
		return nil, err
	}
	names := make([]string, rank)
	for i, axis := range axes {
		names[i] = axis.Name
	}
	if a.byRank[rank] == nil {
		a.byRank[rank] = names
	}
	for _, lists := range r.lists() {
		for name := range lists.byName {
			if slices.Index(names, name) != slices.Index(a.byRank[rank], name) {
				return nil, option.Errorf("%s %s: the images differ in their axes, %v and %v; choose among them with --array", lists.flag, name, a.byRank[rank], names)
			}
		}
	}
	for _, c := range cuts {
		axis := slices.Index(names, c.dimension)
		if axis != slices.Index(a.byRank[rank], c.dimension) {
			return nil, option.Errorf("--slice %s: the images differ in their axes, %v and %v; choose among them with --array", c.text, a.byRank[rank], names)
		}
		for _, other := range cuts {
			if number, ok := other.axis(); ok && number == axis {
				return nil, option.Errorf("--slice %s and %s both cut the dimension %q", other.text, c.text, c.dimension)
			}
		}
	}
	return names, nil
}

// Node keeps the groups that it has read, since every array asks for those above it.
func (a *imageAxes) Node(ctx context.Context, path string) (node meta.Node, err error) {
	node, read := a.groups[path]
	if !read {
		if node, err = a.Tree.Node(ctx, path); err == nil {
			a.groups[path] = node
		}
	}
	return node, err
}

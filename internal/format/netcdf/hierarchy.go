package netcdf

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"sync/atomic"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

const (
	maxMembers = 250_000
	// concurrency is how many groups are listed, or arrays read, at once.
	concurrency = 16
)

type group struct {
	source    filemap.Group
	parent    *group
	name      string
	members   []filemap.Member
	children  []*group
	variables []*variable
	schema    schema

	dimensions []*dimension
	// defined has the dimensions by name.
	defined map[string]*dimension
	// times has the names of the coordinates that are times.
	times map[string]bool
	// attributes are the source's, moved with the slice.
	attributes meta.Object
	// added holds the grid mapping variables that the source lacks.
	added []gridMapping
	// mappings has the name of each of those, by its CRS and transform.
	mappings map[string]string
}

// collect finds the groups and arrays below root, a level at a time.
func (f *file) collect(ctx context.Context, root filemap.Group) error {
	var count atomic.Int64
	list := func(ctx context.Context, g *group) (err error) {
		g.members, err = g.source.Members(ctx)
		if err == nil && count.Add(int64(len(g.members))) > maxMembers {
			return fmt.Errorf("there are more than %d arrays and groups: use the dataset.nc of a group further down, or select fewer arrays", maxMembers)
		}
		return err
	}
	level := []*group{{source: root}}
	for len(level) > 0 {
		if err := parallel.Slice(ctx, concurrency, level, list); err != nil {
			return err
		}
		f.groups = append(f.groups, level...)
		var next []*group
		for _, g := range level {
			f.addMembers(g)
			next = append(next, g.children...)
		}
		level = next
	}
	return nil
}

// addMembers makes variables and child groups of what a group lists.
func (f *file) addMembers(g *group) {
	g.mappings, g.schema = map[string]string{}, schemaOf(g.source.Attributes())
	for _, member := range g.members {
		switch {
		case member.Unusable != nil:
			f.note(path.Join(g.source.Path(), member.Name), "left out: %v", member.Unusable)
		case member.Array != nil:
			g.variables = append(g.variables, newVariable(g, member.Array))
		case f.isClassic():
			f.note(member.Group.Path(), "left out: netCDF-3 has no groups, so this one has a %s of its own", classicName)
		default:
			g.children = append(g.children, &group{source: member.Group, parent: g, name: member.Name})
		}
	}
	cf.InOrder(g.children, func(child *group) string { return child.name }, g.schema.Groups)
}

// keepSelected drops the arrays that --array leaves out, except for the
// coordinates, bounds and grid mappings of the others.
func (f *file) keepSelected() {
	byPath, kept := f.variablesByPath(), map[*variable]bool{}
	pending := slices.DeleteFunc(f.variables(), func(v *variable) bool { return !v.source.Selected })
	for ; len(pending) > 0; pending = pending[1:] {
		v := pending[0]
		if kept[v] {
			continue
		}
		kept[v] = true
		for _, name := range v.dependencies() {
			places := cf.Places(v.source.Path, name)
			if i := slices.IndexFunc(places, func(place string) bool { return byPath[place] != nil }); i >= 0 {
				pending = append(pending, byPath[places[i]])
			}
		}
	}
	for _, g := range f.groups {
		g.variables = slices.DeleteFunc(g.variables, func(v *variable) bool { return !kept[v] })
	}
}

// orderVariables puts variables in the order of --array, then in the order that the
// source records, and else by name. CDO pairs the variables of two files by position.
func (f *file) orderVariables(ctx context.Context) error {
	for _, g := range f.groups {
		node, err := g.source.Tree().Node(ctx, g.source.Path())
		if err != nil {
			return err
		}
		var recorded []string
		if node.Group != nil {
			recorded = cf.RecordedOrder(node.Group)
		}
		// Counted from the end, an array that the record lacks is at 0 and so comes last.
		fromEnd := map[string]int{}
		for i, name := range recorded {
			fromEnd[name] = len(recorded) - i
		}
		slices.SortStableFunc(g.variables, func(a, b *variable) int {
			return cmp.Or(cmp.Compare(a.source.Rank, b.source.Rank), cmp.Compare(fromEnd[b.name], fromEnd[a.name]))
		})
	}
	return nil
}

// nameMembers gives groups, variables and their axes names that netCDF allows.
func (f *file) nameMembers() {
	var wanted []string
	f.eachName(func(name *string, _, _ string) { wanted = append(wanted, *name) })
	f.names = newNamespace(wanted, isReservedMember)
	f.eachName(func(name *string, path, what string) {
		if safe := f.names.safe(*name); safe != *name {
			f.note(path, "%s %q is shown as %q, because netCDF does not allow that name", what, *name, safe)
			*name = safe
		}
	})
}

func (f *file) eachName(visit func(name *string, path, what string)) {
	for _, g := range f.groups {
		if g.parent != nil {
			visit(&g.name, g.source.Path(), "the group")
		}
		for _, v := range g.variables {
			visit(&v.name, v.source.Path, "the array")
			for i, axis := range v.axes {
				if axis != "" {
					visit(&v.axes[i], v.source.Path, "the dimension")
				}
			}
		}
	}
}

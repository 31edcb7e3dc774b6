package netcdf

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/store"
)

// An inheritance brings into the top group of a file the coordinates, bounds and grid
// mappings that its variables have in the groups above, as in an xarray DataTree.
// CDO reads only that group, and without them takes the grid for a plain one.
type inheritance struct {
	*file
	top *group
	// sourceRoot is the root of the source, of which the file shows a part.
	sourceRoot filemap.Group
	// byPath has the file's variables, and outside what was looked up beyond them.
	byPath  map[string]*variable
	outside map[string]filemap.Member
}

func (f *file) inherit(ctx context.Context) error {
	top := f.groups[0]
	if top.source.Parent() == nil {
		return nil
	}
	in := &inheritance{file: f, top: top, sourceRoot: top.source, byPath: f.variablesByPath(), outside: map[string]filemap.Member{}}
	for in.sourceRoot.Parent() != nil {
		in.sourceRoot = in.sourceRoot.Parent()
	}
	for pending := f.variables(); len(pending) > 0; pending = pending[1:] {
		v := pending[0]
		for _, name := range v.dependencies() {
			member, err := in.find(ctx, v, name)
			if err != nil {
				return err
			}
			if inherited := in.add(v, name, member); inherited != nil {
				pending = append(pending, inherited)
			}
		}
	}
	return nil
}

// find returns the array outside the file that v means by a name, or the zero Member.
func (in *inheritance) find(ctx context.Context, v *variable, name string) (filemap.Member, error) {
	for _, place := range cf.Places(v.source.Path, name) {
		if strings.HasPrefix(place, in.top.source.Path()+"/") {
			if in.byPath[place] != nil {
				break
			}
			continue
		}
		member, err := in.lookUp(ctx, place)
		if err != nil {
			return filemap.Member{}, err
		}
		if member.Array == nil && member.Unusable == nil {
			continue
		}
		// A nearer array counts even if the file lacks it, as when it is unusable.
		nearest, _, err := cf.Find(ctx, in.top.source.Tree(), v.source.Path, name)
		if err != nil || member.Array != nil && nearest != place {
			return filemap.Member{}, err
		}
		return member, nil
	}
	return filemap.Member{}, nil
}

func (in *inheritance) lookUp(ctx context.Context, place string) (filemap.Member, error) {
	member, known := in.outside[place]
	if known {
		return member, nil
	}
	member, err := in.sourceRoot.Member(ctx, place)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return filemap.Member{}, err
	}
	if member.Unusable != nil {
		in.note(place, "left out: %v", member.Unusable)
	}
	in.outside[place] = member
	return member, nil
}

// add makes the member that v means by a name part of the file. It returns the
// variable if that is new.
func (in *inheritance) add(v *variable, name string, member filemap.Member) *variable {
	array := member.Array
	if array == nil {
		return nil
	}
	if axis := slices.Index(v.axes, name); axis >= 0 && !isCoordinateOf(array, v, axis) {
		return nil
	}
	var added *variable
	if in.byPath[array.Path] == nil {
		if in.top.has(array.Name) {
			in.note(v.source.Path, "%q, which it refers to, is left out, because the file has something else of that name", "/"+array.Path)
			return nil
		}
		added = newVariable(in.top, array)
		added.declared = in.declarationsOf(array)
		in.top.variables = append(in.top.variables, added)
		in.byPath[array.Path] = added
	}
	if strings.Contains(name, "/") {
		v.moved[name] = path.Base(name)
	}
	return added
}

// declarationsOf returns the recorded attributes of an array in a group above the file's.
func (in *inheritance) declarationsOf(array *filemap.Array) declarations {
	for above := in.top.source.Parent(); above != nil; above = above.Parent() {
		if store.Join(above.Path(), array.Name) == array.Path {
			return schemaOf(above.Attributes()).variables[array.Name]
		}
	}
	return nil
}

// isCoordinateOf reports whether an array has the values of one of v's axes.
func isCoordinateOf(array *filemap.Array, v *variable, axis int) bool {
	return slices.Equal(cf.Dimensions(array.Metadata()), v.axes[axis:axis+1]) &&
		array.Metadata().Shape[0] == v.source.Metadata().Shape[axis]
}

// has reports whether the group has a variable or a group of that name.
func (g *group) has(name string) bool {
	return slices.ContainsFunc(g.variables, func(v *variable) bool { return v.name == name }) ||
		slices.ContainsFunc(g.children, func(child *group) bool { return child.name == name })
}

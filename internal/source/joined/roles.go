package joined

import (
	"maps"
	"path"
	"slices"

	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A role says what an array is to the others of its store.
type role int

const (
	data role = iota
	// An auxiliary coordinate is one that other arrays name in their attributes, or the
	// bounds of a coordinate.
	auxiliary
	// The grid is the coordinates of dimensions, and grid mappings.
	onGrid
)

func nameOf(at string) string { return path.Base("/" + at) }

// referenceRoles has the attributes that name coordinates, and what they make of those.
var referenceRoles = map[string]role{"coordinates": auxiliary, "bounds": auxiliary, "climatology": auxiliary, "grid_mapping": onGrid}

// referredTo returns the paths of the arrays that the one at from names in an attribute.
func referredTo(arrays map[string]*catalog.Node, from, attribute string) (paths []string) {
	var one meta.Object
	if value, found := arrays[from].Attributes().Get(attribute); found {
		one.Set(attribute, value)
	}
	for _, name := range cf.References(one) {
		paths = append(paths, nearest(arrays, from, name)...)
	}
	return paths
}

// nearest returns the path of the array that the one at from means by a name, if there is one.
func nearest(arrays map[string]*catalog.Node, from, name string) []string {
	for _, place := range cf.Places(from, name) {
		if arrays[place] != nil {
			return []string{place}
		}
	}
	return nil
}

// rolesOf returns the role of each array. For bounds it also returns the attributes of their coordinate.
func rolesOf(arrays map[string]*catalog.Node) (roles map[string]role, bounded map[string]meta.Object) {
	roles, bounded = map[string]role{}, map[string]meta.Object{}
	for _, at := range slices.Sorted(maps.Keys(arrays)) {
		array := arrays[at].Array
		if array == nil {
			continue
		}
		if slices.Equal(cf.Dimensions(array), []string{nameOf(at)}) {
			roles[at] = onGrid
		}
		for attribute, given := range referenceRoles {
			for _, other := range referredTo(arrays, at, attribute) {
				roles[other] = max(roles[other], given)
				if attribute == "bounds" || attribute == "climatology" {
					bounded[other] = array.Attributes
				}
			}
		}
	}
	return roles, bounded
}

// chosen returns the sorted paths of the arrays that are asked for, and of their coordinates.
func (d *Dataset) chosen(arrays map[string]*catalog.Node) []string {
	chosen := map[string]bool{}
	var choose func(at string)
	choose = func(at string) {
		known := chosen[at]
		chosen[at] = true
		if known || arrays[at].Array == nil {
			return
		}
		var needed []string
		for _, name := range append(cf.Dimensions(arrays[at].Array), d.Dimension) {
			needed = append(needed, nearest(arrays, at, name)...)
		}
		for attribute := range referenceRoles {
			needed = append(needed, referredTo(arrays, at, attribute)...)
		}
		for _, other := range needed {
			choose(other)
		}
	}
	for at := range arrays {
		if d.Arrays.Includes(at) {
			choose(at)
		}
	}
	return slices.Sorted(maps.Keys(chosen))
}

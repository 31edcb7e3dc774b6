package netcdf

import (
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/format/hdf5"
)

type dimension struct {
	name   string
	length int64
	id     int
	// coordinate is nil if the scale is there only to be the dimension.
	coordinate *variable
	// axes are the axes of variables that have this dimension, except for the coordinate's
	// own.
	axes []variableAxis
	// scale is the dataset that stands for the dimension in a netCDF-4 file.
	scale *hdf5.Dataset
}

type variableAxis struct {
	variable *variable
	index    int
}

// comesFirst reports whether the dimension is the first of each variable that has it.
func (d *dimension) comesFirst() bool {
	return !slices.ContainsFunc(d.axes, func(axis variableAxis) bool { return axis.index > 0 })
}

// visible returns the dimension that a name means in the group, or nil.
func (g *group) visible(name string) *dimension {
	for ; g != nil; g = g.parent {
		if d := g.defined[name]; d != nil {
			return d
		}
	}
	return nil
}

// defineDimensions gives every axis in the group a dimension, after those of the
// groups above. A name means one dimension within a group, so the first claim
// wins: a coordinate, then a dimension from above, then the first array.
func (f *file) defineDimensions(g *group) {
	g.defined = map[string]*dimension{}
	lengths := map[string]int64{}
	for _, v := range g.variables {
		if v.isCoordinate() {
			d := g.addDimension(v.name, v.shape[0])
			d.coordinate, lengths[v.name] = v, d.length
		}
	}
	for _, v := range g.variables {
		f.nameAxes(v)
		for i, name := range v.axes {
			if d := g.visible(name); d != nil && d.length == v.shape[i] {
				lengths[name] = d.length
			}
		}
	}
	for _, child := range g.children {
		if _, claimed := lengths[child.name]; !claimed {
			lengths[child.name] = -1 // a scale cannot stand beside a group of its name
		}
	}
	for _, v := range g.variables {
		for i := range v.axes {
			f.attach(v, i, lengths)
		}
	}
	f.addRecordedDimensions(g, lengths)
}

// nameAxes names each unnamed axis after its length, such as dim_10. The names are
// distinct within the variable.
func (f *file) nameAxes(v *variable) {
	seen := map[int64]int{}
	for i, length := range v.shape {
		if v.axes[i] != "" {
			continue
		}
		name := fmt.Sprint("dim_", length)
		seen[length]++
		if seen[length] > 1 {
			name = fmt.Sprint(name, "_", seen[length])
		}
		v.axes[i] = f.names.invent(name)
	}
}

// attach finds or defines the dimension of an axis. Lengths has the names that
// are claimed in the variable's group.
func (f *file) attach(v *variable, axis int, lengths map[string]int64) {
	wanted, length := v.axes[axis], v.shape[axis]
	name := wanted
	for claim, claimed := lengths[name]; claimed && claim != length; claim, claimed = lengths[name] {
		name = f.names.invent(fmt.Sprint(name, "_", length))
	}
	if name != wanted {
		f.note(v.source.Path, "the dimension %q is shown as %q, because a group or a dimension of another length has that name", wanted, name)
	}
	lengths[name] = length
	g := v.group
	d := g.visible(name)
	if d == nil || d.length != length || g.defined[name] == nil && g.schema.hasDimension(name) {
		d = g.addDimension(name, length)
	}
	v.dimensions = append(v.dimensions, d)
	if d.coordinate != v {
		d.axes = append(d.axes, variableAxis{v, axis})
	}
}

func (g *group) addDimension(name string, length int64) *dimension {
	d := &dimension{name: name, length: length}
	g.dimensions, g.defined[name] = append(g.dimensions, d), d
	return d
}

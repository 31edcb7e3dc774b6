package netcdf

import (
	"encoding/binary"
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
	scale      *hdf5.Dataset
	// axes are the axes of variables that have this dimension, except for the coordinate's
	// own.
	axes []hdf5.Axis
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
			d := f.addDimension(g, v.name, v.dataset.Shape[0])
			d.coordinate, d.scale, lengths[v.name] = v, v.dataset, d.length
		}
	}
	for _, v := range g.variables {
		f.nameAxes(v)
		for i, name := range v.axes {
			if d := g.visible(name); d != nil && d.length == v.dataset.Shape[i] {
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
}

// nameAxes names each unnamed axis after its length, such as dim_10. The names are
// distinct within the variable.
func (f *file) nameAxes(v *variable) {
	seen := map[int64]int{}
	for i, length := range v.dataset.Shape {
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
	wanted, length := v.axes[axis], v.dataset.Shape[axis]
	name := wanted
	for claim, claimed := lengths[name]; claimed && claim != length; claim, claimed = lengths[name] {
		name = f.names.invent(fmt.Sprint(name, "_", length))
	}
	if name != wanted {
		f.note(v.source.Path, "the dimension %q is shown as %q, because a group or a dimension of another length has that name", wanted, name)
	}
	lengths[name] = length
	d := v.group.visible(name)
	if d == nil || d.length != length {
		d = f.addDimension(v.group, name, length)
	}
	v.dimensions = append(v.dimensions, d)
	if d.coordinate != v {
		d.axes = append(d.axes, hdf5.Axis{Dataset: v.dataset, Index: axis})
	}
}

func (f *file) addDimension(g *group, name string, length int64) *dimension {
	d := &dimension{name: name, length: length, id: f.dimension, scale: &hdf5.Dataset{Type: hdf5.Float(4), Shape: []int64{length}}}
	if length == 0 {
		d.scale.Chunk = []int64{1} // to netCDF it is unlimited
	}
	f.dimension++
	g.dimensions, g.defined[name] = append(g.dimensions, d), d
	return d
}

// hdf5Group returns the group and all below it as netCDF-C would store them.
func (f *file) hdf5Group(g *group) *hdf5.Group {
	result := &hdf5.Group{Attributes: f.groupAttributes(g)}
	if g.parent == nil {
		result.Attributes = append(result.Attributes, textAttribute("_NCProperties", "version=2,zarrfs=1"))
		result.Links = slices.Clone(f.types)
	}
	for _, d := range g.dimensions {
		if d.coordinate == nil {
			d.scale.Attributes = d.scaleAttributes(fmt.Sprintf("This is a netCDF dimension but not a netCDF variable.%10d", d.length))
			result.Links = append(result.Links, hdf5.Link{Name: d.name, Object: d.scale})
		}
	}
	for _, v := range g.variables {
		name := v.name
		if d := g.defined[name]; d != nil && d.coordinate != v {
			name = nonCoordinatePrefix + name
		}
		v.dataset.Attributes = append(v.dimensionAttributes(), f.variableAttributes(v)...)
		result.Links = append(result.Links, hdf5.Link{Name: name, Object: v.dataset})
	}
	result.Links = append(result.Links, g.added...)
	for _, child := range g.children {
		result.Links = append(result.Links, hdf5.Link{Name: child.name, Object: f.hdf5Group(child)})
	}
	return result
}

func (d *dimension) scaleAttributes(name string) []hdf5.Attribute {
	id := hdf5.Scalar(hdf5.Int(4), binary.LittleEndian.AppendUint32(nil, uint32(d.id)))
	return append(hdf5.ScaleAttributes(name, d.axes), hdf5.Attribute{Name: "_Netcdf4Dimid", Value: id})
}

// dimensionAttributes ties a variable to its dimensions: by scale for HDF5, and
// by ID to save netCDF-C from searching for each.
func (v *variable) dimensionAttributes() []hdf5.Attribute {
	if len(v.dimensions) == 0 {
		return nil
	}
	var ids []byte
	var scales []*hdf5.Dataset
	for _, d := range v.dimensions {
		ids, scales = binary.LittleEndian.AppendUint32(ids, uint32(d.id)), append(scales, d.scale)
	}
	attributes := []hdf5.Attribute{{Name: "_Netcdf4Coordinates", Value: hdf5.List(hdf5.Int(4), ids)}}
	if d := v.dimensions[0]; d.coordinate == v {
		return append(attributes, d.scaleAttributes(d.name)...)
	}
	return append(attributes, hdf5.DimensionList(scales))
}

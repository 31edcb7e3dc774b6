package netcdf

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/format/hdf5"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

func buildHDF5(ctx context.Context, root filemap.Group) (*filemap.Map, error) {
	f, err := planHDF5(ctx, root)
	if err != nil {
		return nil, err
	}
	return f.layOut(f.hdf5Group(f.groups[0])), nil
}

func planHDF5(ctx context.Context, root filemap.Group) (*file, error) {
	f := &file{}
	if err := f.plan(ctx, root, f.preloadForHDF5, f.defineDataset); err != nil {
		return nil, err
	}
	for _, g := range f.groups {
		for _, d := range g.dimensions {
			d.scale = d.newScale()
		}
	}
	f.chooseUnlimited()
	return f, f.georeference(ctx)
}

func (f *file) preloadForHDF5(ctx context.Context) error {
	return f.preload(ctx, maxLoadedChunks, func(v *variable) bool { return v.source.Type().Variable() || v.mayCountSeconds() })
}

func (d *dimension) newScale() *hdf5.Dataset {
	if d.coordinate != nil {
		return d.coordinate.dataset
	}
	scale := &hdf5.Dataset{Type: hdf5.Float(4), Shape: []int64{d.length}}
	if d.length == 0 {
		scale.Chunk = []int64{1} // to netCDF it is unlimited
	}
	return scale
}

// hdf5Group returns the group and all below it as netCDF-C would store them.
func (f *file) hdf5Group(g *group) *hdf5.Group {
	result := &hdf5.Group{Attributes: hdf5Attributes(f.groupAttributes(g)...)}
	if g.parent == nil {
		result.Attributes = append(result.Attributes, hdf5Attributes(textAttribute("_NCProperties", "version=2,zarrfs=1"))...)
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
		v.dataset.Attributes = append(v.dimensionAttributes(), f.datasetAttributes(v)...)
		result.Links = append(result.Links, hdf5.Link{Name: name, Object: v.dataset})
	}
	for _, mapping := range g.added {
		zero := hdf5.Scalar(hdf5.Int(4), make([]byte, 4))
		dataset := &hdf5.Dataset{Type: hdf5.Int(4), Inline: &zero, Attributes: hdf5Attributes(mapping.attributes...)}
		result.Links = append(result.Links, hdf5.Link{Name: mapping.name, Object: dataset})
	}
	for _, child := range g.children {
		result.Links = append(result.Links, hdf5.Link{Name: child.name, Object: f.hdf5Group(child)})
	}
	return result
}

func (d *dimension) scaleAttributes(name string) []hdf5.Attribute {
	id := hdf5.Scalar(hdf5.Int(4), binary.LittleEndian.AppendUint32(nil, uint32(d.id)))
	axes := make([]hdf5.Axis, len(d.axes))
	for i, axis := range d.axes {
		axes[i] = hdf5.Axis{Dataset: axis.variable.dataset, Index: axis.index}
	}
	return append(hdf5.ScaleAttributes(name, axes), hdf5.Attribute{Name: "_Netcdf4Dimid", Value: id})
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

// datasetAttributes also sets the dataset's fill value, which netCDF wants to be
// the same as _FillValue.
func (f *file) datasetAttributes(v *variable) []hdf5.Attribute {
	attributes := f.variableAttributes(v)
	for _, a := range attributes {
		if a.name == cf.FillValueKey {
			v.dataset.Fill = a.value.elements
		}
	}
	return hdf5Attributes(attributes...)
}

func hdf5Attributes(attributes ...attribute) []hdf5.Attribute {
	converted := make([]hdf5.Attribute, len(attributes))
	for i, a := range attributes {
		converted[i] = hdf5.Attribute{Name: a.name, Value: a.value.hdf5()}
	}
	return converted
}

func (v value) hdf5() hdf5.Value {
	switch {
	case isNumber(v.number.Kind):
		return hdf5.List(numberEncoding(v.number).Type, v.elements)
	case v.isList:
		return hdf5.Strings(v.texts)
	}
	return hdf5.Text(v.texts[0])
}

// layOut puts the data behind the metadata. Small variables come first, where
// reading ahead of the metadata finds the coordinates that are wanted next.
func (f *file) layOut(root *hdf5.Group) *filemap.Map {
	header := hdf5.NewHeader(root)
	metadata := make([]byte, header.Size())
	m := filemap.New(filemap.Bytes(metadata))
	variables := slices.DeleteFunc(f.variables(), func(v *variable) bool { return v.data == nil })
	slices.SortStableFunc(variables, func(a, b *variable) int { return cmp.Compare(a.size, b.size) })
	for _, v := range variables {
		v.dataset.Address = max(grid.CeilDiv(m.Size(), pageSize)*pageSize, sniffSize)
		m.Append(filemap.Zeros(v.dataset.Address - m.Size()))
		m.Append(v.data(v.dataset.Address)...)
	}
	copy(metadata, header.Encode(m.Size()))
	m.Notes, m.Streams = f.notes, prefersDirectIO(variables)
	return m
}

// prefersDirectIO reports whether a large file is mostly chunks that take one
// long read each, so that the kernel's read-ahead would only decode the next in
// vain. HDF5 reads a chunk above its cache's 1 MiB in many small pieces.
func prefersDirectIO(variables []*variable) bool {
	const maxChunk = 1 << 20
	var suited, others int64
	for _, v := range variables {
		if size := grid.Product(v.dataset.Chunk...) * int64(v.dataset.Type.Size()); vfs.MinStreamedRead <= size && size <= maxChunk {
			suited += v.size
		} else {
			others += v.size
		}
	}
	return suited >= vfs.MinStreamedFile && others <= suited/16
}

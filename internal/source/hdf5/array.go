package hdf5

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/codec"
	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/format/hdf5/h5read"
	"github.com/zarrfs/zarrfs/internal/source/netcdf"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// variable returns what is known of a dataset without its type and layout.
func (f *file) variable(ctx context.Context, m member) (v netcdf.Variable, notes []string, err error) {
	v = netcdf.Variable{Name: m.name, Shape: []int64{}}
	for _, d := range m.axes {
		v.Shape, v.Dimensions = append(v.Shape, d.Length), append(v.Dimensions, d.Name)
	}
	v.Attributes, notes, err = f.attributes(ctx, m.object)
	return v, notes, err
}

func (f *file) dataset(ctx context.Context, o *object) (*h5read.Dataset, error) {
	header, err := f.reader.Object(ctx, o.address)
	if err != nil {
		return nil, err
	}
	return f.reader.Dataset(ctx, header)
}

// labels returns the names of a dataset's numbers, if its type is an enum.
func (f *file) labels(ctx context.Context, o *object) ([]cf.SchemaLabel, error) {
	d, err := f.dataset(ctx, o)
	if err != nil {
		return nil, err
	}
	return labelsOf(d.Type), nil
}

func (f *file) arrayNode(ctx context.Context, m member) (*hierarchy.Node, error) {
	v, notes, err := f.variable(ctx, m)
	if err != nil {
		return f.refuse(v, err)
	}
	spec, specNotes, err := f.arraySpec(ctx, m.object, v)
	if err != nil {
		return f.refuse(v, err)
	}
	spec.StoredVersion, spec.ModTime = f.info.Version, f.info.ModTime
	array, err := virtual.NewArray(spec)
	if err != nil {
		return nil, err
	}
	const datasetCost = 2 << 10
	node := &hierarchy.Node{Array: array, Cost: datasetCost + 2*int64(len(spec.Metadata.Fill))}
	node.Description.Notes = slices.Concat(notes, specNotes)
	return node, nil
}

func (f *file) arraySpec(ctx context.Context, o *object, v netcdf.Variable) (spec virtual.Spec, notes []string, err error) {
	s, err := f.openChunks(ctx, o, &v)
	if err != nil {
		return spec, nil, err
	}
	d := s.dataset
	isAsStored := s.element.convert == nil && !s.element.Variable()
	if d.Data != nil && isAsStored && !d.Null {
		return v.Unchunked(netcdf.Extent{File: d.Data})
	}
	chunks := netcdf.ChunkShape(v.Shape, v.Type)
	if d.ChunkShape != nil {
		chunks = slices.Concat(d.ChunkShape, s.extent[len(d.ChunkShape):])
	}
	storedSize := grid.Product(grid.Product(chunks...), int64(s.element.storedSize))
	if storedSize > codec.MaxChunkSize || s.element.Variable() && storedSize > codec.MaxVariableSize {
		return spec, nil, h5read.Unsupported("a chunk of the shape %v", chunks)
	}
	if s.filters, err = pipelineOf(d.Filters, int64(d.Type.Size), storedSize); err != nil {
		return spec, nil, err
	}
	s.passesThrough = isAsStored && s.filters.isPortable
	if !s.passesThrough {
		v.Type = v.Type.Little()
	}
	s.metadata, notes = v.Metadata(chunks)
	if s.passesThrough {
		s.metadata.Codecs = append(s.metadata.Codecs, s.filters.codecs...)
	}
	if err := s.metadata.CheckShape(); err != nil {
		return spec, nil, h5read.Unsupported("an array of the shape %v", v.Shape)
	}
	if d.Null {
		notes = append(notes, "it has no dataspace, and is shown with the length 0")
	}
	spec = virtual.Spec{Metadata: s.metadata, Stored: s.chunk}
	if d.Data == nil && bytes.Equal(s.unwritten, s.metadata.Fill) {
		spec.ListStored = s.list
	}
	return spec, notes, nil
}

// openChunks reads a dataset's type and layout, and completes its variable.
func (f *file) openChunks(ctx context.Context, o *object, v *netcdf.Variable) (*chunkSource, error) {
	d, err := f.dataset(ctx, o)
	if err != nil {
		return nil, err
	}
	base, inner := unwrapArrays(d.Type)
	if d.Null {
		inner = append([]int64{0}, inner...)
	}
	s := &chunkSource{file: f, address: o.address, dataset: d, extent: slices.Concat(d.Shape, inner)}
	if s.element, err = elementTypeOf(base); err != nil {
		return nil, err
	}
	if s.unwritten, err = s.fillValue(ctx); err != nil {
		return nil, err
	}
	v.Shape = append(slices.Clip(v.Shape), inner...)
	for axis, length := range inner {
		v.Dimensions = append(slices.Clip(v.Dimensions), fmt.Sprintf("element_dim_%d_%d", axis, length))
	}
	v.Type, v.Fill = s.element.DataType, s.unwritten
	if d.Fill == nil && !slices.Equal(v.Shape, s.extent) && !v.Type.Variable() {
		v.Fill = cf.DefaultFill(v.Type.Little()) // which netCDF gives beyond the end of a variable
	}
	return s, nil
}

// fillValue returns the element that HDF5 gives for what was never written. It is never nil.
func (s *chunkSource) fillValue(ctx context.Context) ([]byte, error) {
	stored, size := s.dataset.Fill, s.element.storedSize
	fill := make([]byte, s.element.Size)
	switch {
	case stored == nil:
	case !bytes.Equal(stored, bytes.Repeat(stored[:size], len(stored)/size)):
		return nil, h5read.Unsupported("a fill value that differs within an element of an array type")
	case s.element.Variable():
		text, err := s.text(ctx, s.reader.NewHeapReader(), stored[:size])
		return append(fill, text...), err
	default:
		s.element.littleEndian(fill, stored[:size])
	}
	return fill, nil
}

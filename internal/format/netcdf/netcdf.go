// Package netcdf shows a group as a netCDF-4 file.
//
// The file is HDF5 metadata, a gap, and then each array as a row of padded
// chunks. netCDF's own structure, its dimensions above all, is spelled in HDF5
// dimension scales and hidden attributes, as netCDF-C writes them.
package netcdf

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/format/hdf5"
	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

const (
	// sniffSize covers what netCDF-C reads to recognise a file, and the kernel's read-ahead
	// beyond that. No chunk lies in this range, so opening the file decodes nothing and
	// cannot fail on a damaged chunk.
	sniffSize = 8 << 20
	// pageSize is what data is aligned to, so that reading one variable through the
	// page cache never depends on another.
	pageSize = 4096
	// maxDataSize leaves room for the metadata below the limit of a map.
	maxDataSize = 1 << 61
)

// Format returns the "nc" format.
func Format() filemap.Format {
	return filemap.Format{Name: "nc", Groups: []filemap.GroupFile{{Name: "dataset.nc", Build: build}}}
}

// A file is a netCDF file that is being put together.
type file struct {
	// groups are in order of depth, the root first.
	groups []*group
	// names is shared by groups, variables, dimensions and types, so that a name
	// which has to change does so everywhere in the same way.
	names     *namespace
	types     []hdf5.Link
	dimension int // the ID of the next dimension
	dataSize  int64
	notes     []string
	// attributeBytes and listItems count towards their limits.
	attributeBytes, listItems int
}

func build(ctx context.Context, root filemap.Group) (*filemap.Map, error) {
	f, err := plan(ctx, root)
	if err != nil {
		return nil, err
	}
	return f.layOut(f.hdf5Group(f.groups[0])), nil
}

// plan decides what the file holds: its groups, variables and dimensions.
func plan(ctx context.Context, root filemap.Group) (*file, error) {
	f := &file{}
	if err := f.collect(ctx, root); err != nil {
		return nil, err
	}
	f.keepSelected()
	for _, step := range []func(context.Context) error{f.orderVariables, f.inherit, f.interpret, f.followSlice} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	f.nameMembers()
	if err := f.preload(ctx); err != nil {
		return nil, err
	}
	for _, g := range f.groups {
		f.defineVariables(g)
		f.defineDimensions(g)
	}
	f.chooseUnlimited()
	return f, f.georeference(ctx)
}

// note tells the user something about the array or group at path.
func (f *file) note(path, format string, args ...any) {
	f.notes = append(f.notes, fmt.Sprintf("%q: ", "/"+path)+fmt.Sprintf(format, args...))
}

// variables returns those of all groups.
func (f *file) variables() []*variable {
	var all []*variable
	for _, g := range f.groups {
		all = append(all, g.variables...)
	}
	return all
}

// variablesByPath returns the variables by the paths of their arrays.
func (f *file) variablesByPath() map[string]*variable {
	byPath := map[string]*variable{}
	for _, v := range f.variables() {
		byPath[v.source.Path] = v
	}
	return byPath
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

// Package netcdf shows a group as a netCDF-4 or a netCDF-3 file. Both start from one
// plan of variables, dimensions and attributes.
//
// The netCDF-4 file (hdf5.go) is HDF5 metadata, a gap, and then each array as a row of
// padded chunks. netCDF's own structure, its dimensions above all, is spelled in HDF5
// dimension scales and hidden attributes, as netCDF-C writes them.
//
// The netCDF-3 file (classic.go) has one group and fewer types (narrow.go).
package netcdf

import (
	"context"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/format/cdf"
	"github.com/zarrfs/zarrfs/internal/format/filemap"
	"github.com/zarrfs/zarrfs/internal/format/hdf5"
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
	return filemap.Format{Name: "nc", Groups: []filemap.GroupFile{{Name: "dataset.nc", Build: buildHDF5}}}
}

// A file is a netCDF file that is being put together.
type file struct {
	// version is that of a netCDF-3 file, and 0 for netCDF-4.
	version cdf.Version
	// groups are in order of depth, the root first.
	groups []*group
	// names is shared by groups, variables, dimensions and types, so that a name
	// which has to change does so everywhere in the same way.
	names    *namespace
	types    []hdf5.Link
	dataSize int64
	notes    []string
	// attributeBytes and listItems count towards their limits.
	attributeBytes, listItems int
}

func (f *file) isClassic() bool { return f.version != 0 }

// plan decides what the file holds: its groups, variables and dimensions. The format
// supplies preload, which reads the values that it must know, and define, which gives a
// variable its encoding and its size or says why it is left out.
func (f *file) plan(ctx context.Context, root filemap.Group, preload func(context.Context) error, define func(*variable) error) error {
	if err := f.collect(ctx, root); err != nil {
		return err
	}
	f.keepSelected()
	for _, step := range []func(context.Context) error{f.orderVariables, f.inherit, f.interpret, f.followSlice} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	f.nameMembers()
	if err := preload(ctx); err != nil {
		return err
	}
	for _, g := range f.groups {
		f.defineVariables(g, define)
		f.defineDimensions(g)
	}
	f.orderDimensions()
	return nil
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

// Package hdf5 shows a netCDF-4 or plain HDF5 file as a Zarr v3 hierarchy.
//
// netCDF-4 is HDF5 with conventions, and what they say of one variable depends on others: an
// unlimited dimension is as long as its longest variable, and made-up dimensions are numbered
// through the file. So [Read] first reads the header of every object, as netCDF-C does, and
// keeps an outline (outline.go and dimensions.go). Attributes are read again, and chunk
// indexes for the first time, when a node or a chunk is asked for.
//
// An array has the codecs that stand for its filters, so that its chunks are ranges of the file.
// A chunk that those codecs do not describe is decoded and encoded again (chunks.go). If
// zarr-python lacks one of them, or the elements need converting, that goes for all chunks,
// and the array is shown without compression.
package hdf5

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/cache"
	"github.com/zarrfs/zarrfs/internal/catalog"
	"github.com/zarrfs/zarrfs/internal/format/hdf5/h5read"
	"github.com/zarrfs/zarrfs/internal/source/netcdf"
	"github.com/zarrfs/zarrfs/internal/sys/parallel"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Limits on a file, beside those of [h5read].
const (
	// MaxPaths is how many groups and datasets a file may have. One that several links lead
	// to counts once for each path.
	MaxPaths = 1 << 20
	// MaxDepth is how deeply groups may nest.
	MaxDepth = catalog.MaxDepth
	// maxRecordedVariables is how many variables a group may have for its schema to list them.
	maxRecordedVariables = 10_000
)

// A file is one version of an HDF5 file, with its outline.
type file struct {
	reader *h5read.File
	info   store.Info
	cache  *cache.Cache
	// objects are all that links lead to, by address.
	objects map[int64]*object
	root    *object
	// isNetCDF is set if the file shows that a netCDF library wrote it.
	isNetCDF bool
}

// Read returns the root group of a file, or [h5read.ErrNotHDF5].
func Read(ctx context.Context, stored store.File, c *cache.Cache) (*hierarchy.Node, error) {
	reader, err := h5read.Open(ctx, stored, c)
	if err != nil {
		return nil, err
	}
	f := &file{reader: reader, info: stored.Info(), cache: c, objects: map[int64]*object{}}
	if err := f.readOutline(ctx); err != nil {
		return nil, err
	}
	f.assignDimensions()
	root, err := f.groupNode(ctx, []*object{f.root})
	if err != nil {
		return nil, err
	}
	root.Cost += f.outlineCost()
	return root, nil
}

// groupNode returns the last of the groups on a path from the root.
func (f *file) groupNode(ctx context.Context, path []*object) (*hierarchy.Node, error) {
	g := path[len(path)-1]
	var group netcdf.Group
	var notes []string
	var err error
	group.Attributes, notes, err = f.attributes(ctx, g)
	if err != nil {
		return nil, err
	}
	notes = append(notes, g.notes...)
	for _, d := range g.dimensions {
		group.Dimensions = append(group.Dimensions, d.Dimension)
	}
	members := map[string]func(context.Context) (*hierarchy.Node, error){}
	var datasets []member
	for _, m := range g.members {
		switch {
		case m.isHidden():
			continue
		case slices.Contains(path, m.object):
			notes = append(notes, fmt.Sprintf("the link %q is left out, because it leads back to a group that it is in", m.name))
			continue
		case m.kind == h5read.GroupKind:
			group.Groups = append(group.Groups, m.name)
		case m.fault == nil:
			datasets = append(datasets, m)
		}
		members[m.name] = func(ctx context.Context) (*hierarchy.Node, error) { return f.memberNode(ctx, path, m) }
	}
	if len(datasets) <= maxRecordedVariables {
		if group.Variables, err = f.variables(ctx, datasets); err != nil {
			return nil, err
		}
	}
	node, err := hierarchy.NewGroup(group.ZarrAttributes(), f.info.ModTime, members)
	if err != nil {
		return nil, err
	}
	node.Description.Notes = notes
	return node, nil
}

// variables returns what a group records of its datasets.
func (f *file) variables(ctx context.Context, datasets []member) ([]netcdf.Variable, error) {
	variables := make([]netcdf.Variable, len(datasets))
	err := parallel.Indices(ctx, f.workers(), len(datasets), func(ctx context.Context, i int) (err error) {
		variables[i], _, err = f.variable(ctx, datasets[i])
		if err == nil {
			variables[i].Enum, err = f.labels(ctx, datasets[i].object)
		}
		if h5read.IsFault(err) {
			return nil // it is the array's, and does not cost the group
		}
		return err
	})
	return variables, err
}

func (f *file) memberNode(ctx context.Context, parents []*object, m member) (node *hierarchy.Node, err error) {
	switch {
	case m.fault != nil:
		node, err = f.refuse(netcdf.Variable{}, m.fault)
	case m.kind == h5read.GroupKind:
		node, err = f.groupNode(ctx, append(slices.Clip(parents), m.object))
	default:
		node, err = f.arrayNode(ctx, m)
	}
	if err != nil {
		err = fmt.Errorf("%w (in /%s)", err, m.path())
		if h5read.IsFault(err) { // damage, which costs the neighbours nothing
			return hierarchy.NewInvalid(err, f.info.ModTime)
		}
		return nil, err
	}
	if m.original != "" {
		node.Description.Notes = append(node.Description.Notes, netcdf.RenamedNote(m.original))
	}
	return node, nil
}

// refuse returns an array that no reader can read, if cause is a feature that is not supported.
// Otherwise it returns cause.
func (f *file) refuse(v netcdf.Variable, cause error) (*hierarchy.Node, error) {
	fault, isFault := errors.AsType[*h5read.Fault](cause)
	if !isFault || fault.Feature == "" {
		return nil, cause
	}
	v.Type, v.Fill = meta.DataType{Kind: meta.Uint, Size: 1}, nil
	metadata, _ := v.Metadata(nil)
	node, err := hierarchy.NewUnsupported(*metadata, fault.Feature, f.info.ModTime)
	if err != nil {
		return nil, err
	}
	node.Description.Notes = []string{fault.Reason}
	return node, nil
}

// workers returns how many headers are read at once.
func (f *file) workers() int {
	if f.info.Local {
		return parallel.Cores()
	}
	return parallel.Requests
}

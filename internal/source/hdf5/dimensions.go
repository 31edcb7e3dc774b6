package hdf5

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/format/hdf5/h5read"
	"github.com/zarrfs/zarrfs/internal/source/netcdf"
)

// A dimension is that of a scale, or a made-up ("phony") one.
type dimension struct {
	netcdf.Dimension
	id int64
}

// A dimensionTable gives each axis of each dataset the dimension that netCDF-C gives it.
type dimensionTable struct {
	*file
	byID   map[int64]*dimension
	nextID int64
	// datasets are all that are variables.
	datasets []*object
}

func (f *file) assignDimensions() {
	t := &dimensionTable{file: f, byID: map[int64]*dimension{}}
	t.define(f.root)
	for _, dataset := range t.datasets {
		t.attach(dataset)
	}
	for _, dataset := range t.datasets {
		for axis, d := range dataset.axes {
			if d != nil && d.Unlimited && t.isNetCDF {
				d.Length = max(d.Length, dataset.space.Shape[axis])
			}
		}
	}
	t.invent(f.root)
}

// define makes a dimension of each scale in a group, and then in those below it.
func (t *dimensionTable) define(group *object) {
	for o := range group.children() {
		if o.kind != h5read.DatasetKind || o.fault != nil || len(o.space.Shape) == 0 {
			continue
		}
		if !o.isHidden() {
			t.datasets = append(t.datasets, o)
		}
		if !o.marks.isScale {
			continue
		}
		d := &dimension{netcdf.Dimension{Name: o.linkName, Length: o.space.Shape[0], Unlimited: o.isUnlimited(0)}, t.nextID}
		if len(o.marks.id) == 1 {
			d.id = o.marks.id[0]
		}
		if d.Unlimited && o.isHidden() {
			d.Length = 0 // only variables count
		}
		t.byID[d.id], t.nextID = d, max(t.nextID, d.id+1)
		o.defines, group.dimensions = d, append(group.dimensions, d)
	}
	slices.SortStableFunc(group.dimensions, func(a, b *dimension) int { return cmp.Compare(a.id, b.id) })
	for o := range group.children() {
		t.define(o)
	}
}

func (o *object) isUnlimited(axis int) bool { return o.space.MaxShape[axis] == h5read.Unlimited }

// attach gives a dataset the dimensions that it names. A coordinate of several dimensions
// names them only by number, because a scale cannot have scales.
func (t *dimensionTable) attach(dataset *object) {
	rank, m := len(dataset.space.Shape), dataset.marks
	dataset.axes = make([]*dimension, rank)
	for axis := range rank {
		switch {
		case axis == 0 && dataset.defines != nil && (rank == 1 || len(m.ids) != rank):
			dataset.axes[axis] = dataset.defines
		case len(m.scales) == rank && t.objects[m.scales[axis]] != nil:
			scale := t.objects[m.scales[axis]]
			if scale.fault != nil && scale.defines == nil {
				// Under another name, the axis would pass for one without a coordinate.
				scale.defines = &dimension{Dimension: netcdf.Dimension{
					Name: scale.linkName, Length: dataset.space.Shape[axis], Unlimited: dataset.isUnlimited(axis),
				}}
			}
			dataset.axes[axis] = scale.defines
		case len(m.ids) == rank:
			dataset.axes[axis] = t.byID[m.ids[axis]]
		}
	}
}

// mayDiffer reports whether an axis need not be as long as its dimension. netCDF extends
// only the variable that is written to.
func (t *dimensionTable) mayDiffer(dataset *object, axis int, d *dimension) bool {
	return t.isNetCDF && d.Unlimited && dataset.isUnlimited(axis)
}

// invent gives a dimension to each axis that has none of its length, first in the groups below.
// One that the group already has is taken if it fits.
func (t *dimensionTable) invent(group *object) {
	type extent struct {
		length    int64
		unlimited bool
	}
	for o := range group.children() {
		if o.kind == h5read.GroupKind {
			t.invent(o)
		}
	}
	fitting := map[extent][]*dimension{}
	for _, d := range group.dimensions {
		key := extent{d.Length, d.Unlimited}
		fitting[key] = append(fitting[key], d)
	}
	for dataset := range group.children() {
		for axis, d := range dataset.axes {
			key := extent{dataset.space.Shape[axis], dataset.isUnlimited(axis)}
			if d != nil && (d.Length == key.length || t.mayDiffer(dataset, axis, d)) {
				continue
			}
			i := slices.IndexFunc(fitting[key], func(d *dimension) bool { return !slices.Contains(dataset.axes, d) })
			if i < 0 {
				d = &dimension{netcdf.Dimension{Name: fmt.Sprint("phony_dim_", t.nextID), Length: key.length, Unlimited: key.unlimited}, t.nextID}
				t.nextID++
				i, fitting[key], group.dimensions = len(fitting[key]), append(fitting[key], d), append(group.dimensions, d)
			}
			dataset.axes[axis] = fitting[key][i]
		}
	}
}

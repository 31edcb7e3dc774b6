package hdf5

// An Axis is one dimension of a dataset.
type Axis struct {
	Dataset *Dataset
	Index   int
}

// ScaleAttributes returns the attributes that make a dataset the dimension
// scale of some axes.
func ScaleAttributes(name string, axes []Axis) []Attribute {
	attributes := []Attribute{{"CLASS", Text("DIMENSION_SCALE\x00")}, {"NAME", Text(name + "\x00")}}
	if len(axes) == 0 {
		return attributes
	}
	// An entry includes the padding of the library's C struct, because HDF5 1.10 reads the
	// list into memory without converting it.
	entry := newType(compoundClass, 2, 16, fields{}.
		name("dataset").u8(0).bytes([]byte(reference().message)).
		name("dimension").u8(8).bytes([]byte(Int(4).message)))
	return append(attributes, Attribute{"REFERENCE_LIST", Value{entry, len(axes), func(w *writer) []byte {
		var list fields
		for _, axis := range axes {
			list = list.u64(w.addresses[axis.Dataset]).u32(axis.Index, 0)
		}
		return list
	}}})
}

// DimensionList returns the attribute that gives each axis of a dataset its scale.
func DimensionList(scales []*Dataset) Attribute {
	return Attribute{"DIMENSION_LIST", Value{sequence(reference()), len(scales), func(w *writer) []byte {
		var ids fields
		for _, scale := range scales {
			ids = w.appendToHeap(ids, 1, fields{}.u64(w.addresses[scale]))
		}
		return ids
	}}}
}

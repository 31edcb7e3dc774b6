package hdf5

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/zarrfs/zarrfs/internal/format/hdf5/h5read"
)

// The attributes in which dimension scales and netCDF keep their own records.
const (
	classAttribute         = "CLASS"
	nameAttribute          = "NAME"
	dimensionListAttribute = "DIMENSION_LIST"
	referenceListAttribute = "REFERENCE_LIST"
	dimensionIDAttribute   = "_Netcdf4Dimid"
	coordinatesAttribute   = "_Netcdf4Coordinates"
	propertiesAttribute    = "_NCProperties"
	classicModelAttribute  = "_nc3_strict"
)

// marks are what those attributes say of an object.
type marks struct {
	isScale bool
	// isOnlyDimension is set for the scale of a dimension that has no variable.
	isOnlyDimension bool
	isByNetCDF      bool
	// id has netCDF's number of the dimension that a scale stands for, if that is recorded.
	id []int64
	// scales has the address of each axis's scale, or Undefined. ids has netCDF's number of each
	// axis's dimension. Both may be missing.
	scales, ids []int64
}

// hides reports whether an attribute is such a record. In other objects than scales, CLASS
// and NAME belong to the user.
func (m marks) hides(attribute string) bool {
	switch attribute {
	case classAttribute, nameAttribute, referenceListAttribute:
		return m.isScale
	case dimensionListAttribute, dimensionIDAttribute, coordinatesAttribute, propertiesAttribute, classicModelAttribute:
		return true
	}
	return false
}

func (f *file) readMarks(ctx context.Context, header *h5read.Object) (m marks, _ error) {
	attributes, err := f.reader.Attributes(ctx, header)
	for i := 0; i < len(attributes) && err == nil; i++ {
		switch a := attributes[i]; a.Name {
		case classAttribute:
			m.isScale = header.Kind == h5read.DatasetKind && hasTextPrefix(a, "DIMENSION_SCALE")
		case nameAttribute:
			m.isOnlyDimension = hasTextPrefix(a, "This is a netCDF dimension but not a netCDF variable")
		case dimensionListAttribute:
			m.scales, err = f.attachedScales(ctx, a)
		case dimensionIDAttribute:
			m.id, m.isByNetCDF = dimensionIDs(a), true
		case coordinatesAttribute:
			m.ids, m.isByNetCDF = dimensionIDs(a), true
		case propertiesAttribute, classicModelAttribute:
			m.isByNetCDF = true
		}
	}
	m.isOnlyDimension = m.isOnlyDimension && m.isScale
	m.isByNetCDF = m.isByNetCDF || m.isOnlyDimension
	return m, err
}

func hasTextPrefix(a h5read.Attribute, prefix string) bool {
	return a.Type.Class == h5read.FixedString && bytes.HasPrefix(a.Data, []byte(prefix))
}

// dimensionIDs reads an attribute of 32-bit integers.
func dimensionIDs(a h5read.Attribute) (ids []int64) {
	if a.Type.Class != h5read.Integer || a.Type.Size != 4 || a.Space.Len() > h5read.MaxRank {
		return nil
	}
	var order binary.ByteOrder = binary.LittleEndian
	if a.Type.BigEndian {
		order = binary.BigEndian
	}
	for element := range slices.Chunk(a.Data, 4) {
		ids = append(ids, int64(int32(order.Uint32(element))))
	}
	return ids
}

// attachedScales reads a DIMENSION_LIST. Of several scales on one axis, the last counts, as in netCDF-C.
func (f *file) attachedScales(ctx context.Context, a h5read.Attribute) (scales []int64, _ error) {
	if a.Type.Class != h5read.Sequence || a.Type.Base.Class != h5read.Reference || a.Space.Len() > h5read.MaxRank {
		return nil, nil
	}
	heap, size := f.reader.NewHeapReader(), a.Type.Base.Size
	for element := range slices.Chunk(a.Data, a.Type.Size) {
		references, err := heap.Sequence(ctx, element, size)
		if err != nil {
			return nil, err
		}
		scale := int64(h5read.Undefined)
		if len(references) > 0 {
			scale = f.reader.Referenced(references[len(references)-size:])
		}
		scales = append(scales, scale)
	}
	return scales, nil
}

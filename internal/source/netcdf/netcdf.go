// Package netcdf says what netCDF's data model means in Zarr v3, for netCDF-3, netCDF-4
// and plain HDF5 alike. The reader of a format fills in a [Group] and its [Variable]s,
// and gets their metadata.
//
// The aim is that xarray sees the same in the Zarr hierarchy as in the file, so attributes
// have the values that netCDF4-python gives it. What Zarr has no place for goes into the
// group's [cf.Schema]: the order of things, the types of attributes, and which dimensions
// are unlimited.
package netcdf

import (
	"fmt"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/translate"
	"github.com/zarrfs/zarrfs/zarr/grid"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A Group is a netCDF group, or a whole netCDF-3 file. Its lists are in the file's order.
type Group struct {
	// Dimensions are those that the group itself defines.
	Dimensions []Dimension
	// Variables need only their names, dimensions, attributes and enums here. The list may lack
	// variables that are too many to read, which then have no recorded order or types.
	Variables  []Variable
	Groups     []string
	Attributes []Attribute
}

// A Dimension is an axis that variables share.
type Dimension struct {
	Name      string
	Length    int64
	Unlimited bool
}

// A Variable is a netCDF variable or an HDF5 dataset.
type Variable struct {
	Name  string
	Shape []int64
	// Dimensions is nil, or has a name for each axis.
	Dimensions []string
	// Type has the byte order of the file. That of netCDF's char is [Char].
	Type       meta.DataType
	Attributes []Attribute
	// Fill is the little-endian element that unwritten parts hold, or the bytes of such a
	// string. Nil means that of the _FillValue attribute, or else zero. netCDF-4
	// falls back on [cf.DefaultFill] instead.
	Fill []byte
	// Enum is set if the numbers stand for names.
	Enum []cf.SchemaLabel
}

// Char is the type of netCDF's char. xarray joins the last dimension into strings.
var Char = meta.DataType{Kind: meta.FixedBytes, Size: 1}

// ZarrAttributes returns the attributes of the Zarr group, its schema among them.
func (g Group) ZarrAttributes() meta.Object {
	attributes := zarrAttributes(g.Attributes)
	attributes.Set(cf.SchemaKey, g.schema())
	if meta.CheckAttributesSize(attributes) != nil {
		attributes.Delete(cf.SchemaKey) // the group is better shown without it than not at all
	}
	return attributes
}

func (g Group) schema() cf.Schema {
	schema := cf.Schema{Version: cf.SchemaVersion, Groups: g.Groups, Attributes: declare(g.Attributes)}
	used := map[string]bool{}
	for _, v := range g.Variables {
		schema.Variables = append(schema.Variables, cf.SchemaVariable{Name: v.Name, Attributes: declareOfVariable(v.Attributes), Enum: v.Enum})
		for _, name := range v.Dimensions {
			used[name] = true
		}
	}
	for _, d := range g.Dimensions {
		recorded := cf.SchemaDimension{Name: d.Name, Unlimited: d.Unlimited}
		if !used[d.Name] {
			recorded.Length = &d.Length
		}
		schema.Dimensions = append(schema.Dimensions, recorded)
	}
	return schema
}

// Metadata returns the variable as a Zarr v3 array with chunks of that shape. Its one codec
// lays the elements out in the file's byte order, and the caller appends those that follow.
// The notes say, a sentence each, what could not be carried over.
func (v Variable) Metadata(chunks []int64) (array *meta.Array, notes []string) {
	array = &meta.Array{
		Format: 3, Shape: v.Shape, Chunks: chunks, Type: v.Type.Little(), Fill: v.Fill,
		Keys: grid.Keys{Prefixed: true, Separator: "/"}, Codecs: translate.Serializer(v.Type, 3),
		DimensionNames: v.Dimensions, Attributes: zarrAttributes(slices.DeleteFunc(slices.Clone(v.Attributes), Attribute.isEncoding)),
	}
	if array.Fill == nil {
		array.Fill = make([]byte, v.Type.Size)
	}
	if err := v.markMissing(array); err != nil {
		notes = append(notes, fmt.Sprintf("its %s is left out: %v", cf.FillValueKey, err))
	}
	return array, notes
}

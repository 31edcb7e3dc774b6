package netcdf

import (
	"cmp"
	"context"
	"fmt"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/format/cdf"
	"github.com/zarrfs/zarrfs/internal/virtual"
	"github.com/zarrfs/zarrfs/internal/virtual/hierarchy"
	"github.com/zarrfs/zarrfs/store"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// ReadClassic returns the group that a netCDF-3 file is. It reads only the header.
func ReadClassic(ctx context.Context, file store.File) (*hierarchy.Node, error) {
	header, err := cdf.ReadHeader(ctx, file)
	if err != nil {
		return nil, err
	}
	names, err := variableNames(header.Variables)
	if err != nil {
		return nil, err
	}
	group := Group{Attributes: classicAttributes(header.Attributes)}
	for _, d := range header.Dimensions {
		name := cmp.Or(names[d.Name], decodeName(d.Name)) // it keeps the name of its coordinate
		group.Dimensions = append(group.Dimensions, Dimension{Name: name, Length: d.Length, Unlimited: d.IsRecord})
	}
	members := map[string]func(context.Context) (*hierarchy.Node, error){}
	var cost int64
	for i, stored := range header.Variables {
		v := Variable{Name: names[stored.Name], Shape: []int64{}, Type: stored.Type.DataType(), Attributes: classicAttributes(stored.Attributes)}
		for _, id := range stored.Dimensions {
			v.Shape = append(v.Shape, group.Dimensions[id].Length)
			v.Dimensions = append(v.Dimensions, group.Dimensions[id].Name)
		}
		extent := Extent{File: file, Offset: header.Begins[i]}
		if header.IsRecord(stored) {
			extent.Stride = header.RecordSize
		}
		original := stored.Name
		members[v.Name] = func(context.Context) (*hierarchy.Node, error) {
			node, err := v.classicNode(extent)
			if err == nil && v.Name != original {
				node.Description.Notes = append(node.Description.Notes, RenamedNote(original))
			}
			return node, err
		}
		group.Variables = append(group.Variables, v)
		cost += v.cost()
	}
	root, err := hierarchy.NewGroup(group.ZarrAttributes(), file.Info().ModTime, members)
	if err != nil {
		return nil, err
	}
	root.Cost += cost
	return root, nil
}

// variableNames returns the name of each variable's array, by its name in the file.
func variableNames(variables []cdf.Variable) (map[string]string, error) {
	stored := make([]string, len(variables))
	for i, v := range variables {
		stored[i] = v.Name
	}
	names := map[string]string{}
	for i, name := range NodeNames(stored) {
		if names[stored[i]] != "" {
			return nil, fmt.Errorf("its header is damaged: two variables are called %q", stored[i])
		}
		names[stored[i]] = name
	}
	return names, nil
}

func decodeName(stored string) string { return cf.DecodeText([]byte(stored)) }

func classicAttributes(stored []cdf.Attribute) []Attribute {
	attributes := make([]Attribute, len(stored))
	for i, a := range stored {
		if a.Type == cdf.Char {
			attributes[i] = Text(decodeName(a.Name), a.Values)
		} else {
			attributes[i] = Numbers(decodeName(a.Name), a.Type.DataType(), a.Values)
		}
	}
	return attributes
}

func (v Variable) classicNode(extent Extent) (*hierarchy.Node, error) {
	if len(v.Shape) > meta.MaxRank {
		feature := fmt.Sprintf("more than %d dimensions", meta.MaxRank)
		return hierarchy.NewUnsupported(meta.Array{Shape: []int64{}}, feature, extent.File.Info().ModTime)
	}
	spec, notes, err := v.Unchunked(extent)
	if err != nil {
		return nil, err
	}
	array, err := virtual.NewArray(spec)
	if err != nil {
		return nil, err
	}
	return &hierarchy.Node{Array: array, Description: store.Description{Notes: notes}}, nil
}

// cost estimates the memory that the variable holds.
func (v Variable) cost() int64 {
	cost := int64(512 + len(v.Name) + 32*len(v.Shape))
	for _, a := range v.Attributes {
		cost += a.Cost()
	}
	return cost
}

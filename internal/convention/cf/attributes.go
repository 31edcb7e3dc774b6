package cf

import (
	"encoding/json"
	"path"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// An Attribute is an attribute that a user set.
type Attribute struct {
	Name string
	JSON json.RawMessage
	// Type is what NCZarr recorded for the elements. Other writers leave it unknown.
	Type meta.DataType
}

// Attributes returns the attributes in order, without those that xarray, NCZarr and
// zarrfs write for their own use.
func Attributes(attributes meta.Object) []Attribute {
	var types meta.Object
	_ = nczarr("attr", attributes).Decode("types", &types) // if this fails, the attributes keep their JSON types
	var result []Attribute
	for name, text := range attributes.All() {
		if name == "_ARRAY_DIMENSIONS" || name == "_NCProperties" || name == SchemaKey || strings.HasPrefix(strings.ToLower(name), "_nczarr_") {
			continue
		}
		attribute := Attribute{Name: name, JSON: text}
		if spelling, found := types.Get(name); found {
			attribute.Type, _ = meta.ParseV2Type(spelling) // unknown on an error
		}
		result = append(result, attribute)
	}
	return result
}

// nczarr finds one of NCZarr's objects, whose name and place vary by version.
func nczarr(kind string, places ...meta.Object) meta.Object {
	for _, place := range places {
		for _, key := range []string{"_nczarr_" + kind, "_NCZARR_" + strings.ToUpper(kind)} {
			if object, ok := place.Value(key).(meta.Object); ok {
				return object
			}
		}
	}
	return meta.Object{}
}

// Dimensions returns a name for each dimension, "" if it has none. The result is
// empty for a scalar, even for NCZarr's, which are stored with the shape [1].
func Dimensions(array *meta.Array) []string {
	recorded := nczarr("array", array.Attributes, array.Document)
	if slices.Equal(array.Shape, []int64{1}) && (recorded.Has("scalar") || recorded.Value("storage") == "scalar") {
		return nil
	}
	names := make([]string, len(array.Shape))
	if copy(names, array.DimensionNames) > 0 {
		return names
	}
	for _, key := range []string{"dimension_references", "dimrefs"} {
		var paths []string
		if recorded.Decode(key, &paths) == nil && len(paths) == len(names) {
			for axis, full := range paths {
				names[axis] = path.Base(full)
			}
		}
	}
	return names
}

// RecordedOrder returns the names of a group's arrays in the order in which they were
// defined. Only a [Schema] and NCZarr record it. The order of consolidated metadata is
// no record: writers sort it, or leave it to chance.
func RecordedOrder(group *meta.Group) []string {
	if variables := SchemaOf(group.Attributes).Variables; len(variables) > 0 {
		names := make([]string, len(variables))
		for i, v := range variables {
			names[i] = v.Name
		}
		return names
	}
	recorded := nczarr("group", group.Attributes, group.Document)
	for _, key := range []string{"arrays", "vars"} {
		var names []string
		if recorded.Decode(key, &names) == nil && names != nil {
			return names
		}
	}
	return nil
}

// IsTime reports whether the attributes of a coordinate make it a time axis.
func IsTime(attributes meta.Object) bool {
	units, _ := attributes.Value("units").(string)
	return strings.Contains(units, " since ") || attributes.Value("axis") == "T" || attributes.Value("standard_name") == "time"
}

// NamesVariables reports whether an attribute is a list of other variables, with
// spaces between them and perhaps words that end in a colon.
func NamesVariables(attribute string) bool {
	switch attribute {
	case "coordinates", "bounds", "climatology", "grid_mapping", "cell_measures", "formula_terms", "ancillary_variables",
		"geometry", "node_coordinates", "node_count", "part_node_count", "interior_ring":
		return true
	}
	return false
}

// References returns the names of the variables that attributes refer to.
func References(attributes meta.Object) []string {
	var names []string
	for attribute := range attributes.All() {
		if !NamesVariables(attribute) {
			continue
		}
		text, _ := attributes.Value(attribute).(string)
		for word := range strings.FieldsSeq(text) {
			// A word that ends in a colon is a label, as in "area: cell_area". Only in grid_mapping
			// does it name a variable, as in "crs: x y".
			if name, labels := strings.CutSuffix(word, ":"); !labels || attribute == "grid_mapping" {
				names = append(names, name)
			}
		}
	}
	return names
}

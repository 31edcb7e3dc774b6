package netcdf

// This file restores what a group's [cf.Schema] records of the netCDF file that it came from.

import (
	"encoding/json"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A schema is a [cf.Schema] with its entries by name.
type schema struct {
	cf.Schema
	dimensions map[string]cf.SchemaDimension
	variables  map[string]declarations
}

func schemaOf(attributes meta.Object) schema {
	s := schema{Schema: cf.SchemaOf(attributes), dimensions: map[string]cf.SchemaDimension{}, variables: map[string]declarations{}}
	for _, d := range s.Dimensions {
		s.dimensions[d.Name] = d
	}
	for _, v := range s.Variables {
		s.variables[v.Name] = v.Attributes
	}
	return s
}

func (s schema) hasDimension(name string) bool {
	_, found := s.dimensions[name]
	return found
}

// recordedUnlimited returns the dimensions of the group that were unlimited.
func (g *group) recordedUnlimited() []*dimension {
	return slices.DeleteFunc(slices.Clone(g.dimensions), func(d *dimension) bool { return !g.schema.dimensions[d.name].Unlimited })
}

// addRecordedDimensions defines those that no variable of the group itself had. Lengths
// has the names that are claimed in the group.
func (f *file) addRecordedDimensions(g *group, lengths map[string]int64) {
	for _, d := range g.schema.Dimensions {
		_, claimed := lengths[d.Name]
		if d.Length == nil || *d.Length < 0 || claimed || allowed(d.Name) != d.Name || isReservedMember(d.Name) {
			continue
		}
		length, used := g.lengthBelow(d.Name)
		if !used {
			length = *d.Length
		}
		lengths[d.Name] = length
		g.addDimension(d.Name, length)
	}
}

// lengthBelow returns the length that the groups below give one of g's dimensions, which
// may have been cut or joined since it was recorded.
func (g *group) lengthBelow(name string) (length int64, used bool) {
	for _, child := range g.children {
		if child.schema.hasDimension(name) {
			continue
		}
		for _, v := range child.variables {
			if axis := slices.Index(v.axes, name); axis >= 0 {
				return v.shape[axis], true
			}
		}
		if length, used = child.lengthBelow(name); used {
			return length, true
		}
	}
	return 0, false
}

// orderDimensions puts the dimensions of each group in their recorded order, and numbers all.
func (f *file) orderDimensions() {
	id := 0
	for _, g := range f.groups {
		recorded := make([]string, len(g.schema.Dimensions))
		for i, d := range g.schema.Dimensions {
			recorded[i] = d.Name
		}
		cf.InOrder(g.dimensions, func(d *dimension) string { return d.name }, recorded)
		for _, d := range g.dimensions {
			d.id = id
			id++
		}
	}
}

// declarations are the recorded attributes of a group or a variable.
type declarations []cf.SchemaAttribute

func (d declarations) byName() map[string]cf.SchemaAttribute {
	byName := make(map[string]cf.SchemaAttribute, len(d))
	for _, declared := range d {
		byName[declared.Name] = declared
	}
	return byName
}

// onlyRecorded returns the attributes whose values are recorded, and that are not among shown.
func (d declarations) onlyRecorded(shown meta.Object) (attributes []cf.Attribute) {
	for _, declared := range d {
		if declared.Value != "" && !shown.Has(declared.Name) {
			attributes = append(attributes, cf.Attribute{Name: declared.Name, JSON: json.RawMessage(declared.Value)})
		}
	}
	return attributes
}

func (d declarations) sort(attributes []attribute) {
	recorded := make([]string, len(d))
	for i, declared := range d {
		recorded[i] = declared.Name
	}
	cf.InOrder(attributes, func(a attribute) string { return a.name }, recorded)
}

// declaredValue returns an attribute in its recorded type, unless it has been given a
// value since which that cannot hold exactly.
func (f *file) declaredValue(attribute cf.Attribute, declared cf.SchemaAttribute) (_ value, fits bool) {
	if declared.Type == "" {
		return value{}, false
	}
	items := itemsOf(attribute.JSON)
	texts, isText := all[string](items)
	for i := range min(len(texts), len(declared.Bytes)) {
		if texts[i] == cf.DecodeText(declared.Bytes[i]) {
			texts[i] = string(declared.Bytes[i])
		}
	}
	switch {
	case isText && declared.Type == cf.StringType && !f.isClassic() && !slices.ContainsFunc(texts, hasNUL):
		return stringsValue(texts...), true
	case isText && len(texts) == 1 && len(declared.Bytes) == 1:
		return textValue(texts[0]), true
	}
	t, err := meta.ParseType(declared.Type)
	if _, isNumeric := all[json.Number](items); err != nil || !isNumber(t.Kind) || !isNumeric {
		return value{}, false
	}
	return numbers(items, t.Little(), true)
}

// recordedTextFill returns the _FillValue that a variable of text had, for which Zarr v3
// has no attribute that xarray accepts.
func (f *file) recordedTextFill(v *variable) (_ value, found bool) {
	declared := v.declared.byName()[cf.FillValueKey]
	if len(declared.Bytes) != 1 {
		return value{}, false
	}
	text := string(declared.Bytes[0])
	switch t := v.source.Type(); {
	case t.Kind == meta.VarText && !f.isClassic() && !hasNUL(text):
		return stringsValue(text), true
	case t.Kind == meta.FixedBytes && t.Size == 1 && len(text) <= 1:
		return textValue((text + "\x00")[:1]), true
	}
	return value{}, false
}

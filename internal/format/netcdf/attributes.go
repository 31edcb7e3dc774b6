package netcdf

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/internal/convention/geo"
	"github.com/zarrfs/zarrfs/internal/format/hdf5"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// maxAttributes is how many of the user's attributes an object can have. It leaves room
// for those that netCDF and HDF5 add.
const maxAttributes = hdf5.MaxAttributes - 535

// A file's header is built in memory, where an attribute takes several times its
// JSON, and an item of a list about a hundred bytes. These limits are for all
// attributes of a file together.
const (
	maxAttributeBytes = 32 << 20
	maxListItems      = 1 << 20
)

type attribute struct {
	name  string
	value value
}

func textAttribute(name, text string) attribute { return attribute{name, textValue(text)} }

func (f *file) groupAttributes(g *group) []attribute {
	return f.attributes(g.source.Path(), nil, cf.Attributes(g.attributes), g.schema.Attributes, meta.DataType{})
}

func (f *file) variableAttributes(v *variable) []attribute {
	users := slices.DeleteFunc(cf.Attributes(v.attributes), func(a cf.Attribute) bool {
		return a.Name == cf.FillValueKey || geo.HidesCode(v.attributes, a.Name)
	})
	users = append(users, v.declared.onlyRecorded(v.attributes)...)
	var own []attribute
	if fill, found := f.recordedTextFill(v); found {
		own = []attribute{{cf.FillValueKey, fill}}
		// This missing_value only stood in for it.
		_, hadOne := v.declared.byName()["missing_value"]
		users = slices.DeleteFunc(users, func(a cf.Attribute) bool {
			return a.Name == "missing_value" && !hadOne && v.attributes.Value(a.Name) == fill.texts[0]
		})
	} else {
		own = f.fillValue(v)
	}
	own = append(own, v.encoding.attributes...)
	for i := range users {
		users[i] = followRenames(users[i], v.moved)
	}
	return f.attributes(v.source.Path, own, users, v.declared, v.source.Type())
}

// fillValue returns the _FillValue attribute, if the source has a missing value.
func (f *file) fillValue(v *variable) []attribute {
	t := v.source.Type()
	missing, found := v.meaning.FillValue()
	if _, isRecorded := v.declared.byName()[cf.FillValueKey]; isRecorded {
		missing, found = cf.Missing(v.source.Metadata()) // even a NaN beside a missing_value
	}
	if !found && isNumPyTime(t.Kind) {
		missing, found = binary.LittleEndian.AppendUint64(nil, 1<<63), true
	}
	if v.meaning.FillIsData && !bytes.Equal(v.source.Metadata().Fill, cf.DefaultFill(t)) {
		f.note(v.source.Path, "absent chunks hold %s, which counts as data: to mark it as missing in Zarr v3, set the _FillValue attribute",
			cf.FormatNumber(t, v.source.Metadata().Fill))
	}
	var fill value
	switch {
	case !found:
		if v.attributes.Has(cf.FillValueKey) {
			text, _ := v.attributes.Get(cf.FillValueKey)
			f.note(v.source.Path, "_FillValue is left out, because %.40s cannot mark a missing %s", text, t)
		}
		return nil
	case isNumPyTime(t.Kind) || isNumber(t.Kind):
		fill = value{number: v.encoding.number, elements: v.encoding.apply(missing)}
	case t.Kind == meta.VarText && !f.isClassic():
		fill = stringsValue(string(missing))
	case t.Kind == meta.FixedText && !f.isClassic():
		text := make([]byte, len(missing))
		toUTF8(text, missing)
		fill = stringsValue(strings.TrimRight(string(text), "\x00"))
	default:
		if slices.ContainsFunc(missing, func(b byte) bool { return b != 0 }) {
			f.note(v.source.Path, "the missing value is left out, because netCDF readers take none for the type %s", t)
		}
		return nil
	}
	return []attribute{{cf.FillValueKey, fill}}
}

// attributes appends the user's attributes to those that the mapping needs, unless
// their order is declared. Values is the type of the variable, if they belong to one.
func (f *file) attributes(path string, own []attribute, users []cf.Attribute, declared declarations, values meta.DataType) []attribute {
	if len(users) > maxAttributes {
		f.note(path, "the last %d attributes are left out, because netCDF holds at most %d", len(users)-maxAttributes, maxAttributes)
		users = users[:maxAttributes]
	}
	wanted := make([]string, len(users))
	for i, user := range users {
		wanted[i] = user.Name
	}
	declaredByName := declared.byName()
	names := newNamespace(wanted, func(name string) bool {
		// netCDF-C itself wrote a recorded attribute, such as the note of how it rounded the values.
		isNetCDFs := strings.HasPrefix(name, quantizePrefix) && declaredByName[name].Type == "int32"
		return !f.isClassic() && isReservedAttribute(name) && !isNetCDFs || slices.ContainsFunc(own, func(a attribute) bool { return a.name == name })
	})
	result := slices.Clone(own)
	for _, user := range users {
		name := names.safe(user.Name)
		if name != user.Name {
			f.note(path, "the attribute %q is shown as %q, because netCDF reserves or does not allow that name", user.Name, name)
		}
		if f.attributeBytes+len(user.JSON) > maxAttributeBytes {
			f.note(path, "the attribute %q is left out, because a file holds at most %d MiB of them", user.Name, maxAttributeBytes>>20)
			continue
		}
		f.attributeBytes += len(user.JSON)
		result = append(result, attribute{name, f.boundedValue(path, followRenames(user, f.names.renamed), declaredByName[user.Name], values)})
	}
	declared.sort(result)
	return result
}

// boundedValue is [attributeValue] within the limit on list items. Short lists
// do not count, since they may be ones that readers act on, such as valid_range.
func (f *file) boundedValue(path string, attribute cf.Attribute, declared cf.SchemaAttribute, values meta.DataType) value {
	const shortList = 256
	items := 0
	for item := range meta.Items(attribute.JSON) {
		if item[0] == '{' || item[0] == '[' {
			return textValue(compact(attribute.JSON)) // netCDF has no type for these
		}
		items++
		if items > shortList && f.listItems+items > maxListItems {
			f.note(path, "the attribute %q is shown as text, because the long lists of a file hold at most %d items", attribute.Name, maxListItems)
			return textValue(compact(attribute.JSON))
		}
	}
	if items > shortList {
		f.listItems += items
	}
	if typed, fits := f.declaredValue(attribute, declared); fits {
		return typed
	}
	return attributeValue(attribute, values)
}

// followRenames keeps an attribute such as "coordinates" pointing at its variables.
func followRenames(attribute cf.Attribute, renamed map[string]string) cf.Attribute {
	var text string
	if !cf.NamesVariables(attribute.Name) || len(renamed) == 0 || json.Unmarshal(attribute.JSON, &text) != nil {
		return attribute
	}
	words := strings.Split(text, " ")
	for i, word := range words {
		if name := strings.TrimSuffix(word, ":"); renamed[name] != "" {
			words[i] = renamed[name] + word[len(name):]
		}
	}
	attribute.JSON = meta.Marshal(strings.Join(words, " "))
	return attribute
}

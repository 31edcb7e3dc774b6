package translate

import (
	"encoding/json"
	"path"
	"slices"

	"github.com/zarrfs/zarrfs/internal/convention/cf"
	"github.com/zarrfs/zarrfs/zarr/meta"
)

// The versions of OME-NGFF that differ only in the Zarr format, in where their
// keys are kept, and in where the version is said.
const (
	omeForV2 = "0.4"
	omeForV3 = "0.5"
)

// Group returns the metadata of the group at a path in Zarr format 2 or 3.
// OME-NGFF 0.5 attributes become 0.4 and the reverse; other versions stay as
// they are. The caller may change the result.
func Group(source *meta.Group, at string, format int) *meta.Group {
	target := &meta.Group{Format: format}
	for _, attribute := range cf.Attributes(source.Attributes) {
		target.Attributes.Set(attribute.Name, attribute.JSON)
	}
	if schema, found := source.Attributes.Get(cf.SchemaKey); found {
		target.Attributes.Set(cf.SchemaKey, schema)
	}
	switch {
	case source.Format == 3 && format == 2:
		unnestOME(&target.Attributes)
	case source.Format == 2 && format == 3:
		nestOME(&target.Attributes, path.Base(at))
	}
	return target
}

func unnestOME(attributes *meta.Object) {
	ome, _ := attributes.Value("ome").(meta.Object)
	if ome.Value("version") != omeForV3 {
		return
	}
	attributes.Delete("ome")
	ome.Delete("version")
	for key, text := range ome.All() {
		attributes.Set(key, editVersioned(key, text, func(part *meta.Object) { part.Set("version", omeForV2) }))
	}
}

func nestOME(attributes *meta.Object, name string) {
	if attributes.Has("ome") {
		return
	}
	var ome meta.Object
	ome.Set("version", omeForV3)
	rest, older := attributes.Clone(), false
	for key, text := range attributes.All() {
		if !belongsToOME(*attributes, key, name) {
			continue
		}
		rest.Delete(key)
		ome.Set(key, editVersioned(key, text, func(part *meta.Object) {
			// "omero" is transitional, and writers leave any version in it.
			older = older || key != "omero" && part.Has("version") && part.Value("version") != omeForV2
			part.Delete("version")
		}))
	}
	if ome.Len() > 1 && !older {
		rest.Set("ome", ome)
		*attributes = rest
	}
}

// belongsToOME tells OME's keys from a user's that are named alike.
func belongsToOME(attributes meta.Object, key, groupName string) bool {
	object, _ := attributes.Value(key).(meta.Object)
	list, isList := attributes.Value(key).([]any)
	switch key {
	case "multiscales":
		return slices.ContainsFunc(list, func(entry any) bool {
			image, _ := entry.(meta.Object)
			return image.Has("datasets") && image.Has("axes")
		})
	case "omero", "image-label":
		return belongsToOME(attributes, "multiscales", groupName)
	case "plate":
		return object.Has("wells")
	case "well":
		return object.Has("images")
	case "labels":
		return isList && groupName == "labels"
	case "series":
		return isList && groupName == "OME"
	}
	return key == "bioformats2raw.layout"
}

// editVersioned applies edit to each object under an OME key that says its own
// version in 0.4.
func editVersioned(key string, text json.RawMessage, edit func(*meta.Object)) json.RawMessage {
	if !slices.Contains([]string{"multiscales", "omero", "image-label", "plate", "well"}, key) {
		return text
	}
	var part meta.Object
	if meta.Unmarshal(text, &part) == nil {
		edit(&part)
		return meta.Marshal(part)
	}
	var parts []json.RawMessage
	if meta.Unmarshal(text, &parts) != nil {
		return text
	}
	for i := range parts {
		parts[i] = editVersioned(key, parts[i], edit)
	}
	return meta.Marshal(parts)
}

package layout

import (
	"cmp"
	"encoding/json"

	"go.yaml.in/yaml/v3"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// Attrs are the changes to the attributes of one group or array.
type Attrs struct {
	Path string // empty for the top
	// Changes has the new value of each attribute, or null to remove it.
	Changes meta.Object
	Origin  Origin

	written *yaml.Node
}

// attrs reads the section of that name. Its paths may lie inside one another.
func (r *reader) attrs(section value) error {
	lines := map[string]int{}
	return section.each(func(v value) error {
		path, err := claims{}.claim(v.name, v.origin)
		if err != nil {
			return err
		}
		if line, repeated := lines[path]; repeated {
			return v.origin.Errorf("this path is already%s", onLine(line))
		}
		lines[path] = v.origin.Line
		if v.node.Kind != yaml.MappingNode {
			return v.origin.Errorf("this needs the attributes of a path, as in {rain: {units: mm}}; \"/\" is the top")
		}
		attrs := Attrs{Path: path, Origin: v.origin, written: v.node}
		err = v.each(func(attribute value) error {
			text, err := r.json(attribute, 1)
			if err == nil {
				attrs.Changes.Set(attribute.name, json.RawMessage(text))
			}
			return err
		})
		r.layout.Attrs = append(r.layout.Attrs, attrs)
		return err
	})
}

func (printer) attrs(all []Attrs) *yaml.Node {
	section := mapping()
	for _, attrs := range all {
		set(section, cmp.Or(attrs.Path, "/"), literal(attrs.written, true))
	}
	return section
}

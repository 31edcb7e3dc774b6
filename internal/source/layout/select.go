package layout

import "go.yaml.in/yaml/v3"

// A Select cuts a composite by coordinate values.
type Select struct {
	// Windows are spelled as for --select.
	Windows []string
	Origin  Origin
}

// selectWindows reads a text such as "time=1990:2019,level=500", or the same as a mapping.
func (r *reader) selectWindows(v value) error {
	s := &Select{Origin: v.origin}
	r.layout.Select = s
	if v.node.Kind == yaml.ScalarNode {
		text, err := v.text()
		s.Windows = []string{text}
		return err
	}
	err := v.each(func(entry value) error {
		if entry.node.Kind != yaml.ScalarNode {
			return entry.origin.Errorf(`this needs one value, or a range such as "1990:2019"`)
		}
		text, err := entry.text()
		s.Windows = append(s.Windows, entry.name+"="+text)
		return err
	})
	if err == nil && len(s.Windows) == 0 {
		return v.origin.Errorf(`this needs a dimension, as in {time: "1990:2019"}`)
	}
	return err
}

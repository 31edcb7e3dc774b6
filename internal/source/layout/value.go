package layout

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// A value is a YAML node, with its key and its position for error messages.
type value struct {
	node   *yaml.Node
	name   string
	origin Origin
	// depth counts the inline composites around the node. It is 0 in the file's outermost
	// layout.
	depth int
}

// fields says what to do with each key that a mapping may have.
type fields []field

type field struct {
	name string
	read func(value) error
}

// each visits the entries of a mapping, and refuses a repeated key. A value that was
// left blank counts as an empty mapping.
func (v value) each(visit func(value) error) error {
	if v.node.Tag == "!!null" {
		return nil
	}
	if v.node.Kind != yaml.MappingNode {
		return v.origin.Errorf("this needs entries of the form \"key: value\"")
	}
	lines := map[string]int{}
	for pair := range slices.Chunk(v.node.Content, 2) {
		key := target(pair[0])
		entry := value{target(pair[1]), key.Value, v.origin.below(key.Value), v.depth}
		entry.origin.Line = pair[0].Line
		if key.Kind != yaml.ScalarNode {
			return entry.origin.Errorf("a key must be plain text")
		}
		if line, repeated := lines[entry.name]; repeated {
			return entry.origin.Errorf("this key is already on line %d", line)
		}
		lines[entry.name] = entry.origin.Line
		if err := visit(entry); err != nil {
			return err
		}
	}
	return nil
}

// target returns the node that an alias refers to, or else the node itself.
func target(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// fields reads a mapping whose keys are known.
func (v value) fields(known fields) error {
	return v.each(func(entry value) error {
		names := make([]string, len(known))
		for i, f := range known {
			names[i] = f.name
			if f.name == entry.name {
				return f.read(entry)
			}
		}
		return entry.origin.Errorf("unknown key; the keys here are %s", strings.Join(names, ", "))
	})
}

func (v value) text() (string, error) {
	if v.node.Tag == "!!null" {
		return "", v.origin.Errorf("the value is missing")
	}
	if v.node.Kind != yaml.ScalarNode {
		return "", v.origin.Errorf("this needs one value; put it in quotes if it has \"{\", \"[\" or \": \" in it")
	}
	return v.node.Value, nil
}

func (v value) part() (Part, error) {
	if v.isComposite() {
		return v.inline()
	}
	return v.location()
}

// location reads a part that must be a path or URL, not an inline composite.
func (v value) location() (Part, error) {
	text, err := v.text()
	if err != nil {
		return Part{}, err
	}
	return partAt(text, v.origin)
}

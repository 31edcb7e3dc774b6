package layout

import (
	"bytes"
	"encoding/json"
	"fmt"

	"go.yaml.in/yaml/v3"
)

// formatJSON keeps the order of keys and the spelling of numbers, which decides
// the type of a generated array.
func formatJSON(top *yaml.Node) ([]byte, error) {
	var compact, indented bytes.Buffer
	if err := writeJSON(&compact, top, false); err != nil {
		return nil, err
	}
	err := json.Indent(&indented, compact.Bytes(), "", "  ")
	return append(indented.Bytes(), '\n'), err
}

func writeJSON(out *bytes.Buffer, node *yaml.Node, isKey bool) error {
	brackets, separators := "[]", ",,"
	switch {
	case node.Kind == yaml.MappingNode:
		brackets, separators = "{}", ",:"
	case node.Kind == yaml.SequenceNode:
	case isKey || node.Tag == "!!str" || node.Tag == "!!timestamp":
		return json.NewEncoder(out).Encode(node.Value)
	case node.Tag == "!!null":
		out.WriteString("null")
		return nil
	case json.Valid([]byte(node.Value)):
		out.WriteString(node.Value)
		return nil
	default:
		return fmt.Errorf("JSON cannot hold the value %.50s; print the layout as YAML", node.Value)
	}
	out.WriteByte(brackets[0])
	for i, child := range node.Content {
		if i > 0 {
			out.WriteByte(separators[i%2])
		}
		if err := writeJSON(out, child, node.Kind == yaml.MappingNode && i%2 == 0); err != nil {
			return err
		}
	}
	return out.WriteByte(brackets[1])
}

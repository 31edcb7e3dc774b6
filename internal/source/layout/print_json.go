package layout

import (
	"bytes"
	"encoding/json"

	"go.yaml.in/yaml/v3"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// formatJSON keeps the order of keys and the spelling of numbers, which decides
// the type of a generated array. NaN and Infinity are written as Python does.
func formatJSON(top *yaml.Node) ([]byte, error) {
	var compact bytes.Buffer
	if err := writeJSON(&compact, top, false); err != nil {
		return nil, err
	}
	object, err := meta.ParseObject(compact.Bytes())
	return object.JSON(), err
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
		out.Write(meta.Marshal(value{node: node}.scalar())) // only YAML spells it so, as with .5 or True
		return nil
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

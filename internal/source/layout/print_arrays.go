package layout

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// array returns the entry of a generated array as it was written, with two changes:
// its locations are formatted for the new file, and its dtype is stated, because
// JSON's numbers would not imply it.
func (p printer) array(a Array) *yaml.Node {
	entry := mapping()
	if a.Type.Kind != meta.Unknown && a.Type.Kind != meta.Record {
		set(entry, "dtype", scalar(a.Type.String()))
	}
	for pair := range slices.Chunk(a.written.Content, 2) {
		switch key := target(pair[0]).Value; key {
		case "dtype":
		case "npy":
			set(entry, key, p.part(*a.NPY))
		case "concat":
			set(entry, key, p.concat(a.Concat))
		default:
			numbers := slices.Contains([]meta.Kind{meta.Int, meta.Uint, meta.Float, meta.Small}, a.Type.Kind)
			set(entry, key, literal(pair[1], numbers || slices.Contains([]string{"shape", "chunks", "attrs"}, key)))
		}
	}
	return entry
}

func (p printer) concat(c *Concat) *yaml.Node {
	entry, sources := mapping(), &yaml.Node{Kind: yaml.SequenceNode}
	for _, piece := range c.Pieces {
		source := p.part(piece.Part)
		if piece.Array != "" {
			source = &yaml.Node{Kind: yaml.MappingNode, Style: yaml.FlowStyle, Content: []*yaml.Node{
				scalar("source"), source, scalar("array"), scalar(piece.Array),
			}}
		}
		sources.Content = append(sources.Content, source)
	}
	set(entry, "dim", scalar(c.Dimension))
	set(entry, "sources", sources)
	if len(c.Arrays) > 0 {
		arrays := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for _, pattern := range c.Arrays {
			arrays.Content = append(arrays.Content, scalar(pattern))
		}
		set(entry, "arrays", arrays)
	}
	return entry
}

// literal copies a node without its aliases and comments. Numbers and booleans keep
// their YAML type only if numbers is set. Every other scalar except null becomes a
// string, which parses to the same element once the dtype is stated.
func literal(node *yaml.Node, numbers bool) *yaml.Node {
	v := value{node: target(node)}
	if v.node.Kind != yaml.ScalarNode {
		copied := &yaml.Node{Kind: v.node.Kind, Style: yaml.FlowStyle}
		for i, child := range v.node.Content {
			copied.Content = append(copied.Content, literal(child, numbers && (v.node.Kind != yaml.MappingNode || i%2 == 1)))
		}
		return copied
	}
	switch kind := v.kind(); {
	case v.node.Tag == "!!null":
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: v.node.Tag, Value: "null"}
	case numbers && kind == "int64":
		return number(numeral(v.node.Value))
	case numbers && (kind == "float64" || kind == "bool"):
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: v.node.Tag, Value: v.node.Value}
	}
	return scalar(v.node.Value)
}

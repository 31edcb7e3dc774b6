package layout

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// This file reads listed split stores and inline composites. With them a layout file
// can say all that shardedstore's JSON can, so every composite can be printed as a
// layout file.

// listedKey is the key under which an array's split stores are named one by one, as
// the Python package shardedstore does.
const listedKey = "shardedstore"

func (s *ArrayShards) readListed(v value) error {
	s.Listed = map[string]Part{}
	return v.each(func(entry value) (err error) {
		if !shardName.MatchString(entry.name) {
			return entry.origin.Errorf("the name of a split store must be chunk indices")
		}
		s.Listed[entry.name], err = entry.part()
		return err
	})
}

func (s *ArrayShards) checkListed() error {
	for name, part := range s.Listed {
		if 1+strings.Count(name, "/")+strings.Count(name, ".") != s.Dims {
			return part.Origin.Errorf("the name of a split store must be %d chunk indices", s.Dims)
		}
	}
	return nil
}

// isComposite reports whether a part is an inline composite. A mapping with a YAML
// anchor does not count, since aliases to it would let a short file expand into a huge
// layout.
func (v value) isComposite() bool {
	if v.node.Kind != yaml.MappingNode || v.node.Anchor != "" {
		return false
	}
	for pair := range slices.Chunk(v.node.Content, 2) {
		if key := pair[0].Value; key == "base" || key == "concat" {
			return true
		}
	}
	return false
}

func (v value) inline() (Part, error) {
	v.depth++
	if v.depth >= MaxDepth || hasAlias(v.node) {
		return Part{}, v.origin.Errorf("a composite inside another may use no alias, and lie at most %d deep", MaxDepth)
	}
	l, err := v.layout()
	return Part{Inline: l, Origin: v.origin}, err
}

func hasAlias(node *yaml.Node) bool {
	return node.Kind == yaml.AliasNode || slices.ContainsFunc(node.Content, hasAlias)
}

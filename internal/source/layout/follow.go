package layout

import (
	"go.yaml.in/yaml/v3"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/references"
)

// follow reads PREFIX[=LOCATION], or a list of those. What is read must be something that the
// layout could name as a part, so a remote layout gets no local file.
func (r *reader) follow(v value) error {
	if v.node.Kind == yaml.MappingNode {
		return v.origin.Errorf("this needs PREFIX or PREFIX=LOCATION, or a list of those")
	}
	for _, item := range v.items() {
		text, err := item.text()
		if err != nil {
			return err
		}
		follow, err := references.ParseFollow(text, func(written string) (location.Location, error) { return resolve(v.origin.File, written) })
		if err != nil {
			return item.origin.Errorf("%w", err)
		}
		r.layout.Follow = append(r.layout.Follow, follow)
	}
	return nil
}

func (p printer) follow(follows []references.Follow) *yaml.Node {
	list := &yaml.Node{Kind: yaml.SequenceNode}
	for _, follow := range follows {
		list.Content = append(list.Content, scalar(follow.String()))
	}
	return list
}

package layout

import (
	"cmp"

	"go.yaml.in/yaml/v3"

	"github.com/zarrfs/zarrfs/internal/location"
	"github.com/zarrfs/zarrfs/internal/source/backend"
)

// requesterPays ignores the key in a layout at a URL. Its author may be a stranger, and can
// change it at any time, so it must not spend the user's money.
func (r *reader) requesterPays(v value) error {
	text, err := v.text()
	if err != nil {
		return err
	}
	billing, err := backend.ParseBilling(text)
	if err != nil {
		return v.origin.Errorf("%w", err)
	}
	if !v.origin.File.IsURL() {
		r.layout.Billing = &billing
	}
	return nil
}

func (p printer) billing(b backend.Billing) *yaml.Node {
	switch {
	case b.Project != "":
		return scalar(b.Project)
	case b.RequesterPays:
		return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: "true"}
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!bool", Value: "false"}
}

// Billed returns the locations that [Layout.Billing] is about: all that the layout names,
// except within parts that have a Billing of their own.
func (l *Layout) Billed() []location.Location {
	var all []location.Location
	add := func(p Part) {
		if p.Inline == nil {
			all = append(all, p.Location)
		} else if p.Inline.Billing == nil {
			all = append(all, p.Inline.Billed()...)
		}
	}
	addPieces := func(c *Concat) {
		if c != nil {
			for _, piece := range c.Pieces {
				add(piece.Part)
			}
		}
	}
	if l.Base != nil {
		add(*l.Base)
	}
	addPieces(l.Concat)
	for _, mount := range l.Mounts {
		add(mount.Part)
	}
	for _, shards := range l.ArrayShards {
		if shards.Template != nil {
			all = append(all, shards.Template.Folder)
		}
		for _, part := range shards.Listed {
			add(part)
		}
	}
	for _, array := range l.Arrays {
		addPieces(array.Concat)
	}
	for _, follow := range l.Follow {
		all = append(all, cmp.Or(follow.Location, follow.Prefix))
	}
	return all
}

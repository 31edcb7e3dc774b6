package h5read

import (
	"cmp"
	"context"
	"slices"
	"strings"
)

// A LinkKind is how a link names its target.
type LinkKind int

// The kinds of link. Any other kind is defined by the program that wrote it.
const (
	HardLink     LinkKind = 0
	SoftLink     LinkKind = 1
	ExternalLink LinkKind = 64
)

// A Link is a member of a group.
type Link struct {
	Name string
	Kind LinkKind
	// Address is the target of a hard link.
	Address int64
	// Target is the path of a soft link, or the file of an external one.
	Target string
	order  int64
}

// TracksOrder reports whether a group records the order in which its links were created.
func (o *Object) TracksOrder() bool {
	info, _ := o.find(linkInfoMessage)
	return len(info.body) > 1 && info.body[1]&orderTracked != 0
}

// orderTracked is a flag of the messages that say where links and attributes are.
const orderTracked = 0x01

// Links returns the members of a group: in the order of their creation if it tracks that, and
// otherwise by name. The result must not be changed.
func (f *File) Links(ctx context.Context, group *Object) ([]Link, error) {
	links, err := f.linksByName(ctx, group)
	if err != nil || !group.TracksOrder() {
		return links, err
	}
	return slices.SortedStableFunc(slices.Values(links), func(a, b Link) int { return cmp.Compare(a.order, b.order) }), nil
}

func (f *File) linksByName(ctx context.Context, group *Object) ([]Link, error) {
	return cached(ctx, f, "links", group.Address, 0, func(ctx context.Context) ([]Link, int, error) {
		var links []Link
		var used quota
		add := func(link Link) error {
			links = append(links, link)
			return used.take(len(link.Name) + len(link.Target))
		}
		var err error
		if table, old := group.find(symbolTableMessage); old {
			err = f.eachSymbol(ctx, f.cursor(table.body), add)
		} else {
			err = f.eachLink(ctx, group, add)
		}
		if err != nil {
			return nil, 0, err
		}
		slices.SortFunc(links, func(a, b Link) int { return strings.Compare(a.Name, b.Name) })
		for i, link := range links {
			if link.Name == "" || i > 0 && link.Name == links[i-1].Name {
				return nil, 0, damaged("the group at the address %d has an empty or repeated name", group.Address)
			}
		}
		return links, used.size + 64*used.count, nil
	})
}

// eachLink visits the links of a new group, which are in its header or else in a heap.
func (f *File) eachLink(ctx context.Context, group *Object, visit func(Link) error) error {
	parse := func(body []byte) error {
		link, err := parseLink(f.cursor(body))
		if err != nil {
			return err
		}
		return visit(link)
	}
	info, _ := group.find(linkInfoMessage)
	c := f.cursor(info.body)
	c.require(c.u8() == 0)
	if c.u8()&orderTracked != 0 {
		c.skip(8)
	}
	heap, names := c.address(), c.address()
	if err := c.check("the description of a group"); err != nil {
		return err
	}
	if heap != Undefined {
		return f.eachDense(ctx, heap, names, linkNameRecord, func(heap *fractalHeap, record *cursor) error {
			record.skip(4) // the hash of the name
			body, err := heap.object(ctx, record.data)
			if err != nil {
				return err
			}
			return parse(body)
		})
	}
	for _, m := range group.messages {
		if m.kind != linkMessage {
			continue
		}
		if err := parse(m.body); err != nil {
			return err
		}
	}
	return nil
}

func parseLink(c *cursor) (link Link, err error) {
	const hasOrder, hasKind, hasCharacterSet = 0x04, 0x08, 0x10
	c.require(c.u8() == 1)
	flags := c.u8()
	if flags&hasKind != 0 {
		link.Kind = LinkKind(c.u8())
	}
	if flags&hasOrder != 0 {
		link.order = c.number(8)
	}
	if flags&hasCharacterSet != 0 {
		c.skip(1)
	}
	link.Name = string(c.bytes(int(c.number(1 << (flags & 3)))))
	switch link.Kind {
	case HardLink:
		link.Address = c.address()
	case SoftLink:
		link.Target = string(c.bytes(c.u16()))
	case ExternalLink:
		c.skip(3) // a length and a version
		link.Target = c.name(1)
	}
	return link, c.check("a link")
}

// Follow returns the object that a link of a group leads to, or nil for a soft link to
// nothing. It refuses to leave the file.
func (f *File) Follow(ctx context.Context, group *Object, link Link) (*Object, error) {
	left := MaxSoftLinks
	return f.follow(ctx, group, link, &left)
}

func (f *File) follow(ctx context.Context, group *Object, link Link, left *int) (*Object, error) {
	switch link.Kind {
	case HardLink:
		return f.Object(ctx, link.Address)
	case ExternalLink:
		return nil, &Fault{Feature: "an external link", Reason: "it is a link to the file " + link.Target + ", and links that lead out of a file are not followed"}
	case SoftLink:
		*left--
		if *left < 0 {
			return nil, nil // the links go round in a circle
		}
		return f.followPath(ctx, group, link.Target, left)
	}
	return nil, Unsupported("a user-defined HDF5 link")
}

func (f *File) followPath(ctx context.Context, at *Object, path string, left *int) (_ *Object, err error) {
	if strings.HasPrefix(path, "/") {
		if at, err = f.Object(ctx, f.Root); err != nil {
			return nil, err
		}
	}
	for name := range strings.SplitSeq(path, "/") {
		if name == "" || name == "." {
			continue
		}
		if at.Kind != GroupKind {
			return nil, nil
		}
		links, err := f.linksByName(ctx, at)
		i, found := slices.BinarySearchFunc(links, name, func(link Link, name string) int { return strings.Compare(link.Name, name) })
		if !found {
			return nil, err
		}
		if at, err = f.follow(ctx, at, links[i], left); at == nil {
			return nil, err
		}
	}
	return at, nil
}

package h5read

import (
	"cmp"
	"context"
)

// A symbol is a link of an old group. Its texts are offsets in the group's local heap.
type symbol struct {
	name, address int64
	isSoft        bool
	target        int64
}

func (w widths) symbolSize() int { return w.lengthSize + w.addressSize + 24 }

func parseSymbol(c *cursor) symbol {
	const softLink = 2
	s := symbol{name: c.length(), address: c.address(), isSoft: c.u32() == softLink}
	c.skip(4)
	s.target = c.number(4)
	c.skip(12)
	return s
}

// A symbolTable is an old group: a B-tree of lists of links, and a heap with their names.
type symbolTable struct {
	*File
	names []byte
	visit func(Link) error
	seen  map[int64]bool
}

func (f *File) eachSymbol(ctx context.Context, message *cursor, visit func(Link) error) error {
	tree, heap := message.address(), message.address()
	if err := message.check("the description of a group"); err != nil {
		return err
	}
	c, err := f.readSigned(ctx, "HEAP", heap, int64(8+2*f.lengthSize+f.addressSize))
	if err != nil {
		return err
	}
	c.skip(4)
	size := c.length()
	c.skip(f.lengthSize) // the list of free space
	names, err := f.read(ctx, c.address(), size)
	if err := cmp.Or(c.check("a local heap"), err); err != nil {
		return err
	}
	return symbolTable{f, names, visit, map[int64]bool{}}.walk(ctx, tree, anyLevel)
}

func (t symbolTable) walk(ctx context.Context, address int64, level int) error {
	n, err := t.btree1Node(ctx, address, groupNode, t.lengthSize)
	if err := cmp.Or(err, n.checkLevel(level)); err != nil {
		return err
	}
	for i := 0; i < n.count && err == nil; i++ {
		child := n.child(i)
		if t.seen[child] {
			return damaged("the B-tree of a group has the node at the address %d twice", child)
		}
		t.seen[child] = true
		if n.level > 0 {
			err = t.walk(ctx, child, n.level-1)
		} else {
			err = t.visitList(ctx, child)
		}
	}
	return err
}

func (t symbolTable) visitList(ctx context.Context, address int64) error {
	const headerSize = 8
	c, err := t.readSigned(ctx, "SNOD", address, headerSize)
	if err != nil {
		return err
	}
	c.skip(2)
	data, err := t.read(ctx, address+headerSize, int64(c.u16()*t.symbolSize()))
	for c = t.cursor(data); len(c.data) > 0 && err == nil; {
		s := parseSymbol(c)
		link := Link{Name: t.text(c, s.name), Address: s.address}
		if s.isSoft {
			link.Kind, link.Target = SoftLink, t.text(c, s.target)
		}
		err = cmp.Or(c.check("a link"), t.visit(link))
	}
	return err
}

// text returns the name at an offset of the heap, or fails the cursor that the offset came from.
func (t symbolTable) text(from *cursor, offset int64) string {
	c := t.cursor(t.names)
	c.skip(int(offset))
	text := c.name(1)
	from.require(!c.failed)
	return text
}

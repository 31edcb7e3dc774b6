package h5read

import "context"

// The types of node in a B-tree of version 1.
const (
	groupNode = 0
	chunkNode = 1
)

// anyLevel stands for the level of a root, which only the root itself tells.
const anyLevel = -1

// A btree1Node is a node of a B-tree of version 1. Each child comes after its key. Those of
// level 0 are not nodes, but chunks or lists of links.
type btree1Node struct {
	widths
	level, count, keySize int
	entries               []byte
}

func (f *File) btree1Node(ctx context.Context, address int64, kind, keySize int) (btree1Node, error) {
	headerSize := int64(8 + 2*f.addressSize)
	c, err := f.readSigned(ctx, "TREE", address, headerSize)
	if err != nil {
		return btree1Node{}, err
	}
	c.require(c.u8() == kind)
	n := btree1Node{widths: f.widths, level: c.u8(), count: c.u16(), keySize: keySize}
	c.require(n.level <= maxTreeDepth && (n.count > 0 || n.level == 0))
	if err := c.check("a node of a B-tree"); err != nil {
		return n, err
	}
	n.entries, err = f.read(ctx, address+headerSize, int64(n.count*(keySize+f.addressSize)+keySize))
	return n, err
}

// checkLevel refuses a node that is not where its parent has it, and so any cycle.
func (n btree1Node) checkLevel(level int) error {
	if level != anyLevel && (n.level != level || n.count == 0) {
		return damaged("a node of a B-tree is empty or at the wrong level")
	}
	return nil
}

// key returns the key before child i, or for i == count the one after the last child.
func (n btree1Node) key(i int) *cursor {
	return n.cursor(n.entries[i*(n.keySize+n.addressSize):][:n.keySize])
}

func (n btree1Node) child(i int) int64 {
	return n.cursor(n.entries[i*(n.keySize+n.addressSize)+n.keySize:]).address()
}

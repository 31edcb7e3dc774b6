package h5read

import (
	"cmp"
	"context"
	"fmt"
	"slices"
)

// A btree1Index is the only index before HDF5 1.10, and the one that netCDF writes.
//
// It has no checksums, and a damaged key would make a chunk pass for one that was never
// written. So the keys are checked for all that is known of them: each is the start of a
// chunk, they ascend, and they lie between those of the node's parent.
type btree1Index struct {
	*Dataset
	root int64
}

// A chunkTreeNode is a parsed node. Above level 0, an entry's address is that of another node.
type chunkTreeNode struct {
	level   int
	indices [][]int64
	entries []entry
}

// A subtree is a node's place in the tree. Its chunks are from first on, and before end. Both may be nil.
type subtree struct {
	address    int64
	level      int
	first, end []int64
}

func (n *chunkTreeNode) child(i int, parent subtree) subtree {
	child := subtree{n.entries[i].address, n.level - 1, n.indices[i], parent.end}
	if i+1 < len(n.indices) {
		child.end = n.indices[i+1]
	}
	return child
}

func (b btree1Index) node(ctx context.Context, at subtree) (*chunkTreeNode, error) {
	n, err := cached(ctx, b.file, "TREE", at.address, b.address, func(ctx context.Context) (*chunkTreeNode, int, error) {
		n, err := b.readNode(ctx, at.address)
		return n, len(n.entries) * (48 + 8*len(b.Shape)), err
	})
	if err != nil || at.level == anyLevel {
		return n, err
	}
	count := len(n.indices)
	if n.level != at.level || count == 0 || slices.Compare(n.indices[0], at.first) < 0 || at.end != nil && slices.Compare(n.indices[count-1], at.end) >= 0 {
		return nil, damaged("the node of a chunk index at the address %d does not fit its parent", at.address)
	}
	return n, nil
}

func (b btree1Index) readNode(ctx context.Context, address int64) (*chunkTreeNode, error) {
	rank := len(b.Shape)
	stored, err := b.file.btree1Node(ctx, address, chunkNode, 8+8*(rank+1))
	n := &chunkTreeNode{level: stored.level}
	for i := 0; i < stored.count && err == nil; i++ {
		c := stored.key(i)
		e := entry{address: stored.child(i), size: c.number(4), skipped: uint32(c.u32())}
		index := c.numbers(rank, 8)
		for axis, length := range b.ChunkShape {
			c.require(index[axis]%length == 0)
			c.require(n.level > 0 || b.MaxShape[axis] == Unlimited || index[axis] <= b.MaxShape[axis])
			index[axis] /= length
		}
		c.require(e.address != Undefined && (i == 0 || slices.Compare(n.indices[i-1], index) < 0))
		n.indices, n.entries = append(n.indices, index), append(n.entries, e)
		if c.failed {
			err = c.check(fmt.Sprint("the node of a chunk index at the address ", address))
		}
	}
	return n, err
}

func (b btree1Index) find(ctx context.Context, index []int64) (entry, error) {
	for at := (subtree{address: b.root, level: anyLevel}); ; {
		n, err := b.node(ctx, at)
		if err != nil {
			return absent, err
		}
		i, found := slices.BinarySearchFunc(n.indices, index, slices.Compare)
		switch {
		case n.level == 0 && found:
			return n.entries[i], nil
		case n.level == 0:
			return absent, nil
		case !found:
			i = max(i-1, 0) // even the first child is read, since it may show that the key is damaged
		}
		at = n.child(i, at)
	}
}

func (b btree1Index) each(ctx context.Context, leading, start []int64, visit func([]int64) error) error {
	return b.eachBelow(ctx, subtree{address: b.root, level: anyLevel}, leading, start, visit)
}

func (b btree1Index) eachBelow(ctx context.Context, at subtree, leading, start []int64, visit func([]int64) error) error {
	n, err := b.node(ctx, at)
	if err != nil {
		return err
	}
	for i := 0; i < len(n.indices) && err == nil; i++ {
		child := n.child(i, at)
		switch {
		case i > 0 && compareLeading(child.first, leading) > 0 || child.end != nil && compareLeading(child.end, start) < 0:
		case n.level == 0:
			err = visit(slices.Clone(child.first))
		default:
			err = b.eachBelow(ctx, child, leading, start, visit)
		}
	}
	return cmp.Or(err, ctx.Err())
}

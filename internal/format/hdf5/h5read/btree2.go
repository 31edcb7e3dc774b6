package h5read

import (
	"context"
	"sort"

	"github.com/zarrfs/zarrfs/zarr/grid"
)

// The types of record in a B-tree of version 2.
const (
	hugeObjectRecord    = 1
	linkNameRecord      = 5
	attributeNameRecord = 8
	chunkRecord         = 10
	filteredChunkRecord = 11
)

// A btree2 is a B-tree of version 2, whose inner nodes have records too.
type btree2 struct {
	*File
	kind, recordSize int
	root             nodePointer
	total            int64
	// countSize is the width of a node's count of records. totalSizes are the widths of the
	// count of records in and below a node, by its depth.
	countSize  int
	totalSizes []int
}

type nodePointer struct {
	address      int64
	count, depth int
}

// A btree2Node has one more child than records, unless it is a leaf.
type btree2Node struct {
	tree              *btree2
	depth, count      int
	records, pointers []byte
}

func (f *File) btree2(ctx context.Context, address int64, kind int) (*btree2, error) {
	const nodeOverhead = 10
	c, err := f.readChecked(ctx, "BTHD", address, int64(18+f.addressSize+f.lengthSize))
	if err != nil {
		return nil, err
	}
	version, found := c.u8(), c.u8()
	c.require(version == 0 && found == kind)
	room := c.u32() - nodeOverhead
	t := &btree2{File: f, kind: kind, recordSize: c.u16()}
	depth := c.u16()
	c.skip(2) // when to split and merge
	t.root = nodePointer{c.address(), c.u16(), depth}
	t.total = c.length()
	c.require(0 < t.recordSize && t.recordSize <= room && depth <= maxTreeDepth && t.total <= f.size/int64(t.recordSize))
	if err := c.check("the header of a B-tree"); err != nil {
		return nil, err
	}
	capacity := int64(room / t.recordSize)
	t.countSize, t.totalSizes = widthOf(capacity), []int{0}
	for level := 1; level <= depth; level++ {
		own := int64(max(room-t.pointerSize(level), 0) / (t.recordSize + t.pointerSize(level)))
		capacity = min(grid.Product(own+1, capacity), maxNumber) + own
		t.totalSizes = append(t.totalSizes, widthOf(capacity))
	}
	return t, nil
}

// pointerSize returns the size of a pointer in a node at that depth.
func (t *btree2) pointerSize(depth int) int {
	return t.addressSize + t.countSize + t.totalSizes[depth-1]
}

func (t *btree2) node(ctx context.Context, at nodePointer) (btree2Node, error) {
	signature, size := "BTLF", 6+at.count*t.recordSize
	if at.depth > 0 {
		signature, size = "BTIN", size+(at.count+1)*t.pointerSize(at.depth)
	}
	c, err := t.readChecked(ctx, signature, at.address, int64(size))
	if err != nil {
		return btree2Node{}, err
	}
	version, kind := c.u8(), c.u8()
	c.require(version == 0 && kind == t.kind && at.count > 0)
	records := c.bytes(at.count * t.recordSize)
	return btree2Node{t, at.depth, at.count, records, c.data}, c.check("a node of a B-tree")
}

func (n btree2Node) record(i int) *cursor {
	return n.tree.cursor(n.records[i*n.tree.recordSize:][:n.tree.recordSize])
}

func (n btree2Node) child(i int) nodePointer {
	c := n.tree.cursor(n.pointers[i*n.tree.pointerSize(n.depth):])
	return nodePointer{c.address(), int(c.number(n.tree.countSize)), n.depth - 1}
}

// find returns the record for which compare gives 0, or nil. Compare is negative for the
// records before that one.
func (t *btree2) find(ctx context.Context, compare func(record *cursor) int) (*cursor, error) {
	if t.total == 0 {
		return nil, nil
	}
	for at := t.root; ; {
		n, err := t.node(ctx, at)
		if err != nil {
			return nil, err
		}
		i, found := sort.Find(n.count, func(i int) int { return -compare(n.record(i)) })
		if found {
			return n.record(i), nil
		}
		if n.depth == 0 {
			return nil, nil
		}
		at = n.child(i)
	}
}

// each visits in order the records for which compare gives 0, until visit returns an error.
func (t *btree2) each(ctx context.Context, compare func(record *cursor) int, visit func(record *cursor) error) error {
	if t.total == 0 {
		return nil
	}
	unseen := t.total // counting them ends a walk that meets the same nodes again and again
	var walk func(at nodePointer) error
	walk = func(at nodePointer) error {
		unseen -= int64(at.count)
		if unseen < 0 {
			return damaged("a B-tree has more than the %d records that its header counts", t.total)
		}
		n, err := t.node(ctx, at)
		if err != nil {
			return err
		}
		first, _ := sort.Find(n.count, func(i int) int { return -compare(n.record(i)) })
		for i := first; err == nil; i++ {
			if n.depth > 0 {
				err = walk(n.child(i))
			}
			if err != nil || i == n.count || compare(n.record(i)) != 0 {
				break
			}
			err = visit(n.record(i))
		}
		return err
	}
	return walk(t.root)
}

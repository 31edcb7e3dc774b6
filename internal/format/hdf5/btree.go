package hdf5

import "github.com/zarrfs/zarrfs/zarr/grid"

const (
	nodeSize = 512
	// nodeOverhead is a node's signature, version, type and checksum.
	nodeOverhead = 10
)

// A btree is the shape of a B-tree of version 2. Readers work out the widths of
// its fields from the sizes of nodes and records, in the same way.
type btree struct {
	kind int
	// capacities are how many records fit in and below a node, by its depth.
	capacities []int64
}

// btree writes a tree and returns the address of its header. There must be at least one
// record, and they must be sorted and of equal size.
func (w *writer) btree(kind int, records []fields) int64 {
	const splitPercent, mergePercent = 100, 40
	recordSize := len(records[0])
	tree := btree{kind, []int64{int64((nodeSize - nodeOverhead) / recordSize)}}
	depth := 0
	for ; tree.capacities[depth] < int64(len(records)); depth++ {
		pointerSize := len(tree.pointer(depth, 0, 0, 0))
		own := int64((nodeSize - nodeOverhead - pointerSize) / (recordSize + pointerSize))
		tree.capacities = append(tree.capacities, own+(own+1)*tree.capacities[depth])
	}
	root, count := tree.node(w, depth, records)
	header := fields("BTHD").u8(0, kind).u32(nodeSize).u16(recordSize, depth).u8(splitPercent, mergePercent).
		u64(root).u16(count).u64(int64(len(records)))
	return w.put(header.checksummed())
}

// pointer refers to a node at depth that has own records, and total with those below.
func (t btree) pointer(depth int, address int64, own, total int) fields {
	pointer := fields{}.u64(address).sized(widthOf(t.capacities[0]), int64(own))
	if depth > 0 {
		pointer = pointer.sized(widthOf(t.capacities[depth]), int64(total))
	}
	return pointer
}

// node writes records as a subtree. It returns the address of the subtree's root, and
// the number of records in that node itself.
func (t btree) node(w *writer, depth int, records []fields) (address int64, own int) {
	if depth == 0 {
		node := fields("BTLF").u8(0, t.kind)
		for _, record := range records {
			node = node.bytes(record)
		}
		return w.put(node.checksummed().paddedTo(nodeSize)), len(records)
	}
	node, pointers := fields("BTIN").u8(0, t.kind), fields{}
	children := int(grid.CeilDiv(int64(len(records))+1, t.capacities[depth-1]+1))
	for left := children; left > 0; left-- {
		share := (len(records) - (left - 1)) / left // one record goes between each two children
		child, count := t.node(w, depth-1, records[:share])
		pointers = pointers.bytes(t.pointer(depth-1, child, count, share))
		if left > 1 {
			node, records = node.bytes(records[share]), records[share+1:]
		}
	}
	return w.put(node.bytes(pointers).checksummed().paddedTo(nodeSize)), children - 1
}

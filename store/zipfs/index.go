package zipfs

import (
	"fmt"
	"hash/maphash"
	"iter"
	"path"
	"strings"
	"unsafe"
)

// An index is the tree of one version of an archive, in a few flat slices that
// hold no pointers.
type index struct {
	version string
	dataEnd int64 // where the central directory starts
	root    id    // what is shown as the top
	nodes   []node
	names   []byte          // of the nodes, end to end: one path element each
	slots   []slot          // a hash table by parent and name, with linear probing
	seed    maphash.Seed    // of that table
	large   map[id][2]int64 // compressed size and size, where 32 bits are too few

	escaping, shadowed, unreadable faultCount
}

// An id is a position in index.nodes. The archive's top is 0, and as it is no
// one's child, 0 also stands for "none".
type id uint32

type node struct {
	// offset is that of a file's local header, or the id of a folder's first child.
	offset           int64
	compressed, size uint32
	crc, modified    uint32
	nameEnd          uint32
	parent, sibling  id
	method           uint16
	flags            flags
}

// A faultCount counts entries that share a fault, and remembers the first.
type faultCount struct {
	count int
	first string
}

func (o *faultCount) add(describe func() string) {
	o.count++
	if o.count == 1 {
		o.first = describe()
	}
}

func (x *index) notes() (notes []string) {
	for _, o := range []faultCount{x.escaping, x.shadowed, x.unreadable} {
		if o.count == 1 {
			notes = append(notes, o.first+".")
		} else if o.count > 1 {
			notes = append(notes, fmt.Sprintf("%s (and %d more like it).", o.first, o.count-1))
		}
	}
	return notes
}

func (x *index) cost() int64 {
	return int64(unsafe.Sizeof(*x)) + int64(cap(x.nodes))*int64(unsafe.Sizeof(node{})) +
		int64(cap(x.names)) + int64(len(x.slots))*int64(unsafe.Sizeof(slot(0)))
}

func (x *index) name(n id) []byte { return x.names[x.nodes[n-1].nameEnd:x.nodes[n].nameEnd] }

func (x *index) isFile(n id) bool { return x.nodes[n].flags&isFile != 0 }

func (x *index) header(n id) header {
	at := &x.nodes[n]
	h := header{at.offset, int64(at.compressed), int64(at.size), at.crc, at.modified, at.method, at.flags}
	if at.flags&isLarge != 0 {
		h.compressed, h.size = x.large[n][0], x.large[n][1]
	}
	return h
}

// A slot holds an id, and above it some bits of the hash. They spare most
// probes a look at a node, which would miss the processor's cache.
type slot uint32

const idMask = 1<<26 - 1

// probe returns where the table holds, or would hold, a child of parent, and
// the bits that go with its id there.
func (x *index) probe(parent id, name []byte) (at *slot, tag slot) {
	const golden = 0x9e3779b97f4a7c15
	hash := (maphash.Bytes(x.seed, name) + uint64(parent)) * golden
	tag = slot(hash) &^ idMask
	for i := int(hash >> 32 * uint64(len(x.slots)) >> 32); ; i++ {
		if i == len(x.slots) {
			i = 0
		}
		at = &x.slots[i]
		n := id(*at & idMask)
		if n == 0 || *at&^idMask == tag && x.nodes[n].parent == parent && string(x.name(n)) == string(name) {
			return at, tag
		}
	}
}

func (x *index) child(parent id, name string) id {
	at, _ := x.probe(parent, []byte(name))
	return id(*at & idMask)
}

// find returns the node at key below the root or, if there is none, the last
// node on the way there.
func (x *index) find(key string) (n id, found bool) {
	n = x.root
	if key == "" {
		return n, true
	}
	for name := range strings.SplitSeq(key, "/") {
		child := x.child(n, name)
		if child == 0 {
			return n, false
		}
		n = child
	}
	return n, true
}

// fileAbove returns the key of the file at which the way to an absent key ends.
func (x *index) fileAbove(key string) string {
	for key != "." {
		key = path.Dir(key)
		if _, found := x.find(key); found {
			break
		}
	}
	return key
}

// children yields a folder's children in the archive's order.
func (x *index) children(folder id) iter.Seq[id] {
	return func(yield func(id) bool) {
		for n := id(x.nodes[folder].offset); n != 0 && yield(n); {
			n = x.nodes[n].sibling
		}
	}
}

// path returns the name that a node has in the archive.
func (x *index) path(n id) string {
	full := string(x.name(n))
	for n = x.nodes[n].parent; n != 0; n = x.nodes[n].parent {
		full = string(x.name(n)) + "/" + full
	}
	return full
}

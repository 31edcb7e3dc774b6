package fsnode

// This file is the inode table's part for a writable tree.

import (
	"slices"
	"time"

	"github.com/zarrfs/zarrfs/internal/vfs"
)

// rememberMutable is [inodeTable.remember] for a node that is one inode whatever its
// names. isNew says that the node has just been created.
func (t *inodeTable) rememberMutable(at place, node vfs.MutableNode, isNew bool) (in *inode, crowded bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	in = t.byNode[node]
	if in == nil {
		t.lastID++
		in = &inode{id: t.lastID, number: at.inodeNumber(), place: at, node: node}
		// TensorStore compares numbers to tell its lock file from an earlier one.
		if isNew {
			in.number = 1<<63 | in.id
		}
		t.byID[in.id], t.byNode[node] = in, in
		crowded = t.isTimeToPrune()
	}
	t.setName(at, in)
	in.checked = time.Now()
	in.lookups++
	return in, crowded
}

// setName makes at a name of in, or of nothing if in is nil. The table's lock is held.
func (t *inodeTable) setName(at place, in *inode) {
	if previous := t.byPlace[at]; previous != nil {
		previous.names = slices.DeleteFunc(previous.names, func(name place) bool { return name == at })
		delete(t.byPlace, at)
		at.parent.children--
	}
	if in != nil {
		in.names = append(in.names, at)
		t.byPlace[at] = in
		at.parent.children++
	}
}

// renamed notes a rename in a writable tree.
func (t *inodeTable) renamed(from, to place) {
	t.mu.Lock()
	defer t.mu.Unlock()
	in := t.byPlace[from]
	t.setName(from, nil)
	t.setName(to, in)
}

// forgetMutable is [inodeTable.forget] for a writable tree. It returns the node, which the
// caller must tell, or nil.
func (t *inodeTable) forgetMutable(id, lookups uint64) vfs.MutableNode {
	t.mu.Lock()
	defer t.mu.Unlock()
	in := t.byID[id]
	if in == nil || in.parent == nil {
		return nil
	}
	node := in.node.(vfs.MutableNode)
	in.lookups -= lookups
	if in.lookups == 0 {
		delete(t.byID, id)
		delete(t.byNode, node)
		for len(in.names) > 0 {
			t.setName(in.names[0], nil)
		}
	}
	return node
}

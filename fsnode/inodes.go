package fsnode

import (
	"encoding/binary"
	"hash/fnv"
	"slices"
	"sync"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/zarrfs/zarrfs/internal/vfs"
	"github.com/zarrfs/zarrfs/store"
)

// An inode is a directory, or one version of a file, that the kernel knows.
type inode struct {
	id     uint64 // the kernel's handle, never reused
	number uint64 // what stat shows
	// modTime is the time that a file had when its version was first seen. It is
	// kept, or tar would report a change that there was not.
	modTime time.Time
	// place is where the inode was first seen.
	place

	// Guarded by the table's lock.
	node     store.Node
	checked  time.Time
	lookups  uint64
	children int
	// names are the places that a node of a writable tree has now, after renames and links.
	names []place
}

type place struct {
	parent *inode
	name   string
}

func (p place) path() string {
	if p.parent == nil {
		return ""
	}
	return store.Join(p.parent.path(), p.name)
}

// inodeNumber hashes the path, so that numbers are the same on every mount and
// cost no memory.
func (p place) inodeNumber() uint64 { return hashNumber(p.parent.number, p.name) }

func hashNumber(number uint64, name string) uint64 {
	hash := fnv.New64a()
	_, _ = hash.Write(binary.LittleEndian.AppendUint64(make([]byte, 0, 8), number))
	_, _ = hash.Write([]byte(name))
	return max(hash.Sum64()>>1, fuse.FUSE_ROOT_ID+1)
}

type inodeTable struct {
	limit int

	mu      sync.RWMutex
	lastID  uint64
	byID    map[uint64]*inode
	byPlace map[place]*inode
	// superseded has the earlier versions at a place that the kernel still knows.
	superseded map[place][]*inode
	byNode     map[vfs.MutableNode]*inode // for a writable tree
}

func newInodeTable(root store.Dir, limit int) *inodeTable {
	top := &inode{id: fuse.FUSE_ROOT_ID, number: fuse.FUSE_ROOT_ID, node: root}
	return &inodeTable{
		limit: limit, lastID: top.id, byID: map[uint64]*inode{top.id: top},
		byPlace: map[place]*inode{}, superseded: map[place][]*inode{}, byNode: map[vfs.MutableNode]*inode{},
	}
}

func (t *inodeTable) len() int {
	t.mu.RLock()
	defer t.mu.RUnlock()
	return len(t.byID)
}

// get returns an inode that the kernel has named, which it has not forgotten.
func (t *inodeTable) get(id uint64) (*inode, store.Node) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	in := t.byID[id]
	return in, in.node
}

// remember counts a lookup that found node. It also reports whether it is time
// to prune the table.
func (t *inodeTable) remember(at place, node store.Node) (in *inode, crowded bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	in = t.byPlace[at]
	if in == nil || !sameInode(in.node, node) {
		if in != nil {
			t.superseded[at] = append(t.superseded[at], in)
		}
		t.lastID++
		in = &inode{id: t.lastID, number: t.unusedNumber(at), modTime: node.Info().ModTime, place: at}
		t.byID[in.id], t.byPlace[at] = in, in
		at.parent.children++
		crowded = len(t.byID) > t.limit && t.lastID%uint64(t.pruneStep()) == 0
	}
	in.node, in.checked = node, time.Now()
	in.lookups++
	return in, crowded
}

// unusedNumber returns a number that no earlier version at the place has. HDF5
// tells files apart by it, and would answer a new open from the old one. The
// table's lock is held.
func (t *inodeTable) unusedNumber(at place) uint64 {
	number := at.inodeNumber()
	for slices.ContainsFunc(t.superseded[at], func(earlier *inode) bool { return earlier.number == number }) {
		number = hashNumber(number, "")
	}
	return number
}

// numberAt returns the number that stat gives for a place.
func (t *inodeTable) numberAt(at place) uint64 {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if in := t.byPlace[at]; in != nil {
		return in.number
	}
	return t.unusedNumber(at)
}

func sameInode(known, found store.Node) bool {
	_, wasDir := known.(store.Dir)
	_, isDir := found.(store.Dir)
	if wasDir || isDir {
		return wasDir == isDir
	}
	return known.Info().Version == found.Info().Version
}

// due reports whether in was last checked more than ttl ago, and if so takes
// it that the caller checks it now.
func (t *inodeTable) due(in *inode, ttl time.Duration) (parent store.Dir, due bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if in.parent == nil || time.Since(in.checked) < ttl {
		return nil, false
	}
	in.checked = time.Now()
	return in.parent.node.(store.Dir), true
}

// refresh lets found stand for in if they are the same, and returns what does.
func (t *inodeTable) refresh(in *inode, found store.Node) store.Node {
	t.mu.Lock()
	defer t.mu.Unlock()
	if sameInode(in.node, found) {
		in.node = found
	}
	return in.node
}

func (t *inodeTable) forget(id, lookups uint64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	in := t.byID[id]
	if in == nil || in.parent == nil {
		return
	}
	in.lookups -= lookups
	if in.lookups > 0 {
		return
	}
	delete(t.byID, id)
	in.parent.children--
	if t.byPlace[in.place] == in {
		delete(t.byPlace, in.place)
		return
	}
	t.superseded[in.place] = slices.DeleteFunc(t.superseded[in.place], func(other *inode) bool { return other == in })
	if len(t.superseded[in.place]) == 0 {
		delete(t.superseded, in.place)
	}
}

func (t *inodeTable) pruneStep() int { return max(t.limit/8, 1) }

// surplus picks, at random, enough childless inodes to get below the limit. It
// takes only the directories that mayPick accepts.
func (t *inodeTable) surplus(mayPick func(dir *inode) bool) []*inode {
	t.mu.RLock()
	defer t.mu.RUnlock()
	want := len(t.byID) - t.limit + t.pruneStep()
	var picked []*inode
	for _, in := range t.byID {
		if len(picked) >= want {
			break
		}
		if _, isDir := in.node.(store.Dir); in.parent != nil && in.children == 0 && (!isDir || mayPick(in)) {
			picked = append(picked, in)
		}
	}
	return picked
}

// namesOf returns the places at which the kernel may know in.
func (t *inodeTable) namesOf(in *inode) []place {
	t.mu.RLock()
	defer t.mu.RUnlock()
	if _, isMutable := in.node.(vfs.MutableNode); isMutable {
		return slices.Clone(in.names)
	}
	return []place{in.place}
}

// rememberMutable is remember for a node that is one inode whatever its names.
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
		crowded = len(t.byID) > t.limit && t.lastID%uint64(t.pruneStep()) == 0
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

// forgetMutable returns the node that is to be told, if any.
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

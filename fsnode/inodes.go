package fsnode

import (
	"encoding/binary"
	"hash/fnv"
	"slices"
	"sync"
	"sync/atomic"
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
	// paged is set once the file has been read through the page cache.
	paged atomic.Bool

	// The table's lock guards the fields below.

	node store.Node
	// checked is when the tree was last asked about the node.
	checked time.Time
	// lookups counts those that the kernel has not forgotten.
	lookups uint64
	// children counts the inodes, or in a writable tree the names, that lie directly in it.
	children int
	// names are the places that a node of a writable tree has now, after renames and links.
	names []place
}

// A place is a name in a directory. That of the root is zero.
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

// An inodeTable has the inodes that the kernel knows: see the package comment.
type inodeTable struct {
	// limit is the size from which the table is crowded.
	limit int

	mu      sync.RWMutex // guards the fields below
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
		crowded = t.isTimeToPrune()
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

// sameInode reports whether two nodes are both directories, or one version of a file.
func sameInode(known, found store.Node) bool {
	_, wasDir := known.(store.Dir)
	_, isDir := found.(store.Dir)
	if wasDir || isDir {
		return wasDir == isDir
	}
	return known.Info().Version == found.Info().Version
}

// beginRecheck reports whether in was last checked more than ttl ago. If so, the caller
// is to check it now, and others are not told to for another ttl.
func (t *inodeTable) beginRecheck(in *inode, ttl time.Duration) (parent store.Dir, due bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if in.parent == nil || time.Since(in.checked) < ttl {
		return nil, false
	}
	in.checked = time.Now()
	return in.parent.node.(store.Dir), true
}

// refresh gives in the node that a recheck has found, if that is the same inode. It returns
// the node that in has then.
func (t *inodeTable) refresh(in *inode, found store.Node) store.Node {
	t.mu.Lock()
	defer t.mu.Unlock()
	if sameInode(in.node, found) {
		in.node = found
	}
	return in.node
}

// forget undoes some lookups, and removes the inode with the last.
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

// pruneStep is how many inodes are made between two prunings of a crowded table.
func (t *inodeTable) pruneStep() int { return max(t.limit/8, 1) }

// isTimeToPrune is asked after an inode has been made. The table's lock is held.
func (t *inodeTable) isTimeToPrune() bool {
	return len(t.byID) > t.limit && t.lastID%uint64(t.pruneStep()) == 0
}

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

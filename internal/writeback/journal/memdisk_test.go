package journal

import (
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing/fstest"
)

// sector is the unit in which writes are lost. It is small so that records tear.
const sector = 48

// A memDisk is a disk that keeps apart what is in the page cache and what would
// survive a loss of power. It is not safe for concurrent use.
type memDisk struct {
	root   *memNode
	random *rand.Rand
	// before is called ahead of each operation that changes something.
	before func()
	// failSync decides whether the next sync fails.
	failSync func() bool
	// failedSyncs counts the failures, other than those of a log that never came into use.
	failedSyncs int
}

// A memNode is a directory if it has children, and otherwise a file.
type memNode struct {
	disk *memDisk
	name string

	children, syncedChildren map[string]*memNode
	// edits are the changes to children since the last sync. Each is atomic.
	edits []map[string]*memNode

	data, syncedData []byte
	dirty            map[int]bool // by sector
}

func newMemDisk(random *rand.Rand) *memDisk {
	d := &memDisk{random: random, before: func() {}, failSync: func() bool { return false }}
	d.root = d.newDir()
	return d
}

func (d *memDisk) newDir() *memNode {
	return &memNode{disk: d, children: map[string]*memNode{}, syncedChildren: map[string]*memNode{}}
}

// afterPowerLoss returns a disk with all that was synced, and a random part of the rest.
func (d *memDisk) afterPowerLoss() *memDisk {
	after := newMemDisk(d.random)
	after.root = d.root.survivor(after, d.random.Float64())
	return after
}

func (n *memNode) survivor(after *memDisk, luck float64) *memNode {
	survives := func() bool { return after.random.Float64() < luck }
	if n.children == nil {
		data := slices.Clone(n.syncedData)
		for _, i := range slices.Sorted(maps.Keys(n.dirty)) {
			if survives() {
				data = n.writeSector(data, i)
			}
		}
		return &memNode{disk: after, data: data, syncedData: slices.Clone(data), dirty: map[int]bool{}}
	}
	children := maps.Clone(n.syncedChildren)
	for _, edit := range n.edits {
		if survives() {
			applyEdit(children, edit)
		}
	}
	dir, seen := after.newDir(), map[*memNode]bool{}
	for _, name := range slices.Sorted(maps.Keys(children)) {
		if child := children[name]; !seen[child] { // a node has one name
			seen[child] = true
			dir.children[name] = child.survivor(after, luck)
		}
	}
	dir.syncedChildren = maps.Clone(dir.children)
	return dir
}

func applyEdit(children, edit map[string]*memNode) {
	maps.Copy(children, edit)
	maps.DeleteFunc(children, func(_ string, child *memNode) bool { return child == nil })
}

func (n *memNode) edit(edit map[string]*memNode) {
	n.disk.before()
	applyEdit(n.children, edit)
	n.edits = append(n.edits, edit)
}

func overwrite(data, p []byte, offset int) []byte {
	data = append(data, make([]byte, max(offset+len(p)-len(data), 0))...)
	copy(data[offset:], p)
	return data
}

func (n *memNode) writeSector(to []byte, i int) []byte {
	return overwrite(to, n.data[i*sector:min((i+1)*sector, len(n.data))], i*sector)
}

func (d *memDisk) lookup(name string) (*memNode, error) {
	node := d.root
	for _, part := range strings.FieldsFunc(name, func(r rune) bool { return r == '/' }) {
		node = node.children[part]
		if node == nil {
			return nil, fs.ErrNotExist
		}
	}
	return node, nil
}

func (d *memDisk) link(name string, node *memNode) error {
	parent, err := d.lookup(path.Dir(name))
	if err == nil {
		parent.edit(map[string]*memNode{path.Base(name): node})
	}
	return err
}

func (d *memDisk) Mkdir(name string, _ fs.FileMode) error {
	if _, err := d.lookup(name); err == nil {
		return fs.ErrExist
	}
	return d.link(name, d.newDir())
}

func (d *memDisk) Create(name string) (file, error) {
	node := &memNode{disk: d, name: name, dirty: map[int]bool{}}
	return node, d.link(name, node)
}

func (d *memDisk) Open(name string) (file, error) { return d.lookup(name) }

func (d *memDisk) Stat(name string) (fs.FileInfo, error) {
	node, err := d.lookup(name)
	if err != nil {
		return nil, err
	}
	return fstest.MapFS{"file": {Data: node.data}}.Stat("file")
}

func (d *memDisk) ReadDir(name string) ([]fs.DirEntry, error) {
	node, err := d.lookup(name)
	if err != nil {
		return nil, err
	}
	listing := fstest.MapFS{}
	for child := range node.children {
		listing[child] = &fstest.MapFile{}
	}
	return listing.ReadDir(".")
}

// Rename works within one directory, which is all that a journal needs.
func (d *memDisk) Rename(from, to string) error {
	node, err := d.lookup(from)
	if err != nil {
		return err
	}
	parent, err := d.lookup(path.Dir(from))
	parent.edit(map[string]*memNode{path.Base(from): nil, path.Base(to): node})
	node.name = to
	return err
}

func (d *memDisk) Remove(name string) error {
	if node, _ := d.lookup(name); node == nil {
		return nil
	}
	return d.link(name, nil)
}

func (d *memDisk) Touch(string) error { return nil }

func (d *memDisk) SyncDir(name string) error {
	node, err := d.lookup(name)
	if err != nil {
		return err
	}
	d.before()
	if d.failSync() {
		d.failedSyncs++
		return syscall.EIO
	}
	node.syncedChildren, node.edits = maps.Clone(node.children), nil
	return nil
}

func (n *memNode) ReadAt(p []byte, offset int64) (int, error) {
	count := copy(p, n.data[min(int(offset), len(n.data)):])
	if count < len(p) {
		return count, io.EOF
	}
	return count, nil
}

func (n *memNode) WriteAt(p []byte, offset int64) (int, error) {
	n.disk.before()
	n.data = overwrite(n.data, p, int(offset))
	for i := int(offset) / sector; i*sector < int(offset)+len(p); i++ {
		n.dirty[i] = true
	}
	return len(p), nil
}

// Sync fails as Linux does: the pages count as clean, so the next Sync succeeds
// without them, and they may be dropped from the cache.
func (n *memNode) Sync() error {
	n.disk.before()
	defer clear(n.dirty)
	if !n.disk.failSync() {
		for i := range n.dirty {
			n.syncedData = n.writeSector(n.syncedData, i)
		}
		return nil
	}
	if !strings.HasSuffix(n.name, ".new") {
		n.disk.failedSyncs++
	}
	if n.disk.random.IntN(2) == 0 {
		n.data = overwrite(make([]byte, len(n.data)), n.syncedData, 0)
	}
	return syscall.EIO
}

func (n *memNode) Close() error { return nil }

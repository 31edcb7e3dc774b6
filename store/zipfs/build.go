package zipfs

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/zarr/meta"
)

// A builder makes an index from entries in the archive's order.
type builder struct {
	index
	claimed int // how many nodes to expect, going by the archive's count of its entries
	// Neighbouring entries mostly share a folder, which is then not looked up.
	lastPath   []byte
	lastFolder id
}

func newBuilder(entries int) *builder {
	b := &builder{index: index{nodes: make([]node, 1), seed: maphash.MakeSeed()}}
	b.claimed = entries + entries/32 + 4 // for folders
	b.grow()
	return b
}

// grow makes room for more nodes. It aims at the number that the archive
// claims, since each step hashes every name again, but believes it only in
// proportion to the entries that were really there.
func (b *builder) grow() {
	have := len(b.nodes)
	room := min(b.claimed, max(1<<18, 16*have))
	if have >= b.claimed {
		room = have + have/2 + 4
	}
	b.nodes = append(make([]node, 0, room), b.nodes...)
	b.slots = make([]slot, room+room/2)
	for n := id(1); int(n) < have; n++ {
		at, tag := b.probe(b.nodes[n].parent, b.name(n))
		*at = tag | slot(n)
	}
}

// add enters a file or folder. It may modify the bytes of name.
func (b *builder) add(name []byte, h *header) {
	for i, c := range name {
		if c == '\\' {
			name[i] = '/'
		}
	}
	cut := bytes.LastIndexByte(name, '/') + 1
	path, leaf := name[:cut], name[cut:]
	known := bytes.Equal(path, b.lastPath)
	if escapes(leaf) || !known && escapes(path) {
		b.escaping.add(func() string {
			return fmt.Sprintf("The entry %.200q is hidden, because its name leads out of the archive", name)
		})
		return
	}
	if isMacOSExtra(leaf) || !known && hasElement(path, "__MACOSX") {
		return
	}
	if !known {
		b.lastPath, b.lastFolder = append(b.lastPath[:0], path...), 0
		for element := range bytes.SplitSeq(path, []byte("/")) {
			b.lastFolder = b.ensure(b.lastFolder, element)
		}
	}
	if n := b.ensure(b.lastFolder, leaf); n != b.lastFolder && h.flags&isFile != 0 {
		b.setFile(n, h)
	}
}

func escapes(path []byte) bool {
	return len(path) > 0 && path[0] == '/' || bytes.IndexByte(path, 0) >= 0 || hasElement(path, "..")
}

func hasElement(path []byte, name string) bool {
	for element := range bytes.SplitSeq(path, []byte("/")) {
		if string(element) == name {
			return true
		}
	}
	return false
}

// isMacOSExtra recognises the files that macOS leaves beside real ones.
func isMacOSExtra(leaf []byte) bool {
	return string(leaf) == ".DS_Store" || bytes.HasPrefix(leaf, []byte("._"))
}

// ensure returns the child of that name, which is a folder if it is new.
func (b *builder) ensure(parent id, name []byte) id {
	if len(name) == 0 || string(name) == "." {
		return parent
	}
	if len(b.nodes) == cap(b.nodes) {
		b.grow()
	}
	at, tag := b.probe(parent, name)
	if *at == 0 {
		*at = tag | slot(len(b.nodes))
		b.names = append(b.names, name...)
		b.nodes = append(b.nodes, node{parent: parent, nameEnd: uint32(len(b.names))})
	}
	return id(*at & idMask)
}

func (b *builder) setFile(n id, h *header) {
	at := &b.nodes[n]
	at.offset, at.compressed, at.size = h.offset, uint32(h.compressed), uint32(h.size)
	at.crc, at.modified, at.method, at.flags = h.crc, h.modified, h.method, h.flags
	if max(h.compressed, h.size) > math.MaxUint32 {
		if b.large == nil {
			b.large = map[id][2]int64{}
		}
		b.large[n], at.flags = [2]int64{h.compressed, h.size}, at.flags|isLarge
	}
	if why := h.unreadable(); why != "" {
		b.unreadable.add(func() string { return fmt.Sprintf("The entry %.200q cannot be read: %s", b.path(n), why) })
	}
}

func (b *builder) finish(version string, dataEnd int64) *index {
	// Going backwards leaves each folder's children in the archive's order.
	for n := id(len(b.nodes) - 1); n > 0; n-- {
		parent := &b.nodes[b.nodes[n].parent]
		if parent.flags&isFile != 0 {
			parent.flags, parent.offset = 0, 0
			b.shadowed.add(func() string {
				return fmt.Sprintf("The file %.200q is hidden by a folder of the same name", b.path(b.nodes[n].parent))
			})
		}
		b.nodes[n].sibling, parent.offset = id(parent.offset), int64(n)
	}
	x := b.index
	x.version, x.dataEnd, x.root = version, dataEnd, x.unwrap()
	return &x
}

// unwrap returns the folder that "zip -r" was given, or the archive's top.
func (x *index) unwrap() id {
	for n := x.loneFolder(0); n != 0; n = x.loneFolder(n) {
		if strings.HasSuffix(string(x.name(n)), ".zarr") {
			return n
		}
	}
	n := x.loneFolder(0)
	if n == 0 {
		return 0
	}
	// These are how the chunk keys of a store without metadata begin.
	name := string(x.name(n))
	if name != "c" && strings.Trim(name, "0123456789") != "" {
		return n
	}
	if slices.ContainsFunc(meta.NodeKeys(), func(marker string) bool { return x.child(n, marker) != 0 }) {
		return n
	}
	return 0
}

// loneFolder returns the only child of parent if that is a folder, or else 0.
func (x *index) loneFolder(parent id) id {
	first := id(x.nodes[parent].offset)
	if first == 0 || x.nodes[first].sibling != 0 || x.isFile(first) {
		return 0
	}
	return first
}

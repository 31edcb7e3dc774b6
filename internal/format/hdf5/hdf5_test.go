package hdf5

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/zarrfs/zarrfs/internal/codec/checksum"
)

// A testFile reads structures as the HDF5 File Format Specification lays them out.
type testFile struct {
	*testing.T
	data []byte
}

func (f testFile) number(offset, size int) int {
	var word [8]byte
	copy(word[:], f.data[offset:offset+size])
	return int(binary.LittleEndian.Uint64(word[:]))
}

// verify checks the signature of a structure, and the checksum that follows it at end.
func (f testFile) verify(signature string, start, end int) {
	f.Helper()
	if !bytes.HasPrefix(f.data[start:], []byte(signature)) || f.number(end, 4) != int(checksum.Lookup3(f.data[start:end], 0)) {
		f.Fatalf("there is no sound %q from %d to %d", signature, start, end)
	}
}

// messages returns the offsets of the bodies of an object's messages, by type.
func (f testFile) messages(object int) map[int][]int {
	end := object + 10 + f.number(object+6, 4)
	f.verify("OHDR", object, end)
	bodies := map[int][]int{}
	for at := object + 10; at < end; at += 6 + f.number(at+1, 2) {
		bodies[f.number(at, 1)] = append(bodies[f.number(at, 1)], at+6)
	}
	return bodies
}

// records returns the records of a B-tree of version 2 and at most two levels, in order.
func (f testFile) records(header int) (records [][]byte) {
	f.verify("BTHD", header, header+34)
	size, depth, root, count := f.number(header+10, 2), f.number(header+12, 2), f.number(header+16, 8), f.number(header+24, 2)
	leaf := func(node, count int) [][]byte {
		f.verify("BTLF", node, node+6+count*size)
		return slices.Collect(slices.Chunk(f.data[node+6:][:count*size], size))
	}
	if depth == 0 {
		return leaf(root, count)
	}
	const pointerSize = 9
	pointers := root + 6 + count*size
	f.verify("BTIN", root, pointers+(count+1)*pointerSize)
	for i := range count + 1 {
		records = append(records, leaf(f.number(pointers+i*pointerSize, 8), f.number(pointers+i*pointerSize+8, 1))...)
		if i < count {
			records = append(records, f.data[root+6+i*size:][:size])
		}
	}
	return records
}

func (f testFile) root() int {
	f.verify("\x89HDF\r\n\x1a\n", 0, 44)
	return f.number(36, 8)
}

func TestHeaderKeepsItsSizeWhenDataIsPlaced(t *testing.T) {
	scale := &Dataset{Type: Float(8), Shape: []int64{10}, Chunk: []int64{4}, Unlimited: true}
	values := &Dataset{Type: Int(2), Shape: []int64{10}, Chunk: []int64{4}, Attributes: []Attribute{DimensionList([]*Dataset{scale})}}
	scale.Attributes = ScaleAttributes("time", []Axis{{Dataset: values}})
	header := NewHeader(&Group{Links: []Link{{"values", values}, {"time", scale}}})
	scale.Address, values.Address = 1<<20, 1<<40
	f := testFile{t, header.Encode(1 << 41)}
	if int64(len(f.data)) != header.Size() || f.number(28, 8) != 1<<41 {
		t.Fatalf("%d bytes instead of %d, for a file of %d", len(f.data), header.Size(), f.number(28, 8))
	}
	links := f.messages(f.root())[linkMessage]
	target := func(link int) int { return f.number(link+12+f.number(link+11, 1), 8) }
	layout := f.messages(target(links[0]))[layoutMessage][0]
	if address := f.number(layout+8, 8); address != 1<<40 {
		t.Errorf("the values are at %d", address)
	}
	tree := f.number(f.messages(target(links[1]))[layoutMessage][0]+3, 8)
	for chunk := range 3 {
		if address := f.number(tree+48+32*chunk, 8); address != 1<<20+32*chunk {
			t.Errorf("chunk %d of the scale is at %d", chunk, address)
		}
	}
	// The first dataset refers to one that is written after it.
	heap := bytes.Index(f.data, []byte("GCOL"))
	if reference := f.number(heap+2*heapHeaderSize, 8); reference != target(links[1]) {
		t.Errorf("the dimension list refers to %d, and the scale is at %d", reference, target(links[1]))
	}
}

func TestManyLinksAreIndexedByTheHashOfTheirNames(t *testing.T) {
	for _, count := range []int{maxCompact + 1, 91, 92, 500} {
		group := &Group{}
		for i := range count {
			group.Links = append(group.Links, Link{fmt.Sprint("member", i), &Group{}})
		}
		f := testFile{t, NewHeader(group).Encode(0)}
		messages := f.messages(f.root())
		records := f.records(f.number(messages[linkInfoMessage][0]+18, 8))
		if len(records) != count || len(messages[linkMessage]) > 0 {
			t.Fatalf("%d links gave %d records and %d messages", count, len(records), len(messages[linkMessage]))
		}
		var previous uint32
		for _, record := range records {
			hash, id := binary.LittleEndian.Uint32(record), binary.LittleEndian.Uint32(record[5:])
			if name := group.Links[id-1].Name; hash <= previous || hash != checksum.Lookup3([]byte(name), 0) {
				t.Fatalf("%q has the hash %#x, after %#x", name, hash, previous)
			}
			previous = hash
		}
	}
}

func TestIDsLeadToTheirStrings(t *testing.T) {
	heap := StringHeap{Width: 5, PerCollection: 3}
	f := testFile{t, make([]byte, 2*heap.CollectionSize())}
	for c := range 2 {
		heap.PutCollection(f.data[c*heap.CollectionSize():][:heap.CollectionSize()], func(room []byte, i int) { copy(room, fmt.Sprint("no", 3*c+i)) })
	}
	for i := range int64(6) {
		id := testFile{t, make([]byte, HeapIDSize)}
		heap.PutID(id.data, 0, i)
		object := id.number(4, 8) + heapHeaderSize
		for f.number(object, 2) != id.number(12, 4) {
			object += heapHeaderSize + (f.number(object+8, 8)+7)/8*8
		}
		if got := f.data[object+heapHeaderSize:][:id.number(0, 4)]; string(got) != fmt.Sprintf("no%d\x00\x00", i) {
			t.Errorf("string %d is %q", i, got)
		}
	}
}

// The bytes are those that the HDF5 library writes for its predefined types.
func TestTypes(t *testing.T) {
	for want, got := range map[string]Type{
		"100800000200000000001000":                 Int(2),
		"100000000800000000004000":                 Uint(8),
		"11201f000400000000002000170800177f000000": Float(4),
		"11203f000800000000004000340b0034ff030000": Float(8),
	} {
		if fmt.Sprintf("%x", got.message) != want {
			t.Errorf("got %x, want %s", got.message, want)
		}
	}
}

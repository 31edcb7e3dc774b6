package hdf5

// Elements of variable length are objects in collections of the global heap. A
// dataset or an attribute holds their IDs.
const (
	// HeapIDSize is the size in bytes of an ID.
	HeapIDSize = 16
	// heapHeaderSize is the size of the header of a collection, and of an object.
	heapHeaderSize    = 16
	minCollectionSize = 4096
)

// A collection is the block of the global heap that objects are being added to.
type collection struct {
	address     int64
	size, count int
	used        int
}

// objectSize returns the room that data of that length takes in a collection.
func objectSize(length int) int { return heapHeaderSize + (length+7)&^7 }

// startCollection makes dst, which is zeroed, an empty collection.
func startCollection(dst []byte, address int64) collection {
	copy(dst, fields("GCOL").u8(1, 0, 0, 0).u64(int64(len(dst))))
	return collection{address: address, size: len(dst), used: heapHeaderSize}
}

// add puts an object in the collection at dst, and returns the room for its data.
func (c *collection) add(dst []byte, length int) []byte {
	var header [heapHeaderSize]byte
	c.count++
	copy(dst[c.used:], fields(header[:0]).u16(c.count, 0).u32(0).u64(int64(length)))
	data := dst[c.used+heapHeaderSize:][:length]
	c.used += objectSize(length)
	if free := c.size - c.used; free >= heapHeaderSize {
		copy(dst[c.used:], fields(header[:0]).u64(0, int64(free))) // object 0 is the free space
	}
	return data
}

// appendToHeap stores data, which has that many elements, and appends its ID to ids.
func (w *writer) appendToHeap(ids fields, elements int, data []byte) fields {
	if need := objectSize(len(data)); need > w.heap.size-w.heap.used {
		address := w.put(make([]byte, max(heapHeaderSize+need, minCollectionSize)))
		w.heap = startCollection(w.file[address:], address)
	}
	copy(w.heap.add(w.file[w.heap.address:], len(data)), data)
	return ids.u32(elements).u64(w.heap.address).u32(w.heap.count)
}

// A StringHeap holds the elements of a [String] dataset outside the metadata, as
// a row of equal collections. Each string gets the same room and is padded with
// NULs, which readers drop, so any part can be computed on its own.
type StringHeap struct {
	// Width is the room for a string, in bytes.
	Width int
	// PerCollection is the number of strings in a collection, up to 65535.
	PerCollection int
}

// CollectionSize returns the size of a collection in bytes.
func (h StringHeap) CollectionSize() int {
	return max(heapHeaderSize+h.PerCollection*objectSize(h.Width), minCollectionSize)
}

// PutCollection fills dst with one collection. Text is called with the zeroed
// room for each of its strings.
func (h StringHeap) PutCollection(dst []byte, text func(room []byte, i int)) {
	clear(dst)
	c := startCollection(dst, 0)
	for i := range h.PerCollection {
		text(c.add(dst, h.Width), i)
	}
}

// PutID fills dst with the ID of string i of the heap that starts at address.
func (h StringHeap) PutID(dst []byte, address, i int64) {
	var id [HeapIDSize + 8]byte
	per := int64(h.PerCollection)
	copy(dst, fields(id[:0]).u32(h.Width).u64(address+i/per*int64(h.CollectionSize())).u32(int(i%per)+1))
}

package hdf5

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zarrfs/zarrfs/internal/codec/checksum"
)

// A namedMessage is the header message of a link or of an attribute.
type namedMessage struct {
	name string
	message
}

// A denseStorage holds the parameters by which HDF5's indexed ("dense") storage of
// links differs from that of attributes.
type denseStorage struct {
	idSize, heapBits, blockSize int // as the library chooses them
	indexType                   int
	record                      func(id fields, hash, order int) fields
}

func linkStorage() denseStorage {
	return denseStorage{7, 32, 512, 5, func(id fields, hash, _ int) fields { return fields{}.u32(hash).bytes(id) }}
}

func attributeStorage() denseStorage {
	return denseStorage{8, 40, 1024, 8, func(id fields, hash, order int) fields { return id.u8(0).u32(order, hash) }}
}

// store returns items as messages for the object header if they are few and
// small. Otherwise it writes them to a fractal heap with an index by name.
func (w *writer) store(items []namedMessage, s denseStorage) (compact []message, heap, index int64) {
	if len(items) > maxCompact || slices.ContainsFunc(items, func(n namedMessage) bool { return len(n.body) > maxMessageSize }) {
		return nil, w.fractalHeap(items, s), w.nameIndex(items, s)
	}
	for _, item := range items {
		compact = append(compact, item.message)
	}
	return compact, undefined, undefined
}

// fractalHeap stores every item as a "huge" object, numbered from 1. Such an
// object has any size and lies anywhere, so the heap needs no blocks.
func (w *writer) fractalHeap(items []namedMessage, s denseStorage) int64 {
	const hugeObjectTree, checksummedBlocks, maxManagedSize, tableWidth, maxBlockSize = 1, 0x02, 4096, 4, 1 << 16
	count, size := int64(len(items)), int64(0)
	records := make([]fields, len(items))
	for i, item := range items {
		records[i] = fields{}.u64(w.put(item.body), int64(len(item.body)), int64(i+1))
		size += int64(len(item.body))
	}
	header := fields("FRHP").u8(0).u16(s.idSize, 0).u8(checksummedBlocks).u32(maxManagedSize).
		u64(count, w.btree(hugeObjectTree, records)).
		u64(0, undefined, 0, 0, 0, 0). // no managed objects
		u64(size, count, 0, 0).        // huge and tiny objects
		u16(tableWidth).u64(int64(s.blockSize), maxBlockSize).u16(s.heapBits, 1).u64(undefined).u16(0)
	return w.put(header.checksummed())
}

func (w *writer) nameIndex(items []namedMessage, s denseStorage) int64 {
	const hugeID = 0x10
	hashes, order := make([]uint32, len(items)), make([]int, len(items))
	for i, item := range items {
		hashes[i], order[i] = checksum.Lookup3([]byte(item.name), 0), i
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(cmp.Compare(hashes[a], hashes[b]), strings.Compare(items[a].name, items[b].name))
	})
	records := make([]fields, len(items))
	for at, i := range order {
		records[at] = s.record(fields{hugeID}.sized(s.idSize-1, int64(i+1)), int(hashes[i]), i)
	}
	return w.btree(s.indexType, records)
}

package h5read

import (
	"cmp"
	"context"
	"encoding/binary"

	"github.com/zarrfs/zarrfs/internal/codec/checksum"
	"github.com/zarrfs/zarrfs/zarr/grid"
)

// A fractalHeap holds links, attributes or shared messages.
//
// Its space is a table of blocks, whose rows have width blocks each. Those of the first two
// rows have startSize bytes, and each further row doubles that. A block of up to
// maxDirectSize is direct and holds objects. A larger one is indirect, and is such a table itself.
type fractalHeap struct {
	*File
	checksummed                     bool
	width, startSize, maxDirectSize int64
	// offsetSize and sizeSize are the widths of the fields of an ID.
	offsetSize, sizeSize int
	idSize               int
	root, hugeObjects    int64
	rootRows             int // 0 if the root is a direct block
}

func (f *File) fractalHeap(ctx context.Context, address int64) (*fractalHeap, error) {
	const checksummedBlocks = 0x02
	size := int64(22 + 12*f.lengthSize + 3*f.addressSize)
	start, err := f.readSigned(ctx, "FRHP", address, size)
	if err != nil {
		return nil, err
	}
	start.skip(3)
	if start.u16() != 0 {
		return nil, Unsupported("a compressed list of HDF5 links")
	}
	c, err := f.readChecked(ctx, "FRHP", address, size)
	if err != nil {
		return nil, err
	}
	c.require(c.u8() == 0)
	h := &fractalHeap{File: f, idSize: c.u16()}
	c.skip(2)
	h.checksummed = c.u8()&checksummedBlocks != 0
	maxObjectSize := c.number(4)
	c.skip(f.lengthSize)
	h.hugeObjects = c.address()
	c.skip(9*f.lengthSize + f.addressSize) // free space and statistics
	h.width, h.startSize, h.maxDirectSize = c.number(2), c.length(), c.length()
	h.offsetSize = (c.u16() + 7) / 8
	c.skip(2)
	h.root, h.rootRows = c.address(), c.u16()
	h.sizeSize = min((log2(h.maxDirectSize)+7)/8, widthOf(maxObjectSize))
	c.require(isPowerOfTwo(h.width) && isPowerOfTwo(h.startSize) && isPowerOfTwo(h.maxDirectSize))
	c.require(h.startSize <= h.maxDirectSize && h.offsetSize <= 8 && log2(h.width)+log2(h.startSize)+h.rootRows <= log2(maxNumber))
	return h, c.check("the header of a fractal heap")
}

// object returns the bytes that an ID stands for, which must not be changed.
func (h *fractalHeap) object(ctx context.Context, id []byte) ([]byte, error) {
	const managed, huge, tiny, longestShortID = 0, 1, 2, 18
	c := h.cursor(id)
	first := c.u8()
	switch first >> 4 {
	case managed:
		offset, size := c.number(h.offsetSize), c.number(h.sizeSize)
		if !c.failed {
			return h.managedObject(ctx, offset, size)
		}
	case huge:
		return h.hugeObject(ctx, c)
	case tiny:
		size := first & 0x0f
		if h.idSize > longestShortID {
			size = size<<8 | c.u8()
		}
		object := c.bytes(size + 1)
		return object, c.check("the ID of a heap object")
	}
	return nil, damaged("the ID of a heap object is invalid")
}

// hugeObject reads an object that lies outside the blocks. Its ID has its address if there is room.
func (h *fractalHeap) hugeObject(ctx context.Context, id *cursor) ([]byte, error) {
	place := id
	if h.idSize-1 < h.addressSize+h.lengthSize {
		number := id.number(min(h.idSize-1, 8))
		tree, err := h.btree2(ctx, h.hugeObjects, hugeObjectRecord)
		if err != nil {
			return nil, err
		}
		place, err = tree.find(ctx, func(record *cursor) int {
			record.skip(h.addressSize + h.lengthSize)
			return cmp.Compare(record.length(), number)
		})
		if place == nil {
			return nil, cmp.Or(err, damaged("a fractal heap lacks its object %d", number))
		}
	}
	address, size := place.address(), place.length()
	if err := place.check("the ID of a heap object"); err != nil {
		return nil, err
	}
	return h.read(ctx, address, size)
}

func (h *fractalHeap) managedObject(ctx context.Context, offset, size int64) ([]byte, error) {
	address, blockSize := h.root, h.startSize
	for rows := h.rootRows; rows > 0; {
		row := 0
		if firstRow := h.width * h.startSize; offset >= firstRow {
			row = log2(offset/firstRow) + 1
			offset -= firstRow << (row - 1)
		}
		if row >= rows {
			return nil, damaged("an object lies outside its fractal heap")
		}
		blockSize = h.startSize << max(row-1, 0)
		prefixSize := 1 + h.addressSize + h.offsetSize
		c, err := h.readChecked(ctx, "FHIB", address, int64(4+prefixSize)+grid.Product(int64(rows), h.width, int64(h.addressSize)))
		if err != nil {
			return nil, err
		}
		c.skip(prefixSize + int(int64(row)*h.width+offset/blockSize)*h.addressSize)
		address, offset, rows = c.address(), offset%blockSize, 0
		if blockSize > h.maxDirectSize {
			rows = row - log2(h.width) // fewer than its parent has
		}
	}
	block, err := h.directBlock(ctx, address, blockSize)
	if err != nil {
		return nil, err
	}
	c := h.cursor(block)
	c.skip(int(offset))
	object := c.bytes(int(size))
	return object, c.check("the ID of a heap object")
}

// directBlock returns a whole block, since the offsets of objects count its header too.
func (h *fractalHeap) directBlock(ctx context.Context, address, size int64) ([]byte, error) {
	return cached(ctx, h.File, "FHDB", address, size, func(ctx context.Context) ([]byte, int, error) {
		block, err := h.read(ctx, address, size)
		if err != nil {
			return nil, 0, err
		}
		c := h.cursor(block)
		c.require(string(c.bytes(4)) == "FHDB")
		c.skip(1 + h.addressSize + h.offsetSize)
		field := c.bytes(checksumSize)
		if h.checksummed && !c.failed {
			stored := binary.LittleEndian.Uint32(field)
			clear(field) // the checksum covers its own place, as zeros
			c.require(stored == checksum.Lookup3(block, 0))
		}
		if c.failed {
			return nil, 0, damaged("the heap block at the address %d has a wrong signature or checksum", address)
		}
		return block, len(block), nil
	})
}

// eachDense visits the records of the B-tree that lists the objects of a heap by name.
func (f *File) eachDense(ctx context.Context, heapAddress, treeAddress int64, kind int, visit func(heap *fractalHeap, record *cursor) error) error {
	heap, err := f.fractalHeap(ctx, heapAddress)
	if err != nil {
		return err
	}
	tree, err := f.btree2(ctx, treeAddress, kind)
	if err != nil {
		return err
	}
	all := func(*cursor) int { return 0 }
	return tree.each(ctx, all, func(record *cursor) error { return visit(heap, record) })
}

// A quota limits the links or attributes of one object, which may all be the same bytes of the file.
type quota struct{ count, size int }

func (q *quota) take(size int) error {
	q.count, q.size = q.count+1, q.size+size
	if q.count > MaxMembers || q.size > MaxStructureSize {
		return Unsupported("an object with more than %d links or attributes or %d MiB of them", MaxMembers, MaxStructureSize>>20)
	}
	return nil
}

package h5read

import "context"

// A collection is a block of the global heap, which holds the elements of variable length.
type collection map[int][]byte

// A HeapReader reads elements of variable length. It holds on to the last collection that it
// used, which is likely to have the next element too. It is not safe for concurrent use.
type HeapReader struct {
	file    *File
	address int64
	objects collection
}

// NewHeapReader does no I/O.
func (f *File) NewHeapReader() *HeapReader { return &HeapReader{file: f} }

// Text returns an element of a [String] type. The result must not be changed.
func (r *HeapReader) Text(ctx context.Context, element []byte) ([]byte, error) {
	text, err := r.Sequence(ctx, element, 1)
	return untilNUL(text), err
}

// Sequence returns the items, of itemSize bytes each, of an element of a [Sequence] type. The
// result must not be changed.
func (r *HeapReader) Sequence(ctx context.Context, element []byte, itemSize int) ([]byte, error) {
	c := r.file.cursor(element)
	count, address, index := c.u32(), c.address(), c.u32()
	if c.failed || count == 0 || address == 0 {
		return nil, c.check("an element of variable length")
	}
	if address != r.address {
		objects, err := r.file.collection(ctx, address)
		if err != nil {
			return nil, err
		}
		r.address, r.objects = address, objects
	}
	object := r.objects[index]
	if len(object) == 0 || itemSize < 1 || len(object)/itemSize < count {
		return nil, damaged("the heap at the address %d lacks its object %d", address, index)
	}
	return object[: count*itemSize : count*itemSize], nil
}

func (f *File) collection(ctx context.Context, address int64) (collection, error) {
	return cached(ctx, f, "GCOL", address, 0, func(ctx context.Context) (collection, int, error) {
		headerSize := alignUp(8+f.lengthSize, 8) // of the collection, and of each object
		c, err := f.readSigned(ctx, "GCOL", address, int64(headerSize))
		if err != nil {
			return nil, 0, err
		}
		c.require(c.u8() == 1)
		c.skip(3)
		data, err := f.read(ctx, address+int64(headerSize), c.length()-int64(headerSize))
		if err != nil {
			return nil, 0, err
		}
		objects := collection{}
		for c = f.cursor(data); len(c.data) >= headerSize; {
			header := f.cursor(c.bytes(headerSize))
			index := header.u16()
			header.skip(6)
			size := int(header.length())
			if index == 0 { // free space, whose size includes its header
				c.skip(min(max(size-headerSize, 0), len(c.data)))
				continue
			}
			objects[index] = c.bytes(size)
			c.skip(min(alignUp(size, 8)-size, len(c.data)))
		}
		return objects, len(data) + 64*len(objects), c.check("a collection of the global heap")
	})
}

// Referenced returns the address of the object that an element of a [Reference] type stands for.
func (f *File) Referenced(element []byte) int64 { return f.cursor(element).address() }

package h5read

import "context"

// sharedIDSize is the size of the heap ID of a shared message or of an attribute.
const sharedIDSize = 8

// content returns the body of an object's message of one type, or nil if it has none.
func (f *File) content(ctx context.Context, o *Object, kind int) ([]byte, error) {
	m, found := o.find(kind)
	if !found {
		return nil, nil
	}
	return f.unshare(ctx, m)
}

// unshare returns the body of a message. That of a shared message is in another object's
// header, as for a named type, or in one of the file's heaps of shared messages.
func (f *File) unshare(ctx context.Context, m message) ([]byte, error) {
	if m.flags&sharedFlag == 0 {
		return m.body, nil
	}
	const inHeap = 1
	c := f.cursor(m.body)
	version, place := c.u8(), c.u8()
	c.require(1 <= version && version <= 3)
	if version == 3 && place == inHeap {
		return f.sharedInHeap(ctx, m.kind, c.bytes(sharedIDSize))
	}
	if version == 1 {
		c.skip(6 + f.lengthSize)
	}
	address := c.address()
	if err := c.check("a shared message"); err != nil {
		return nil, err
	}
	owner, err := f.header(ctx, address)
	if err != nil {
		return nil, err
	}
	original, found := owner.find(m.kind)
	if !found || original.flags&sharedFlag != 0 {
		return nil, damaged("the object at the address %d lacks a message that it shares", address)
	}
	return original.body, nil
}

func (f *File) sharedInHeap(ctx context.Context, kind int, id []byte) ([]byte, error) {
	extension, err := f.header(ctx, f.extension)
	if err != nil {
		return nil, err
	}
	m, _ := extension.find(sharedTableMessage)
	c := f.cursor(m.body)
	c.skip(1)
	address, indexes := c.address(), c.u8()
	if err := c.check("the table of shared messages"); err != nil {
		return nil, err
	}
	table, err := f.readChecked(ctx, "SMTB", address, int64(4+indexes*(14+2*f.addressSize)))
	if err != nil {
		return nil, err
	}
	if kind == oldFillValueMessage {
		kind = fillValueMessage
	}
	for range indexes {
		table.skip(2)
		kinds := table.u16()
		table.skip(10 + f.addressSize) // what only a writer needs
		heapAddress := table.address()
		if kinds&(1<<kind) == 0 {
			continue
		}
		heap, err := f.fractalHeap(ctx, heapAddress)
		if err != nil {
			return nil, err
		}
		return heap.object(ctx, id)
	}
	return nil, damaged("there is no heap for shared messages of type %d", kind)
}

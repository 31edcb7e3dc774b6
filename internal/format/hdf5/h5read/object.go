package h5read

import (
	"bytes"
	"context"
	"slices"
)

// The types of header message.
const (
	dataspaceMessage     = 0x01
	linkInfoMessage      = 0x02
	datatypeMessage      = 0x03
	oldFillValueMessage  = 0x04
	fillValueMessage     = 0x05
	linkMessage          = 0x06
	externalFilesMessage = 0x07
	layoutMessage        = 0x08
	filtersMessage       = 0x0b
	attributeMessage     = 0x0c
	sharedTableMessage   = 0x0f
	continuationMessage  = 0x10
	symbolTableMessage   = 0x11
	attributeInfoMessage = 0x15
	cacheImageMessage    = 0x18
	lastKnownMessage     = cacheImageMessage
)

// The flags of a header message.
const (
	sharedFlag         = 0x02
	mustUnderstandFlag = 0x80
)

// A Kind is what an object is.
type Kind int

// The kinds of object.
const (
	GroupKind Kind = iota + 1
	DatasetKind
	NamedTypeKind
)

// An Object is the header of a group, a dataset or a named type.
type Object struct {
	Address  int64
	Kind     Kind
	messages []message
}

type message struct {
	kind, flags int
	order       int // of creation, for an attribute
	body        []byte
}

func (o *Object) find(kind int) (_ message, found bool) {
	i := slices.IndexFunc(o.messages, func(m message) bool { return m.kind == kind })
	if i < 0 {
		return message{}, false
	}
	return o.messages[i], true
}

func (o *Object) has(kind int) bool {
	_, found := o.find(kind)
	return found
}

// Object reads the header at an address.
func (f *File) Object(ctx context.Context, address int64) (*Object, error) {
	o, err := f.header(ctx, address)
	if err == nil && o.Kind == 0 {
		return nil, damaged("the object at the address %d is no group, dataset or type", address)
	}
	return o, err
}

func (f *File) header(ctx context.Context, address int64) (*Object, error) {
	return cached(ctx, f, "object", address, 0, func(ctx context.Context) (*Object, int, error) {
		r := headerReader{File: f, object: &Object{Address: address}, seen: map[int64]bool{}}
		if err := r.readAll(ctx); err != nil {
			return nil, 0, err
		}
		o := r.object
		switch {
		case o.has(symbolTableMessage) || o.has(linkInfoMessage):
			o.Kind = GroupKind
		case o.has(dataspaceMessage) || o.has(layoutMessage):
			o.Kind = DatasetKind
		case o.has(datatypeMessage):
			o.Kind = NamedTypeKind
		}
		return o, r.total + 48*len(o.messages), nil
	})
}

// A headerReader gathers the messages from all blocks of an object header.
type headerReader struct {
	*File
	object *Object
	// old is set for a header of version 1, and ordered if messages have a creation order.
	old, ordered bool
	// pending are the addresses and sizes of the blocks that are still to be read.
	pending [][2]int64
	seen    map[int64]bool
	total   int
}

func (r *headerReader) readAll(ctx context.Context) error {
	block, err := r.readFirstBlock(ctx)
	for err == nil {
		if err = r.parseBlock(block); err != nil || len(r.pending) == 0 {
			break
		}
		next := r.pending[0]
		r.pending = r.pending[1:]
		block, err = r.readBlock(ctx, "OCHK", next[0], next[1])
	}
	return err
}

func (r *headerReader) readFirstBlock(ctx context.Context) ([]byte, error) {
	const maxPrefixSize, oldPrefixSize = 34, 16
	const hasOrder, hasThresholds, hasTimes = 0x04, 0x10, 0x20
	address := r.object.Address
	prefix, err := r.readUpTo(ctx, address, maxPrefixSize)
	if err != nil {
		return nil, err
	}
	c := r.cursor(prefix)
	r.old = !bytes.HasPrefix(prefix, []byte("OHDR"))
	if r.old {
		c.require(c.u16() == 1)
		c.skip(6) // counts of messages and of links
		size := c.number(4)
		if c.failed {
			return nil, damaged("there is no object header at the address %d", address)
		}
		return r.readBlock(ctx, "", address+oldPrefixSize, size)
	}
	c.skip(4)
	c.require(c.u8() == 2)
	flags := c.u8()
	r.ordered = flags&hasOrder != 0
	if flags&hasTimes != 0 {
		c.skip(16)
	}
	if flags&hasThresholds != 0 {
		c.skip(4)
	}
	size := c.number(1 << (flags & 3))
	if err := c.check("an object header"); err != nil {
		return nil, err
	}
	prefix = prefix[:len(prefix)-len(c.data)]
	return r.readBlock(ctx, string(prefix), address, int64(len(prefix))+size+checksumSize)
}

// readBlock returns the messages of a block. In version 2 they lie between prefix and a checksum.
func (r *headerReader) readBlock(ctx context.Context, prefix string, address, size int64) ([]byte, error) {
	if r.seen[address] {
		return nil, damaged("the object header at the address %d continues in itself", r.object.Address)
	}
	r.seen[address] = true
	data, err := r.read(ctx, address, size)
	r.total += len(data)
	switch {
	case err != nil:
		return nil, err
	case r.total > MaxStructureSize || len(r.seen) > MaxMembers:
		return nil, Unsupported("an object header of more than %d MiB", MaxStructureSize>>20)
	case r.old:
		return data, nil
	case len(data) < len(prefix)+checksumSize || !bytes.HasPrefix(data, []byte(prefix)) || !checksumMatches(data):
		return nil, damaged("the object header at the address %d has a wrong checksum", r.object.Address)
	}
	return data[len(prefix) : len(data)-checksumSize], nil
}

func (r *headerReader) parseBlock(block []byte) error {
	typeSize, headerSize := 1, 4
	if r.old {
		typeSize, headerSize = 2, 8
	} else if r.ordered {
		headerSize = 6
	}
	c := r.cursor(block)
	for len(c.data) >= headerSize { // what is left after that is a gap
		fields := r.cursor(c.bytes(headerSize))
		m := message{kind: int(fields.number(typeSize))}
		m.body = c.bytes(fields.u16())
		m.flags = fields.u8()
		if r.ordered {
			m.order = fields.u16()
		}
		switch {
		case m.kind == 0:
		case m.kind == continuationMessage:
			target := r.cursor(m.body)
			r.pending = append(r.pending, [2]int64{target.address(), target.length()})
			c.require(!target.failed)
		case m.kind > lastKnownMessage && m.flags&mustUnderstandFlag != 0:
			return Unsupported("the HDF5 header message of type %d", m.kind)
		case len(r.object.messages) == MaxMembers:
			return Unsupported("an object header of more than %d messages", MaxMembers)
		default:
			r.object.messages = append(r.object.messages, m)
		}
	}
	return c.check("an object header")
}
